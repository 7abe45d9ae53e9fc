#pragma once

#include <gantry/formats.hpp>

#include <cstddef>
#include <type_traits>

namespace gantry {

namespace detail {

/// A device pointer that remembers its element type, so that a plan can refuse the wrong one. From a pointer to
/// void or to bytes it has none, and is taken on trust.
template <class Void>
struct typed_pointer {
  Void* address = nullptr;
  data_type type = data_type::undef;

  constexpr typed_pointer(std::nullptr_t = nullptr) noexcept {}

  template <class T>
    requires std::is_convertible_v<T*, Void*> &&
                 (element<T> || std::is_void_v<T> || std::is_same_v<const T, const std::byte>)
  constexpr typed_pointer(T* data) noexcept : address(data), type(data_type_of<T>) {}
};

/// The same for an array of such pointers, which is itself in device memory.
template <class Void>
struct typed_pointers {
  Void* const* addresses = nullptr;
  data_type type = data_type::undef;

  constexpr typed_pointers(std::nullptr_t = nullptr) noexcept {}

  template <class T>
    requires std::is_convertible_v<T*, typed_pointer<Void>>
  typed_pointers(T* const* data) noexcept
      : addresses(static_cast<Void* const*>(static_cast<const void*>(data))), type(data_type_of<T>) {}
};

}  // namespace detail

using input_pointer = detail::typed_pointer<const void>;
using output_pointer = detail::typed_pointer<void>;
using input_pointers = detail::typed_pointers<const void>;
using output_pointers = detail::typed_pointers<void>;

}  // namespace gantry
