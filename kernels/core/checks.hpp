#pragma once

#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

#include <algorithm>

#include "kernels/core/types.hpp"
#include "launch/core/message.hpp"

namespace gantry {

/// Writes a shape as "[2, 3]".
std::ostream& operator<<(std::ostream& out, const dimensions& values);

namespace detail {

/// The largest count of elements, or offset, that is accepted. Sums of a few, and their bytes, still fit 64 bits.
inline constexpr std::int64_t max_elements = std::int64_t{1} << 58;

/// Whether 16-byte accesses may start at each of these.
template <class... Pointers>
bool are_pack_aligned(Pointers... addresses) {
  return (reinterpret_cast<std::uintptr_t>(addresses) | ...) % 16 == 0;
}

/// Returns a list such as "f32, f16 or bf16".
std::string list_of(std::span<const data_type> types);

/// This is thrown for an argument whose only fault is that it is too large.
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

  /// Refuses a request that is valid, but that no kernel offers.
  template <class... Parts>
  [[noreturn]] void refuse_unsupported(const Parts&... parts) const {
    detail::refuse(errc::unsupported, operation, ": ", parts...);
  }

  template <class... Parts>
  [[noreturn]] void refuse_past_limit(const Parts&... parts) const {
    throw limit_error(errc::invalid_argument, concatenate(operation, ": ", parts...));
  }

  void type(const char* field, data_type value, std::span<const data_type> offered) const;
  /// The same for an operand's type, where `field` names the operand.
  void type_of(std::string_view field, data_type value, std::span<const data_type> offered) const;
  void size(const char* field, std::int64_t value) const;

  /// Checks that the value is one of an enumeration's `names`, which count from `first`.
  template <class Enum>
  void choice(const char* field, Enum value, std::initializer_list<const char*> names, Enum first = {}) const {
    if (static_cast<std::size_t>(value) - static_cast<std::size_t>(first) >= names.size()) {
      refuse(field, " = ", static_cast<int>(value), " is not a choice; use ", join(names, ", ", " or "));
    }
  }

  /// Checks that `count` steps of `stride` elements stay within max_elements.
  void reach(const char* field, std::int64_t stride, std::int64_t count) const;

  /// Checks an axis, and returns it counted from the front.
  [[nodiscard]] int axis(const char* field, std::int64_t value, int rank) const;

  /// Returns the same elements, repeated to that shape as in NumPy.
  tensor_layout broadcast(const char* field, const tensor_layout& layout, const dimensions& shape) const;

  /// Checks that an output has this shape, and that no two of its elements share an address.
  void output(const char* field, const tensor_layout& layout, const dimensions& shape) const;

  /// Checks that a pointer is not null, points to the planned type, and is aligned. By default it must be aligned to
  /// one element.
  template <class Void>
  Void* pointer(const char* field, typed_pointer<Void> given, data_type planned, int alignment = 0) const {
    check_pointer(field, given.address, given.type, planned, alignment > 0 ? alignment : bits_of(planned) / 8);
    return given.address;
  }

 private:
  void check_pointer(const char* field, const void* address, data_type given, data_type planned, int alignment) const;
};

}  // namespace detail
}  // namespace gantry
