// What hipDNN means by an attribute, and what a graph must get right however its operations are split.
#include "tests/bindings/backend/test_graph.hpp"

namespace gantry::test {
namespace {

using doubles = std::vector<double>;

constexpr gantryAttentionImplementation_t both_attentions[]{GANTRY_ATTENTION_IMPLEMENTATION_UNIFIED,
                                                            GANTRY_ATTENTION_IMPLEMENTATION_COMPOSITE};

static_assert(GANTRY_DATA_FP6_E2M3 == 12 && GANTRY_DATA_FP6_E3M2 == 13 && GANTRY_DATA_INT64 == 14 &&
              GANTRY_DATA_BOOLEAN == 15);
static_assert(GANTRY_OPERATION_MATMUL == 9);

TEST(meaning, of_types_that_no_kernel_takes) {
  const auto tensor_of = [](int type) {
    backend::tensor()
        .set<GANTRY_ATTR_TENSOR_UNIQUE_ID>(1)
        .set<GANTRY_ATTR_TENSOR_DATA_TYPE>(static_cast<gantryDataType_t>(type))
        .finalize();
  };
  EXPECT_NO_THROW(tensor_of(GANTRY_DATA_BOOLEAN));
  EXPECT_TRUE(fails_with(GANTRY_STATUS_NOT_SUPPORTED, [&] { tensor_of(GANTRY_DATA_INT64); }, {"INT64"}));
  EXPECT_TRUE(fails_with(GANTRY_STATUS_BAD_PARAM, [&] { tensor_of(500); }, {"holds 500"}));
}

TEST(meaning, of_momentum_in_one_step_and_in_two) {
  for (const bool is_split : {false, true}) {
    test_graph g;
    const tensor_id x = g.input({4, 1, 1}, {8, 8, 12, 12}), mean = g.input({1}, {0}), variance = g.input({1}, {1});
    if (is_split) {
      const tensor_id sum = g.between(), squares = g.between();
      g.add(GANTRY_OPERATION_GEN_STATS, {{X, x}, {SUM, sum}, {SQUARE_SUM, squares}});
      g.add(GANTRY_OPERATION_BN_FINALIZE_STATS, {{BN_FINALIZE_STATS_MODE, GANTRY_BN_FINALIZE_STATISTICS_TRAINING},
                                                 {SUM, sum},
                                                 {SQUARE_SUM, squares},
                                                 {COUNT, 4},
                                                 {MOMENTUM, 0.1},
                                                 {RUNNING_MEAN, mean},
                                                 {RUNNING_VARIANCE, variance},
                                                 {EQUIVALENT_SCALE, g.output()},
                                                 {EQUIVALENT_BIAS, g.output()}});
    } else {
      g.into(g.output(), GANTRY_OPERATION_BATCH_NORM,
             {{NORM_FWD_PHASE, GANTRY_NORM_FWD_TRAINING},
              {X, x},
              {MOMENTUM, 0.1},
              {RUNNING_MEAN, mean},
              {RUNNING_VARIANCE, variance}});
    }
    g.run();
    EXPECT_TRUE(are_close({g[mean].read()[0], g[variance].read()[0]}, {1, 0.9 + 0.1 * 16 / 3}));
  }
}

TEST(meaning, of_statistics_far_from_zero) {
  for (const double centre : {1e4, 1e6}) {
    test_graph g;
    const tensor_id sum = g.between(), squares = g.between(), scale = g.output();
    g.add(GANTRY_OPERATION_GEN_STATS, {{X, g.input({1, 1, 1}, {centre - 1})}, {SUM, sum}, {SQUARE_SUM, squares}});
    g.add(GANTRY_OPERATION_GEN_STATS, {{GENSTATS_MODE, GANTRY_GENSTATS_ACCUMULATE_EXT},
                                       {X, g.input({1, 1, 1}, {centre + 1})},
                                       {SUM, sum},
                                       {SQUARE_SUM, squares}});
    g.add(GANTRY_OPERATION_BN_FINALIZE_STATS, {{BN_FINALIZE_STATS_MODE, GANTRY_BN_FINALIZE_STATISTICS_TRAINING},
                                               {SUM, sum},
                                               {SQUARE_SUM, squares},
                                               {COUNT, 2},
                                               {EPSILON, 0},
                                               {EQUIVALENT_SCALE, scale},
                                               {EQUIVALENT_BIAS, g.output()}});
    EXPECT_EQ(g.result(scale), doubles{1});
  }
}

TEST(meaning, of_a_square_sum) {
  for (const data_type type : {data_type::f32, data_type::f64}) {
    test_graph g;
    const tensor_id squares = g.output(type);
    g.add(GANTRY_OPERATION_GEN_STATS, {{X, g.input({2, 1}, {1, 1})}, {SUM, g.output(type)}, {SQUARE_SUM, squares}});
    EXPECT_EQ(g.result(squares), doubles{2});
  }
}

TEST(meaning, of_the_bounds_of_attention) {
  const setting bottom{DIAGONAL_ALIGNMENT, GANTRY_DIAGONAL_ALIGNMENT_BOTTOM_RIGHT};
  const std::pair<settings, doubles> cases[]{{{}, {14, 14}},
                                             {{bottom}, {14, 14}},
                                             {{{RIGHT_BOUND, -1}, {LEFT_BOUND, -1}}, {14, 14}},
                                             {{{RIGHT_BOUND, 0}}, {3, 6}},
                                             {{bottom, {RIGHT_BOUND, 0}}, {6, 14}},
                                             {{{RIGHT_BOUND, 1}}, {6, 14}},
                                             {{{LEFT_BOUND, 0}}, {14, 19.5}},
                                             {{bottom, {LEFT_BOUND, 1}, {RIGHT_BOUND, 0}}, {6, 19.5}}};
  for (const auto way : both_attentions) {
    for (auto [given, expected] : cases) {
      test_graph g;
      const tensor_id v = g.input({1, 1, 3, 1}, {3, 9, 30});
      given.insert(given.end(), {{Q, g.input({1, 1, 2, 1}, {0, 0})}, {K, v}, {V, v}, {ATTENTION_IMPLEMENTATION, way}});
      const tensor_id plain = g.into(g.output(), GANTRY_OPERATION_SDPA_FORWARD, given);
      given.emplace_back(MASK, g.input({3}, {0, 0, 0}));
      const tensor_id masked = g.into(g.output(), GANTRY_OPERATION_SDPA_FORWARD, given);
      EXPECT_TRUE(are_close(g.result(plain), expected));
      EXPECT_TRUE(are_close(g[masked].read(), expected));
    }
  }
}

// The three keys and the sink have equal logits, so each has a weight of 1/4.
TEST(meaning, of_a_packed_attention_with_a_sink_and_of_its_backward) {
  test_graph g;
  const tensor_id q = g.input({1, 1, 1}, {0}), v = g.input({3, 1, 1}, {3, 9, 30}), sinks = g.input({1}, {0});
  const tensor_id queries = g.input({data_type::s32, {2}}, {0, 1}), keys = g.input({data_type::s32, {2}}, {0, 3});
  const tensor_id sums = g.output(), dq = g.output(), dk = g.output(), dv = g.output(), diff_sinks = g.output();
  settings both{{Q, q},
                {K, v},
                {V, v},
                {QUERY_OFFSETS, queries},
                {KEY_OFFSETS, keys},
                {SINKS, sinks},
                {SOFT_CAP, 5.0},
                {LOG_SUM_EXP, sums}};
  const tensor_id y = g.into(g.output(), GANTRY_OPERATION_SDPA_FORWARD, both);
  both.insert(both.end(), {{Y, y}, {DY, g.input({1, 1, 1}, {1})}, {DQ, dq}, {DK, dk}, {DV, dv}, {DSINKS, diff_sinks}});
  g.add(GANTRY_OPERATION_SDPA_BACKWARD, both);
  EXPECT_TRUE(are_close(g.result(y), {10.5}));
  EXPECT_TRUE(are_close(g[sums].read(), {std::log(4.0)}));
  EXPECT_TRUE(are_close(g[dq].read(), {137.25}));
  EXPECT_TRUE(are_close(g[dk].read(), {0, 0, 0}));
  EXPECT_TRUE(are_close(g[dv].read(), {0.25, 0.25, 0.25}));
  EXPECT_TRUE(are_close(g[diff_sinks].read(), {-2.625}));
}

TEST(meaning, of_bounds_from_the_bottom_right_of_a_short_sequence) {
  test_graph g;
  const tensor_id v = g.input({1, 1, 4, 1}, {3, 9, 30, nan});
  const tensor_id y = g.into(g.output(), GANTRY_OPERATION_SDPA_FORWARD,
                             {{Q, g.input({1, 1, 2, 1}, {0, 0})},
                              {K, v},
                              {V, v},
                              {KEY_LENGTHS, g.input({data_type::s32, {1}}, {3})},
                              {DIAGONAL_ALIGNMENT, GANTRY_DIAGONAL_ALIGNMENT_BOTTOM_RIGHT},
                              {LEFT_BOUND, 1},
                              {RIGHT_BOUND, 0}});
  EXPECT_TRUE(are_close(g.result(y), {6, 19.5}));
}

TEST(meaning, of_a_hidden_key_and_of_a_huge_score) {
  for (const auto way : both_attentions) {
    test_graph g;
    const tensor_id q = g.input({1, 1, 2, 1}, {1e30, -1e30}), k = g.input({1, 1, 3, 1}, {1e30, 2e30, nan}),
                    v = g.input({1, 1, 3, 1}, {3, 9, infinity});
    const auto attend = [&](const setting& hiding) {
      return g.into(g.output(), GANTRY_OPERATION_SDPA_FORWARD,
                    {{Q, q}, {K, k}, {V, v}, {ATTENTION_IMPLEMENTATION, way}, hiding});
    };
    const tensor_id causal = attend({RIGHT_BOUND, 0}), masked = attend({MASK, g.input({3}, {0, 0, -infinity})});
    EXPECT_EQ(g.result(causal), (doubles{3, 3}));
    EXPECT_EQ(g[masked].read(), (doubles{9, 3}));
  }
}

TEST(meaning, of_a_relu_with_bounds_and_a_slope) {
  test_graph g;
  const tensor_id x = g.input({5}, {-2, 0, 3, 6, 7}), dx = g.output();
  const tensor_id y = g.into(g.output(), GANTRY_OPERATION_POINTWISE,
                             {{POINTWISE_MODE, GANTRY_POINTWISE_RELU_FWD}, {X, x}, {ALPHA, 0.5}, {UPPER, 6}});
  g.add(
      GANTRY_OPERATION_POINTWISE,
      {{POINTWISE_MODE, GANTRY_POINTWISE_RELU_BWD}, {X, x}, {DY, g.input({5}, {1, 1, 1, 1, 1})}, {DX, dx}, {UPPER, 6}});
  EXPECT_EQ(g.result(y), (doubles{-1, 0, 3, 6, 6}));
  EXPECT_EQ(g[dx].read(), (doubles{0, 0, 1, 1, 0}));
}

TEST(meaning, of_a_fraction_in_a_resampling) {
  test_graph g;
  const tensor_id y = g.into(g.output(), GANTRY_OPERATION_RESAMPLE,
                             {{X, g.input({1, 1, 4}, {1, 2, 3, 4})}, {FUNCTION, "linear"}, {FACTORS, {3, 5}}});
  const tensor_id dx = g.stated(g.output(), {1, 1, 4});
  g.add(GANTRY_OPERATION_RESAMPLE_BACKWARD,
        {{DY, g.input({1, 1, 2}, {3, 5})}, {DX, dx}, {FUNCTION, "linear"}, {FACTORS, {3, 5}}});
  EXPECT_TRUE(are_close(g.result(y), {4.0 / 3, 3}));
  EXPECT_TRUE(are_close(g[dx].read(), {2, 1, 5, 0}));
}

TEST(meaning, of_an_output_among_the_gaps_of_an_input) {
  test_graph g;
  const tensor_layout halves(data_type::f32, {3, 2}, {4, 1});
  const tensor_id x = g.input(halves), y = g.pointwise(g.stated(g.output(), {3, 2}, {4, 1}), GANTRY_POINTWISE_NEG, x);
  const backend::execution_plan plan = g.plan();
  const buffer memory(std::vector<float>{1, 2, 0, 0, 3, 4, 0, 0, 5, 6, 0, 0, 0, 0});
  const auto run_at = [&](int offset) {
    backend::execute(g.handle, plan, g.pack_for(plan, {{x, memory.data()}, {y, memory.data() + offset}}));
  };
  for (const int offset : {1, 3, 4})
    EXPECT_TRUE(fails_with(GANTRY_STATUS_BAD_PARAM, [&] { run_at(offset); }, {"overlap"}));
  run_at(2);
  EXPECT_EQ(memory.to_host(), (std::vector<float>{1, 2, -1, -2, 3, 4, -3, -4, 5, 6, -5, -6, 0, 0}));
}

}  // namespace
}  // namespace gantry::test
