// The table of operations: what each type reads, writes and takes, and how it becomes the suite's plans.
#pragma once

#include "bindings/backend/descriptor.hpp"

namespace gantry::detail::backend {

/// Short names for the attributes of an operation.
namespace attribute {
#define GANTRY_ROW(owner, name, ...) inline constexpr attribute_name name = GANTRY_ATTR_OPERATION_##name;
GANTRY_OPERATION_ATTRIBUTES(GANTRY_ROW)  // NOLINT(bugprone-macro-parentheses)
#undef GANTRY_ROW
}  // namespace attribute

enum class port_role { reads, writes, updates };

class lowering;

using attribute_names = std::vector<attribute_name>;

struct operation_kind {
  gantryOperationType_t type;
  const char* name;
  void (*lower)(lowering&);

  attribute_names reads, may_read, writes, may_write, updates, may_update;  ///< Tensors.
  attribute_names needs, takes;                                             ///< Settings.

  bool works_in_place = false;

  /// Where a type has several rows, the first one for which this returns true is used.
  bool (*applies)(const descriptor&) = nullptr;

  [[nodiscard]] bool has(attribute_name attribute) const;
  [[nodiscard]] port_role role_of(attribute_name port) const;
};

template <attribute_name Name, int Value>
bool is_set_to(const descriptor& given) {
  return given.integer(Name, -1) == Value;
}

/// Returns null if the operation has no type yet.
const operation_kind* kind_of(const descriptor& operation);

bool is_operation_type(std::int64_t number);

/// Checks that the operation has all the attributes that its kind needs, and no others.
void check_attributes(const operation_kind& kind, const descriptor& operation);

// The table's parts.
using operation_kinds = std::vector<operation_kind>;
operation_kinds attention_kinds();
operation_kinds element_wise_kinds();
operation_kinds norm_kinds();
operation_kinds matmul_and_convolution_kinds();
operation_kinds shaping_kinds();
operation_kinds source_kinds();

}  // namespace gantry::detail::backend
