#pragma once

#include <gantry/formats.hpp>

#include <cstddef>
#include <type_traits>

namespace gantry {

namespace detail {

/// A device pointer that remembers its element type, so that a plan can refuse the wrong one. A pointer to void or to
/// bytes has no type, and is taken on trust.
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

/// Gives a pointer a type that is chosen at run time.
template <class Void>
typed_pointer<Void> typed(Void* address, data_type type) {
  typed_pointer<Void> pointer = address;
  pointer.type = type;
  return pointer;
}

template <class Void>
typed_pointer<const void> as_input(typed_pointer<Void> pointer) {
  return typed<const void>(pointer.address, pointer.type);
}

/// A typed_pointer for an array of such pointers, which is itself in device memory.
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
