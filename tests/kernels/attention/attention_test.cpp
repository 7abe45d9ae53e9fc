#include <random>

#include "kernels/arch/common/loaded_code.hpp"
#include "tests/kernels/attention/attention_case.hpp"

namespace gantry::test {
namespace {

using dnn::causal_mask;

TEST(attention, follows_its_formula) {
  const bool is_small = capabilities().is_emulated;
  for (unsigned seed = 0; seed < (is_small ? 36 : 180); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
    constexpr std::array widths{64, 128, 256, 8, 80, 200, 21};
    attention_case made{.of = float_types[seed % 6 == 0 ? 0 : seed % 2 + 1],
                        .batches = between(1, 2),
                        .key_heads = is_small ? 1 : between(1, 2),
                        .group = between(1, 3),
                        .queries = seed % 4 == 0 ? between(1, 6) : between(1, is_small ? 30 : 300),
                        .keys = between(1, is_small ? 150 : 600),
                        .width = widths.at(seed % 7),
                        .value_width = between(0, 3) == 0 ? widths.at(between(0, 5)) : widths.at(seed % 7),
                        .given = {.causal = static_cast<causal_mask>(between(0, 2))},
                        .offset = between(0, 9) / 9};
    if (between(0, 3) == 0) made.given.scale = 0.0625f * static_cast<float>(between(-1, 2));
    if (between(0, 1) == 0) made.arrange = by_position;
    if (seed % 12 == 0) made.arrange = scattered_layout;
    for (const auto& [lengths, extent] :
         {std::pair{&made.query_lengths, made.queries}, {&made.key_lengths, made.keys}}) {
      lengths->resize(between(0, 2) == 0 ? made.batches : 0);
      for (double& each : *lengths) each = between(-1, static_cast<int>(extent) + 1);
    }
    if (between(0, 2) == 0) {
      const tensor_layout layout(float_types[between(0, 2)],
                                 between(0, 1) == 0
                                     ? dimensions{made.queries, made.keys}
                                     : dimensions{made.batches, made.key_heads * made.group, 1, made.keys});
      std::vector<double> addends = random_values(layout.element_count(), 4, 3);
      for (double& each : addends) each = each < -1 ? -infinity : each;
      made.mask.emplace(layout, addends);
    }
    made.expect_right();
    if (seed % 5 < 2) made.expect_right_gradients();
  }
}

TEST(attention, skips_only_the_tiles_that_a_mask_hides) {
  const std::int64_t length = capabilities().is_emulated ? 150 : 270;
  const std::int64_t spread = capabilities().is_emulated ? 1 : 4;  // With fewer keys, no kernel looks for such tiles.
  using rule = std::function<bool(std::int64_t, std::int64_t)>;
  const std::array<rule, 4> rules{[](auto query, auto key) { return key <= query && key > query - 40; },
                                  [=](auto /*query*/, auto key) { return key < length / 2 + 3; },
                                  [](auto query, auto key) { return query / 130 == key / 130 && query % 50 > 0; },
                                  [](auto query, auto key) { return key < 4 || key == query; }};
  for (int turn = 0; turn < (capabilities().is_emulated ? 4 : 12); ++turn) {
    SCOPED_TRACE(turn);
    // As transformers does, the bf16 mask hides keys by its lowest value. A row of nothing else has equal weights.
    const data_type type = std::array{data_type::u8, data_type::f32, data_type::bf16}.at(turn % 3);
    const double seen = type == data_type::u8 ? 1 : 0, hidden = type == data_type::u8    ? 0
                                                                : type == data_type::f32 ? -infinity
                                                                                         : -0x1.FEp127;
    std::vector<double> values;
    for_each_index({length, spread * length}, [&](const indices& at) {
      values.push_back(rules.at(turn % 4)(at[0], at[1] / spread) ? seen : hidden);
    });
    const attention_case made{
        .of = float_types[(turn + turn / 4) % 3],
        .group = 2,
        .queries = length,
        .keys = spread * length,
        .width = capabilities().is_emulated ? 8 : std::array{64, 128, 136}.at((turn + turn / 3) % 3),
        .mask = guarded_tensor({type, {length, spread * length}}, values)};
    made.expect_right();
    made.expect_right_gradients();
  }
}

TEST(attention, adds_a_bias_however_its_rows_are_aligned) {
  const bool is_small = capabilities().is_emulated;
  for (int turn = 0; turn < (is_small ? 2 : 36); ++turn) {
    SCOPED_TRACE(turn);
    const data_type of = turn % 2 == 0 ? data_type::bf16 : data_type::f16, type = turn % 3 == 2 ? data_type::u8 : of;
    const std::int64_t queries = is_small ? 40 : 150, keys = (is_small ? 40 : 264) + (1 << turn / 9) / 2;
    std::vector<double> values = random_values(2 * queries * keys, turn, 3);
    const bool is_boolean = type == data_type::u8, hides_some = is_boolean || turn % 6 == 4;
    for (double& each : values) each = hides_some && each < -2 ? (is_boolean ? 0 : -infinity) : is_boolean ? 1 : each;
    const attention_case made{.of = of,
                              .group = 2,
                              .queries = queries,
                              .keys = keys,
                              .width = is_small ? 8 : 64 << turn / 3 % 3,
                              .given = {.causal = turn % 4 == 1 ? dnn::causal_mask::top_left : dnn::causal_mask::none,
                                        .soft_cap = turn % 5 == 4 ? 3.0f : 0},
                              .mask = guarded_tensor({type, {2, queries, keys}}, values, turn == 3 ? 1 : 0)};
    made.expect_right();
    made.expect_right_gradients();
  }
}

TEST(attention, decodes_across_a_cluster) {
  const dnn::attention_plan plan({}, {{data_type::f16, {1, 4, 1, 64}},
                                      {data_type::f16, {1, 1, 2000, 64}},
                                      {data_type::f16, {1, 1, 2000, 64}},
                                      {data_type::f16, {1, 4, 1, 64}}});
  EXPECT_EQ(plan.launches().at(0).find("cluster")->value != "1", detail::usable_cluster_size(capabilities()) > 1);
  for (const double length : {2000, 1031, 3, 0})
    attention_case{.of = data_type::f16, .group = 4, .keys = 2000, .width = 64, .key_lengths = {length}}.expect_right();
}

TEST(attention, fills_the_device_with_one_sequence) {
  const device_capabilities& device = capabilities();
  const std::int64_t keys = device.is_emulated ? 700 : 40'000;
  const tensor_layout query(data_type::bf16, {1, 5, 1, 72}), cache(data_type::bf16, {1, 1, keys, 72});
  const dnn::attention_plan plan({}, query, cache, cache, query);
  EXPECT_GT(2 * plan.notes().chosen.splits, device.multiprocessors);
  EXPECT_EQ(plan.workspace_bytes() > 0, plan.notes().chosen.splits > std::min(device.max_cluster_size, 8));
  EXPECT_EQ(dnn::attention_plan({}, {query, cache, cache, query}, {.workspace_limit = 0}).launches().size(), 1);
  for (const double length : {double(keys), double(keys) - 45, 3.0, 0.0})
    attention_case{.group = 5, .keys = keys, .width = 72, .key_lengths = {length}}.expect_right();
  attention_case{.group = 19, .keys = keys / 4, .width = 64}.expect_right();
  attention_case{.of = data_type::f16,
                 .key_heads = 2,
                 .group = 7,
                 .queries = 3,
                 .keys = keys / 2,
                 .width = 64,
                 .given = {.causal = causal_mask::bottom_right}}
      .expect_right();
}

TEST(attention, splits_the_longer_side_in_f32) {
  const std::int64_t many = capabilities().is_emulated ? 400 : 3000;
  const tensor_layout few(data_type::f32, {1, 1, 5, 21}), lots(data_type::f32, {1, 1, many, 21}),
      sums(data_type::f32, {1, 1, 5});
  if (capabilities().multiprocessors > 1) {
    EXPECT_TRUE(mentions(dnn::attention_plan({}, few, lots, lots, few).describe(), {"merge_f32_splits"}));
    EXPECT_TRUE(
        mentions(dnn::attention_backward_plan({}, {few, lots, lots, few, sums, few, few, lots, lots}).describe(),
                 {"add_gradient_parts"}));
  }
  EXPECT_EQ(dnn::attention_plan({}, {few, lots, lots, few}, {.workspace_limit = 0}).launches().size(), 1);
  for (const attention_case& made :
       {attention_case{.of = data_type::f32, .queries = 5, .keys = many, .width = 21, .key_lengths = {many - 150.0}},
        {.of = data_type::f32, .group = 2, .queries = many, .keys = 9, .width = 12, .value_width = 37},
        {.queries = 3, .keys = many, .width = 139, .given = {.window_left = 260}, .has_sinks = true},
        {.of = data_type::f32, .queries = 2, .keys = many, .key_lengths = {0}, .arrange = scattered_layout}}) {
    made.expect_right();
    made.expect_right_gradients();
  }
}

TEST(attention, gives_resident_blocks_several_tiles) {
  SKIP_UNLESS(!capabilities().is_emulated);
  for (const causal_mask causal : {causal_mask::none, causal_mask::top_left}) {
    attention_case{.batches = 3,
                   .key_heads = 6,
                   .group = 4,
                   .queries = 300,
                   .keys = 300,
                   .given = {.causal = causal},
                   .query_lengths = {300, 100, 260},
                   .key_lengths = {300, 257, 0}}
        .expect_right();
  }
}

// A round has two tiles for each multiprocessor. In a last round with at most one, two crews share its keys.
TEST(attention, takes_narrow_heads_in_whole_rounds_and_in_halves) {
  SKIP_UNLESS(!capabilities().is_emulated);
  const std::int64_t blocks = capabilities().multiprocessors;
  for (const std::int64_t heads : {std::int64_t{2}, blocks / 2, 2 * blocks / 3 + 5}) {
    for (const causal_mask causal : {causal_mask::none, causal_mask::bottom_right}) {
      attention_case{.key_heads = heads, .queries = 260, .keys = 533, .width = 24, .given = {.causal = causal}}
          .expect_right();
    }
  }
}

TEST(attention, leaves_out_the_zeros_past_a_head) {
  SKIP_UNLESS(!capabilities().is_emulated);
  for (const auto& [width, value_width] : {std::pair{32, 40}, {48, 56}, {80, 88}, {104, 96}, {160, 168}, {192, 136}}) {
    const attention_case made{.queries = 70, .keys = 140, .width = width, .value_width = value_width};
    made.expect_right();
    made.expect_right_gradients();
  }
}

TEST(attention, copies_a_ragged_mask_only_within_its_workspace) {
  SKIP_UNLESS(!capabilities().is_emulated);
  attention_case made{.group = 2,
                      .queries = 70,
                      .keys = 301,
                      .width = 64,
                      .mask = guarded_tensor::random({data_type::bf16, {70, 301}}, -3, 3, 1)};
  for (const std::size_t limit : {8000, 60'000}) {
    made.options.workspace_limit = limit;
    made.expect_right();
    made.expect_right_gradients();
  }
}

TEST(attention, differentiates_several_tiles_in_each_resident_block) {
  SKIP_UNLESS(!capabilities().is_emulated);
  constexpr std::int64_t queries = 140, keys = 520;
  std::vector<double> addends = random_values(queries * keys, 1, 3);
  for (std::int64_t i = 0; i < queries * keys; ++i) {
    if (std::abs(i % keys - 2 * (i / keys)) > 90) addends[i] = -infinity;
  }
  for (int turn = 0; turn < 3; ++turn) {
    SCOPED_TRACE(turn);
    attention_case made{.of = turn == 1 ? data_type::f16 : data_type::bf16,
                        .batches = 3,
                        .key_heads = capabilities().multiprocessors / 4,
                        .queries = queries,
                        .keys = keys,
                        .given = {.causal = turn == 0 ? causal_mask::bottom_right : causal_mask::none,
                                  .soft_cap = turn == 2 ? 3.0f : 0},
                        .query_lengths = {queries, 100, queries},
                        .key_lengths = {keys, 257, 0}};
    if (turn > 0) made.mask = guarded_tensor({made.of, {queries, keys}}, addends);
    made.expect_right_gradients();
  }
}

TEST(attention, gives_many_queries_to_eight_waves_on_cdna) {
  SKIP_UNLESS(capabilities().matrix == matrix_instructions::mfma);
  const std::int64_t heads = (capabilities().multiprocessors + 1) / 2;  // Each has two tiles.
  const tensor_layout all(data_type::f16, {1, heads, 300, 64});
  EXPECT_TRUE(mentions(dnn::attention_plan({}, all, all, all, all).launches().at(0).kernel, {"flash_attention_mfma"}));
  attention_case{.key_heads = heads, .queries = 259, .keys = 200, .width = 128}.expect_right();
  attention_case{.of = data_type::f16,
                 .key_heads = heads,
                 .group = 3,
                 .queries = 90,
                 .keys = 140,
                 .width = 40,
                 .value_width = 56,
                 .given = {.causal = causal_mask::bottom_right},
                 .arrange = by_position}
      .expect_right();
  attention_case{.batches = 2,
                 .key_heads = heads,
                 .queries = 130,
                 .keys = 70,
                 .width = 24,
                 .value_width = 72,
                 .query_lengths = {100, 130},
                 .key_lengths = {65, 0},
                 .mask = guarded_tensor::random({data_type::f32, {130, 70}}, -3, 3, 4)}
      .expect_right();
}

/// With equal scores and a value for each key that is 1 in its own column, dst shows which keys each query saw.
std::vector<double> weights_seen(data_type of, std::int64_t queries, causal_mask causal,
                                 const std::vector<double>& addends = {}) {
  std::vector<double> identity(5 * 8);
  for (int key = 0; key < 5; ++key) identity[key * 9] = 1;
  const guarded_tensor query({of, {1, 1, queries, 8}}, std::vector(queries * 8, 0.0)),
      value({of, {1, 1, 5, 8}}, identity);
  const guarded_tensor dst(query.layout()), mask = floats({5}, addends);
  dnn::attention({}, {.causal = causal},
                 {query.view(), value.view(), value.view(), dst.view(),
                  addends.empty() ? std::nullopt : std::optional<const_tensor_view>(mask.view())});
  return dst.read();
}

TEST(attention, starts_its_diagonal_in_either_corner) {
  for (const data_type of : float_types) {
    const auto counts = [&](causal_mask causal) {
      const std::vector<double> seen = weights_seen(of, 2, causal);
      return std::pair(8 - std::count(seen.begin(), seen.begin() + 8, 0),
                       8 - std::count(seen.begin() + 8, seen.end(), 0));
    };
    EXPECT_EQ(counts(causal_mask::bottom_right), std::pair(4L, 5L));
    EXPECT_EQ(counts(causal_mask::top_left), std::pair(1L, 2L));
  }
}

TEST(attention, gives_zeros_only_where_every_key_is_hidden) {
  constexpr double lowest = std::numeric_limits<float>::lowest();
  for (const data_type of : float_types) {
    for (const std::int64_t queries : {1, 64}) {
      EXPECT_EQ(weights_seen(of, queries, causal_mask::none, std::vector(5, -infinity)),
                std::vector<double>(8 * queries));
      EXPECT_EQ(weights_seen(of, queries, causal_mask::none, {lowest, lowest, -infinity, lowest, lowest})[0], 0.25);
      EXPECT_TRUE(std::isnan(weights_seen(of, queries, causal_mask::none, {0, nan, 0, 0, 0})[0]));
    }
  }
  attention_case{.queries = 3, .keys = 0}.expect_right();
}

TEST(attention, names_what_is_wrong) {
  const auto heads = [](std::int64_t count, std::int64_t length, std::int64_t width = 8) {
    return tensor_layout(data_type::f16, {2, count, length, width});
  };
  const tensor_layout q = heads(4, 3), k = heads(2, 5);
  const auto refuses = [](const dnn::attention_op::layouts& layouts, const fragments& wanted,
                          const dnn::attention_attributes& given = {}) {
    return is_refused([&] { dnn::attention_plan(given, layouts); }, wanted);
  };
  EXPECT_TRUE(refuses({q, heads(3, 5), heads(3, 5), q}, {"attention: query has 4 heads", "key's 3"}));
  EXPECT_TRUE(refuses({q, heads(2, 5, 16), k, q}, {"key has shape [2, 2, 5, 16], and must have [2, 2, 5, 8]"}));
  EXPECT_TRUE(refuses({q, k, heads(2, 6), q}, {"value has shape [2, 2, 6, 8]"}));
  EXPECT_TRUE(is_unsupported([&] { dnn::attention_plan({}, q, k, heads(2, 5, 520), heads(4, 3, 520)); },
                             {"value one of 520", "576 and 512"}));
  EXPECT_TRUE(refuses({q, k, k, k}, {"dst has shape"}));
  EXPECT_TRUE(refuses({q, k, k, q, {{data_type::f32, {3, 4}}}}, {"mask has shape [3, 4]", "[2, 4, 3, 5]"}));
  EXPECT_TRUE(is_unsupported([&] { dnn::attention_plan({}, {q, k, k, q, {}, {}, {{data_type::f32, {2}}}}); },
                             {"key_lengths", "f32", "s32"}));
  EXPECT_TRUE(refuses({q, heads(2, 1 << 30), heads(2, 1 << 30), q}, {"1073741824 keys", "2^29"}));
  EXPECT_TRUE(refuses({q, k, k, q}, {"scale = inf"}, {.scale = infinity}));
  const tensor_layout sums(data_type::f32, {2, 4, 3});
  EXPECT_TRUE(is_refused([&] { dnn::attention_backward_plan({}, {q, k, k, q, sums, q, q, q, k}); },
                         {"attention_backward: diff_key has shape [2, 4, 3, 8]"}));
}

}  // namespace
}  // namespace gantry::test
