#pragma once

#include <gantry/launch/device.hpp>
#include <gantry/launch/stream.hpp>

namespace gantry {

/// Borrows an event.
class event_ref {
 public:
  constexpr event_ref(hipEvent_t handle) noexcept : handle_(handle) {}

  [[nodiscard]] constexpr hipEvent_t get() const noexcept { return handle_; }

  /// Marks the present end of the stream's work.
  void record(stream_ref stream) const;

  [[nodiscard]] bool is_reached() const;
  void wait() const;

 private:
  friend class event;
  friend struct detail::launch_event;

  hipEvent_t handle_;
  int device_ = -1;  // Neither this nor the timing is known of a raw handle.
  bool is_timed_ = false;
};

/// An event that only orders work is cheaper without a time.
enum class event_timing { off, on };

/// Owns an event on the current device.
class event : public event_ref {
 public:
  explicit event(event_timing timing = event_timing::on);

  event(event&& other) noexcept;
  event& operator=(event&& other) noexcept;
  ~event();
};

/// Waits for both, and returns the device's time between them.
float elapsed_milliseconds(event_ref start, event_ref stop);

/// Calls `enqueue()`, waits, and returns the device's time for what it put on the stream.
template <class Enqueue>
float time_milliseconds(stream_ref stream, const Enqueue& enqueue) {
  const scoped_device on_device(stream.device());
  const event start, stop;
  start.record(stream);
  enqueue();
  stop.record(stream);
  return elapsed_milliseconds(start, stop);
}

}  // namespace gantry
