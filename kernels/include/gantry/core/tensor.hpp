#pragma once

#include <gantry/formats.hpp>

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace gantry {

inline constexpr int max_rank = 8;

/// A number for each axis, outermost first.
class dimensions {
 public:
  constexpr dimensions() = default;
  dimensions(std::span<const std::int64_t> values);
  dimensions(std::initializer_list<std::int64_t> values) : dimensions(std::span(values)) {}
  dimensions(const std::vector<std::int64_t>& values) : dimensions(std::span(values)) {}

  [[nodiscard]] constexpr int size() const noexcept { return size_; }
  [[nodiscard]] constexpr const std::int64_t* begin() const noexcept { return values_.data(); }
  [[nodiscard]] constexpr const std::int64_t* end() const noexcept { return values_.data() + size_; }
  constexpr std::int64_t operator[](int axis) const noexcept { return begin()[axis]; }

  friend constexpr bool operator==(const dimensions&, const dimensions&) = default;

 private:
  std::array<std::int64_t, max_rank> values_{};
  int size_ = 0;
};

/// A tensor's type, shape and strides, without its data. Strides count elements. Without strides the tensor is dense,
/// with the last axis fastest. 4-bit elements are packed with no gap between rows, and the one at an even offset is the
/// low half of its byte.
class tensor_layout {
 public:
  tensor_layout(data_type type, const dimensions& shape, const dimensions& strides = {});

  [[nodiscard]] data_type type() const noexcept { return type_; }
  [[nodiscard]] int rank() const noexcept { return shape_.size(); }
  [[nodiscard]] const dimensions& shape() const noexcept { return shape_; }
  [[nodiscard]] const dimensions& strides() const noexcept { return strides_; }
  [[nodiscard]] std::int64_t element_count() const noexcept { return element_count_; }

  /// Returns how much to allocate: the bytes from that of the lowest element to that of the highest.
  [[nodiscard]] std::size_t size_bytes() const noexcept;

  /// Returns the offset of the lowest element's byte, which is below 0 if a stride is.
  [[nodiscard]] std::ptrdiff_t lowest_byte() const noexcept;

 private:
  data_type type_;
  dimensions shape_, strides_;
  std::int64_t element_count_ = 1;
};

namespace detail {

template <class Void>
struct basic_tensor_view {
  Void* data;
  tensor_layout layout;

  basic_tensor_view(Void* address, const tensor_layout& arrangement) : data(address), layout(arrangement) {}

  template <element T>
    requires std::is_convertible_v<T*, Void*>
  basic_tensor_view(T* address, const dimensions& shape, const dimensions& strides = {})
      : data(address), layout(data_type_of<T>, shape, strides) {}

  template <std::same_as<void> Writable>
  basic_tensor_view(const basic_tensor_view<Writable>& other) : data(other.data), layout(other.layout) {}

  [[nodiscard]] std::span<const std::byte> bytes() const noexcept {
    return {static_cast<const std::byte*>(data) + layout.lowest_byte(), layout.size_bytes()};
  }
};

}  // namespace detail

// A view borrows device memory. Write one as `{x.data(), {rows, columns}}`.
using tensor_view = detail::basic_tensor_view<void>;
using const_tensor_view = detail::basic_tensor_view<const void>;

}  // namespace gantry
