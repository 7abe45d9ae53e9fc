#include "bindings/backend/operations/lowering.hpp"

#include <strings.h>

#include <numeric>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/core/checks.hpp"

namespace gantry::detail::backend {
namespace {

/// Returns dense strides, with the axes in the same order as those of `like`.
dimensions strides_in_order(const dimensions& shape, const dimensions& like) {
  if (like.size() != shape.size()) return {};
  static_cast<void>(tensor_layout(data_type::f32, shape));  // Refuses a shape whose products would overflow.
  std::vector<std::int64_t> order(shape.size()), strides(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int axis) { return std::pair(like[axis], -axis); });
  for (std::int64_t step = 1; const int axis : order)
    strides[axis] = std::exchange(step, step * std::max<std::int64_t>(shape[axis], 1));
  return strides;
}

}  // namespace

operand fitted(const operand& given, const dimensions& shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  int own = 0;
  const auto skip_ones = [&] {
    while (own < given.layout.rank() && given.shape()[own] == 1) ++own;
  };
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    skip_ones();
    if (own == given.layout.rank() || given.shape()[own] != shape[axis]) return given;
    strides[axis] = given.layout.strides()[own++];
  }
  skip_ones();
  return own == given.layout.rank() ? given.viewed(shape, strides) : given;
}

optional_operand fitted(const optional_operand& given, const dimensions& shape) {
  return given ? optional_operand(fitted(*given, shape)) : std::nullopt;
}

std::int64_t channels_of(const operand& image) {
  if (image.layout.rank() < 2) bad_param("the shape ", image.shape(), " needs axes for the batch and the channels");
  return image.shape()[1];
}

dimensions channels_last_strides(const dimensions& shape) {
  std::vector<std::int64_t> ranks(shape.size());
  for (int axis = 0; axis < shape.size(); ++axis) ranks[axis] = axis == 1 ? 0 : shape.size() - axis;
  return strides_in_order(shape, ranks);
}

bool lowering::propagates_nan() const {
  made_.has.passes_over_nan = given.integer(attribute::NAN_PROPAGATION, GANTRY_PROPAGATE_NAN) != GANTRY_PROPAGATE_NAN;
  return !made_.has.passes_over_nan;
}

int lowering::index_among(attribute_name name, std::initializer_list<const char*> names) const {
  if (!given.has(name)) return 0;
  const std::string& text = given[name].bytes;
  const auto* found =
      std::ranges::find_if(names, [&](const char* each) { return strcasecmp(each, text.c_str()) == 0; });
  if (found == names.end())
    bad_param(row_of(name).text, " = \"", text, "\" is not a choice; use ", join(names, ", ", " or "));
  return static_cast<int>(found - names.begin());
}

optional_operand lowering::optional_input(attribute_name name) const {
  return has(name) ? optional_operand(input(name)) : std::nullopt;
}

std::vector<operand> lowering::inputs(attribute_name name) const {
  std::vector<operand> all;
  for (const port& each : made_.origin.ports) {
    if (each.name == name) all.push_back(graph_.tensors[each.tensor].inferred());
  }
  return all;
}

dimensions lowering::stated_shape(attribute_name name) const {
  const graph_tensor& tensor = tensor_at(name);
  if (!tensor.layout)
    bad_param("the shape of ", tensor.label(), " cannot be inferred; give it GANTRY_ATTR_TENSOR_DIMENSIONS");
  return tensor.layout->shape();
}

void lowering::require_shape(attribute_name name, const dimensions& found, const dimensions& wanted) const {
  if (found != wanted)
    bad_param(row_of(name).text, " is ", tensor_at(name).label(), ", of shape ", tensor_at(name).inferred().shape(),
              ", and must have ", wanted);
}

operand lowering::placed_output(attribute_name name, const dimensions& shape, const dimensions& like) {
  const int index = made_.origin.tensor(name);
  if (const graph_tensor& tensor = tensor_at(name); !tensor.placed) {
    const dimensions& own = tensor.layout ? tensor.layout->shape() : shape;
    const tensor_layout chosen(tensor.type, own, tensor.is_virtual ? strides_in_order(own, like) : dimensions());
    inferred_->at(index).placed = operand{{index}, tensor.has_own_strides ? tensor.layout.value_or(chosen) : chosen};
  }
  return input(name);
}

operand lowering::output(attribute_name name, const dimensions& shape, const dimensions& like) {
  const operand placed = placed_output(name, shape, like);
  require_shape(name, placed.shape(), shape);
  return placed;
}

operand lowering::fitted_output(attribute_name name, const dimensions& shape, const dimensions& inferred_as) {
  const operand placed = fitted(placed_output(name, inferred_as.size() > 0 ? inferred_as : shape, {}), shape);
  require_shape(name, placed.shape(), shape);
  return placed;
}

bool lowering::try_as_view(attribute_name name, const operand& view) {
  const int index = made_.origin.tensor(name);
  const graph_tensor& tensor = tensor_at(name);
  if (tensor.placed) return tensor.placed->at.tensor != index;
  const bool is_free =
      tensor.is_virtual && !tensor.has_own_strides && !tensor.is_updated && tensor.type == view.layout.type();
  if (!is_free || graph_.tensors[view.at.tensor].is_updated ||
      (tensor.layout && tensor.layout->shape() != view.shape()))
    return false;
  inferred_->at(index).placed = view;
  inferred_->at(view.at.tensor).has_views = true;
  return true;
}

operand lowering::temporary(data_type type, const dimensions& shape) {
  const operand made{{place::own_memory, made_.temporary_bytes}, {type, shape}};
  made_.temporary_bytes += round_up(static_cast<std::int64_t>(made.layout.size_bytes()), 256);
  return made;
}

void lowering::note(const plan_notes& found) {
  traits added;
  added.numerical[GANTRY_NUMERICAL_NOTE_TENSOR_CORE] = found.uses_tensor_cores;
  added.numerical[GANTRY_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS] = found.rounds_inputs;
  added.numerical[GANTRY_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION] = found.accumulates_coarsely;
  added.behavior[GANTRY_BEHAVIOR_NOTE_REQUIRES_LAYOUT_TRANSFORM] = found.copies_operands;
  made_.has |= added;
  if (!found.offered.empty()) std::tie(made_.offered, made_.chosen) = std::tie(found.offered, found.chosen);
}

std::optional<place> lowering::use(const optional_operand& used) {
  if (!used) return std::nullopt;
  if (used->at.tensor != place::own_memory) made_.tensors.push_back(used->at.tensor);
  return used->at;
}

}  // namespace gantry::detail::backend
