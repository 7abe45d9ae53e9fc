#pragma once

#include <gantry/launch/options.hpp>
#include <gantry/platform/hip.hpp>

namespace gantry {

class event_ref;

/// Borrows a stream. By default, the current device's default stream.
class stream_ref {
 public:
  constexpr stream_ref(hipStream_t handle = nullptr) noexcept : handle_(handle) {}

  [[nodiscard]] constexpr hipStream_t get() const noexcept { return handle_; }
  [[nodiscard]] int device() const { return device_ >= 0 ? device_ : find_device(); }
  [[nodiscard]] int priority() const;
  [[nodiscard]] bool is_idle() const;
  [[nodiscard]] bool is_capturing() const;

  /// Waits for all of its work. During capture this is refused, and the capture goes on.
  void wait() const;

  /// Its later work waits for the event's latest record. The host does not.
  void wait_for(event_ref event) const;

  /// Its later work waits for the other stream's work so far. This forks and joins streams, under capture too.
  void wait_for(stream_ref other) const;

 private:
  friend class stream;

  static constexpr int unknown_device = -1, moved_from = -2;

  constexpr stream_ref(hipStream_t handle, int device) noexcept : handle_(handle), device_(device) {}
  [[nodiscard]] int find_device() const;

  hipStream_t handle_;
  int device_ = unknown_device;
};

/// Owns a stream on the current device. Like hipStreamCreate's, it takes turns with the default stream.
class stream : public stream_ref {
 public:
  stream();
  explicit stream(gantry::priority level);

  stream(stream&& other) noexcept;
  stream& operator=(stream&& other) noexcept;
  ~stream();
};

}  // namespace gantry
