#include <gantry/dnn.hpp>

#include "kernels/core/types.hpp"
#include "tests/conformance/onnx_case.hpp"
#include "tests/support/reference_formats.hpp"

namespace gantry::test {
namespace {

using run_case = std::function<void(const onnx_case&, const tensor_view& dst)>;

/// ONNX's Cast wraps an integer that is out of range, and makes a 4-bit NaN a zero. We saturate both, as oneDNN does.
void follow_onednn(const onnx_case& each, std::vector<expectation>& expected) {
  const data_type to = each.expected.layout.type();
  const std::vector<double> inputs = each.inputs[0].read();
  for (std::size_t i = 0; i < inputs.size() && bits_of(to) == 4; ++i) {
    const double saturated = rounded(to, inputs[i]);
    if (detail::is_integer(to) ? saturated != inputs[i] : std::isnan(inputs[i])) expected[i] = {saturated};
  }
}

/// The count guards against a suite that has quietly gone missing. Results are exact unless `tolerance` says otherwise.
void expect_cases(const std::string& prefix, const std::string& op_type, std::size_t count, const run_case& run,
                  double tolerance = 0) {
  const std::vector<onnx_case> cases = onnx_cases(prefix, op_type);
  EXPECT_EQ(cases.size(), count);
  for (const onnx_case& each : cases) {
    const guarded_tensor dst(each.expected.layout);
    run(each, dst.view());
    std::vector<expectation> expected;
    expected.reserve(each.expected.values.size());
    for (const double value : each.expected.values) expected.push_back({value, tolerance});
    if (op_type == "Cast") follow_onednn(each, expected);
    EXPECT_TRUE(dst.matches(expected)) << each.name;
  }
}

overflow_mode overflow_of(const onnx_case& each) {
  return each.integer("saturate", 1) != 0 ? overflow_mode::saturate : overflow_mode::non_finite;
}

TEST(onnx, cast) {
  expect_cases("test_cast_", "Cast", 50, [](const onnx_case& each, const tensor_view& dst) {
    cast({}, {overflow_of(each), e8m0_rounding::up}, each.inputs[0].view(), dst);
  });
}

template <class Rescale>
run_case linear(Rescale rescale) {
  return [=](const onnx_case& each, const tensor_view& dst) {
    using enum dnn::quantization_type;
    const std::int64_t block_size = each.integer("block_size", 0);
    const bool has_one_scale = each.inputs[1].layout().element_count() == 1;
    const bool has_zps =
        each.inputs.size() > 2 && detail::is_integer(each.inputs[2].layout().type());  // A float's are 0.
    rescale(context(),
            {.qtype = block_size > 0  ? per_block
                      : has_one_scale ? per_tensor
                                      : per_channel,
             .axis = each.integer("axis", 1),
             .block_size = block_size,
             .zp_order = dnn::zero_point_order::after_rounding,
             .overflow = overflow_of(each)},
            each.inputs[0].view(), dst, each.inputs[1].view(),
            has_zps ? std::optional<const_tensor_view>(each.inputs[2].view()) : std::nullopt);
  };
}

TEST(onnx, quantize_linear) { expect_cases("test_quantizelinear", "QuantizeLinear", 8, linear(dnn::quantize)); }

TEST(onnx, dequantize_linear) {
  expect_cases("test_dequantizelinear", "DequantizeLinear", 10, linear(dnn::dequantize));
}

TEST(onnx, matmul) {
  const auto run = [](const onnx_case& each, const tensor_view& dst) {
    dnn::matmul({}, {}, {each.inputs[0].view(), each.inputs[1].view(), dst});
  };
  expect_cases("test_matmul", "MatMul", 7, run, 1e-6);
}

TEST(onnx, matmul_integer) {
  expect_cases("test_matmul", "MatMulInteger", 1, [](const onnx_case& each, const tensor_view& dst) {
    const auto& in = each.inputs;
    dnn::matmul({}, {},
                {.src = in[0].view(),
                 .weights = in[1].view(),
                 .dst = dst,
                 .src_zps = in[2].view(),
                 .weight_zps = in[3].view()});
  });
}

TEST(onnx, qlinear_matmul) {
  expect_cases("test_qlinearmatmul", "QLinearMatMul", 8, [](const onnx_case& each, const tensor_view& dst) {
    const auto& in = each.inputs;
    dnn::matmul({}, {.dst_scale = static_cast<float>(in[6][{0}]), .dst_zp = static_cast<std::int64_t>(in[7][{0}])},
                {.src = in[0].view(),
                 .weights = in[3].view(),
                 .dst = dst,
                 .src_scales = in[1].view(),
                 .src_zps = in[2].view(),
                 .weight_scales = in[4].view(),
                 .weight_zps = in[5].view()});
  });
}

}  // namespace
}  // namespace gantry::test
