// How an attribute's elements are kept, and how they are converted to and from the caller's C types.
#pragma once

#include <gantry/backend/detail/attribute_table.hpp>

#include <memory>
#include <string>
#include <vector>

namespace gantry::detail::backend {

class descriptor;
using descriptor_list = std::vector<std::shared_ptr<descriptor>>;

inline constexpr std::size_t most_saved_bytes = std::size_t{256} << 20;

/// The attribute's type says which one of these members is in use.
struct attribute_value {
  /// This also holds booleans, enumerators, addresses and handles. A fraction takes two.
  std::vector<std::int64_t> integers;
  std::vector<double> reals;
  std::string bytes;  ///< This holds text without its NUL, or a FlatBuffer.
  descriptor_list children;
};

inline attribute_value one_integer(std::int64_t number) { return {.integers = {number}}; }

/// Returns a name such as "GANTRY_TYPE_INT64".
std::string name_of(attribute_type type);

/// Counts the elements, but not the NUL of a text.
std::int64_t count_of(attribute_type type, const attribute_value& value);

void check_count(const attribute_row& row, std::int64_t count);

/// Checks the count of elements, and that each is a value of the attribute's type.
void check_value(const attribute_row& row, const attribute_value& value);

attribute_value read_elements(const attribute_row& row, std::int64_t count, const void* elements);

/// Behaves as gantryBackendGetAttribute documents. A FlatBuffer that it returns keeps pointing into `value`.
void write_elements(const attribute_row& row, const attribute_value& value, std::int64_t requested, std::int64_t* count,
                    void* elements);

}  // namespace gantry::detail::backend
