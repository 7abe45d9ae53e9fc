// Visits the fields of a plain struct. This lets one template serve every operation's attributes and operands.
#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

namespace gantry::detail {

struct any_field {
  template <class T>
  operator T() const;
};

template <class Struct, std::size_t... I>
constexpr bool takes_initialisers(std::index_sequence<I...> /*one_for_each*/) {
  return requires { Struct{(void(I), any_field())...}; };
}

/// An operand struct lists its fields' names. For any other struct, this finds the most initialisers that it takes.
template <class Struct, std::size_t Most = 14>
constexpr std::size_t field_count() {
  if constexpr (requires { Struct::names; }) {
    return Struct::names.size();
  } else if constexpr (takes_initialisers<Struct>(std::make_index_sequence<Most>())) {
    return Most;
  } else {
    return field_count<Struct, Most - 1>();
  }
}

/// Returns a tuple of references to the fields.
template <class Struct>
auto fields_of(const Struct& given) {
// NOLINTBEGIN(misc-misplaced-const): a field that is a pointer is meant to be a const pointer
#define GANTRY_FIELDS(count, ...)                   \
  if constexpr (field_count<Struct>() == (count)) { \
    auto& [__VA_ARGS__] = given;                    \
    return std::tie(__VA_ARGS__);                   \
  }
  GANTRY_FIELDS(1, a)
  GANTRY_FIELDS(2, a, b)
  GANTRY_FIELDS(3, a, b, c)
  GANTRY_FIELDS(4, a, b, c, d)
  GANTRY_FIELDS(5, a, b, c, d, e)
  GANTRY_FIELDS(6, a, b, c, d, e, f)
  GANTRY_FIELDS(7, a, b, c, d, e, f, g)
  GANTRY_FIELDS(8, a, b, c, d, e, f, g, h)
  GANTRY_FIELDS(9, a, b, c, d, e, f, g, h, i)
  GANTRY_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  GANTRY_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  GANTRY_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  GANTRY_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  GANTRY_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  GANTRY_FIELDS(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
#undef GANTRY_FIELDS
  // NOLINTEND(misc-misplaced-const)
}

template <class Struct, std::size_t I>
using field_type = std::remove_cvref_t<std::tuple_element_t<I, decltype(fields_of(std::declval<const Struct&>()))>>;

/// Builds a `To` from `convert(field)` for each field of `from`.
template <class To, class From, class Convert>
To map_fields(const From& from, Convert convert) {
  return std::apply([&](const auto&... each) { return To{convert(each)...}; }, fields_of(from));
}

/// Field J of a struct in which only the fields I are given.
template <class Struct, std::size_t J, std::size_t... I, class Tuple>
field_type<Struct, J> given_or_empty(std::index_sequence<I...> /*given_fields*/, const Tuple& given) {
  if constexpr (((I == J) || ...)) {
    return std::get<((I < J ? 1 : 0) + ...)>(given);
  } else {
    return {};
  }
}

template <class Struct, class Given, class Tuple, std::size_t... J>
Struct filled(const Tuple& given, std::index_sequence<J...> /*all_fields*/) {
  return {given_or_empty<Struct, J>(Given(), given)...};
}

/// Builds a struct whose fields I are `given`, and whose other fields are empty.
template <class Struct, std::size_t... I, class... Given>
Struct with_fields(const Given&... given) {
  return filled<Struct, std::index_sequence<I...>>(std::tie(given...),
                                                   std::make_index_sequence<field_count<Struct>()>());
}

}  // namespace gantry::detail
