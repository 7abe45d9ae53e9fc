#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

using dnn::checkpoint_format;

struct repack_weights : testing::Test {
  static constexpr std::int64_t k = 48, n = 24, block = 16;
};

/// Packs eight codes in each s32, as a checkpoint's writer does.
guarded_tensor packed(const dimensions& shape, const std::function<double(const indices&, std::int64_t)>& code_at) {
  std::vector<double> words;
  for_each_index(shape, [&](const indices& at) {
    std::uint32_t word = 0;
    for (int i = 0; i < 8; ++i) word |= (static_cast<std::uint32_t>(std::lround(code_at(at, i))) & 15) << 4 * i;
    words.push_back(static_cast<std::int32_t>(word));
  });
  return guarded_tensor({data_type::s32, shape}, words);
}

TEST_F(repack_weights, gives_matmul_the_weights_of_each_format) {
  const auto codes = guarded_tensor::random({data_type::u4, {n, k}}, 0, 15, 1),
             zeros = guarded_tensor::random({data_type::u4, {n, k / block}}, 0, 15, 2),
             src = guarded_tensor::random({data_type::f16, {2, k}}, -1, 1, 3),
             scales = guarded_tensor::random({data_type::f16, {n, k / block}, {1, n}}, 0.1, 1, 4);
  for (const checkpoint_format format : {checkpoint_format::awq, checkpoint_format::gptq, checkpoint_format::gptq_v2}) {
    const bool is_awq = format == checkpoint_format::awq;
    const auto column = [&](const indices& at, std::int64_t i) {
      return 8 * at[1] + (is_awq ? std::array{0, 2, 4, 6, 1, 3, 5, 7}.at(i) : i);
    };
    const guarded_tensor qweight =
        is_awq ? packed({k, n / 8}, [&](const indices& at, std::int64_t i) { return codes[{column(at, i), at[0]}]; })
               : packed({k / 8, n}, [&](const indices& at, std::int64_t i) { return codes[{at[1], 8 * at[0] + i}]; });
    const guarded_tensor qzeros = packed({k / block, n / 8}, [&](const indices& at, std::int64_t i) {
      return zeros[{column(at, i), at[0]}] - (format == checkpoint_format::gptq ? 1 : 0);
    });
    const guarded_tensor weights(
        {data_type::u4, dnn::repack_weights_shape({format}, qweight.layout().shape()), {64, 1}}),
        zps({data_type::u8, {n, k / block}}), dst = floats({2, n});
    dnn::repack_weights({}, {format}, qweight.view(), qzeros.view(), weights.view(), zps.view());
    EXPECT_TRUE(weights.matches(exactly(codes.read())));
    EXPECT_TRUE(zps.matches(exactly(zeros.read())));

    dnn::matmul({}, {.transpose_b = true, .block_size = block},
                {.src = src.view(),
                 .weights = weights.view(),
                 .dst = dst.view(),
                 .weight_scales = scales.view(),
                 .weight_zps = zps.view()});
    EXPECT_TRUE(dst.matches(expected_over({2, n}, [&](const indices& at) {
      expectation sum{0};
      for (std::int64_t i = 0; i < k; ++i) {
        const double term =
            src[{at[0], i}] * (codes[{at[1], i}] - zeros[{at[1], i / block}]) * scales[{at[1], i / block}];
        sum = {sum.value + term, sum.slack + std::abs(term) * unit_roundoff(data_type::f16)};
      }
      return sum;
    })));
  }
}

TEST_F(repack_weights, names_what_is_wrong) {
  const tensor_layout qweight(data_type::s32, {k, n / 8}), qzeros(data_type::s32, {3, n / 8}),
      weights(data_type::u4, {n, k}), zps(data_type::u8, {n, 3});
  EXPECT_TRUE(is_refused([&] { dnn::repack_weights_plan({checkpoint_format::gptq}, qweight, qzeros, weights, zps); },
                         {"repack_weights: qzeros has shape [3, 3]", "check format"}));
  EXPECT_TRUE(is_refused([&] { dnn::repack_weights_plan({}, qweight, qzeros, {data_type::u4, {k, n}}, zps); },
                         {"weights has shape [48, 24], and must have [24, 48]"}));
  EXPECT_TRUE(is_unsupported(
      [&] { dnn::repack_weights_plan({}, qweight, qzeros, {data_type::u4, {n, k}, {1, n}}, zps); }, {"dense rows"}));
}

}  // namespace
}  // namespace gantry::test
