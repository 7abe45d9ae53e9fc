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

enum class memory_kind { device, pinned, managed, stream_ordered };

/// Where a buffer's memory comes from. The stream counts only for memory that is stream-ordered.
struct memory_source {
  memory_kind kind = memory_kind::device;
  stream_ref stream;
};

/// During a capture, it gives device memory in place of stream-ordered memory, and changes the source to say so.
void* allocate(memory_source& source, std::size_t count, bool is_negative, std::size_t element_bytes);
void deallocate(const memory_source& source, void* memory) noexcept;

void enqueue_copy(stream_ref stream, std::span<const std::byte> from, std::span<std::byte> to,
                  std::size_t element_bytes);

template <class T, memory_kind Kind>
class owning_buffer;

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

  /// For `access_window`, or to name a part of the buffer. The host cannot read device memory through it.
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
  template <class, detail::memory_kind>
  friend class detail::owning_buffer;

  T* data_ = nullptr;
  std::size_t size_ = 0;
  int device_ = -1;  // Unknown: the current one.
};

namespace detail {

template <class T, memory_kind Kind>
class owning_buffer : public buffer_view<T> {
  static constexpr bool is_host_visible = Kind == memory_kind::pinned || Kind == memory_kind::managed;

 public:
  owning_buffer() = default;

  /// Left uninitialised.
  template <std::integral Size>
    requires(Kind != memory_kind::stream_ordered)
  explicit owning_buffer(Size size) : owning_buffer(memory_source{Kind, {}}, current_device(), size) {}

  /// A copy of the host's values, complete on return.
  template <host_range Range>
    requires(Kind != memory_kind::stream_ordered)
  explicit owning_buffer(const Range& values) : owning_buffer(std::distance(std::begin(values), std::end(values))) {
    if constexpr (std::is_convertible_v<const Range&, std::span<const T>>) {
      fill_with(values);
    } else {
      fill_with(std::vector<T>(std::begin(values), std::end(values)));
    }
  }

  owning_buffer(owning_buffer&& other) noexcept
      : buffer_view<T>(std::exchange(other.view(), {})), source_(other.source_) {}

  owning_buffer& operator=(owning_buffer&& other) noexcept {
    owning_buffer taken(std::move(other));
    std::swap(view(), taken.view());
    std::swap(source_, taken.source_);
    return *this;
  }

  ~owning_buffer() { deallocate(source_, this->data_); }

  /// The host may use these once it has waited for the work that uses the buffer.
  [[nodiscard]] T* begin() const noexcept
    requires is_host_visible
  {
    return this->data_;
  }
  [[nodiscard]] T* end() const noexcept
    requires is_host_visible
  {
    return this->data_ + this->size_;
  }
  T& operator[](std::size_t index) const noexcept
    requires is_host_visible
  {
    return this->data_[index];
  }

 protected:
  template <std::integral Size>
  owning_buffer(const memory_source& source, int device, Size size) : source_(source) {
    this->device_ = device;
    this->size_ = static_cast<std::size_t>(size);
    this->data_ = static_cast<T*>(allocate(source_, this->size_, std::cmp_less(size, 0), sizeof(T)));
  }

 private:
  buffer_view<T>& view() noexcept { return *this; }
  void fill_with(std::span<const T> values) { copy_now(this->data_, values.data(), values.size_bytes()); }

  memory_source source_;
};

template <class Range>
using range_element = std::remove_cvref_t<decltype(*std::begin(std::declval<const Range&>()))>;

}  // namespace detail

/// Owns memory on the current device. Construct it from a size, or from the host's values.
/// \extends detail::owning_buffer
template <class T>
class buffer : public detail::owning_buffer<T, detail::memory_kind::device> {
 public:
  using detail::owning_buffer<T, detail::memory_kind::device>::owning_buffer;
};

/// Owns page-locked host memory. Both the host and kernels can use it, and copies to and from it need not wait.
/// \extends detail::owning_buffer
template <class T>
class pinned_buffer : public detail::owning_buffer<T, detail::memory_kind::pinned> {
 public:
  using detail::owning_buffer<T, detail::memory_kind::pinned>::owning_buffer;
};

/// Owns managed memory, whose pages move to whichever side uses them.
/// \extends detail::owning_buffer
template <class T>
class managed_buffer : public detail::owning_buffer<T, detail::memory_kind::managed> {
 public:
  using detail::owning_buffer<T, detail::memory_kind::managed>::owning_buffer;
};

/// Owns device memory that is allocated and freed in a stream's order, so that neither waits. The stream must outlive
/// it, and must have waited for any other stream that uses it before it ends.
/// \extends detail::owning_buffer
template <class T>
class stream_buffer : public detail::owning_buffer<T, detail::memory_kind::stream_ordered> {
  using base = detail::owning_buffer<T, detail::memory_kind::stream_ordered>;

 public:
  stream_buffer() = default;

  /// Left uninitialised.
  template <std::integral Size>
  stream_buffer(stream_ref stream, Size size)
      : base({detail::memory_kind::stream_ordered, stream}, stream.device(), size) {}
};

template <detail::host_range Range>
buffer(const Range& values) -> buffer<detail::range_element<Range>>;
template <detail::host_range Range>
pinned_buffer(const Range& values) -> pinned_buffer<detail::range_element<Range>>;
template <detail::host_range Range>
managed_buffer(const Range& values) -> managed_buffer<detail::range_element<Range>>;

/// Enqueues a copy between two buffers or spans of one size, and does not wait. They may be on different devices, or
/// pinned. Pageable host memory is refused, since the runtime would wait for it.
template <class From, class To>
void copy_async(stream_ref stream, const From& from, const To& to) {
  const std::span source(from.data(), from.size());
  const std::span target(to.data(), to.size());
  static_assert(std::is_same_v<typename decltype(source)::value_type, typename decltype(target)::value_type>,
                "gantry: copy_async(stream, from, to) needs one element type");
  static_assert(!std::is_const_v<typename decltype(target)::element_type>,
                "gantry: copy_async(stream, from, to) writes to a buffer, a pinned_buffer, or a span of one");
  detail::enqueue_copy(stream, std::as_bytes(source), std::as_writable_bytes(target), sizeof *source.data());
}

}  // namespace gantry
