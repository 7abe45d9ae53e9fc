// Each operation and its settings, on cases that can be worked out on paper, or against the suite's own tested calls.
#include "tests/bindings/backend/test_graph.hpp"

namespace gantry::test {
namespace {

using doubles = std::vector<double>;
constexpr auto ncx = dnn::data_format::ncx;

TEST(operation, convolution_mode_flips_the_weights_in_every_pass) {
  for (const bool flips : {false, true}) {
    test_graph g;
    const setting mode{CONVOLUTION_MODE, flips ? GANTRY_CONVOLUTION : GANTRY_CROSS_CORRELATION};
    const tensor_id x = g.input({1, 1, 3}, {1, 2, 4}), w = g.input({1, 1, 2}, {1, 10}),
                    dy = g.input({1, 1, 2}, {1, 100});
    const tensor_id y = g.into(g.output(), GANTRY_OPERATION_CONVOLUTION_FORWARD, {{X, x}, {W, w}, mode});
    const tensor_id dx = g.output(), dw = g.stated(g.output(), {1, 1, 2});
    g.add(GANTRY_OPERATION_CONVOLUTION_BACKWARD_DATA, {{DY, dy}, {W, w}, {DX, dx}, mode});
    g.add(GANTRY_OPERATION_CONVOLUTION_BACKWARD_WEIGHTS, {{DY, dy}, {X, x}, {DW, dw}, mode});
    EXPECT_EQ(g.result(y), (flips ? doubles{12, 24} : doubles{21, 42}));
    EXPECT_EQ(g[dx].read(), (flips ? doubles{10, 1001, 100} : doubles{1, 110, 1000}));
    EXPECT_EQ(g[dw].read(), (flips ? doubles{402, 201} : doubles{201, 402}));
  }
}

TEST(operation, a_flipped_convolution_reaches_the_tuned_kernels_too) {
  const tensor_layout image(data_type::bf16, {2, 16, 5, 6}, {480, 1, 96, 16}),
      filter(data_type::bf16, {8, 16, 2, 3}, {96, 1, 48, 16});
  const doubles weights = random_values(filter.element_count(), 9);
  doubles flipped = weights;
  for (auto taps = flipped.begin(); taps != flipped.end(); taps += 6) std::reverse(taps, taps + 6);
  test_graph g;
  const tensor_id x = g.input(image);
  const tensor_id y = g.into(g.output(), GANTRY_OPERATION_CONVOLUTION_FORWARD,
                             {{X, x}, {W, g.input(filter, weights)}, {CONVOLUTION_MODE, GANTRY_CONVOLUTION}});
  const tensor_id same =
      g.into(g.output(), GANTRY_OPERATION_CONVOLUTION_FORWARD, {{X, x}, {W, g.input(filter, flipped)}});
  g.run();
  EXPECT_TRUE(are_close(g[y].read(), g[same].read()));
}

TEST(operation, convolution_takes_its_windows) {
  for (const bool transposed : {false, true}) {
    test_graph g;
    const tensor_id x = g.input({2, 4, 6, 7}), w = g.input({4, 2, 3, 2}), bias = g.input({4});
    const tensor_id y = g.into(g.output(), GANTRY_OPERATION_CONVOLUTION_FORWARD,
                               {{X, x},
                                {W, w},
                                {BIAS, bias},
                                {GROUPS, 2},
                                {TRANSPOSED, transposed},
                                {STRIDES, {2, 1}},
                                {DILATIONS, {1, 2}},
                                {PRE_PADDINGS, {1, 0}},
                                {POST_PADDINGS, {0, 2}},
                                {Y_SCALE, 4}});
    g.run();
    const guarded_tensor expected(g[y].layout());
    dnn::convolution({},
                     {.transposed = transposed,
                      .strides = {2, 1},
                      .pads_begin = {1, 0},
                      .pads_end = {0, 2},
                      .dilations = {1, 2},
                      .groups = 2,
                      .data_format = ncx,
                      .weights_format = transposed ? dnn::weights_format::iox : dnn::weights_format::oix,
                      .dst_scale = 4},
                     {g[x].view(), g[w].view(), expected.view(), g[bias].view()});
    EXPECT_TRUE(are_close(g[y].read(), expected.read()));
  }
}

TEST(operation, matmul_takes_transposes_scales_and_zero_points) {
  test_graph g;
  const tensor_id x = g.input({data_type::u8, {2, 1}}, {3, 5}), w = g.input({data_type::s8, {2, 2}}, {1, 2, -3, 4});
  const tensor_id y = g.into(g.output(data_type::s8), GANTRY_OPERATION_MATMUL,
                             {{X, x},
                              {W, w},
                              {TRANSPOSE_X, true},
                              {TRANSPOSE_W, true},
                              {ZERO_POINTS, g.input({data_type::s32, {1}}, {1})},
                              {W_SCALES, g.input({2}, {1, 2})},
                              {ALPHA, 3},
                              {Y_SCALE, 2},
                              {Y_ZERO_POINT, -7}});
  EXPECT_EQ(g.result(y), (doubles{10 * 3 / 2.0 - 7, 10 * 2 * 3 / 2.0 - 7}));
}

TEST(operation, quantises_and_back) {
  test_graph g;
  const tensor_id x = g.input({2, 2}, {1, 254, -3, 12}), scales = g.input({2}, {0.5, 2}),
                  zero = g.input({data_type::s32, {2}}, {1, -1});
  const tensor_id q = g.into(g.output(data_type::s8), GANTRY_OPERATION_QUANTIZE,
                             {{X, x}, {SCALES, scales}, {ZERO_POINTS, zero}, {AXIS, 1}});
  const tensor_id back =
      g.into(g.output(), GANTRY_OPERATION_DEQUANTIZE, {{X, q}, {SCALES, scales}, {ZERO_POINTS, zero}, {AXIS, 1}});
  const tensor_id found = g.output();
  g.into(g.between(data_type::s8), GANTRY_OPERATION_QUANTIZE_TO_FIT, {{X, x}, {SCALES, found}});
  EXPECT_EQ(g.result(q), (doubles{3, 126, -5, 5}));
  EXPECT_EQ(g[back].read(), (doubles{1, 254, -3, 12}));
  EXPECT_EQ(g[found].read(), doubles{2});
}

TEST(operation, nan_propagation_decides_a_maximum) {
  for (const gantryNanPropagation_t mode : {GANTRY_PROPAGATE_NAN, GANTRY_NOT_PROPAGATE_NAN}) {
    test_graph g;
    const tensor_id x = g.input({1, 1, 3}, {nan, 5, 2}), dx = g.output();
    const settings window{{X, x}, {FUNCTION, "Max"}, {WINDOW, 3}, {NAN_PROPAGATION, mode}};
    const tensor_id pooled = g.into(g.output(), GANTRY_OPERATION_POOL, window);
    const tensor_id least =
        g.into(g.output(), GANTRY_OPERATION_REDUCTION, {{X, x}, {FUNCTION, "min"}, {AXES, 2}, {NAN_PROPAGATION, mode}});
    settings backward = window;
    backward.insert(backward.end(), {{DY, g.input({1, 1, 1}, {7})}, {DX, dx}});
    g.add(GANTRY_OPERATION_POOL_BACKWARD, backward);
    g.run();
    const bool propagates = mode == GANTRY_PROPAGATE_NAN;
    EXPECT_TRUE(g[pooled].matches(exactly({propagates ? nan : 5})));
    EXPECT_TRUE(g[least].matches(exactly({propagates ? nan : 2})));
    EXPECT_EQ(g[dx].read(), (propagates ? doubles{7, 0, 0} : doubles{0, 7, 0}));
    EXPECT_EQ(
        std::ranges::count(g.engine().get<GANTRY_ATTR_ENGINE_NUMERICAL_NOTE>(), GANTRY_NUMERICAL_NOTE_STRICT_NAN_PROP),
        propagates);
  }
}

TEST(operation, an_average_counts_pads_unless_told) {
  test_graph g;
  const tensor_id x = g.input({1, 1, 3}, {2, 4, 8});
  const auto average = [&](const setting& last) {
    return g.into(g.output(), GANTRY_OPERATION_POOL,
                  {{X, x}, {FUNCTION, "average"}, {WINDOW, 2}, {STRIDES, 2}, {AUTO_PAD, "SAME_UPPER"}, last});
  };
  const tensor_id with = average({ROUNDING, "floor"}), without = average({EXCLUDE_PAD, true});
  EXPECT_EQ(g.result(with), (doubles{3, 4}));
  EXPECT_EQ(g[without].read(), (doubles{3, 8}));
}

TEST(operation, resamples_by_exact_fractions) {
  test_graph g;
  const tensor_id x = g.input({1, 1, 9}, {0, 1, 2, 3, 4, 5, 6, 7, 8}), dx = g.stated(g.output(), {1, 1, 9});
  const tensor_id third =
      g.into(g.output(), GANTRY_OPERATION_RESAMPLE, {{X, x}, {FUNCTION, "nearest"}, {FACTORS, {1, 3}}});
  const tensor_id spread = g.into(g.stated(g.output(), {1, 1, 5}), GANTRY_OPERATION_RESAMPLE,
                                  {{X, third}, {FUNCTION, "linear"}, {ALIGN_CORNERS, true}});
  g.add(GANTRY_OPERATION_RESAMPLE_BACKWARD, {{DY, third}, {DX, dx}, {FUNCTION, "nearest"}});
  EXPECT_EQ(g.result(third), (doubles{1, 4, 7}));
  EXPECT_EQ(g[spread].read(), (doubles{1, 2.5, 4, 5.5, 7}));
  EXPECT_EQ(g[dx].read(), (doubles{0, 1, 0, 0, 4, 0, 0, 7, 0}));
  EXPECT_TRUE(fails_with(GANTRY_STATUS_BAD_PARAM, [&] { g.add(GANTRY_OPERATION_RESAMPLE, {{FACTORS, {1, 0}}}); },
                         {"FACTORS holds 0"}));
}

TEST(operation, rearranges_without_a_launch_where_it_is_virtual) {
  for (const bool is_virtual : {true, false}) {
    test_graph g;
    const auto next = [&] { return is_virtual ? g.between() : g.output(); };
    const tensor_id rows =
        g.into(next(), GANTRY_OPERATION_RESHAPE, {{X, g.input({6}, {1, 2, 3, 4, 5, 6})}, {SHAPE, {2, -1}}});
    const tensor_id columns = g.into(next(), GANTRY_OPERATION_TRANSPOSE, {{X, rows}, {AXES, {1, 0}}});
    const tensor_id y =
        g.into(g.output(), GANTRY_OPERATION_CONCAT, {{INPUTS, {columns, g.input({3, 1}, {7, 8, 9})}}, {AXIS, -1}});
    EXPECT_EQ(g.result(y), (doubles{1, 4, 7, 2, 5, 8, 3, 6, 9}));
    EXPECT_EQ(launches_of(g.plan()), is_virtual ? 2 : 4);
  }
}

TEST(operation, has_a_number_for_each_channel) {
  test_graph g;
  const tensor_id x = g.input({1, 2, 2}, {-1, 2, -3, 4}), each = g.input({2}, {10, 100});
  const tensor_id sum = g.into(g.output(), GANTRY_OPERATION_BIAS_ADD, {{X, x}, {BIAS, each}});
  const tensor_id sloped = g.into(g.output(), GANTRY_OPERATION_PRELU, {{X, x}, {W, each}});
  const tensor_id dbias = g.output(), dx = g.output(), dw = g.output();
  g.add(GANTRY_OPERATION_BIAS_ADD_BACKWARD, {{DY, sum}, {DBIAS, dbias}});
  g.add(GANTRY_OPERATION_PRELU_BACKWARD, {{X, x}, {W, each}, {DY, sum}, {DX, dx}, {DW, dw}});
  EXPECT_EQ(g.result(sum), (doubles{9, 12, 97, 104}));
  EXPECT_EQ(g[sloped].read(), (doubles{-10, 2, -300, 4}));
  EXPECT_EQ(g[dbias].read(), (doubles{21, 201}));
  EXPECT_EQ(g[dx].read(), (doubles{90, 12, 9700, 104}));
  EXPECT_EQ(g[dw].read(), (doubles{-9, -291}));
}

TEST(operation, softmaxes_go_forward_and_back) {
  test_graph g;
  const tensor_id x = g.input({2, 1}, {0, std::log(3)}), dy = g.input({2, 1}, {4, 0}), dx = g.output(),
                  dx_of_log = g.output();
  const tensor_id y = g.into(g.output(), GANTRY_OPERATION_SOFTMAX, {{X, x}, {AXIS, 0}});
  const tensor_id log_y = g.into(g.output(), GANTRY_OPERATION_LOG_SOFTMAX, {{X, x}, {AXIS, 0}});
  const tensor_id hidden =
      g.into(g.output(), GANTRY_OPERATION_SOFTMAX, {{X, g.input({1}, {-infinity})}, {INF_AS_ZERO, true}});
  g.add(GANTRY_OPERATION_SOFTMAX_BACKWARD, {{Y, y}, {DY, dy}, {DX, dx}, {AXIS, 0}});
  g.add(GANTRY_OPERATION_LOG_SOFTMAX_BACKWARD, {{Y, log_y}, {DY, dy}, {DX, dx_of_log}, {AXIS, 0}});
  EXPECT_TRUE(are_close(g.result(y), {0.25, 0.75}));
  EXPECT_TRUE(are_close(g[log_y].read(), {std::log(0.25), std::log(0.75)}));
  EXPECT_TRUE(are_close(g[dx].read(), {0.75, -0.75}));
  EXPECT_TRUE(are_close(g[dx_of_log].read(), {3, -3}));
  EXPECT_EQ(g[hidden].read(), doubles{0});
}

TEST(operation, the_phase_of_batch_norm_says_whose_statistics_count) {
  test_graph g;
  const tensor_id x = g.input({2, 1, 1}, {1, 5}), scale = g.input({1, 1, 1}, {3}), bias = g.input({1}, {10});
  const tensor_id running_mean = g.input({1}, {11}), running_variance = g.input({1}, {0}), mean = g.output(),
                  variance = g.output();
  const tensor_id trained = g.into(g.output(), GANTRY_OPERATION_BATCH_NORM,
                                   {{NORM_FWD_PHASE, GANTRY_NORM_FWD_TRAINING},
                                    {X, x},
                                    {SCALE, scale},
                                    {BIAS, bias},
                                    {MEAN, mean},
                                    {VARIANCE, variance},
                                    {RUNNING_MEAN, running_mean},
                                    {RUNNING_VARIANCE, running_variance},
                                    {MOMENTUM, 0.25},
                                    {BIASED_RUNNING_VARIANCE_EXT, true},
                                    {EPSILON, 0}});
  const tensor_id inferred = g.into(g.output(), GANTRY_OPERATION_BATCH_NORM,
                                    {{NORM_FWD_PHASE, GANTRY_NORM_FWD_INFERENCE},
                                     {X, x},
                                     {MEAN, running_mean},
                                     {VARIANCE, running_variance},
                                     {EPSILON, 3}});
  const tensor_id dx = g.output(), dscale = g.output(), dbias = g.output();
  g.add(GANTRY_OPERATION_BATCH_NORM_BACKWARD, {{X, x},
                                               {DY, trained},
                                               {MEAN, mean},
                                               {VARIANCE, variance},
                                               {SCALE, scale},
                                               {DX, dx},
                                               {DSCALE, dscale},
                                               {DBIAS, dbias},
                                               {EPSILON, 0}});
  EXPECT_TRUE(are_close(g.result(trained), {7, 13}));
  EXPECT_EQ(g[mean].layout().shape(), (dimensions{1, 1, 1}));
  EXPECT_TRUE(
      are_close({g[mean].read()[0], g[variance].read()[0], g[running_mean].read()[0], g[running_variance].read()[0]},
                {3, 4, 9, 1}));
  EXPECT_TRUE(are_close(g[inferred].read(), {-4, -2}));
  EXPECT_TRUE(are_close({g[dx].read()[0], g[dscale].read()[0], g[dbias].read()[0]}, {0, 6, 20}));
}

TEST(operation, row_and_group_norms_keep_statistics_in_training) {
  test_graph g;
  const setting training{NORM_FWD_PHASE, GANTRY_NORM_FWD_TRAINING}, exact{EPSILON, 0};
  const tensor_id x = g.input({1, 2, 2}, {1, 5, 8, 6}), scale = g.input({1, 1, 2}, {2, 3}),
                  bias = g.input({2}, {10, 20});
  const tensor_id mean = g.output(), variance = g.output(), group_mean = g.output(), dx = g.output(),
                  dscale = g.output(), dbias = g.output();
  const tensor_id layer =
      g.into(g.output(), GANTRY_OPERATION_LAYER_NORM,
             {training, exact, {X, x}, {SCALE, scale}, {BIAS, bias}, {MEAN, mean}, {VARIANCE, variance}});
  const tensor_id group = g.into(g.output(), GANTRY_OPERATION_GROUP_NORM,
                                 {training,
                                  exact,
                                  {X, x},
                                  {GROUPS, 2},
                                  {SCALE, scale},
                                  {BIAS, bias},
                                  {MEAN, group_mean},
                                  {VARIANCE, g.between()}});
  const tensor_id rms = g.into(g.output(), GANTRY_OPERATION_RMS_NORM, {{X, x}, {AXIS, 1}, {EPSILON, 4.5}});
  g.add(GANTRY_OPERATION_LAYER_NORM_BACKWARD, {exact,
                                               {X, x},
                                               {DY, x},
                                               {MEAN, mean},
                                               {VARIANCE, variance},
                                               {SCALE, scale},
                                               {DX, dx},
                                               {DSCALE, dscale},
                                               {DBIAS, dbias}});
  EXPECT_TRUE(are_close(g.result(layer), {8, 23, 12, 17}));
  EXPECT_EQ(g[variance].layout().shape(), (dimensions{1, 2, 1}));
  EXPECT_TRUE(are_close(g[variance].read(), {4, 1}));
  EXPECT_TRUE(are_close(g[group].read(), {8, 12, 23, 17}));
  EXPECT_TRUE(are_close(g[group_mean].read(), {3, 7}));
  EXPECT_TRUE(are_close(g[rms].read(), {1 / 6.0, 5 / 6.0, 8 / 6.0, 1}));
  EXPECT_TRUE(are_close(g[dscale].read(), {7, -1}));
  EXPECT_TRUE(are_close(g[dbias].read(), {9, 11}));
  EXPECT_TRUE(fails_with(GANTRY_STATUS_BAD_PARAM,
                         [&] { g.into(g.output(), GANTRY_OPERATION_LAYER_NORM, {training, {X, x}}); },
                         {"needs GANTRY_ATTR_OPERATION_MEAN"}));
}

TEST(operation, batch_norm_in_two_steps_is_batch_norm) {
  test_graph g;
  const tensor_id first = g.input({2, 5, 3, 4}), second = g.input({1, 5, 3, 4}), scale = g.input({5}),
                  bias = g.input({5});
  const tensor_id x = g.into(g.between(), GANTRY_OPERATION_CONCAT, {{INPUTS, {first, second}}, {AXIS, 0}});
  const tensor_id sum = g.between(), squares = g.between(), factor = g.between(), shift = g.between();
  const doubles ones(5, 1);
  const tensor_id mean = g.input({5}, ones), variance = g.input({5}, ones), own_mean = g.input({5}, ones),
                  own_variance = g.input({5}, ones);
  g.add(GANTRY_OPERATION_GEN_STATS,
        {{X, first}, {SUM, sum}, {SQUARE_SUM, squares}, {GENSTATS_MODE, GANTRY_GENSTATS_SUM_SQSUM}});
  g.add(GANTRY_OPERATION_GEN_STATS,
        {{X, second}, {SUM, sum}, {SQUARE_SUM, squares}, {GENSTATS_MODE, GANTRY_GENSTATS_ACCUMULATE_EXT}});
  g.add(GANTRY_OPERATION_BN_FINALIZE_STATS, {{BN_FINALIZE_STATS_MODE, GANTRY_BN_FINALIZE_STATISTICS_TRAINING},
                                             {SUM, sum},
                                             {SQUARE_SUM, squares},
                                             {COUNT, 36},
                                             {SCALE, scale},
                                             {BIAS, bias},
                                             {EQUIVALENT_SCALE, factor},
                                             {EQUIVALENT_BIAS, shift},
                                             {RUNNING_MEAN, mean},
                                             {RUNNING_VARIANCE, variance},
                                             {MOMENTUM, 0.9}});
  const tensor_id y =
      g.pointwise(g.output(), GANTRY_POINTWISE_ADD, g.pointwise(g.between(), GANTRY_POINTWISE_MUL, x, factor), shift);
  const tensor_id whole = g.into(g.output(), GANTRY_OPERATION_BATCH_NORM,
                                 {{NORM_FWD_PHASE, GANTRY_NORM_FWD_TRAINING},
                                  {X, x},
                                  {SCALE, scale},
                                  {BIAS, bias},
                                  {RUNNING_MEAN, own_mean},
                                  {RUNNING_VARIANCE, own_variance},
                                  {MOMENTUM, 0.9}});
  g.run();
  EXPECT_TRUE(are_close(g[y].read(), g[whole].read()));
  EXPECT_TRUE(are_close(g[mean].read(), g[own_mean].read()));
  EXPECT_TRUE(are_close(g[variance].read(), g[own_variance].read()));
}

TEST(operation, finalizing_for_inference_folds_the_running_statistics) {
  test_graph g;
  const tensor_id factor = g.output(), shift = g.output();
  g.add(GANTRY_OPERATION_BN_FINALIZE_STATS, {{BN_FINALIZE_STATS_MODE, GANTRY_BN_FINALIZE_STATISTICS_INFERENCE},
                                             {RUNNING_MEAN, g.input({2}, {1, -2})},
                                             {RUNNING_VARIANCE, g.input({2}, {3, 15})},
                                             {SCALE, g.input({2}, {6, 2})},
                                             {EPSILON, 1},
                                             {EQUIVALENT_SCALE, factor},
                                             {EQUIVALENT_BIAS, shift}});
  EXPECT_EQ(g.result(factor), (doubles{3, 0.5}));
  EXPECT_EQ(g[shift].read(), (doubles{-3, 1}));
}

TEST(operation, composite_attention_is_the_unified_one_in_more_launches) {
  for (const data_type type : {data_type::f32, data_type::bf16}) {
    std::vector<doubles> results;
    for (const auto way : {GANTRY_ATTENTION_IMPLEMENTATION_AUTO, GANTRY_ATTENTION_IMPLEMENTATION_COMPOSITE}) {
      test_graph g;
      const tensor_id q = g.input({type, {2, 4, 7, 16}}), k = g.input({type, {2, 2, 5, 16}}),
                      v = g.input({type, {2, 2, 5, 8}}), mask = g.input({4, 1, 5});
      results.push_back(g.result(g.into(g.output(type), GANTRY_OPERATION_SDPA_FORWARD,
                                        {{Q, q},
                                         {K, k},
                                         {V, v},
                                         {MASK, mask},
                                         {DIAGONAL_ALIGNMENT, GANTRY_DIAGONAL_ALIGNMENT_BOTTOM_RIGHT},
                                         {ATTENTION_IMPLEMENTATION, way}})));
      EXPECT_EQ(launches_of(g.plan()) == 1, way == GANTRY_ATTENTION_IMPLEMENTATION_AUTO);
    }
    EXPECT_TRUE(are_close(results[0], results[1], 4 * unit_roundoff(type) + 1e-5));
  }
}

TEST(operation, attention_composes_itself_past_the_widest_head) {
  test_graph g;
  const tensor_id q = g.input({1, 1, 1, 600}), v = g.input({1, 1, 1, 2}, {4, 5});
  EXPECT_EQ(g.result(g.into(g.output(), GANTRY_OPERATION_SDPA_FORWARD, {{Q, q}, {K, q}, {V, v}})), (doubles{4, 5}));
  g.into(g.output(), GANTRY_OPERATION_SDPA_FORWARD,
         {{Q, q}, {K, q}, {V, v}, {KEY_LENGTHS, g.input({data_type::s32, {1}}, {1})}});
  EXPECT_TRUE(fails_with(GANTRY_STATUS_NOT_SUPPORTED, [&] { g.run(); }, {"operation 1", "limits of 576"}));
}

TEST(operation, rotates_pairs) {
  test_graph g;
  const tensor_id y = g.into(g.output(), GANTRY_OPERATION_ROTARY_EMBEDDING,
                             {{X, g.input({1, 1, 1, 4}, {1, 2, 3, 4})},
                              {INTERLEAVED, true},
                              {COS, g.input({2, 2}, {9, 9, 0, 1})},
                              {SIN, g.input({2, 2}, {9, 9, 1, 0})},
                              {POSITIONS, g.input({data_type::s32, {1, 1}}, {1})}});
  EXPECT_EQ(g.result(y), (doubles{-2, 1, 3, 4}));
}

}  // namespace
}  // namespace gantry::test
