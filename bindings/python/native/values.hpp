// Turns Python's values into attributes and options, and back.
#pragma once

#include <gantry/blas.hpp>
#include <gantry/dnn.hpp>
#include <gantry/launch.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "descriptions.hpp"
#include "launch/core/message.hpp"

namespace gantry::python {

namespace nb = nanobind;

template <class T>
T value_of(const char* operation, const char* field, nb::handle given);

[[noreturn]] inline void refuse_type(const char* operation, const char* field, const char* wanted, nb::handle given) {
  throw nb::type_error(
      detail::concatenate(operation, ": ", field, " = ", nb::repr(given).c_str(), " is not ", wanted).c_str());
}

template <class Enum>
Enum enumerator_of(const char* operation, const char* field, nb::handle given) {
  if (std::string_view word; nb::try_cast(given, word)) {
    for (const auto& [name, value] : enumerators<Enum>) {
      if (name == word) return value;
    }
  }
  std::vector<std::string> names;
  names.reserve(enumerators<Enum>.size());
  for (const auto& each : enumerators<Enum>) names.push_back(detail::concatenate("'", each.first, "'"));
  detail::refuse(errc::invalid_argument, operation, ": ", field, " = ", nb::repr(given).c_str(), " is not ",
                 detail::join(names, ", ", " or "));
}

template <class Enum>
std::string_view name_of_enumerator(Enum value) {
  return std::ranges::find(enumerators<Enum>, value, [](const auto& each) { return each.second; })->first;
}

/// A single value counts as a list of one.
template <class T>
std::vector<T> list_of(const char* operation, const char* field, nb::handle given) {
  if (PySequence_Check(given.ptr()) == 0) return {value_of<T>(operation, field, given)};
  std::vector<T> values;
  for (const nb::handle each : given) values.push_back(value_of<T>(operation, field, each));
  return values;
}

/// A struct comes as a tuple of its fields.
template <class Struct, std::size_t... I>
Struct struct_of([[maybe_unused]] const char* operation, [[maybe_unused]] nb::handle given,
                 std::index_sequence<I...> /*fields*/) {
  static_assert(field_names<Struct>.size() == detail::field_count<Struct>(), "the generator has missed a field");
  return {value_of<detail::field_type<Struct, I>>(operation, field_names<Struct>[I], given[I])...};
}

template <class T>
T value_of(const char* operation, const char* field, nb::handle given) {
  if constexpr (std::is_enum_v<T>) {
    return enumerator_of<T>(operation, field, given);
  } else if constexpr (std::is_arithmetic_v<T>) {
    T value{};
    if (nb::try_cast(given, value)) return value;
    refuse_type(
        operation, field,
        std::is_same_v<T, bool> ? "True or False" : (std::is_integral_v<T> ? "an integer in range" : "a number"),
        given);
  } else if constexpr (detail::is_optional<T>) {
    return given.is_none() ? T() : value_of<typename T::value_type>(operation, field, given);
  } else if constexpr (std::is_same_v<T, dimensions>) {
    return list_of<std::int64_t>(operation, field, given);
  } else if constexpr (std::ranges::range<T>) {
    return list_of<typename T::value_type>(operation, field, given);
  } else {
    return struct_of<T>(operation, given, std::make_index_sequence<field_names<T>.size()>());
  }
}

inline nb::tuple tuple_of(const dimensions& values) {
  nb::list listed;
  for (const std::int64_t each : values) listed.append(each);
  return nb::tuple(listed);
}

/// A gantry.Config keeps its C++ form.
const config& config_of(const char* operation, const char* field, nb::handle given);

}  // namespace gantry::python
