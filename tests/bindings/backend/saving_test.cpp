#include <filesystem>
#include <fstream>

#include "tests/bindings/backend/fuzz/fuzzing.hpp"
#include "tests/bindings/backend/test_graph.hpp"

namespace gantry::test {
namespace {

using bytes = std::vector<std::uint8_t>;

bytes contents_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

bytes saved(const backend::execution_plan& plan) {
  const auto [start, size] = plan.get<GANTRY_ATTR_EXECUTION_PLAN_SAVED>();
  return {start, start + size};
}

/// The graph of saved/version_1.plan, which has an attribute of each way of being stored.
class saving : public testing::Test {
 protected:
  saving() {
    const tensor_id x = g.input({1, 2, 6, 6}), w = g.input({4, 2, 3, 3}), bias = g.input({4, 1, 1});
    const tensor_id image =
        g.into(g.between(), GANTRY_OPERATION_CONVOLUTION_FORWARD,
               {{NAME, "stem"}, {X, x}, {W, w}, {AUTO_PAD, "same_lower"}, {CONVOLUTION_MODE, GANTRY_CONVOLUTION}});
    const tensor_id active = g.pointwise(g.between(), GANTRY_POINTWISE_RELU_FWD,
                                         g.pointwise(g.between(), GANTRY_POINTWISE_ADD, image, bias));
    const tensor_id small =
        g.into(g.between(), GANTRY_OPERATION_RESAMPLE,
               {{X, active}, {FUNCTION, "bilinear"}, {FACTORS, {1, 2, 2, 3}}, {ALIGN_CORNERS, true}});
    const tensor_id noise = g.into(g.stated(g.between(), {4, 4}), GANTRY_OPERATION_RNG,
                                   {{RNG_DISTRIBUTION, GANTRY_RNG_DISTRIBUTION_NORMAL}, {SEED, -5}, {ALPHA, 0.1}});
    const tensor_id mixed = g.into(g.between(), GANTRY_OPERATION_MATMUL, {{X, small}, {W, noise}});
    const tensor_id joined = g.into(g.between(), GANTRY_OPERATION_CONCAT, {{INPUTS, {mixed, small}}, {AXIS, 3}});
    y = g.into(g.output(), GANTRY_OPERATION_RMS_NORM, {{X, joined}, {EPSILON, 0.01}});
    knobs = {knob_of(GANTRY_KNOB_TYPE_PRIORITY, -1), knob_of(GANTRY_KNOB_TYPE_WINDOW, w, 0)};
  }

  void SetUp() override {
    const auto notes = g.engine().get<GANTRY_ATTR_ENGINE_BEHAVIOR_NOTE>();
    if (std::ranges::count(notes, GANTRY_BEHAVIOR_NOTE_SUPPORTS_EXECUTION_PLAN_SERIALIZATION) > 0) return;
    EXPECT_TRUE(fails_with(GANTRY_STATUS_NOT_SUPPORTED, [&] { saved(g.plan()); }, {"without FlatBuffers"}));
    EXPECT_TRUE(is_refused_as(GANTRY_STATUS_NOT_SUPPORTED, bytes(64), {"libflatbuffers-dev"}));
    GTEST_SKIP() << "it needs FlatBuffers";
  }

  [[nodiscard]] backend::execution_plan loaded(const bytes& from) const { return load_plan(g.handle, from); }

  [[nodiscard]] testing::AssertionResult is_refused_as(gantryStatus_t status, const bytes& from,
                                                       const fragments& wanted) const {
    return fails_with(status, [&] { static_cast<void>(loaded(from)); }, wanted);
  }

  test_graph g;
  tensor_id y = 0;
  std::vector<backend::knob> knobs;
  const std::filesystem::path folder = GANTRY_BACKEND_TESTS;
};

TEST_F(saving, keeps_the_graph_the_engine_and_the_knobs) {
  knobs.push_back(knob_of(GANTRY_KNOB_TYPE_TILE_ROWS, 64, 5));
  const backend::execution_plan original = g.plan(1, knobs), again = loaded(saved(original));
  EXPECT_EQ(description_of(again), description_of(original));
  EXPECT_TRUE(are_close(g.result(y, again), g.result(y, original), 0));
  EXPECT_EQ(saved(again), saved(original));
}

/// It was saved where there are clusters.
TEST_F(saving, opens_a_file_of_version_1_on_any_device) {
  const backend::execution_plan plan = loaded(contents_of(folder / "saved/version_1.plan"));
  EXPECT_TRUE(are_close(g.result(y, plan), g.result(y)));
  const char* cluster = capabilities().has_clusters()
                            ? "cluster = 2"
                            : "passed over: no kernel of operation 7 takes GANTRY_KNOB_TYPE_CLUSTER_SIZE = 2";
  EXPECT_TRUE(mentions(description_of(plan), {"(stem)", "priority = -1", "access_window", cluster}));
}

/// It has each value and setting that version 1 meant otherwise. The graph here gives the tensors their ids alone.
TEST_F(saving, computes_from_version_1_what_that_did) {
  test_graph old;
  const tensor_id x = old.input({4, 1, 1}, {8, 8, 12, 12}), mean = old.input({1}, {0}), variance = old.input({1}, {1});
  old.into(old.output(), GANTRY_OPERATION_BATCH_NORM,
           {{NORM_FWD_PHASE, GANTRY_NORM_FWD_TRAINING}, {X, x}, {RUNNING_MEAN, mean}, {RUNNING_VARIANCE, variance}});
  const tensor_id q = old.input({1, 1, 2, 1}, {0, 0}), v = old.input({1, 1, 3, 1}, {3, 9, 30});
  const tensor_id attended = old.into(old.output(), GANTRY_OPERATION_SDPA_FORWARD, {{Q, q}, {K, v}, {V, v}});
  const tensor_id line = old.input({1, 1, 4}, {1, 2, 3, 4}), gradient = old.output();
  old.add(GANTRY_OPERATION_POINTWISE,
          {{POINTWISE_MODE, GANTRY_POINTWISE_RELU_BWD}, {X, line}, {DY, line}, {DX, gradient}});
  const tensor_id resampled =
      old.into(old.output(), GANTRY_OPERATION_RESAMPLE, {{X, line}, {FUNCTION, "linear"}, {FACTORS, {3, 5}}});
  const tensor_id codes = old.input({data_type::u4, {2}}, {15, 9});
  const tensor_id widened = old.pointwise(old.output(), GANTRY_POINTWISE_IDENTITY, codes);

  const backend::execution_plan plan = load_plan(old.handle, contents_of(folder / "saved/version_1_meanings.plan"));
  for (const backend::execution_plan& each : {plan, load_plan(old.handle, saved(plan))}) {
    EXPECT_TRUE(are_close(old.result(attended, each), {6, 14}));
    EXPECT_TRUE(are_close({old[mean].read()[0], old[variance].read()[0]}, {9, 3.7}));
    EXPECT_TRUE(are_close(old[gradient].read(), {1, 2, 0, 0}));
    EXPECT_TRUE(are_close(old[resampled].read(), {1.5, 3.5}));
    EXPECT_TRUE(are_close(old[widened].read(), {15, 9}));
  }
}

TEST_F(saving, refuses_every_cut_and_every_altered_byte) {
  const bytes whole = saved(g.plan(0, knobs));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    bytes changed = whole;
    changed[at] ^= 1 << at % 8;
    ASSERT_TRUE(is_refused_as(GANTRY_STATUS_BAD_PARAM, changed, {"saved plan"})) << at;
    changed.resize(at);
    ASSERT_TRUE(is_refused_as(GANTRY_STATUS_BAD_PARAM, changed, {"saved plan"})) << at;
  }
}

TEST_F(saving, survives_alterations_that_keep_the_hash_right) {
  bytes body = saved(g.plan(0, knobs));
  body.resize(body.size() - 8);
  int newer_versions = 0;
  for (std::size_t at = 0; at < body.size(); at += 4) {
    bytes changed = body;
    changed[at] += 1;
    EXPECT_NO_THROW(fuzz_loader(changed)) << at;
    if (at < 64 &&
        is_refused_as(GANTRY_STATUS_VERSION_MISMATCH, with_hash(changed), {"version 3", "reads versions 1 to 2"}))
      ++newer_versions;
  }
  EXPECT_EQ(newer_versions, 1);
}

TEST(fuzzing, random_calls_get_statuses) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    bytes input;
    for (const double value : random_values(400, seed, 256))
      input.push_back(value < 0 ? 0 : static_cast<std::uint8_t>(value));
    EXPECT_NO_THROW(fuzz_calls(input)) << seed;
  }
}

}  // namespace
}  // namespace gantry::test
