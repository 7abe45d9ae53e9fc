#include <thread>

#include "tests/bindings/backend/test_graph.hpp"
#include "tests/support/counted_new.hpp"

namespace gantry::test {
namespace {

/// It has steps with workspaces, passes, clearings and a cooperative launch.
tensor_id add_network(test_graph& g) {
  constexpr data_type half = data_type::f16;
  const tensor_id image = g.into(g.between(half), GANTRY_OPERATION_CONVOLUTION_FORWARD,
                                 {{X, g.input({half, {2, 5, 8, 8}})}, {W, g.input({half, {8, 5, 3, 3}})}});
  const tensor_id normal =
      g.into(g.between(half), GANTRY_OPERATION_BATCH_NORM, {{NORM_FWD_PHASE, GANTRY_NORM_FWD_TRAINING}, {X, image}});
  const tensor_id pooled =
      g.into(g.between(half), GANTRY_OPERATION_POOL, {{X, normal}, {FUNCTION, "max"}, {WINDOW, {2, 2}}});
  const tensor_id attended =
      g.into(g.between(half), GANTRY_OPERATION_SDPA_FORWARD, {{Q, pooled}, {K, pooled}, {V, pooled}});
  const tensor_id flat = g.into(g.between(half), GANTRY_OPERATION_RESHAPE, {{X, attended}, {SHAPE, {2, -1}}});
  const tensor_id joined = g.into(g.between(half), GANTRY_OPERATION_CONCAT, {{INPUTS, {flat, flat}}, {AXIS, 0}});
  const tensor_id layer =
      g.into(g.between(half), GANTRY_OPERATION_LAYER_NORM,
             {{X, joined}, {NORM_FWD_PHASE, GANTRY_NORM_FWD_TRAINING}, {MEAN, g.between()}, {VARIANCE, g.between()}});
  const tensor_id rms = g.into(g.between(half), GANTRY_OPERATION_RMS_NORM,
                               {{X, g.pointwise(g.between(half), GANTRY_POINTWISE_ADD, layer, joined)}});
  const tensor_id bytes =
      g.into(g.between(data_type::s8), GANTRY_OPERATION_QUANTIZE, {{X, rms}, {SCALES, g.input({1}, {0.125})}});
  const tensor_id product = g.into(g.between(), GANTRY_OPERATION_MATMUL,
                                   {{X, bytes},
                                    {W, g.input({data_type::s8, {200, 70}}, random_values(14'000, 1, 9))},
                                    {ZERO_POINTS, g.input({data_type::s32, {1}}, {3})}});
  return g.into(g.output(), GANTRY_OPERATION_REDUCTION, {{X, product}, {FUNCTION, "mean"}, {AXES, 0}});
}

TEST(execute, allocates_nothing) {
  SKIP_UNLESS(!is_amds_runtime());  // It allocates at each launch.
  test_graph g;
  const tensor_id y = add_network(g);
  const backend::execution_plan plan =
      g.plan(0, {knob_of(GANTRY_KNOB_TYPE_PRIORITY, -1), knob_of(GANTRY_KNOB_TYPE_WINDOW, y)});
  const std::vector<double> expected = g.result(y, plan);
  const backend::variant_pack pack = g.pack_for(plan);
  const std::size_t before = allocations_on_this_thread();
  backend::execute(g.handle, plan, pack);
  EXPECT_EQ(allocations_on_this_thread(), before);
  g.stream.wait();
  EXPECT_TRUE(are_close(g[y].read(), expected, 0));
}

TEST(execute, can_be_captured) {
  test_graph g;
  const tensor_id y = add_network(g);
  const backend::execution_plan plan = g.plan();
  const backend::variant_pack pack = g.pack_for(plan);
  const raw_graph captured(g.stream, [&] { backend::execute(g.handle, plan, pack); });
  EXPECT_TRUE(std::isnan(g[y].read()[0]));
  captured.replay(g.stream);
  const std::vector<double> replayed = g[y].read();
  EXPECT_TRUE(are_close(replayed, g.result(y), 0));
}

TEST(execute, runs_one_plan_from_several_threads) {
  const auto build = [](test_graph& g, double value) {
    const tensor_id x = g.input({4, 4}, std::vector(16, value));
    return g.pointwise(g.output(), GANTRY_POINTWISE_NEG,
                       g.into(g.between(), GANTRY_OPERATION_MATMUL, {{X, x}, {W, x}}));
  };
  backend::execution_plan plan;
  {
    test_graph original;
    build(original, 0);
    plan = original.plan();
  }
  std::vector<std::jthread> threads;
  for (const double value : {1, 2, 3, 4}) {
    threads.emplace_back([&, value] {
      test_graph own;
      const tensor_id y = build(own, value);
      for (int i = 0; i < 20; ++i) EXPECT_EQ(own.result(y, plan), std::vector(16, -4 * value * value));
    });
  }
}

TEST(execute, refuses_a_bad_pack_before_it_enqueues_anything) {
  test_graph g;
  const tensor_id x = g.input({4, 4}), w = g.input({4, 4}), early = g.pointwise(g.output(), GANTRY_POINTWISE_NEG, x),
                  y = g.output();
  g.tensors[y].set<GANTRY_ATTR_TENSOR_NAME>("logits");
  g.into(y, GANTRY_OPERATION_MATMUL, {{X, g.pointwise(g.between(), GANTRY_POINTWISE_ABS, x)}, {W, w}});
  const backend::execution_plan plan = g.plan();
  void* const workspace = g.pack_for(plan).get<GANTRY_ATTR_VARIANT_PACK_WORKSPACE>();
  const auto executing = [&](void* for_y, void* for_workspace, std::int64_t id_of_y,
                             std::int64_t workspace_size = 256) {
    return [&, for_y, for_workspace, id_of_y, workspace_size] {
      backend::execute(
          g.handle, plan,
          backend::variant_pack()
              .set<GANTRY_ATTR_VARIANT_PACK_UNIQUE_IDS>({x, w, early, id_of_y})
              .set<GANTRY_ATTR_VARIANT_PACK_DATA_POINTERS>({g[x].data(), g[w].data(), g[early].data(), for_y})
              .set<GANTRY_ATTR_VARIANT_PACK_WORKSPACE>(for_workspace)
              .set<GANTRY_ATTR_VARIANT_PACK_WORKSPACE_SIZE>(workspace_size)
              .finalize());
    };
  };
  const auto shifted = [](void* address, int bytes) { return static_cast<std::byte*>(address) + bytes; };
  constexpr gantryStatus_t bad_param = GANTRY_STATUS_BAD_PARAM, null_pointer = GANTRY_STATUS_BAD_PARAM_NULL_POINTER;
  EXPECT_TRUE(fails_with(bad_param, executing(g[y].data(), workspace, 99), {"lacks tensor 4 (logits)"}));
  EXPECT_TRUE(fails_with(bad_param, executing(g[y].data(), workspace, x), {"twice"}));
  EXPECT_TRUE(fails_with(null_pointer, executing(nullptr, workspace, y), {"logits", "null"}));
  EXPECT_TRUE(fails_with(bad_param, executing(shifted(g[y].data(), 2), workspace, y), {"logits", "aligned"}));
  EXPECT_TRUE(fails_with(bad_param, executing(g[w].data(), workspace, y), {"logits", "overlap"}));
  EXPECT_TRUE(fails_with(bad_param, executing(shifted(g[early].data(), 60), workspace, y), {"logits", "overlap"}));
  EXPECT_TRUE(fails_with(bad_param, executing(workspace, workspace, y), {"logits", "workspace"}));
  EXPECT_TRUE(fails_with(null_pointer, executing(g[y].data(), nullptr, y), {"256 bytes of workspace"}));
  EXPECT_TRUE(fails_with(bad_param, executing(g[y].data(), shifted(workspace, 4), y), {"16 bytes"}));
  EXPECT_TRUE(
      fails_with(GANTRY_STATUS_BAD_PARAM_SIZE_INSUFFICIENT, executing(g[y].data(), workspace, y, 255), {"255", "256"}));
  g.stream.wait();
  EXPECT_TRUE(std::isnan(g[early].read()[0]));
}

TEST(execute, works_in_place_only_where_the_input_is_done_with) {
  for (const bool is_read_again : {false, true}) {
    test_graph g;
    const guarded_tensor both = floats({3}, {1, -2, 3});
    const tensor_id x = g.input({3}), y = g.pointwise(g.output(), GANTRY_POINTWISE_RELU_FWD, x);
    if (is_read_again) g.pointwise(g.output(), GANTRY_POINTWISE_ADD, x, y);
    const backend::execution_plan plan = g.plan();
    const auto attempt = [&] {
      backend::execute(g.handle, plan, g.pack_for(plan, {{x, both.data()}, {y, both.data()}}));
    };
    EXPECT_EQ(static_cast<bool>(fails_with(GANTRY_STATUS_BAD_PARAM, attempt, {"overlap"})), is_read_again);
    EXPECT_EQ(both.read(), (std::vector<double>{1, is_read_again ? -2.0 : 0, 3}));
  }
}

TEST(execute, takes_empty_tensors_with_no_memory) {
  test_graph g;
  const tensor_id x = g.input({2, 0}), w = g.input({0, 2});
  const tensor_id y =
      g.into(g.output(), GANTRY_OPERATION_MATMUL, {{X, g.pointwise(g.between(), GANTRY_POINTWISE_ABS, x)}, {W, w}});
  const backend::execution_plan plan = g.plan();
  backend::execute(g.handle, plan, g.pack_for(plan, {{x, nullptr}, {w, nullptr}}));
  EXPECT_EQ(g[y].read(), std::vector<double>(4, 0));
}

}  // namespace
}  // namespace gantry::test
