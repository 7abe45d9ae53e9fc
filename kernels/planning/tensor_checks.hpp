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
    type_of(field, layout.type(), working_types);
  }

  /// Checks an operand that must have just that type and shape, if it is given, and returns it.
  std::optional<tensor_layout> exactly(const char* field, const std::optional<tensor_layout>& layout,
                                       data_type its_type, const dimensions& wanted) const {
    if (!layout) return layout;
    type_of(field, layout->type(), std::array{its_type});
    shape(field, *layout, wanted);
    return layout;
  }

  std::optional<tensor_layout> indices(const char* field, const std::optional<tensor_layout>& layout,
                                       const dimensions& wanted) const {
    return exactly(field, layout, data_type::s32, wanted);
  }

  /// Does the same for a single s32, which may have any rank.
  std::optional<tensor_layout> counter(const char* field, const std::optional<tensor_layout>& layout) const {
    if (layout && (layout->type() != data_type::s32 || layout->element_count() != 1))
      refuse(field, " has shape ", layout->shape(), " and type ", name_of(layout->type()), ", and must be one s32");
    return layout;
  }

  /// Checks a single number of a working type, which may have any rank.
  void number(const char* field, const tensor_layout& layout) const {
    working_type(field, layout);
    if (layout.element_count() != 1) refuse(field, " has shape ", layout.shape(), ", and must have one element");
  }

  void fraction(const char* field, float value) const {
    if (std::isnan(value) || value < 0 || value > 1) refuse(field, " = ", value, " must be from 0 to 1");
  }

  /// Returns the counts of rows and of classes.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> logits(const char* field, const tensor_layout& layout) const {
    rank(field, layout, {"rows", "classes"});
    working_type(field, layout);
    const std::int64_t rows = layout.shape()[0], classes = layout.shape()[1];
    if (classes < 1 || classes > 1 << 24 || rows > 1 << 30)
      refuse(field, " has shape ", layout.shape(), ", and needs from 1 to 2^24 classes, and at most 2^30 rows");
    return {rows, classes};
  }

  /// Checks the count of axes. `axes` names them.
  void rank(const char* field, const tensor_layout& layout, std::initializer_list<const char*> axes) const {
    if (layout.rank() != std::ssize(axes))
      refuse(field, " has shape ", layout.shape(), ", and must have [", join(axes, ", ", ", "), ']');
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
