#include "bindings/backend/operations/operation_kind.hpp"

#include <algorithm>

namespace gantry::detail::backend {
namespace {

bool is_among(attribute_name name, std::initializer_list<const attribute_names*> lists) {
  return std::ranges::any_of(lists, [&](const attribute_names* list) { return std::ranges::count(*list, name) > 0; });
}

const operation_kinds& all_kinds() {
  static const auto& all = *[] {
    auto* kinds = new operation_kinds;
    for (const auto part :
         {attention_kinds, element_wise_kinds, norm_kinds, matmul_and_convolution_kinds, shaping_kinds, source_kinds})
      std::ranges::move(part(), std::back_inserter(*kinds));
    return kinds;
  }();
  return all;
}

}  // namespace

bool operation_kind::has(attribute_name attribute) const {
  return attribute == attribute::TYPE_EXT || attribute == attribute::NAME ||
         is_among(attribute, {&reads, &may_read, &writes, &may_write, &updates, &may_update, &needs, &takes});
}

port_role operation_kind::role_of(attribute_name port) const {
  if (is_among(port, {&writes, &may_write})) return port_role::writes;
  return is_among(port, {&updates, &may_update}) ? port_role::updates : port_role::reads;
}

bool is_operation_type(std::int64_t number) {
  return std::ranges::count(all_kinds(), number, &operation_kind::type) > 0;
}

const operation_kind* kind_of(const descriptor& operation) {
  const std::int64_t type = operation.integer(attribute::TYPE_EXT);
  for (const operation_kind& kind : all_kinds()) {
    if (kind.type == type && (kind.applies == nullptr || kind.applies(operation))) return &kind;
  }
  return nullptr;
}

void check_attributes(const operation_kind& kind, const descriptor& operation) {
  for (const attribute_names* list : {&kind.needs, &kind.reads, &kind.writes, &kind.updates}) {
    for (const attribute_name name : *list) {
      if (!operation.has(name)) bad_param(kind.name, " needs ", row_of(name).text);
    }
  }
  for (const auto& [name, value] : operation.attributes()) {
    if (!kind.has(name)) bad_param(row_of(name).text, " is set, and ", kind.name, " takes none");
  }
}

}  // namespace gantry::detail::backend
