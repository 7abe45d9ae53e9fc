#include "tests/conformance/onnx_operators.hpp"

#include <gantry/dnn.hpp>

#include <numeric>

#include "kernels/core/types.hpp"
#include "tests/support/reference_formats.hpp"

namespace gantry::test {
namespace {

/// Later opsets take as an input what earlier ones took as an attribute.
indices list(onnx_case& node, const std::string& name, std::size_t index) {
  if (!node.has_input(index)) return node.integers(name);
  return {node.input(index).values.begin(), node.input(index).values.end()};
}

// Conversions and products.

overflow_mode overflow_of(onnx_case& node) {
  return node.integer("saturate", 1) != 0 ? overflow_mode::saturate : overflow_mode::non_finite;
}

void run_cast(onnx_case& node) {
  node.integer("to", 0);  // The output has that type.
  const auto rounding = choice<e8m0_rounding>(node, "round_mode", {{"up", e8m0_rounding::up}});
  cast({}, {overflow_of(node), rounding}, node.source(0), node.result());

  // ONNX wraps an integer that is out of range, and makes a 4-bit NaN a zero. We saturate both, as oneDNN does.
  const data_type to = node.wanted().type;
  const std::vector<double>& inputs = node.input(0).values;
  for (std::size_t i = 0; i < inputs.size() && bits_of(to) == 4; ++i) {
    const double saturated = rounded(to, inputs[i]);
    if (detail::is_integer(to) ? saturated != inputs[i] : std::isnan(inputs[i])) node.wanted().values[i] = saturated;
  }
}

template <class Rescale>
runner linear(Rescale rescale) {
  return [=](onnx_case& node) {
    using enum dnn::quantization_type;
    node.integer("output_dtype", 0);
    const std::int64_t block_size = node.integer("block_size", 0);
    const bool has_zps = node.has_input(2) && detail::is_integer(node.input(2).type);  // A float's are 0.
    rescale(context(),
            {.qtype = block_size > 0                     ? per_block
                      : node.input(1).values.size() == 1 ? per_tensor
                                                         : per_channel,
             .axis = node.integer("axis", 1),
             .block_size = block_size,
             .zp_order = dnn::zero_point_order::after_rounding,
             .overflow = overflow_of(node)},
            node.source(0), node.result(), node.source(1),
            has_zps ? std::optional<const_tensor_view>(node.source(2)) : std::nullopt);
  };
}

void run_matmul_integer(onnx_case& node) {
  dnn::matmul({}, {},
              {.src = node.source(0),
               .weights = node.source(1),
               .dst = node.result(),
               .src_zps = optional_source(node, 2),
               .weight_zps = optional_source(node, 3)});
}

void run_qlinear_matmul(onnx_case& node) {
  dnn::matmul(
      {},
      {.dst_scale = static_cast<float>(node.input(6).values.at(0)), .dst_zp = std::llround(node.input(7).values.at(0))},
      {.src = node.source(0),
       .weights = node.source(3),
       .dst = node.result(),
       .src_scales = node.source(1),
       .src_zps = node.source(2),
       .weight_scales = node.source(4),
       .weight_zps = node.source(5)});
}

// Element-wise operations.

/// `alpha` and `beta` are ONNX's defaults, for a function that has them.
runner unary(dnn::unary_function function, std::optional<float> alpha = {}, std::optional<float> beta = {}) {
  return [=](onnx_case& node) {
    dnn::unary_attributes attributes{function};
    if (alpha) attributes.alpha = node.number("alpha", *alpha);
    if (beta) attributes.beta = node.number("beta", *beta);
    dnn::unary({}, attributes, real(node, 0), node.result());
  };
}

void run_clip(onnx_case& node) {
  const auto bound = [&](const char* name, std::size_t index, double otherwise) {
    return static_cast<float>(node.has_input(index) ? node.input(index).values.at(0) : node.number(name, otherwise));
  };
  const float max = bound("max", 2, infinity), min = std::min(bound("min", 1, -infinity), max);
  dnn::unary({}, {.function = dnn::unary_function::clamp, .min = min, .max = max}, real(node, 0), node.result());
}

void run_gelu(onnx_case& node) {
  using enum dnn::unary_function;
  unary(choice<dnn::unary_function>(node, "approximate", {{"none", gelu_erf}, {"tanh", gelu_tanh}}))(node);
}

void run_pow(onnx_case& node) {
  if (node.input(1).values.size() != 1) throw not_offered("Pow with a tensor of exponents");
  dnn::unary({}, {.function = dnn::unary_function::pow, .beta = node.input(1).values[0]}, real(node, 0), node.result());
}

/// Max and Min take any count of inputs.
runner binary(dnn::binary_function function) {
  return [=](onnx_case& node) {
    const tensor_view dst = node.result(), second = real(node, node.has_input(1) ? 1 : 0);
    if (dnn::broadcast_shape(node.input(0).shape, second.layout.shape()) != dst.layout.shape() && node.has_input(2))
      throw not_offered(node.op_type + " whose later inputs widen the result");
    dnn::binary({}, {function}, real(node, 0), second, dst);
    for (std::size_t i = 2; node.has_input(i); ++i) dnn::binary({}, {function}, dst, real(node, i), dst);
  };
}

// Reductions and rearrangements.

runner reduce(dnn::reduce_function function) {
  return [=](onnx_case& node) {
    indices axes = list(node, "axes", 1);
    const bool does_nothing = node.integer("noop_with_empty_axes", 0) != 0;
    if (axes.empty() && !does_nothing) {
      axes.resize(node.input(0).shape.size());
      std::iota(axes.begin(), axes.end(), 0);
    }
    dnn::reduce({}, {function, axes, node.integer("keepdims", 1) != 0}, real(node, 0), node.result());
  };
}

runner global_pool(dnn::reduce_function function) {
  return [=](onnx_case& node) {
    indices axes(std::max(node.input(0).shape.size() - 2, 0));
    std::iota(axes.begin(), axes.end(), 2);
    dnn::reduce({}, {function, axes, true}, real(node, 0), node.result());
  };
}

void run_transpose(onnx_case& node) {
  indices order = node.integers("perm");
  if (order.empty()) {
    order.resize(node.input(0).shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
  }
  dnn::transpose({}, {order}, node.source(0), node.result());
}

void run_reshape(onnx_case& node) {
  dnn::reshape({}, {list(node, "shape", 1), node.integer("allowzero", 0) == 0}, node.source(0), node.result());
}

void run_concat(onnx_case& node) {
  std::vector<const_tensor_view> srcs;
  for (std::size_t i = 0; node.has_input(i); ++i) srcs.emplace_back(node.source(i));
  dnn::concat({}, {node.integer("axis", 1)}, srcs, node.result());
}

// Rows.

dimensions axes_before(const dimensions& shape, std::int64_t axis) {
  return indices(shape.begin(),
                 shape.begin() + std::clamp<std::int64_t>(axis + (axis < 0 ? shape.size() : 0), 0, shape.size()));
}

/// Before opset 13, a row is the axis and all that follow it.
template <class Operation>
runner along_axis(Operation operation) {
  return [=](onnx_case& node) {
    if (node.opset >= 13) return operation({}, {node.integer("axis", -1)}, real(node, 0), node.result());
    const dimensions& shape = node.input(0).shape;
    const std::int64_t rows =
        tensor_layout(data_type::f32, axes_before(shape, node.integer("axis", 1))).element_count();
    const dimensions flat = dnn::reshape_shape({{rows, -1}}, shape);
    operation({}, {1}, reshaped(real(node, 0), flat), reshaped(node.result(), flat));
  };
}

void run_rms_norm(onnx_case& node) {
  dnn::rms_norm({}, {.begin_norm_axis = node.integer("axis", -1), .epsilon = float(node.number("epsilon", 1e-5))},
                real(node, 0), real(node, 1), node.result());
}

void run_layer_norm(onnx_case& node) {
  const dnn::layer_norm_attributes attributes{node.integer("axis", -1), float(node.number("epsilon", 1e-5)), true,
                                              node.has_output(1) && node.has_output(2)};
  const guarded_tensor zeros(real(node, 1).layout, std::vector(node.input(1).values.size(), 0.0));
  dnn::layer_norm_op::tensors tensors{real(node, 0), node.result(), real(node, 1),
                                      node.has_input(2) ? real(node, 2) : zeros.view()};
  if (attributes.keep_stats) {
    const dimensions rows = axes_before(node.input(0).shape, attributes.begin_norm_axis);
    tensors.mean = reshaped(node.result(1), rows);
    tensors.variance = reshaped(node.result(2), rows);
    for (double& value : node.wanted(2).values) value = 1 / (value * value) - attributes.epsilon;  // ONNX inverts it.
  }
  dnn::layer_norm({}, attributes, tensors);
  stream_ref().wait();  // For `zeros`.
}

const operator_table& plain_operators() {
  using one = dnn::unary_function;
  using two = dnn::binary_function;
  using many = dnn::reduce_function;
  static const operator_table all{
      {"Cast", {run_cast}},
      {"QuantizeLinear", {linear(dnn::quantize)}},
      {"DequantizeLinear", {linear(dnn::dequantize)}},
      {"MatMul", {[](onnx_case& n) { dnn::matmul({}, {}, {real(n, 0), real(n, 1), n.result()}); }, close / 4}},
      {"MatMulInteger", {run_matmul_integer}},
      {"QLinearMatMul", {run_qlinear_matmul}},

      {"Abs", {unary(one::abs)}},
      {"Clip", {run_clip}},
      {"Elu", {unary(one::elu, 1), close}},
      {"Exp", {unary(one::exp), close}},
      {"Gelu", {run_gelu, close}},
      {"HardSigmoid", {unary(one::hard_sigmoid, 0.2f, 0.5f), close}},
      {"HardSwish", {unary(one::hard_swish), close}},
      {"LeakyRelu", {unary(one::leaky_relu, 0.01f), close}},
      {"Log", {unary(one::log), close}},
      {"Mish", {unary(one::mish), close}},
      {"Pow", {run_pow, close}},
      {"Reciprocal", {unary(one::reciprocal), close}},
      {"Relu", {unary(one::relu)}},
      {"Round", {unary(one::round)}},
      {"Sigmoid", {unary(one::sigmoid), close}},
      {"Softplus", {unary(one::softplus), close}},
      {"Sqrt", {unary(one::sqrt), close}},
      {"Swish", {unary(one::swish, 1), close}},
      {"Tanh", {unary(one::tanh), close}},

      {"Add", {binary(two::add)}},
      {"Sub", {binary(two::subtract)}},
      {"Mul", {binary(two::multiply)}},
      {"Div", {binary(two::divide), close}},
      {"Max", {binary(two::maximum)}},
      {"Min", {binary(two::minimum)}},
      {"Equal", {binary(two::equal)}},
      {"Greater", {binary(two::greater)}},
      {"GreaterOrEqual", {binary(two::greater_equal)}},
      {"Less", {binary(two::less)}},
      {"LessOrEqual", {binary(two::less_equal)}},
      {"Where", {[](onnx_case& n) { dnn::select({}, {}, n.source(0), real(n, 1), real(n, 2), n.result()); }}},
      {"PRelu", {[](onnx_case& n) {
         dnn::prelu({}, {dnn::data_format::ncx, n.opset < 7}, real(n, 0), real(n, 1), n.result());
       }}},

      {"ReduceSum", {reduce(many::sum), of_rows}},
      {"ReduceMean", {reduce(many::mean), close}},
      {"ReduceL1", {reduce(many::l1), close}},
      {"ReduceL2", {reduce(many::l2), close}},
      {"ReduceMax", {reduce(many::max)}},
      {"ReduceMin", {reduce(many::min)}},
      {"ReduceProd", {reduce(many::prod), close}},
      {"Transpose", {run_transpose}},
      {"Reshape", {run_reshape}},
      {"Concat", {run_concat}},

      {"Softmax", {along_axis(dnn::softmax), close}},
      {"LogSoftmax", {along_axis(dnn::log_softmax), close}},
      {"RMSNormalization", {run_rms_norm, close}},
      {"LayerNormalization", {run_layer_norm, of_rows}},
      {"GlobalMaxPool", {global_pool(many::max)}},
      {"GlobalAveragePool", {global_pool(many::mean), close}}};
  return all;
}

}  // namespace

testing::AssertionResult run_onnx_case(onnx_case& node) {
  for (const operator_table* table : {&plain_operators(), &image_operators(), &sequence_operators()}) {
    if (!table->contains(node.op_type)) continue;
    const auto& [run, tolerance, tolerance_in_f16] = table->at(node.op_type);
    run(node);
    node.require_no_other_attributes();
    return node.matches(node.wanted().type == data_type::f16 ? tolerance_in_f16 : tolerance);
  }
  throw not_offered("the operator " + node.op_type);
}

}  // namespace gantry::test
