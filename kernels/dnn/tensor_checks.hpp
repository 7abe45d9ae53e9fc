// What the DNN operations share in checking and running.
#pragma once

#include <gantry/dnn/data_format.hpp>

#include <cmath>

#include "kernels/core/checks.hpp"
#include "kernels/core/optional_operand.hpp"
#include "kernels/core/plan_state.hpp"

namespace gantry::detail {

struct named_layout {
  const char* field;
  tensor_layout layout;
};

using named_layouts = std::vector<named_layout>;

/// The same elements with `rank` axes, of which `after` follow its own. All the new ones have extent 1.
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

  /// That an operand is there if and only if an attribute asks for it.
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

/// A one-line call: plans for the stream's device, and runs.
template <class Plan, class Attributes, class... Views>
void plan_and_run(const context& on, const Attributes& attributes, const Views&... views) {
  const scoped_device on_device(on.stream().device());
  Plan(attributes, views.layout...).run(on, views.data...);
}

/// The same for a plan that takes a struct, whose members are `views`. Some may be optional.
template <class Plan, class Attributes, class... Views>
void plan_and_run_members(const context& on, const Attributes& attributes, const Views&... views) {
  const scoped_device on_device(on.stream().device());
  Plan(attributes, {layout_in(views)...}).run(on, {data_in(views)...});
}

}  // namespace gantry::detail
