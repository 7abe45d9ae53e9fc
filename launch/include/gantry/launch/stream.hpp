#pragma once

#include <gantry/launch/options.hpp>
#include <gantry/platform/hip.hpp>

#include <concepts>
#include <functional>
#include <type_traits>

namespace gantry {

class partition;
class stream;
class stream_ref;

/// What stream_ref::wait_for_value waits for. With `at_least`, both values must stay below the top bit of their type.
enum class comparison { equal, at_least };

namespace detail {

template <class T>
concept stream_word = std::integral<T> && (sizeof(T) == 4 || sizeof(T) == 8);

/// Returns a stream to capture on, with the device, the partition and the priority of another.
stream stream_like(stream_ref other);

}  // namespace detail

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

  /// Its later work waits until an integer in device or pinned memory has that value. Gantry cannot see who writes the
  /// value, so without a writer the stream waits for ever.
  template <detail::stream_word T>
  void wait_for_value(const T* address, std::type_identity_t<T> value, comparison test = comparison::equal) const {
    wait_for_word(address, sizeof(T), static_cast<std::uint64_t>(value), test);
  }

  /// Writes an integer after the stream's work so far, whose results are then visible to whoever sees the value.
  template <detail::stream_word T>
  void write_value(T* address, std::type_identity_t<T> value) const {
    write_word(address, sizeof(T), static_cast<std::uint64_t>(value));
  }

  /// Calls the function on one of the runtime's threads, after the stream's work so far and before its later work. A
  /// graph calls it at each replay. Neither the function nor the destructors of its captures may use the runtime.
  /// If it throws, the next wait for a stream of this device throws that exception.
  void call_on_host(std::function<void()> function) const;

 private:
  friend class stream;

  static constexpr int unknown_device = -1, moved_from = -2;

  constexpr stream_ref(hipStream_t handle, int device) noexcept : handle_(handle), device_(device) {}
  [[nodiscard]] int find_device() const;
  void wait_for_word(const void* address, std::size_t bytes, std::uint64_t value, comparison test) const;
  void write_word(void* address, std::size_t bytes, std::uint64_t value) const;

  hipStream_t handle_;
  int device_ = unknown_device;
};

/// Owns a stream on the current device. Like hipStreamCreate's, it takes turns with the default stream.
class stream : public stream_ref {
 public:
  stream();
  explicit stream(gantry::priority level);

  /// Its kernels run only on that partition, which must be of the current device. Do not count on it to take turns with
  /// the default stream: on CUDA it does not.
  explicit stream(const partition& part, gantry::priority level = gantry::priority(0));

  stream(stream&& other) noexcept;
  stream& operator=(stream&& other) noexcept;
  ~stream();

 private:
  friend stream detail::stream_like(stream_ref other);

  stream(hipStream_t owned, int device) noexcept : stream_ref(owned, device) {}
};

}  // namespace gantry
