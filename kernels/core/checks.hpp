#pragma once

#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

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

constexpr int elements_per_pack(data_type type) { return 128 / bits_of(type); }

/// Checks an operation's arguments. Each refusal names the operation, the field and the value.
struct checks {
  const char* operation;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    detail::refuse(errc::invalid_argument, operation, ": ", parts...);
  }

  void type(data_type value) const;
  void size(const char* field, std::int64_t value) const;

  /// That `count` steps of `stride` elements stay within max_elements.
  void reach(const char* field, std::int64_t stride, std::int64_t count) const;

  /// Returns it counted from the front.
  [[nodiscard]] int axis(const char* field, std::int64_t value, int rank) const;

  /// That it has this shape, and that no two of its elements share an address.
  void output(const char* field, const tensor_layout& layout, const dimensions& shape) const;

  /// That it is not null, is aligned to its element, and points to the planned type.
  template <class Void>
  Void* pointer(const char* field, typed_pointer<Void> given, data_type planned) const {
    check_pointer(field, given.address, given.type, planned);
    return given.address;
  }

 private:
  void check_pointer(const char* field, const void* address, data_type given, data_type planned) const;
};

}  // namespace detail
}  // namespace gantry
