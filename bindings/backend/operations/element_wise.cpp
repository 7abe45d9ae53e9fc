// The pointwise modes, the operations with a number for each channel, and quantisation.
#include <gantry/core/cast.hpp>
#include <gantry/dnn.hpp>

#include "bindings/backend/kernels/operations.hpp"
#include "bindings/backend/operations/lowering.hpp"

namespace gantry::detail::backend {
namespace {

using namespace attribute;

using one = dnn::unary_function;
using two = dnn::binary_function;

template <class Function>
using mode_table = std::pair<gantryPointwiseMode_t, Function>[];

constexpr mode_table<one> forward_modes{{GANTRY_POINTWISE_ABS, one::abs},
                                        {GANTRY_POINTWISE_CEIL, one::ceil},
                                        {GANTRY_POINTWISE_ELU_FWD, one::elu},
                                        {GANTRY_POINTWISE_ERF, one::erf},
                                        {GANTRY_POINTWISE_EXP, one::exp},
                                        {GANTRY_POINTWISE_FLOOR, one::floor},
                                        {GANTRY_POINTWISE_GELU_APPROX_TANH_FWD, one::gelu_tanh},
                                        {GANTRY_POINTWISE_GELU_FWD, one::gelu_erf},
                                        {GANTRY_POINTWISE_LOG, one::log},
                                        {GANTRY_POINTWISE_LOGICAL_NOT, one::logical_not},
                                        {GANTRY_POINTWISE_NEG, one::negate},
                                        {GANTRY_POINTWISE_RECIPROCAL, one::reciprocal},
                                        {GANTRY_POINTWISE_RELU_FWD, one::relu},
                                        {GANTRY_POINTWISE_RSQRT, one::rsqrt},
                                        {GANTRY_POINTWISE_SIGMOID_FWD, one::sigmoid},
                                        {GANTRY_POINTWISE_SIN, one::sin},
                                        {GANTRY_POINTWISE_SOFTPLUS_FWD, one::softplus},
                                        {GANTRY_POINTWISE_SQRT, one::sqrt},
                                        {GANTRY_POINTWISE_SWISH_FWD, one::swish},
                                        {GANTRY_POINTWISE_TAN, one::tan},
                                        {GANTRY_POINTWISE_TANH_FWD, one::tanh},
                                        {GANTRY_POINTWISE_HARD_SIGMOID_FWD_EXT, one::hard_sigmoid},
                                        {GANTRY_POINTWISE_HARD_SWISH_FWD_EXT, one::hard_swish},
                                        {GANTRY_POINTWISE_MISH_FWD_EXT, one::mish},
                                        {GANTRY_POINTWISE_POW_EXT, one::pow},
                                        {GANTRY_POINTWISE_ROUND_EXT, one::round},
                                        {GANTRY_POINTWISE_SQUARE_EXT, one::square}};

constexpr mode_table<one> backward_modes{{GANTRY_POINTWISE_ELU_BWD, one::elu},
                                         {GANTRY_POINTWISE_GELU_APPROX_TANH_BWD, one::gelu_tanh},
                                         {GANTRY_POINTWISE_GELU_BWD, one::gelu_erf},
                                         {GANTRY_POINTWISE_RELU_BWD, one::relu},
                                         {GANTRY_POINTWISE_SIGMOID_BWD, one::sigmoid},
                                         {GANTRY_POINTWISE_SOFTPLUS_BWD, one::softplus},
                                         {GANTRY_POINTWISE_SWISH_BWD, one::swish},
                                         {GANTRY_POINTWISE_TANH_BWD, one::tanh},
                                         {GANTRY_POINTWISE_HARD_SIGMOID_BWD_EXT, one::hard_sigmoid},
                                         {GANTRY_POINTWISE_HARD_SWISH_BWD_EXT, one::hard_swish},
                                         {GANTRY_POINTWISE_MISH_BWD_EXT, one::mish}};

constexpr mode_table<two> binary_modes{{GANTRY_POINTWISE_ADD, two::add},
                                       {GANTRY_POINTWISE_ADD_SQUARE, two::add_square},
                                       {GANTRY_POINTWISE_CMP_EQ, two::equal},
                                       {GANTRY_POINTWISE_CMP_GE, two::greater_equal},
                                       {GANTRY_POINTWISE_CMP_GT, two::greater},
                                       {GANTRY_POINTWISE_CMP_LE, two::less_equal},
                                       {GANTRY_POINTWISE_CMP_LT, two::less},
                                       {GANTRY_POINTWISE_CMP_NEQ, two::not_equal},
                                       {GANTRY_POINTWISE_DIV, two::divide},
                                       {GANTRY_POINTWISE_LOGICAL_AND, two::logical_and},
                                       {GANTRY_POINTWISE_LOGICAL_OR, two::logical_or},
                                       {GANTRY_POINTWISE_MAX, two::maximum},
                                       {GANTRY_POINTWISE_MIN, two::minimum},
                                       {GANTRY_POINTWISE_MUL, two::multiply},
                                       {GANTRY_POINTWISE_SUB, two::subtract},
                                       {GANTRY_POINTWISE_SQUARED_DIFFERENCE_EXT, two::squared_difference}};

template <const auto& Modes>
auto find_mode(const descriptor& given) {
  return std::ranges::find_if(Modes, [&](const auto& row) { return row.first == given.integer(POINTWISE_MODE); });
}

template <const auto& Modes>
bool has_mode_in(const descriptor& given) {
  return find_mode<Modes>(given) != std::end(Modes);
}

/// As in hipDNN, ReLU may have bounds, and a slope below the lower one. Swish's one number is BETA there.
dnn::unary_attributes unary_of(const descriptor& given, one function) {
  dnn::unary_attributes attributes{function,          given.real(ALPHA), given.real(BETA),
                                   given.real(LOWER), given.real(UPPER), false};
  if (function == one::elu) attributes.alpha = attributes.alpha.value_or(1);
  if (function == one::swish && !attributes.alpha) attributes.alpha = std::exchange(attributes.beta, std::nullopt);
  if (function == one::relu && (attributes.alpha || attributes.min || attributes.max))
    attributes.function = one::bounded_relu;
  return attributes;
}

overflow_mode overflow_of(const descriptor& given) {
  return given.flag(SATURATE, true) ? overflow_mode::saturate : overflow_mode::non_finite;
}

/// The output takes the strides of the first input that is not broadcast.
operand broadcast_output(lowering& op, std::initializer_list<operand> inputs) {
  dimensions shape;
  for (const operand& each : inputs) shape = dnn::broadcast_shape(shape, each.shape());
  const auto* whole = std::ranges::find(inputs, shape, &operand::shape);
  return whole != inputs.end() ? op.output_like(Y, *whole) : op.output(Y, shape);
}

void lower_forward(lowering& op) {
  const operand x = op.input(X);
  op.add<dnn::unary_plan>(unary_of(op.given, find_mode<forward_modes>(op.given)->second), x, op.output_like(Y, x));
}

void lower_backward(lowering& op) {
  const operand x = op.input(X);
  op.add<dnn::unary_backward_plan>(unary_of(op.given, find_mode<backward_modes>(op.given)->second), x, op.input(DY),
                                   op.output_like(DX, x));
}

void lower_binary(lowering& op) {
  const operand x = op.input(X), b = op.input(B);
  op.add<dnn::binary_plan>({find_mode<binary_modes>(op.given)->second}, x, b, broadcast_output(op, {x, b}));
}

void lower_select(lowering& op) {
  const operand x = op.input(X), b = op.input(B), t = op.input(T);
  op.add<dnn::select_plan>({}, t, x, b, broadcast_output(op, {x, b, t}));
}

void lower_identity(lowering& op) {
  const operand x = op.input(X);
  op.add<cast_plan>({overflow_of(op.given)}, x, op.output_like(Y, x));
}

void lower_index(lowering& op) {
  op.add<plan<generate_op>>({generate_attributes::pattern::index, op.given.integer(AXIS)},
                            op.output_like(Y, op.input(X)));
}

constexpr dnn::bias_add_attributes bias_by_channel{dnn::data_format::ncx};
constexpr dnn::prelu_attributes slope_by_channel{dnn::data_format::ncx};

void lower_bias_add(lowering& op) {
  const operand x = op.input(X);
  op.add<dnn::bias_add_plan>(bias_by_channel, x, fitted(op.input(BIAS), {channels_of(x)}), op.output_like(Y, x));
}

void lower_bias_add_backward(lowering& op) {
  const operand dy = op.input(DY);
  op.add<dnn::bias_add_backward_plan>(bias_by_channel, dy, op.fitted_output(DBIAS, {channels_of(dy)}));
}

void lower_prelu(lowering& op) {
  const operand x = op.input(X);
  op.add<dnn::prelu_plan>(slope_by_channel, x, op.input(W), op.output_like(Y, x));
}

void lower_prelu_backward(lowering& op) {
  const operand x = op.input(X), slope = op.input(W);
  op.add<dnn::prelu_backward_plan>(slope_by_channel, x, slope, op.input(DY), op.output_like(DX, x),
                                   op.output_like(DW, slope));
}

dnn::quantization_attributes quantization_of(const descriptor& given) {
  using enum dnn::quantization_type;
  return {.qtype = given.has(BLOCK_SIZE) ? per_block
                   : given.has(AXIS)     ? per_channel
                                         : per_tensor,
          .axis = given.integer(AXIS, -1),
          .block_size = given.integer(BLOCK_SIZE),
          .overflow = overflow_of(given)};
}

template <class Plan>
void lower_scaling(lowering& op) {
  const dnn::quantization_attributes attributes = quantization_of(op.given);
  const operand x = op.input(X);
  const dimensions groups = dnn::scales_shape(attributes, x.shape());
  op.add<Plan>(attributes, x, op.output_like(Y, x), fitted(op.input(SCALES), groups),
               fitted(op.optional_input(ZERO_POINTS), groups));
}

void lower_quantize_to_fit(lowering& op) {
  const dnn::quantization_attributes attributes = quantization_of(op.given);
  const operand x = op.input(X);
  op.add<dnn::quantize_to_fit_plan>(attributes, x, op.output_like(Y, x),
                                    op.fitted_output(SCALES, dnn::scales_shape(attributes, x.shape())));
}

}  // namespace

operation_kinds element_wise_kinds() {
  constexpr gantryOperationType_t pointwise = GANTRY_OPERATION_POINTWISE;
  // clang-format off
  return {
      {.type = pointwise, .name = "pointwise backward", .lower = lower_backward,
       .reads = {X, DY}, .writes = {DX}, .needs = {POINTWISE_MODE}, .takes = {ALPHA, BETA, LOWER, UPPER},
       .works_in_place = true, .applies = has_mode_in<backward_modes>},
      {.type = pointwise, .name = "binary pointwise", .lower = lower_binary,
       .reads = {X, B}, .writes = {Y}, .needs = {POINTWISE_MODE},
       .works_in_place = true, .applies = has_mode_in<binary_modes>},
      {.type = pointwise, .name = "select", .lower = lower_select,
       .reads = {X, B, T}, .writes = {Y}, .needs = {POINTWISE_MODE},
       .works_in_place = true, .applies = is_set_to<POINTWISE_MODE, GANTRY_POINTWISE_BINARY_SELECT>},
      {.type = pointwise, .name = "identity", .lower = lower_identity,
       .reads = {X}, .writes = {Y}, .needs = {POINTWISE_MODE}, .takes = {SATURATE},
       .applies = is_set_to<POINTWISE_MODE, GANTRY_POINTWISE_IDENTITY>},
      {.type = pointwise, .name = "index", .lower = lower_index,
       .reads = {X}, .writes = {Y}, .needs = {POINTWISE_MODE, AXIS},
       .applies = is_set_to<POINTWISE_MODE, GANTRY_POINTWISE_GEN_INDEX>},
      {.type = pointwise, .name = "unary pointwise", .lower = lower_forward,
       .reads = {X}, .writes = {Y}, .needs = {POINTWISE_MODE}, .takes = {ALPHA, BETA, LOWER, UPPER},
       .works_in_place = true},

      {.type = GANTRY_OPERATION_BIAS_ADD, .name = "bias add", .lower = lower_bias_add,
       .reads = {X, BIAS}, .writes = {Y}, .works_in_place = true},
      {.type = GANTRY_OPERATION_BIAS_ADD_BACKWARD, .name = "bias add backward", .lower = lower_bias_add_backward,
       .reads = {DY}, .writes = {DBIAS}},
      {.type = GANTRY_OPERATION_PRELU, .name = "prelu", .lower = lower_prelu,
       .reads = {X, W}, .writes = {Y}, .works_in_place = true},
      {.type = GANTRY_OPERATION_PRELU_BACKWARD, .name = "prelu backward", .lower = lower_prelu_backward,
       .reads = {X, W, DY}, .writes = {DX, DW}},

      {.type = GANTRY_OPERATION_QUANTIZE, .name = "quantize", .lower = lower_scaling<dnn::quantize_plan>,
       .reads = {X, SCALES}, .may_read = {ZERO_POINTS}, .writes = {Y}, .takes = {AXIS, BLOCK_SIZE, SATURATE}},
      {.type = GANTRY_OPERATION_DEQUANTIZE, .name = "dequantize", .lower = lower_scaling<dnn::dequantize_plan>,
       .reads = {X, SCALES}, .may_read = {ZERO_POINTS}, .writes = {Y}, .takes = {AXIS, BLOCK_SIZE}},
      {.type = GANTRY_OPERATION_QUANTIZE_TO_FIT, .name = "quantize to fit", .lower = lower_quantize_to_fit,
       .reads = {X}, .writes = {Y, SCALES}, .takes = {AXIS, BLOCK_SIZE}}};
  // clang-format on
}

}  // namespace gantry::detail::backend
