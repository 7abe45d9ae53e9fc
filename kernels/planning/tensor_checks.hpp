// Checks of shapes and types that the operations on tensors share.
#pragma once

#include <gantry/dnn/data_format.hpp>

#include <cmath>

#include "kernels/core/checks.hpp"

namespace gantry::detail {

struct named_layout {
  const char* field;
  tensor_layout layout;
};

using named_layouts = std::vector<named_layout>;

/// Returns the same elements with `rank` axes, of which `after` follow the layout's own. All the new axes have extent
/// 1.
inline tensor_layout widened(const tensor_layout& layout, int rank, int after) {
  std::vector<std::int64_t> shape(rank, 1), strides(rank);
  std::ranges::copy_backward(layout.shape(), shape.end() - after);
  std::ranges::copy_backward(layout.strides(), strides.end() - after);
  return {layout.type(), shape, strides};
}

struct tensor_checks : checks {
  void shape(const char* field, const tensor_layout& layout, const dimensions& wanted) const {
    if (layout.shape() != wanted) refuse(field, " has shape ", layout.shape(), ", and must have ", wanted);
  }

  void working_type(const char* field, const tensor_layout& layout) const {
    type(concatenate(field, "'s type").c_str(), layout.type(), working_types);
  }

  /// Checks that an operand is there if and only if an attribute asks for it.
  void presence(const char* field, const std::optional<tensor_layout>& layout, const char* attribute,
                bool is_wanted) const {
    if (layout.has_value() != is_wanted)
      refuse(field, is_wanted ? " is missing, and " : " is given, and ", attribute, is_wanted ? " = true" : " = false");
  }

  void epsilon(float value) const {
    if (!std::isfinite(value) || value < 0) refuse("epsilon = ", value, " must be finite and not negative");
  }

  [[nodiscard]] int channel_axis(dnn::data_format format, const char* field, const tensor_layout& layout) const {
    choice("data_format", format, {"nxc", "ncx"});
    if (layout.rank() < 2)
      refuse(field, " has shape ", layout.shape(), ", and needs axes for the batch and the channels");
    return format == dnn::data_format::ncx ? 1 : layout.rank() - 1;
  }
};

}  // namespace gantry::detail
