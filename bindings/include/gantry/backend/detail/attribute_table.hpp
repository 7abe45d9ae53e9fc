// The rows of attributes.h, as C++ reads them.
#pragma once

#include <gantry/backend/attributes.h>

#include <cstdint>

namespace gantry::detail::backend {

using attribute_name = gantryBackendAttributeName_t;
using attribute_type = gantryBackendAttributeType_t;
using descriptor_type = gantryBackendDescriptorType_t;

/// Stands for every type, in the one attribute that all descriptors have.
inline constexpr descriptor_type GANTRY_BACKEND_DESCRIPTOR_DESCRIPTOR{};

enum class attribute_use { is_OPTIONAL, is_REQUIRED, is_RESULT };

struct attribute_row {
  descriptor_type owner;
  attribute_name name;
  const char* text;
  attribute_type type;
  std::int64_t least, most;
  attribute_use use;

  [[nodiscard]] constexpr bool belongs_to(descriptor_type descriptor) const {
    return owner == descriptor || owner == GANTRY_BACKEND_DESCRIPTOR_DESCRIPTOR;
  }

  /// Returns the type of its elements, if those are descriptors.
  [[nodiscard]] constexpr descriptor_type child() const {
    switch (name) {
      case GANTRY_ATTR_OPERATIONGRAPH_OPS: return GANTRY_BACKEND_OPERATION_DESCRIPTOR;
      case GANTRY_ATTR_ENGINEHEUR_OPERATION_GRAPH:
      case GANTRY_ATTR_ENGINE_OPERATION_GRAPH: return GANTRY_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
      case GANTRY_ATTR_ENGINECFG_ENGINE: return GANTRY_BACKEND_ENGINE_DESCRIPTOR;
      case GANTRY_ATTR_ENGINE_KNOB_INFO:
      case GANTRY_ATTR_ENGINECFG_KNOB_CHOICES: return GANTRY_BACKEND_KNOB_DESCRIPTOR;
      case GANTRY_ATTR_ENGINEHEUR_RESULTS:
      case GANTRY_ATTR_EXECUTION_PLAN_ENGINE_CONFIG: return GANTRY_BACKEND_ENGINECFG_DESCRIPTOR;
      default: return GANTRY_BACKEND_TENSOR_DESCRIPTOR;
    }
  }
};

// clang-format off
/// In the order of their names.
inline constexpr attribute_row attribute_rows[] = {
#define GANTRY_ROW(owner, name, number, type, least, most, use) \
  {GANTRY_BACKEND_##owner##_DESCRIPTOR, GANTRY_ATTR_##owner##_##name, "GANTRY_ATTR_" #owner "_" #name, \
   GANTRY_TYPE_##type, least, most, attribute_use::is_##use},
  GANTRY_ALL_ATTRIBUTES(GANTRY_ROW)
#undef GANTRY_ROW
};
// clang-format on

/// Returns a row with no text for a number that names no attribute.
constexpr attribute_row row_of(attribute_name name) {
  for (const attribute_row& row : attribute_rows) {
    if (row.name == name) return row;
  }
  return {};
}

template <attribute_type Type>
struct element_of;

#define GANTRY_ROW(name, element)         \
  template <>                             \
  struct element_of<GANTRY_TYPE_##name> { \
    using type = element;                 \
  };
GANTRY_ATTRIBUTE_TYPES(GANTRY_ROW)  // NOLINT(bugprone-macro-parentheses)
#undef GANTRY_ROW

}  // namespace gantry::detail::backend
