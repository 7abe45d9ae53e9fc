// Sorting, fusion and the workspace.
#include <random>

#include "tests/bindings/backend/test_graph.hpp"

namespace gantry::test {
namespace {

constexpr int fused = 0, unfused = 1, without_matrix_cores = 2;

std::int64_t workspace_of(const backend::execution_plan& plan) {
  return plan.get<GANTRY_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE>();
}

TEST(fusion, puts_bias_and_activation_into_a_product_listed_in_any_order) {
  test_graph g;
  const tensor_id product = g.into(g.between(), GANTRY_OPERATION_MATMUL,
                                   {{NAME, "up"},
                                    {X, g.input({1, 4}, {1, 2, 0, 0})},
                                    {W, g.input({2, 4}, {1, 3, 9, 9, 2, -4, 9, 9})},
                                    {TRANSPOSE_W, true}});
  const tensor_id y = g.pointwise(g.output(), GANTRY_POINTWISE_RELU_FWD,
                                  g.pointwise(g.between(), GANTRY_POINTWISE_ADD, g.input({2}, {10, 1}), product));
  std::ranges::reverse(g.operations);
  for (const int engine : {fused, unfused}) {
    EXPECT_EQ(g.result(y, g.plan(engine)), (std::vector<double>{17, 0}));
    EXPECT_EQ(launches_of(g.plan(engine)), engine == fused ? 1 : 3);
    EXPECT_EQ(workspace_of(g.plan(engine)) == 0, engine == fused);
  }
  EXPECT_TRUE(
      mentions(description_of(g.plan()),
               {"engine 0 (fused)", "operation 2 (up) + operation 1 (binary pointwise) + operation 0", "grid "}));
  EXPECT_EQ(static_cast<bool>(mentions(description_of(g.plan(unfused)), {"dependent_launch = on: applied"})),
            capabilities().has_dependent_launch);
}

TEST(fusion, takes_a_convolutions_bias_only_along_the_channels) {
  for (const dimensions& bias : {dimensions{3, 1, 1}, dimensions{3}}) {
    test_graph g;
    const tensor_id image = g.into(g.between(), GANTRY_OPERATION_CONVOLUTION_FORWARD,
                                   {{X, g.input({1, 2, 3, 3})}, {W, g.input({3, 2, 1, 1})}});
    const tensor_id y = g.pointwise(g.output(), GANTRY_POINTWISE_ADD, image, g.input(bias));
    EXPECT_EQ(launches_of(g.plan()), bias.size() == 3 ? 1 : 2);
    EXPECT_TRUE(are_close(g.result(y), g.result(y, g.plan(unfused))));
  }
}

TEST(fusion, puts_a_residual_into_a_norm_and_keeps_the_sum_for_others) {
  test_graph g;
  const tensor_id sum =
      g.pointwise(g.between(), GANTRY_POINTWISE_ADD, g.input({1, 2}, {0, 3}), g.input({1, 2}, {1, 4}));
  const tensor_id negated = g.pointwise(g.output(), GANTRY_POINTWISE_NEG, sum);
  const tensor_id y =
      g.into(g.output(), GANTRY_OPERATION_RMS_NORM, {{X, sum}, {SCALE, g.input({2}, {5, 10})}, {EPSILON, 0}});
  EXPECT_TRUE(are_close(g.result(y), {1, 14}));
  EXPECT_EQ(g[negated].read(), (std::vector<double>{-1, -7}));
  EXPECT_EQ(launches_of(g.plan()), 2);
}

/// Every tensor is [2, 8, 8], which is an image to a convolution and a batch of matrices to a MatMul.
std::vector<tensor_id> add_random_operations(test_graph& g, unsigned seed) {
  std::mt19937 random(seed);
  const dimensions shape{2, 8, 8};
  std::vector<tensor_id> known{g.input(shape), g.input(shape)}, outputs;
  const auto any = [&] { return known[random() % 4 == 0 ? random() % known.size() : known.size() - 1]; };
  for (int left = 10; left > 0; --left) {
    const tensor_id x = any(), y = left == 1 || random() % 6 == 0 ? outputs.emplace_back(g.output()) : g.between();
    const std::array activations{GANTRY_POINTWISE_RELU_FWD, GANTRY_POINTWISE_GELU_FWD,
                                 GANTRY_POINTWISE_GELU_APPROX_TANH_FWD, GANTRY_POINTWISE_SWISH_FWD,
                                 GANTRY_POINTWISE_TANH_FWD};
    const std::array biases{dimensions{8}, dimensions{8, 1}, dimensions{1, 8, 1}, shape};
    switch (random() % 11) {
      case 0: g.into(y, GANTRY_OPERATION_MATMUL, {{X, x}, {W, known[random() % known.size()]}, {ALPHA, 0.25}}); break;
      case 1: g.into(y, GANTRY_OPERATION_MATMUL, {{X, x}, {W, g.input({8, 8})}, {BIAS, g.input({8})}}); break;
      case 2:
      case 3:
        g.into(y, GANTRY_OPERATION_CONVOLUTION_FORWARD, {{X, x}, {W, g.input({8, 8, 3})}, {AUTO_PAD, "same_upper"}});
        break;
      case 4: g.pointwise(y, GANTRY_POINTWISE_ADD, g.input(biases.at(random() % 4)), x); break;
      case 5: g.pointwise(y, GANTRY_POINTWISE_ADD, x, known[random() % known.size()]); break;
      case 6: g.into(y, GANTRY_OPERATION_BIAS_ADD, {{X, x}, {BIAS, g.input({8})}}); break;
      case 7: g.into(y, GANTRY_OPERATION_RMS_NORM, {{X, x}, {SCALE, g.input({8})}, {EPSILON, 0.5}}); break;
      case 8: g.into(y, GANTRY_OPERATION_TRANSPOSE, {{X, x}, {AXES, {0, 2, 1}}}); break;
      default: g.pointwise(y, activations.at(random() % 5), x);
    }
    known.push_back(y);
  }
  std::ranges::shuffle(g.operations, random);
  return outputs;
}

TEST(fusion, agrees_with_the_unfused_on_random_graphs) {
  std::int64_t saved_launches = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    test_graph g;
    const std::vector<tensor_id> outputs = add_random_operations(g, seed);
    const auto results_of = [&](int engine) {
      g.run(g.plan(engine));
      std::vector<double> all;
      for (const tensor_id y : outputs) std::ranges::copy(g[y].read(), std::back_inserter(all));
      return all;
    };
    const std::vector<double> expected = results_of(unfused);
    EXPECT_TRUE(are_close(results_of(seed % 4 == 0 ? without_matrix_cores : fused), expected, 2e-4)) << seed;
    saved_launches += launches_of(g.plan(unfused)) - launches_of(g.plan(fused));
  }
  EXPECT_GT(saved_launches, 20);
}

TEST(workspace, is_shared_by_tensors_that_do_not_live_together) {
  test_graph g;
  const std::vector<double> ones(1024, 1);
  const tensor_id kept = g.pointwise(g.between(), GANTRY_POINTWISE_NEG, g.input({1024}, ones));
  tensor_id last = kept;
  for (int i = 0; i < 6; ++i) last = g.pointwise(g.between(), GANTRY_POINTWISE_ADD, last, last);
  const tensor_id y = g.pointwise(g.output(), GANTRY_POINTWISE_SUB, kept, last);
  EXPECT_EQ(g.result(y), std::vector<double>(1024, 63));
  EXPECT_EQ(workspace_of(g.plan()), 3 * 4096);
}

TEST(limits, a_chain_of_100000_is_planned_and_one_more_is_refused) {
  test_graph g;
  tensor_id last = g.input({64});
  for (int left = 100'000; left > 0; --left) {
    const tensor_id y = left > 1 ? g.between() : g.output();
    last = left % 100 == 1 ? g.pointwise(y, GANTRY_POINTWISE_NEG, last)
                           : g.into(y, GANTRY_OPERATION_RESHAPE, {{X, last}, {SHAPE, 64}});
  }
  std::ranges::reverse(g.operations);
  const backend::execution_plan plan = backend::best_plan(g.handle, g.operations);
  EXPECT_EQ(launches_of(plan), 1000);
  EXPECT_EQ(workspace_of(plan), 512);
  g.operations.push_back(g.operations.back());
  EXPECT_TRUE(fails_with(GANTRY_STATUS_BAD_PARAM, [&] { static_cast<void>(g.finalized()); }, {"100000", "100001"}));
}

TEST(limits, a_workspace_past_any_device_is_refused) {
  test_graph g;
  const std::int64_t side = std::int64_t{1} << 20;
  g.into(g.stated(g.between(), {side, side}, {side << 10, 1}), GANTRY_OPERATION_RNG,
         {{RNG_DISTRIBUTION, GANTRY_RNG_DISTRIBUTION_UNIFORM}, {SEED, 1}});
  EXPECT_TRUE(fails_with(GANTRY_STATUS_NOT_SUPPORTED, [&] { static_cast<void>(g.finalized()); }, {"2^48"}));
}

}  // namespace
}  // namespace gantry::test
