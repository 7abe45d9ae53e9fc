// Reads an array of any framework through DLPack.
#pragma once

#include <gantry/core/tensor.hpp>

#include <nanobind/nanobind.h>

namespace gantry::python {

namespace nb = nanobind;

/// Borrows an array's memory for the length of a call.
struct array {
  void* data = nullptr;
  data_type type = data_type::undef;  ///< It stays undef for a type that no operation takes.
  int bits = 0;
  dimensions shape, strides;
  int device = 0;
  nb::handle current_stream;  ///< The method of its framework that gives that for a device.
  nb::object owner;

  /// `field` is the array's name in messages. An output that is read-only is refused.
  static array of(const char* operation, const char* field, nb::handle object, bool is_output);

  /// The same, but it may leave out the shape and the strides.
  static array address_of(const char* operation, const char* field, nb::handle object, bool is_output);

  /// Refuses a type that no operation takes.
  [[nodiscard]] data_type known_type(const char* operation, const char* field) const;

  /// Its layout as if each element were a byte.
  [[nodiscard]] tensor_layout places() const { return {data_type::u8, shape, strides}; }
};

/// Python finds an attribute much sooner by such a name than by its text. It lives as long as the process.
inline nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

/// Returns a name from one of the package's own Python modules, and keeps it for the life of the process.
inline nb::handle from_package(const char* module, const char* name) {
  return nb::getattr(nb::module_::import_(module), name).release();
}

}  // namespace gantry::python
