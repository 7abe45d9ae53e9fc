// Notes, layouts, knobs and heuristics.
#include "kernels/arch/common/traits.hpp"
#include "tests/bindings/backend/test_graph.hpp"

namespace gantry::test {
namespace {

template <class Range, class Value>
bool holds(const Range& range, Value value) {
  return std::ranges::count(range, value) > 0;
}

bool has_note(const backend::engine& engine, gantryBackendNumericalNote_t note) {
  return holds(engine.get<GANTRY_ATTR_ENGINE_NUMERICAL_NOTE>(), note);
}
bool has_note(const backend::engine& engine, gantryBackendBehaviorNote_t note) {
  return holds(engine.get<GANTRY_ATTR_ENGINE_BEHAVIOR_NOTE>(), note);
}

backend::heuristic search_of(const test_graph& g) {
  return backend::heuristic().set<GANTRY_ATTR_ENGINEHEUR_OPERATION_GRAPH>(g.finalized());
}

std::vector<std::int64_t> engines_from(backend::heuristic search) {
  std::vector<std::int64_t> indices;
  for (const backend::engine_config& each : search.finalize().get<GANTRY_ATTR_ENGINEHEUR_RESULTS>())
    indices.push_back(each.get<GANTRY_ATTR_ENGINECFG_ENGINE>().get<GANTRY_ATTR_ENGINE_GLOBAL_INDEX>());
  return indices;
}

tensor_id add_layer(test_graph& g, data_type type) {
  const tensor_id product =
      g.into(g.between(), GANTRY_OPERATION_MATMUL,
             {{X, g.input({type, {40, 256}})}, {W, g.input({type, {72, 256}})}, {TRANSPOSE_W, true}});
  return g.pointwise(g.output(), GANTRY_POINTWISE_RELU_FWD, product);
}

TEST(notes, filter_the_engines_and_are_true_of_their_kernels) {
  SKIP_UNLESS(detail::arch_of(capabilities()).has_mma(data_type::bf16));
  test_graph g;
  const tensor_id y = add_layer(g, data_type::bf16);
  using indices = std::vector<std::int64_t>;
  constexpr auto cores = GANTRY_NUMERICAL_NOTE_TENSOR_CORE;
  EXPECT_EQ(engines_from(search_of(g)), (indices{0, 1, 2}));
  EXPECT_EQ(engines_from(search_of(g).set<GANTRY_ATTR_ENGINEHEUR_REQUIRED_NUMERICAL_NOTES>(cores)), (indices{0, 1}));
  EXPECT_EQ(engines_from(search_of(g).set<GANTRY_ATTR_ENGINEHEUR_EXCLUDED_NUMERICAL_NOTES>(cores)), indices{2});
  EXPECT_EQ(engines_from(search_of(g).set<GANTRY_ATTR_ENGINEHEUR_REQUIRED_BEHAVIOR_NOTES>(
                GANTRY_BEHAVIOR_NOTE_RUNTIME_COMPILATION)),
            indices{});
  EXPECT_EQ(engines_from(search_of(g).set<GANTRY_ATTR_ENGINEHEUR_EXCLUDED_BEHAVIOR_NOTES>(
                GANTRY_BEHAVIOR_NOTE_SUPPORTS_GRAPH_CAPTURE)),
            indices{});
  EXPECT_TRUE(mentions(description_of(g.plan(0)), {"mma"}));
  EXPECT_FALSE(mentions(description_of(g.plan(2)), {"mma"}));
  EXPECT_TRUE(are_close(g.result(y, g.plan(2)), g.result(y, g.plan(0))));
}

TEST(notes, only_fast_math_rounds_its_inputs) {
  SKIP_UNLESS(detail::arch_of(capabilities()).has_mma(data_type::f32));
  test_graph g;
  const std::vector<double> fine(128 * 128, 1 + 0x1p-14), ones(128 * 128, 1);
  const tensor_id y = g.into(g.output(), GANTRY_OPERATION_MATMUL,
                             {{X, g.input({128, 128}, fine)}, {W, g.input({128, 128}, ones)}, {TRANSPOSE_W, true}});
  for (int engine = 0; engine < 4; ++engine) {
    EXPECT_EQ(has_note(g.engine(engine), GANTRY_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS), engine == 3);
    EXPECT_EQ(g.result(y, g.plan(engine))[0], engine == 3 ? 128 : 128 + 0x1p-7);
  }
  EXPECT_EQ(engines_from(search_of(g)).back(), 3);
}

TEST(layouts, that_an_engine_prefers_spare_it_a_transform) {
  SKIP_UNLESS(detail::arch_of(capabilities()).has_mma(data_type::f16));
  const auto engine_for = [](std::int64_t channels, bool is_nhwc) {
    test_graph g;
    const dimensions shape{2, channels, 6, 6};
    const tensor_id x =
        g.input({data_type::f16, shape, is_nhwc ? dimensions{36 * channels, 1, 6 * channels, channels} : dimensions{}});
    const tensor_id w = g.stated(g.output(data_type::f16), {64, channels, 3, 3});
    g.tensors[w].set<GANTRY_ATTR_TENSOR_REORDERING_MODE>(GANTRY_TENSOR_REORDERING_CONVOLUTION_WEIGHTS);
    g.into(g.between(data_type::f16), GANTRY_OPERATION_CONVOLUTION_FORWARD, {{X, x}, {W, w}});
    return g.engine();
  };
  EXPECT_EQ(engine_for(64, false).get<GANTRY_ATTR_ENGINE_LAYOUT_INFO>(),
            (std::vector{GANTRY_LAYOUT_TYPE_PREFERRED_NHWC, GANTRY_LAYOUT_TYPE_PREFERRED_PAD8CK}));
  constexpr auto transforms = GANTRY_BEHAVIOR_NOTE_REQUIRES_LAYOUT_TRANSFORM;
  EXPECT_TRUE(has_note(engine_for(64, false), transforms));
  EXPECT_TRUE(has_note(engine_for(60, true), transforms));
  EXPECT_FALSE(has_note(engine_for(64, true), transforms));
}

TEST(layouts, reordered_weights_are_prepacked_by_an_identity) {
  test_graph g;
  const tensor_id x = g.input({data_type::bf16, {3, 20}}), w = g.input({data_type::bf16, {20, 5}});
  const tensor_id packed = g.stated(g.output(data_type::bf16), {20, 5});
  g.tensors[packed].set<GANTRY_ATTR_TENSOR_REORDERING_MODE>(GANTRY_TENSOR_REORDERING_MATMUL_WEIGHTS);
  g.pointwise(packed, GANTRY_POINTWISE_IDENTITY, w);
  const tensor_id y = g.into(g.output(), GANTRY_OPERATION_MATMUL, {{X, x}, {W, packed}}),
                  plain = g.into(g.output(), GANTRY_OPERATION_MATMUL, {{X, x}, {W, w}});
  g.run();
  EXPECT_EQ(g.tensors[packed].get<GANTRY_ATTR_TENSOR_STRIDES>(), (std::vector<std::int64_t>{1, 24}));
  EXPECT_EQ(g[packed].read(), g[w].read());
  EXPECT_TRUE(are_close(g[y].read(), g[plain].read()));
  EXPECT_EQ(g.engine().get<GANTRY_ATTR_ENGINE_LAYOUT_INFO>(), std::vector{GANTRY_LAYOUT_TYPE_PREFERRED_NCHW});
}

TEST(knobs, every_choice_that_is_offered_changes_the_launches_and_not_the_result) {
  test_graph g;
  const tensor_id q = g.input({data_type::f16, {1, 2, 1, 64}}), k = g.input({data_type::f16, {1, 2, 150, 64}});
  const std::vector outputs{g.into(g.output(), GANTRY_OPERATION_SOFTMAX, {{X, add_layer(g, data_type::f16)}}),
                            g.into(g.output(data_type::f16), GANTRY_OPERATION_SDPA_FORWARD, {{Q, q}, {K, k}, {V, k}})};
  g.run();
  const std::vector expected{g[outputs[0]].read(), g[outputs[1]].read()};
  const std::string usual = description_of(g.plan());
  std::map<gantryBackendKnobType_t, int> changes;
  for (const backend::knob& offered : g.engine().get<GANTRY_ATTR_ENGINE_KNOB_INFO>()) {
    const gantryBackendKnobType_t type = offered.get<GANTRY_ATTR_KNOB_TYPE>();
    if (type >= GANTRY_KNOB_TYPE_PRIORITY) continue;
    for (const std::int64_t value : offered.get<GANTRY_ATTR_KNOB_CHOICES>()) {
      const backend::execution_plan plan = g.plan(0, {knob_of(type, value, offered.get<GANTRY_ATTR_KNOB_OPERATION>())});
      const bool is_usual = value == offered.get<GANTRY_ATTR_KNOB_VALUE>();
      EXPECT_EQ(description_of(plan) == usual, is_usual);
      if (type >= GANTRY_KNOB_TYPE_SPLIT_K && value > 1 && capabilities().has_clusters()) {
        EXPECT_TRUE(mentions(description_of(plan), {"cluster = " + std::to_string(value)}));
      }
      g.run(plan);
      for (const int i : {0, 1})
        EXPECT_TRUE(are_close(g[outputs[i]].read(), expected[i], 2e-3)) << type << ' ' << value;
      changes[type] += is_usual ? 0 : 1;
    }
  }
  EXPECT_GT(changes[GANTRY_KNOB_TYPE_TILE_ROWS] * changes[GANTRY_KNOB_TYPE_TILE_COLUMNS], 0);
  EXPECT_EQ(changes[GANTRY_KNOB_TYPE_SPLIT_K] * changes[GANTRY_KNOB_TYPE_CLUSTER_SIZE] > 0,
            capabilities().has_clusters());
}

TEST(knobs, priority_and_window_go_with_the_launches) {
  test_graph g;
  const tensor_id x = g.input({256}, std::vector<double>(256, 2));
  const tensor_id y =
      g.pointwise(g.output(), GANTRY_POINTWISE_NEG, g.pointwise(g.between(), GANTRY_POINTWISE_SQUARE_EXT, x));
  const backend::execution_plan plan =
      g.plan(0, {knob_of(GANTRY_KNOB_TYPE_PRIORITY, -1), knob_of(GANTRY_KNOB_TYPE_WINDOW, x, 0)});
  EXPECT_EQ(g.result(y, plan), std::vector<double>(256, -4));
  const std::string text = description_of(plan), second = text.substr(text.find("operation 1"));
  EXPECT_TRUE(
      mentions(second, {capabilities().has_launch_priority ? "priority = -1: applied" : "priority = -1: dropped"}));
  EXPECT_TRUE(mentions(text, {"access_window = (1024 bytes",
                              capabilities().max_window_bytes > 0 ? "streaming): applied" : "streaming): dropped"}));
  EXPECT_FALSE(mentions(second, {"access_window"}));
}

TEST(knobs, that_nothing_can_take_are_refused) {
  test_graph g;
  add_layer(g, data_type::f16);
  const auto planning = [&](const std::vector<backend::knob>& knobs) {
    return [&g, knobs] { static_cast<void>(g.plan(0, knobs)); };
  };
  EXPECT_TRUE(fails_with(GANTRY_STATUS_NOT_SUPPORTED, planning({knob_of(GANTRY_KNOB_TYPE_TILE_ROWS, 77)}),
                         {"TILE_ROWS = 77", "KNOB_INFO"}));
  EXPECT_TRUE(fails_with(GANTRY_STATUS_NOT_SUPPORTED, planning({knob_of(GANTRY_KNOB_TYPE_CLUSTER_SIZE, 2, 0)}),
                         {"operation 0"}));
  EXPECT_TRUE(fails_with(GANTRY_STATUS_BAD_PARAM_OUT_OF_BOUND, planning({knob_of(GANTRY_KNOB_TYPE_SPLIT_K, 1, 2)}),
                         {"operation 2", "has 2"}));
  EXPECT_TRUE(fails_with(GANTRY_STATUS_BAD_PARAM, planning({knob_of(GANTRY_KNOB_TYPE_WINDOW, 99)}), {"WINDOW = 99"}));
  const backend::knob once = knob_of(GANTRY_KNOB_TYPE_PRIORITY, 0);
  EXPECT_TRUE(fails_with(GANTRY_STATUS_BAD_PARAM, planning({once, once}), {"PRIORITY is given twice"}));
  EXPECT_TRUE(
      fails_with(GANTRY_STATUS_BAD_PARAM_OUT_OF_BOUND, [] { knob_of(GANTRY_KNOB_TYPE_SPLIT_K, 0); }, {"SPLIT_K = 0"}));
}

TEST(heuristic, measures_only_in_mode_b_and_then_sorts_by_time) {
  test_graph g;
  g.add(GANTRY_OPERATION_SIGNAL,
        {{SIGNAL_MODE, GANTRY_SIGNAL_WAIT}, {FLAG, g.input({data_type::s32, {1}}, {5})}, {VALUE, 5}});
  const tensor_id product = g.into(g.between(), GANTRY_OPERATION_MATMUL,
                                   {{X, g.input({data_type::f16, {8, 32}})}, {W, g.input({data_type::f16, {32, 8}})}});
  const tensor_id y = g.pointwise(g.output(), GANTRY_POINTWISE_RELU_FWD, product);
  for (const gantryBackendHeurMode_t mode : {GANTRY_HEUR_MODE_A, GANTRY_HEUR_MODE_B}) {
    std::vector<double> times;
    const auto results =
        search_of(g).set<GANTRY_ATTR_ENGINEHEUR_MODE>(mode).finalize().get<GANTRY_ATTR_ENGINEHEUR_RESULTS>();
    for (const backend::engine_config& each : results) {
      std::ranges::copy(each.get<GANTRY_ATTR_ENGINECFG_MICROSECONDS>(), std::back_inserter(times));
      EXPECT_TRUE(are_close(g.result(y, g.plan_of(each)), g.result(y)));
    }
    ASSERT_GE(results.size(), 2);
    EXPECT_EQ(times.size(), mode == GANTRY_HEUR_MODE_B ? results.size() : 0);
    EXPECT_TRUE(std::ranges::is_sorted(times));
  }
}

}  // namespace
}  // namespace gantry::test
