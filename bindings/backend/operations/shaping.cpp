// The operations that change a tensor's shape: pooling, resampling, reductions and rearrangements.
#include <gantry/core/cast.hpp>
#include <gantry/dnn.hpp>

#include "bindings/backend/operations/windows.hpp"
#include "kernels/core/checks.hpp"

namespace gantry::detail::backend {
namespace {

using namespace attribute;

dnn::pool_attributes pool_of(lowering& op) {
  auto attributes = windows_of<dnn::pool_attributes>(op);
  attributes.function = op.choice<dnn::pool_function>(FUNCTION, {"max", "average"});
  attributes.kernel = op.list(WINDOW);
  attributes.rounding_type = op.choice<dnn::window_rounding>(ROUNDING, {"floor", "ceil", "ceil_inside"});
  if (op.given.has(EXCLUDE_PAD) || attributes.function == dnn::pool_function::average)
    attributes.exclude_pad = op.given.flag(EXCLUDE_PAD);
  attributes.propagate_nan = op.propagates_nan();
  return attributes;
}

void lower_pool(lowering& op) {
  const dnn::pool_attributes attributes = pool_of(op);
  const operand x = op.input(X);
  op.add<dnn::pool_plan>(attributes, x, op.output(Y, dnn::pool_shape(attributes, x.shape()), x.layout.strides()));
}

void lower_pool_backward(lowering& op) {
  const operand x = op.input(X);
  op.add<dnn::pool_backward_plan>(pool_of(op), x, op.input(DY), op.output_like(DX, x));
}

dimensions spatial_axes(const dimensions& shape) {
  return std::span(shape.begin() + std::min(shape.size(), 2), shape.end());
}

dnn::interpolate_attributes resampling_to(lowering& op, const dimensions& sizes) {
  op.notes().layouts.set(GANTRY_LAYOUT_TYPE_PREFERRED_NHWC);
  return {.mode = op.choice<dnn::interpolation>(FUNCTION, {"nearest", "linear", "bilinear", "trilinear"}),
          .sizes = sizes,
          .coordinate_transformation_mode =
              op.given.flag(ALIGN_CORNERS) ? dnn::coordinate_rule::align_corners : dnn::coordinate_rule::half_pixel,
          .nearest_tie = op.given.flag(TIES_GO_DOWN) ? dnn::tie_rule::down : dnn::tie_rule::up,
          .data_format = dnn::data_format::ncx};
}

/// This computes in integers, so that a third of 9 is exactly 3.
dimensions scaled(const dimensions& extents, const std::vector<std::int64_t>& fractions) {
  if (std::ssize(fractions) != 2 * extents.size())
    bad_param("GANTRY_ATTR_OPERATION_FACTORS has ", fractions.size() / 2, " fractions, and the spatial axes are ",
              extents);
  std::vector<std::int64_t> sizes(extents.size());
  for (int axis = 0; axis < extents.size(); ++axis) {
    if (__builtin_mul_overflow(extents[axis], fractions[2 * axis], &sizes[axis]))
      bad_param("the spatial axes ", extents, " are too long");
    sizes[axis] /= fractions[2 * axis + 1];
  }
  return sizes;
}

/// `shape` is that of the input. The factors place the outputs, and the ratio of the extents does not.
dnn::interpolate_attributes resampling_by_factors(lowering& op, const dimensions& shape) {
  const std::vector<std::int64_t>& fractions = op.given[FACTORS].integers;
  dnn::interpolate_attributes by_sizes = resampling_to(op, scaled(spatial_axes(shape), fractions));
  if (op.given.flag(RECOMPUTE_FACTORS_EXT)) return by_sizes;
  dnn::interpolate_attributes by_scales = resampling_to(op, {});
  for (std::size_t i = 0; i < fractions.size(); i += 2)
    by_scales.scales.push_back(
        static_cast<float>(static_cast<double>(fractions[i]) / static_cast<double>(fractions[i + 1])));

  // A fraction that a float cannot tell from its neighbours keeps at least its extent.
  return dnn::interpolate_shape(by_scales, shape) == dnn::interpolate_shape(by_sizes, shape) ? by_scales : by_sizes;
}

void lower_resample(lowering& op) {
  const operand x = op.input(X);
  const dnn::interpolate_attributes attributes = op.given.has(FACTORS)
                                                     ? resampling_by_factors(op, x.shape())
                                                     : resampling_to(op, spatial_axes(op.stated_shape(Y)));
  op.add<dnn::interpolate_plan>(attributes, x,
                                op.output(Y, dnn::interpolate_shape(attributes, x.shape()), x.layout.strides()));
}

void lower_resample_backward(lowering& op) {
  const operand dy = op.input(DY), dx = op.output(DX, op.stated_shape(DX), dy.layout.strides());
  op.add<dnn::interpolate_backward_plan>(
      op.given.has(FACTORS) ? resampling_by_factors(op, dx.shape()) : resampling_to(op, spatial_axes(dy.shape())), dy,
      dx);
}

void lower_reduction(lowering& op) {
  const dnn::reduce_attributes attributes{
      op.choice<dnn::reduce_function>(FUNCTION, {"sum", "mean", "l1", "l2", "max", "min", "prod"}), op.list(AXES),
      op.given.flag(KEEP_DIMS), op.propagates_nan()};
  const operand x = op.input(X);
  op.add<dnn::reduce_plan>(attributes, x, op.fitted_output(Y, dnn::reduce_shape(attributes, x.shape())));
}

void lower_reshape(lowering& op) {
  const dnn::reshape_attributes attributes{op.given.has(SHAPE) ? op.list(SHAPE) : op.stated_shape(Y),
                                           op.given.flag(SPECIAL_ZERO)};
  const operand x = op.input(X);
  const dimensions shape = dnn::reshape_shape(attributes, x.shape());
  const dimensions dense = x.viewed(x.shape()).layout.strides();
  bool is_dense = true;
  for (int axis = 0; axis < x.layout.rank(); ++axis)
    is_dense &= x.shape()[axis] == 1 || x.layout.strides()[axis] == dense[axis];
  if (!is_dense || !op.try_as_view(Y, x.viewed(shape))) op.add<dnn::reshape_plan>(attributes, x, op.output(Y, shape));
}

void lower_transpose(lowering& op) {
  const dnn::transpose_attributes attributes{op.list(AXES)};
  const operand x = op.input(X);
  const operand view =
      x.viewed(dnn::transpose_shape(attributes, x.shape()), dnn::transpose_shape(attributes, x.layout.strides()));
  if (!op.try_as_view(Y, view)) op.add<dnn::transpose_plan>(attributes, x, op.output(Y, view.shape()));
}

/// This adds a cast for each input, because concat_plan takes its pointers in a vector and a run must not allocate.
void lower_concat(lowering& op) {
  const std::vector<operand> parts = op.inputs(INPUTS);
  std::vector<dimensions> shapes(parts.size());
  std::ranges::transform(parts, shapes.begin(), &operand::shape);
  operand rest = op.output(Y, dnn::concat_shape({op.given.integer(AXIS)}, shapes), parts[0].layout.strides());
  constexpr checks require{"concat"};
  require.output("dst", rest.layout, rest.shape());
  const int axis = require.axis("axis", op.given.integer(AXIS), rest.layout.rank()), bits = bits_of(rest.layout.type());
  if (bits < 8)
    require.refuse_unsupported("dst's type = ", name_of(rest.layout.type()),
                               " is not offered; use one of 8 bits or more");
  for (const operand& part : parts) {
    op.add<cast_plan>({}, part, rest.viewed(part.shape(), rest.layout.strides()));
    rest.at.first_byte += part.shape()[axis] * rest.layout.strides()[axis] * (bits / 8);
  }
}

}  // namespace

operation_kinds shaping_kinds() {
  const attribute_names pooling = window_settings_and({ROUNDING, EXCLUDE_PAD, NAN_PROPAGATION});
  // clang-format off
  return {
      {.type = GANTRY_OPERATION_POOL, .name = "pool", .lower = lower_pool,
       .reads = {X}, .writes = {Y}, .needs = {FUNCTION, WINDOW}, .takes = pooling},
      {.type = GANTRY_OPERATION_POOL_BACKWARD, .name = "pool backward", .lower = lower_pool_backward,
       .reads = {X, DY}, .writes = {DX}, .needs = {FUNCTION, WINDOW}, .takes = pooling},
      {.type = GANTRY_OPERATION_RESAMPLE, .name = "resample", .lower = lower_resample,
       .reads = {X}, .writes = {Y}, .needs = {FUNCTION},
       .takes = {FACTORS, RECOMPUTE_FACTORS_EXT, ALIGN_CORNERS, TIES_GO_DOWN}},
      {.type = GANTRY_OPERATION_RESAMPLE_BACKWARD, .name = "resample backward", .lower = lower_resample_backward,
       .reads = {DY}, .writes = {DX}, .needs = {FUNCTION}, .takes = {FACTORS, ALIGN_CORNERS, TIES_GO_DOWN}},
      {.type = GANTRY_OPERATION_REDUCTION, .name = "reduction", .lower = lower_reduction,
       .reads = {X}, .writes = {Y}, .needs = {FUNCTION, AXES}, .takes = {KEEP_DIMS, NAN_PROPAGATION}},
      {.type = GANTRY_OPERATION_RESHAPE, .name = "reshape", .lower = lower_reshape,
       .reads = {X}, .writes = {Y}, .takes = {SHAPE, SPECIAL_ZERO}},
      {.type = GANTRY_OPERATION_TRANSPOSE, .name = "transpose", .lower = lower_transpose,
       .reads = {X}, .writes = {Y}, .needs = {AXES}},
      {.type = GANTRY_OPERATION_CONCAT, .name = "concat", .lower = lower_concat,
       .reads = {INPUTS}, .writes = {Y}, .needs = {AXIS}}};
  // clang-format on
}

}  // namespace gantry::detail::backend
