#include <gantry/dnn.hpp>

#include <limits>
#include <random>

#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/arch/common/traits.hpp"
#include "kernels/dnn/matmul/matmul.hpp"
#include "kernels/gemm/loaders/preparation.hpp"
#include "tests/kernels/dnn/matmul_case.hpp"
#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

using dnn::matmul_attributes;
using dnn::matmul_layouts;

matmul_layouts dense(data_type of, const dimensions& src, const dimensions& weights,
                     const matmul_attributes& attributes = {}) {
  return {{of, src}, {of, weights}, {of, dnn::matmul_shape(attributes, src, weights)}};
}

TEST(matmul, infers_shapes_as_numpy_does) {
  EXPECT_TRUE(dnn::matmul_shape({}, {5, 1, 2, 3}, {4, 3, 7}) == dimensions({5, 4, 2, 7}));
  EXPECT_TRUE(dnn::matmul_shape({true, true}, {3, 2}, {7, 3}) == dimensions({2, 7}));
  EXPECT_TRUE(dnn::matmul_shape({.transpose_a = true}, {3}, {4, 3, 7}) == dimensions({4, 7}));
  EXPECT_TRUE(dnn::matmul_shape({}, {3}, {3}) == dimensions());
}

TEST(matmul, takes_vectors_and_empty_axes) {
  for (const auto& [src, weights] : std::vector<std::pair<dimensions, dimensions>>{
           {{9}, {9}}, {{9}, {2, 9, 5}}, {{2, 5, 9}, {9}}, {{0, 9}, {9, 5}}, {{0, 1, 9}, {9, 5}}, {{3, 0}, {0, 5}}}) {
    matmul_layouts layouts = dense(data_type::f16, src, weights);
    layouts.bias = {data_type::f32, layouts.dst.shape()};
    matmul_case({}, layouts).expect_right();
  }
  dnn::matmul_plan({}, dense(data_type::f32, {0, 9}, {9, 5})).run({}, {});
}

TEST(matmul, broadcasts_seeded_batches) {
  std::mt19937 random(4);
  const auto up_to = [&](std::int64_t limit) { return 1 + static_cast<std::int64_t>(random() % limit); };
  for (int i = 0; i < 40; ++i) {
    const matmul_attributes attributes{up_to(2) == 1, up_to(2) == 1};
    const std::int64_t m = i % 4 == 0 ? 1 : up_to(20), n = up_to(20), k = i % 2 == 0 ? 8 * up_to(4) : up_to(30);
    indices src, weights, bias;
    for (int axis = 0; axis < i % 7; ++axis) {
      const std::int64_t extent = up_to(i % 7 > 3 ? 2 : 3);
      for (indices* shape : {&src, &weights}) {
        if (up_to(3) > 1)
          shape->push_back(extent);
        else if (!shape->empty())
          shape->push_back(1);
      }
    }
    src.insert(src.end(), {attributes.transpose_a ? k : m, attributes.transpose_a ? m : k});
    weights.insert(weights.end(), {attributes.transpose_b ? n : k, attributes.transpose_b ? k : n});
    matmul_layouts layouts = dense(float_types[i % 3], src, weights, attributes);
    for (const std::int64_t extent : layouts.dst.shape()) bias.push_back(up_to(2) == 1 ? extent : 1);
    if (i % 5 < 2) layouts.bias = {data_type::bf16, bias};
    matmul_case(attributes, layouts).expect_right();
  }
}

TEST(matmul, takes_65536_batches) {
  SKIP_UNLESS(!capabilities().is_emulated);
  matmul_case({}, dense(data_type::f16, {65536, 2, 3}, {65536, 3, 2})).expect_right();
}

TEST(matmul, applies_each_activation_into_each_output_type) {
  unsigned turn = 0;
  for (const data_type dst :
       {data_type::f32, data_type::f16, data_type::bf16, data_type::f8_e4m3, data_type::f8_e5m2,
        data_type::f8_e4m3_fnuz, data_type::f8_e5m2_fnuz, data_type::s32, data_type::s8, data_type::u8}) {
    for (const data_type other : {data_type::f32, dst}) {
      const auto activation = static_cast<dnn::activation_function>(turn++ % 5);
      matmul_case(
          {.scale = 3, .activation = activation, .dst_scale = 0.02f, .dst_zp = other == data_type::u8 ? 100 : 0},
          {{data_type::bf16, {9, 16}}, {data_type::bf16, {16, 24}}, {other, {9, 24}}, {{data_type::f16, {24}}}})
          .expect_right();
    }
  }
}

TEST(matmul, saturates_its_sigmoids_however_large_the_sum) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const buffer src(std::vector{-1e30f, -200.0f, 200.0f, 1e30f, infinity}), one(std::vector{1.0f});
  for (const auto activation : {dnn::activation_function::gelu_tanh, dnn::activation_function::swish}) {
    const buffer dst(std::vector(5, std::numeric_limits<float>::quiet_NaN()));
    dnn::matmul({}, {.activation = activation}, {{src.data(), {5, 1}}, {one.data(), {1, 1}}, {dst.data(), {5, 1}}});
    EXPECT_EQ(dst.to_host(), (std::vector{0.0f, 0.0f, 200.0f, 1e30f, infinity}));
  }
}

TEST(matmul, streams_only_what_is_too_large_to_stay_and_soon_done_with) {
  const std::int64_t half_of_l2 = static_cast<std::int64_t>(capabilities().l2_bytes) / 4 / 1024;  // In rows of 1024.
  const auto streams = [](const dimensions& src, const dimensions& weights) {
    detail::gemm_description problem = detail::checked_gemm({}, dense(data_type::bf16, src, weights));
    detail::mark_streamed(problem, capabilities());
    return std::pair{problem.left.is_streamed, problem.right.is_streamed};
  };
  EXPECT_EQ(streams({16, 1024}, {1024, half_of_l2}), std::pair(false, false));
  EXPECT_EQ(streams({16, 1024}, {1024, half_of_l2 + 1}), std::pair(false, true));
  EXPECT_EQ(streams({half_of_l2 + 1, 1024}, {1024, 16}), std::pair(true, false));
  EXPECT_EQ(streams({513, 1024}, {1024, half_of_l2 + 1}), std::pair(false, false));
  EXPECT_EQ(streams({half_of_l2 + 1, 1024}, {2, 1024, 16}), std::pair(false, false));  // Each batch reads src anew.
}

TEST(matmul, takes_4_bit_weights_as_they_lie_or_prepacked) {
  const matmul_attributes attributes{.block_size = 32};
  matmul_layouts layouts{{data_type::bf16, {3, 75}}, {data_type::s4, {75, 5}}, {data_type::f32, {3, 5}}};
  matmul_case({}, layouts).expect_right();
  layouts.weight_scales = {data_type::f32, {3, 5}};
  layouts.weight_zps = {data_type::s4, {3, 1}};
  matmul_case(attributes, layouts).expect_right();

  layouts.weights = dnn::prepacked_layout(attributes, layouts.weights);
  EXPECT_TRUE(layouts.weights.strides() == dimensions({1, 96}));
  matmul_case(attributes, layouts).expect_right_by_every_config();
}

TEST(matmul, leaves_products_with_a_vector_to_other_kernels) {
  const auto check = [](const matmul_attributes& attributes, const matmul_layouts& layouts, const std::string& kernel) {
    EXPECT_FALSE(mentions(dnn::matmul_plan(attributes, layouts).describe(), {"_gemm"})) << kernel;
    matmul_case(attributes, layouts).expect_right();
    matmul_case(attributes, layouts, 1).expect_right();
  };
  constexpr data_type f32 = data_type::f32;
  check({.scale = 0.5f}, {{f32, {1, 70}}, {f32, {70, 33}, {40, 1}}, {f32, {1, 33}, {99, 2}}}, "a row");
  check({.transpose_b = true}, {{f32, {1, 70}}, {f32, {33, 70}}, {f32, {1, 33}}, {{f32, {33}}}}, "a row and a bias");
  check({}, {{f32, {33, 70}}, {f32, {70}, {3}}, {f32, {33}}}, "a column");
  check({}, {{data_type::bf16, {33, 1}}, {data_type::bf16, {1, 70}}, {f32, {33, 70}}}, "two vectors");
}

TEST(matmul, takes_either_operand_off_its_alignment) {
  constexpr std::int64_t m = 2, n = 4104, k = 128;
  const std::vector<double> ones(m * k, 1);
  std::vector<double> values;
  for_each_index({n, k},
                 [&](const indices& at) { values.push_back(static_cast<double>((at[0] + at[1]) % 2 * (at[0] % 7))); });
  for (const int shifted : {0, 1}) {
    const guarded_tensor src({data_type::bf16, {m, k}}, ones, shifted),
        weights({data_type::bf16, {n, k}}, values, 1 - shifted), dst({data_type::f32, {m, n}});
    dnn::matmul({}, {.transpose_b = true}, {src.view(), weights.view(), dst.view()});
    EXPECT_TRUE(dst.matches(
        expected_over({m, n}, [](const indices& at) { return expectation{64.0 * static_cast<double>(at[1] % 7)}; })));
  }
}

TEST(matmul, plans_by_the_shape) {
  SKIP_UNLESS(detail::arch_of(capabilities()).has_mma(data_type::bf16));
  const auto launches = [](const matmul_layouts& layouts) { return dnn::matmul_plan({}, layouts).launches(); };
  const launch_report deep = launches(dense(data_type::bf16, {16, 65536}, {65536, 64})).front();
  EXPECT_TRUE(mentions(deep.kernel, {"mma_gemm"}));
  EXPECT_GE(4 * blocks_of(deep), 3 * capabilities().multiprocessors) << deep;

  // A batch of single rows is one product of many.
  const auto describe = [](const launch_report& report) { return (testing::Message() << report).GetString(); };
  EXPECT_EQ(describe(launches(dense(data_type::bf16, {64, 1, 512}, {512, 512})).back()),
            describe(launches(dense(data_type::bf16, {64, 512}, {512, 512})).back()));
}

TEST(matmul, keeps_within_any_workspace_limit) {
  std::mt19937 random(5);
  const auto extent = [&] { return 1 + static_cast<std::int64_t>(random() % (1 << random() % 14)); };
  for (int i = 0; i < 200; ++i) {
    const std::int64_t k = extent();
    matmul_layouts layouts =
        dense(std::array{data_type::bf16, data_type::f32, data_type::s8, data_type::f8_e4m3_fnuz}.at(i % 4),
              {extent(), k}, {k, extent()});
    if (i % 4 == 2) layouts.src_zps = layouts.weight_zps = {data_type::s8, {1}};
    const std::size_t limit = i % 3 == 0 ? 0 : layouts.src.size_bytes();
    EXPECT_LE(dnn::matmul_plan({}, layouts, {.workspace_limit = limit}).workspace_bytes(), limit);
  }
}

TEST(matmul, says_what_would_make_it_faster) {
  SKIP_UNLESS(detail::arch_of(capabilities()).has_mma(data_type::bf16));
  const auto described = [](data_type type, std::int64_t side, const plan_options& options = {}) {
    return dnn::matmul_plan({}, dense(type, {side, side}, {side, side}), options).describe();
  };
  EXPECT_TRUE(mentions(described(data_type::bf16, 2048), {"matmul runs ", "_gemm"}));
  EXPECT_FALSE(mentions(described(data_type::bf16, 2048), {"slower"}));
  EXPECT_TRUE(mentions(described(data_type::bf16, 2049), {"slower", "pad the others to whole 16 bytes"}));
  EXPECT_TRUE(mentions(described(data_type::bf16, 2049, {.workspace_limit = 0}), {"raise workspace_limit to "}));
  EXPECT_TRUE(mentions(described(data_type::bf16, 64, {.allow_tensor_cores = false}), {"set allow_tensor_cores"}));
  EXPECT_TRUE(mentions(described(data_type::s8, 64), {"prepacked_layout"}));
}

TEST(matmul, can_be_captured_with_its_passes) {
  const stream work;
  constexpr std::int64_t side = 300;
  const buffer ones(std::vector<std::int8_t>(side * side, 1)), zp(std::vector<std::int8_t>{-2});
  const buffer<std::int32_t> dst(side * side);
  raw_graph(work, [&] {
    dnn::matmul(work, {},
                {.src = {ones.data(), {side, side}},
                 .weights = {ones.data(), {side, side}},
                 .dst = {dst.data(), {side, side}},
                 .src_zps = {{zp.data(), {1}}}});
  }).replay(work);
  EXPECT_EQ(dst.to_host(), std::vector<std::int32_t>(side * side, 3 * side));
}

TEST(matmul, refuses_a_workspace_that_is_too_small) {
  SKIP_UNLESS(detail::arch_of(capabilities()).has_mma(data_type::bf16));
  const dnn::matmul_plan plan({}, dense(data_type::bf16, {2049, 2049}, {2049, 2049}));
  const buffer<bf16> input(2049 * 2049), output(2049 * 2049);
  const buffer<std::byte> workspace(16);
  EXPECT_TRUE(is_refused([&] { plan.run({{}, workspace}, {input.data(), input.data(), output.data()}); },
                         {"the workspace has 16 bytes"}));
}

TEST(matmul, refuses_bad_arguments) {
  const auto refuses = [](const matmul_attributes& attributes, const matmul_layouts& layouts, const fragments& wanted) {
    return is_refused([&] { dnn::matmul_plan(attributes, layouts); }, wanted);
  };
  const tensor_layout src(data_type::bf16, {4, 64}), weights(data_type::bf16, {64, 8}), packed(data_type::s4, {64, 8}),
      dst(data_type::bf16, {4, 8});
  const auto lacks = [](const matmul_layouts& layouts, const fragments& wanted) {
    return is_unsupported([&] { dnn::matmul_plan({}, layouts); }, wanted);
  };
  EXPECT_TRUE(lacks({src, {data_type::f16, {64, 8}}, dst},
                    {"matmul: bf16 src with f16 weights is not offered", "s8 or u8 with either"}));
  EXPECT_TRUE(lacks({{data_type::f8_e4m3, {4, 64}}, {data_type::f8_e4m3_fnuz, {64, 8}}, dst},
                    {"f8_e4m3 src with f8_e4m3_fnuz"}));
  EXPECT_TRUE(lacks({src, weights, {data_type::s4, {4, 8}}}, {"dst's type = s4"}));
  EXPECT_TRUE(refuses({.transpose_b = true}, {src, weights, dst}, {"K = 64", "K = 8", "transpose_b"}));
  EXPECT_TRUE(refuses({}, {{data_type::bf16, {2, 4, 64}}, {data_type::bf16, {3, 64, 8}}, dst}, {"2 meets 3"}));
  EXPECT_TRUE(refuses({}, {src, weights, {data_type::bf16, {8, 4}}}, {"must have [4, 8]"}));
  EXPECT_TRUE(refuses({}, {{data_type::bf16, {}}, weights, dst}, {"src has rank 0"}));
  EXPECT_TRUE(refuses({}, {src, weights, dst, {{data_type::f32, {4}}}}, {"bias has shape [4]", "[4, 8]"}));
  EXPECT_TRUE(refuses({}, {.src = src, .weights = weights, .dst = dst, .src_zps = {{data_type::s8, {1}}}},
                      {"src_zps is given"}));
  EXPECT_TRUE(refuses({}, {.src = src, .weights = packed, .dst = dst, .weight_scales = {{data_type::f32, {2, 8}}}},
                      {"[2, 8]", "[1, 8]"}));
  EXPECT_TRUE(refuses({.block_size = 32},
                      {.src = src, .weights = packed, .dst = dst, .weight_scales = {{data_type::f32, {8}}}},
                      {"needs [2, 8]"}));
  EXPECT_TRUE(refuses({.block_size = 24}, {src, packed, dst}, {"block_size = 24", "multiple of 16"}));
  EXPECT_TRUE(refuses({.block_size = 32}, {src, weights, dst}, {"needs weights of 4 or 8 bits"}));
  EXPECT_TRUE(refuses({.activation = dnn::activation_function{9}}, {src, weights, dst}, {"activation = 9"}));
  EXPECT_TRUE(refuses({.dst_scale = 0}, {src, weights, dst}, {"dst_scale = 0"}));
  EXPECT_TRUE(refuses({.dst_zp = 1}, {src, weights, dst}, {"dst_zp = 1"}));
  EXPECT_TRUE(refuses({}, dense(data_type::f32, {1LL << 31, 1, 1}, {1LL << 31, 1, 1}), {"limit of 2^30"}));
  EXPECT_TRUE(refuses({}, dense(data_type::bf16, {1LL << 28, 8}, {8, 1LL << 28}), {"limit of 2^30 tiles"}));

  const dnn::matmul_plan plan({}, {src, weights, dst});
  const buffer<bf16> x(512), y(32);
  EXPECT_TRUE(is_refused([&] { plan.run({}, {x.data(), nullptr, y.data()}); }, {"weights is null"}));
  EXPECT_TRUE(is_refused([&] { plan.run({}, {x.data(), x.data(), y.data(), x.data()}); }, {"bias is given"}));
  EXPECT_TRUE(is_refused([&] { plan.run({}, {x.data(), x.data(), x.data()}); }, {"dst = ", "overlaps src = "}));
}

}  // namespace
}  // namespace gantry::test
