// An attribute's elements as they are kept, and their way to and from the caller's C types.
#pragma once

#include <gantry/backend/detail/attribute_table.hpp>

#include <memory>
#include <string>
#include <vector>

namespace gantry::detail::backend {

class descriptor;
using descriptor_list = std::vector<std::shared_ptr<descriptor>>;

inline constexpr std::size_t most_saved_bytes = std::size_t{256} << 20;

/// Its type says which one member is in use.
struct attribute_value {
  std::vector<std::int64_t> integers;  ///< Also truths, enumerators, addresses and handles. A fraction takes two.
  std::vector<double> reals;
  std::string bytes;  ///< Text without its NUL, or a FlatBuffer.
  descriptor_list children;
};

inline attribute_value one_integer(std::int64_t number) { return {.integers = {number}}; }

/// "GANTRY_TYPE_INT64"
std::string name_of(attribute_type type);

/// Of elements, not counting text's NUL.
std::int64_t count_of(attribute_type type, const attribute_value& value);

void check_count(const attribute_row& row, std::int64_t count);

/// Its count, and that each element is a value of its type.
void check_value(const attribute_row& row, const attribute_value& value);

attribute_value read_elements(const attribute_row& row, std::int64_t count, const void* elements);

/// As gantryBackendGetAttribute documents it. A FlatBuffer goes on pointing into `value`.
void write_elements(const attribute_row& row, const attribute_value& value, std::int64_t requested, std::int64_t* count,
                    void* elements);

}  // namespace gantry::detail::backend
