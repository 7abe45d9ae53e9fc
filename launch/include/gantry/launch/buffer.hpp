#pragma once

#include <gantry/launch/device.hpp>
#include <gantry/launch/stream.hpp>

#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace gantry {

namespace detail {

void* allocate(std::size_t count, bool is_negative, std::size_t element_bytes);
void deallocate(void* memory) noexcept;

/// After the work of that stream or, with none, of that device. Returns when the copy is complete.
void copy_and_wait(void* to, const void* from, std::size_t bytes, std::optional<stream_ref> stream, int device);

/// The same without the wait for the device, for memory that no work uses yet.
void copy_now(void* to, const void* from, std::size_t bytes, std::optional<stream_ref> stream = {});

void require_equal_sizes(std::size_t device_count, std::size_t host_count);

template <class Range>
concept host_range = requires(const Range& range) {
  std::begin(range);
  std::end(range);
};

}  // namespace detail

/// Borrows device memory. Its copies wait: first for the given stream, or else for the whole device.
template <class T>
class buffer_view {
  static_assert(std::is_trivially_copyable_v<T>, "gantry: a buffer holds trivially copyable types only");

 public:
  using value_type = std::remove_const_t<T>;

  constexpr buffer_view() = default;
  constexpr buffer_view(T* data, std::size_t size) noexcept : data_(data), size_(size) {}

  template <std::same_as<value_type> Writable>
  constexpr buffer_view(const buffer_view<Writable>& other) noexcept
      : data_(other.data_), size_(other.size_), device_(other.device_) {}

  [[nodiscard]] constexpr T* data() const noexcept { return data_; }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return size_; }
  [[nodiscard]] constexpr std::size_t size_bytes() const noexcept { return span().size_bytes(); }

  /// For `access_window`. The host cannot read through it.
  [[nodiscard]] constexpr std::span<T> span() const noexcept { return {data_, size_}; }

  [[nodiscard]] std::vector<value_type> to_host(std::optional<stream_ref> after = {}) const {
    std::vector<value_type> values(size_);
    detail::copy_and_wait(values.data(), data_, size_bytes(), after, device_);
    return values;
  }

  void copy_from(std::span<const value_type> values, std::optional<stream_ref> after = {}) const {
    detail::require_equal_sizes(size_, values.size());
    detail::copy_and_wait(data_, values.data(), size_bytes(), after, device_);
  }

 private:
  template <class>
  friend class buffer_view;
  template <class>
  friend class buffer;

  T* data_ = nullptr;
  std::size_t size_ = 0;
  int device_ = -1;  // Unknown: the current one.
};

/// Owns memory on the current device.
template <class T>
class buffer : public buffer_view<T> {
 public:
  buffer() = default;

  /// Left uninitialised.
  template <std::integral Size>
  explicit buffer(Size size) {
    this->device_ = current_device();
    this->size_ = static_cast<std::size_t>(size);
    this->data_ = static_cast<T*>(detail::allocate(this->size_, std::cmp_less(size, 0), sizeof(T)));
  }

  /// A copy of the host's values, complete on return.
  template <detail::host_range Range>
  explicit buffer(const Range& values) : buffer(std::distance(std::begin(values), std::end(values))) {
    if constexpr (std::is_convertible_v<const Range&, std::span<const T>>) {
      fill_with(values);
    } else {
      fill_with(std::vector<T>(std::begin(values), std::end(values)));
    }
  }

  buffer(buffer&& other) noexcept : buffer_view<T>(std::exchange(other.view(), {})) {}

  buffer& operator=(buffer&& other) noexcept {
    buffer taken(std::move(other));
    std::swap(view(), taken.view());
    return *this;
  }

  ~buffer() { detail::deallocate(this->data_); }

 private:
  buffer_view<T>& view() noexcept { return *this; }
  void fill_with(std::span<const T> values) { detail::copy_now(this->data_, values.data(), values.size_bytes()); }
};

template <detail::host_range Range>
buffer(const Range& values) -> buffer<std::remove_cvref_t<decltype(*std::begin(values))>>;

}  // namespace gantry
