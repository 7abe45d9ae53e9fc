#pragma once

#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

#include <algorithm>

#include "kernels/core/types.hpp"
#include "launch/message.hpp"

namespace gantry {

/// "[2, 3]"
std::ostream& operator<<(std::ostream& out, const dimensions& values);

namespace detail {

/// The largest count of elements, or offset, that is accepted. Sums of a few, and their bytes, still fit 64 bits.
inline constexpr std::int64_t max_elements = std::int64_t{1} << 58;

/// Whether 16-byte accesses may start at each of these.
template <class... Pointers>
bool are_pack_aligned(Pointers... addresses) {
  return (reinterpret_cast<std::uintptr_t>(addresses) | ...) % 16 == 0;
}

/// For a type that is chosen at run time.
template <class Void>
typed_pointer<Void> typed(Void* address, data_type type) {
  typed_pointer<Void> pointer = address;
  pointer.type = type;
  return pointer;
}

/// For code that checks inputs and outputs alike.
template <class Void>
input_pointer as_input(typed_pointer<Void> pointer) {
  return typed<const void>(pointer.address, pointer.type);
}

/// "f32, f16 or bf16"
std::string list_of(std::span<const data_type> types);

/// Of an argument that is valid, and only too large.
struct limit_error : error {
  using error::error;
};

/// Checks an operation's arguments. Each refusal names the operation, the field and the value.
struct checks {
  const char* operation;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    detail::refuse(errc::invalid_argument, operation, ": ", parts...);
  }

  template <class... Parts>
  [[noreturn]] void refuse_past_limit(const Parts&... parts) const {
    throw limit_error(errc::invalid_argument, concatenate(operation, ": ", parts...));
  }

  void type(const char* field, data_type value, std::span<const data_type> offered) const;
  void size(const char* field, std::int64_t value) const;

  /// That it is one of an enumeration's `names`, which count from `first`.
  template <class Enum>
  void choice(const char* field, Enum value, std::initializer_list<const char*> names, Enum first = {}) const {
    if (static_cast<std::size_t>(value) - static_cast<std::size_t>(first) >= names.size()) {
      refuse(field, " = ", static_cast<int>(value), " is not a choice; use ", join(names, ", ", " or "));
    }
  }

  /// That `count` steps of `stride` elements stay within max_elements.
  void reach(const char* field, std::int64_t stride, std::int64_t count) const;

  /// Returns it counted from the front.
  [[nodiscard]] int axis(const char* field, std::int64_t value, int rank) const;

  /// The same elements, repeated to that shape as in NumPy.
  tensor_layout broadcast(const char* field, const tensor_layout& layout, const dimensions& shape) const;

  /// That it has this shape, and that no two of its elements share an address.
  void output(const char* field, const tensor_layout& layout, const dimensions& shape) const;

  /// That it is not null, points to the planned type, and is aligned: by default, to an element.
  template <class Void>
  Void* pointer(const char* field, typed_pointer<Void> given, data_type planned, int alignment = 0) const {
    check_pointer(field, given.address, given.type, planned, alignment > 0 ? alignment : bits_of(planned) / 8);
    return given.address;
  }

  /// The same, or null where the plan has no such operand and so no type for it.
  [[nodiscard]] const void* optional_pointer(const char* field, input_pointer given, data_type planned) const {
    if (planned != data_type::undef) return pointer(field, given, planned);
    if (given.address != nullptr) refuse(field, " is given, and the plan has none; give its layout when planning");
    return nullptr;
  }

 private:
  void check_pointer(const char* field, const void* address, data_type given, data_type planned, int alignment) const;
};

}  // namespace detail
}  // namespace gantry
