// MatMul and the convolutions.
#include <gantry/dnn/convolution.hpp>
#include <gantry/dnn/matmul.hpp>

#include "bindings/backend/operations/lowering.hpp"
#include "bindings/backend/operations/windows.hpp"

namespace gantry::detail::backend {
namespace {

using namespace attribute;

void lower_matmul(lowering& op) {
  const dnn::matmul_attributes attributes{.transpose_a = op.given.flag(TRANSPOSE_X),
                                          .transpose_b = op.given.flag(TRANSPOSE_W),
                                          .block_size = op.given.integer(BLOCK_SIZE),
                                          .scale = op.given.real(ALPHA).value_or(1),
                                          .activation = op.activation(),
                                          .dst_scale = op.given.real(Y_SCALE).value_or(1),
                                          .dst_zp = op.given.integer(Y_ZERO_POINT),

                                          .fast_accumulation = op.allows_fast_math};
  const operand x = op.input(X), w = op.input(W);
  op.add<dnn::matmul_plan>(attributes, x, w, op.output(Y, dnn::matmul_shape(attributes, x.shape(), w.shape())),
                           op.optional_input(BIAS), op.optional_input(SCALES), op.optional_input(ZERO_POINTS),
                           op.optional_input(W_SCALES), op.optional_input(W_ZERO_POINTS));
}

dnn::convolution_attributes convolution_of(lowering& op, const operand& image) {
  const int bits = bits_of(image.layout.type());
  op.notes().layouts.set(bits == 8    ? GANTRY_LAYOUT_TYPE_PREFERRED_PAD16CK
                         : bits == 16 ? GANTRY_LAYOUT_TYPE_PREFERRED_PAD8CK
                                      : GANTRY_LAYOUT_TYPE_PREFERRED_PAD4CK);
  auto attributes = windows_of<dnn::convolution_attributes>(op);
  attributes.transposed = op.given.flag(TRANSPOSED);
  attributes.output_padding = op.list(OUTPUT_PADDINGS);
  attributes.groups = op.given.integer(GROUPS, 1);
  attributes.weights_format = attributes.transposed ? dnn::weights_format::iox : dnn::weights_format::oix;
  return attributes;
}

/// A true convolution is a cross-correlation that walks the weights backwards.
operand oriented(const lowering& op, operand weights) {
  if (op.given.integer(CONVOLUTION_MODE, GANTRY_CROSS_CORRELATION) != GANTRY_CONVOLUTION ||
      weights.layout.element_count() == 0)
    return weights;
  std::vector<std::int64_t> strides(weights.layout.strides().begin(), weights.layout.strides().end());
  for (int axis = 2; axis < weights.layout.rank(); ++axis) {
    weights.at.first_byte += (weights.shape()[axis] - 1) * strides[axis] * (bits_of(weights.layout.type()) / 8);
    strides[axis] = -strides[axis];
  }
  return weights.viewed(weights.shape(), strides);
}

void lower_convolution(lowering& op) {
  const operand x = op.input(X), w = oriented(op, op.input(W));
  dnn::convolution_attributes attributes = convolution_of(op, x);
  attributes.activation = op.activation();
  attributes.dst_scale = op.given.real(Y_SCALE).value_or(1);
  attributes.dst_zp = op.given.integer(Y_ZERO_POINT);
  const dimensions shape = dnn::convolution_shape(attributes, x.shape(), w.shape());
  const auto by_channel = [&](attribute_name name) { return fitted(op.optional_input(name), {shape[1]}); };
  op.add<dnn::convolution_plan>(attributes, x, w, op.output(Y, shape, channels_last_strides(shape)), by_channel(BIAS),
                                op.optional_input(SCALES), op.optional_input(ZERO_POINTS), by_channel(W_SCALES),
                                by_channel(W_ZERO_POINTS));
}

void lower_backward_data(lowering& op) {
  const operand dy = op.input(DY), w = oriented(op, op.input(W));
  const dnn::convolution_attributes attributes = convolution_of(op, dy);
  const dimensions shape = op.states_shape(DX)
                               ? op.stated_shape(DX)
                               : dnn::convolution_backward_data_shape(attributes, dy.shape(), w.shape());
  op.add<dnn::convolution_backward_data_plan>(attributes, dy, w, op.output(DX, shape, channels_last_strides(shape)));
}

void lower_backward_weights(lowering& op) {
  const operand x = op.input(X);
  const dimensions shape = op.stated_shape(DW);
  op.add<dnn::convolution_backward_weights_plan>(convolution_of(op, x), x, op.input(DY),
                                                 oriented(op, op.output(DW, shape, channels_last_strides(shape))));
}

}  // namespace

operation_kinds matmul_and_convolution_kinds() {
  const attribute_names beside{BIAS, SCALES, ZERO_POINTS, W_SCALES, W_ZERO_POINTS};
  const attribute_names backward = window_settings_and({CONVOLUTION_MODE, TRANSPOSED, GROUPS, OUTPUT_PADDINGS});
  const attribute_names forward =
      window_settings_and({CONVOLUTION_MODE, TRANSPOSED, GROUPS, OUTPUT_PADDINGS, Y_SCALE, Y_ZERO_POINT});
  // clang-format off
  return {
      {.type = GANTRY_OPERATION_MATMUL, .name = "matmul", .lower = lower_matmul,
       .reads = {X, W}, .may_read = beside, .writes = {Y},
       .takes = {TRANSPOSE_X, TRANSPOSE_W, BLOCK_SIZE, ALPHA, Y_SCALE, Y_ZERO_POINT}},
      {.type = GANTRY_OPERATION_CONVOLUTION_FORWARD, .name = "convolution", .lower = lower_convolution,
       .reads = {X, W}, .may_read = beside, .writes = {Y}, .takes = forward},
      {.type = GANTRY_OPERATION_CONVOLUTION_BACKWARD_DATA, .name = "convolution backward data",
       .lower = lower_backward_data, .reads = {DY, W}, .writes = {DX}, .takes = backward},
      {.type = GANTRY_OPERATION_CONVOLUTION_BACKWARD_WEIGHTS, .name = "convolution backward weights",
       .lower = lower_backward_weights, .reads = {X, DY}, .writes = {DW}, .takes = backward}};
  // clang-format on
}

}  // namespace gantry::detail::backend
