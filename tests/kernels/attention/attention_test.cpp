#include <random>

#include "kernels/arch/common/loaded_code.hpp"
#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

using dnn::causal_mask;

/// The heads of one position lie together, as a projection leaves them.
tensor_layout by_position(data_type of, const dimensions& shape) {
  return {of, shape, {shape[2] * shape[1] * shape[3], shape[3], shape[1] * shape[3], 1}};
}

struct attention_case {
  data_type of = data_type::bf16;
  std::int64_t batches = 1, key_heads = 1, group = 1, queries = 1, keys = 1, width = 8, value_width = width;
  dnn::attention_attributes given{};
  std::vector<double> query_lengths{}, key_lengths{};
  std::optional<guarded_tensor> mask{};
  std::function<tensor_layout(data_type, const dimensions&)> arrange = [](data_type t, const dimensions& shape) {
    return tensor_layout(t, shape);
  };
  int offset = 0;

  static std::int64_t length(const std::vector<double>& lengths, std::int64_t batch, std::int64_t extent) {
    return lengths.empty() ? extent : std::clamp<std::int64_t>(std::llround(lengths[batch]), 0, extent);
  }

  /// With NaN past the lengths.
  [[nodiscard]] guarded_tensor operand(const dimensions& shape, const std::vector<double>& lengths,
                                       unsigned seed) const {
    std::vector<double> values = random_values(tensor_layout(of, shape).element_count(), seed, 2);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      if (i / shape[3] % shape[2] >= length(lengths, i / shape[3] / shape[2] / shape[1], shape[2])) values[i] = nan;
    }
    return guarded_tensor(arrange(of, shape), values, offset);
  }

  void expect_right() const {
    const std::int64_t heads = key_heads * group;
    const guarded_tensor query = operand({batches, heads, queries, width}, query_lengths, 1);
    const guarded_tensor key = operand({batches, key_heads, keys, width}, key_lengths, 2);
    const guarded_tensor value = operand({batches, key_heads, keys, value_width}, key_lengths, 3);
    const guarded_tensor dst(arrange(of, dnn::attention_shape(query.layout().shape(), value.layout().shape())));
    const guarded_tensor own_queries({data_type::s32, {batches}}, query_lengths),
        own_keys({data_type::s32, {batches}}, key_lengths);
    dnn::attention_op::tensors tensors{query.view(), key.view(), value.view(), dst.view()};
    if (mask) tensors.mask = mask->view();
    if (!query_lengths.empty()) tensors.query_lengths = own_queries.view();
    if (!key_lengths.empty()) tensors.key_lengths = own_keys.view();
    dnn::attention({}, given, tensors);

    const std::vector<double> q = query.read(), k = key.read(), v = value.read();
    std::vector<expectation> expected;
    for_each_index({batches, heads, queries}, [&](const indices& at) {
      const std::int64_t row = (at[0] * heads + at[1]) * queries + at[2],
                         first_key = (at[0] * key_heads + at[1] / group) * keys;
      const std::vector<double> weights = weights_of(at, q.data() + row * width, k.data() + first_key * width);
      for (std::int64_t column = 0; column < value_width; ++column) {
        expectation sum{0};
        for (std::int64_t j = 0; j < std::ssize(weights); ++j) {
          const double term = weights[j] * v[(first_key + j) * value_width + column];
          sum.value += term;
          sum.slack += std::abs(term) * (unit_roundoff(of) + 2e-5);  // The weights are rounded to the type.
        }
        expected.push_back(sum);
      }
    });
    EXPECT_TRUE(dst.matches(expected));
  }

  [[nodiscard]] std::vector<double> weights_of(const indices& at, const double* q, const double* k) const {
    const std::int64_t own_queries = length(query_lengths, at[0], queries), own_keys = length(key_lengths, at[0], keys);
    const std::int64_t last = given.causal == causal_mask::none
                                  ? own_keys
                                  : at[2] + (given.causal == causal_mask::bottom_right ? own_keys - own_queries : 0);
    std::vector<double> weights;
    for (std::int64_t j = 0; j < own_keys && j <= last && at[2] < own_queries; ++j) {
      double score = 0;
      for (std::int64_t i = 0; i < width; ++i) score += q[i] * k[j * width + i];
      weights.push_back(score * (given.scale ? *given.scale : 1 / std::sqrt(double(width))) +
                        (mask ? (*mask)[{at[0], at[1], at[2], j}] : 0));
    }
    const double top = weights.empty() ? -infinity : std::ranges::max(weights);
    if (top == -infinity) return {};
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - top);
    for (double& weight : weights) weight /= total;
    return weights;
  }
};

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
  EXPECT_TRUE(is_unsupported([&] { dnn::attention_plan({}, q, k, heads(2, 5, 264), q); }, {"value", "limit of 256"}));
  EXPECT_TRUE(refuses({q, k, k, k}, {"dst has shape"}));
  EXPECT_TRUE(refuses({q, k, k, q, {{data_type::f32, {3, 4}}}}, {"mask has shape [3, 4]", "[2, 4, 3, 5]"}));
  EXPECT_TRUE(is_unsupported([&] { dnn::attention_plan({}, {q, k, k, q, {}, {}, {{data_type::f32, {2}}}}); },
                             {"key_lengths = f32", "s32"}));
  EXPECT_TRUE(refuses({q, heads(2, 1 << 30), heads(2, 1 << 30), q}, {"1073741824 keys", "2^29"}));
  EXPECT_TRUE(refuses({q, k, k, q}, {"scale = inf"}, {.scale = infinity}));
}

TEST(rotary_embedding, follows_its_formula) {
  for (const auto& arrange : arrangements()) {
    for (int variant = 0; variant < 8; ++variant) {
      SCOPED_TRACE(variant);
      const bool interleaved = variant % 2 == 1, has_positions = variant / 2 % 2 == 1, is_in_place = variant == 2;
      const std::int64_t width = variant < 4 ? 40 : 11, pairs = variant < 4 ? 16 : 4;
      const guarded_tensor src = guarded_tensor::random(arrange({2, 3, 4, width}), -2, 2, 1), apart(src.layout());
      const tensor_layout table(data_type::f32, {has_positions ? 7 : 4, pairs});
      const guarded_tensor cos = guarded_tensor::random(table, -1, 1, 2),
                           sin = guarded_tensor::random({data_type::f16, table.shape()}, -1, 1, 3);
      const guarded_tensor positions({data_type::s32, {2, 4}}, {6, 0, 3, 7, 1, 1, -1, 5});
      const guarded_tensor& dst = is_in_place ? src : apart;
      dnn::rotary_embedding({}, {interleaved},
                            {src.view(), dst.view(), cos.view(), sin.view(),
                             has_positions ? std::optional<const_tensor_view>(positions.view()) : std::nullopt});
      EXPECT_TRUE(dst.matches(expected_over(src.layout().shape(), [&](const indices& at) -> expectation {
        if (at[3] >= 2 * pairs) return {src[at]};
        const std::int64_t row = has_positions ? std::llround(positions[{at[0], at[2]}]) : at[2];
        if (row < 0 || row >= 7) return {nan};
        const std::int64_t pair = interleaved ? at[3] / 2 : at[3] % pairs, distance = interleaved ? 1 : pairs;
        const std::int64_t sign = at[3] / distance % 2 == 0 ? -1 : 1;
        const double partner = src[{at[0], at[1], at[2], at[3] - sign * distance}];
        return {src[at] * cos[{row, pair}] + static_cast<double>(sign) * partner * sin[{row, pair}], 1e-6};
      })));
    }
  }
}

TEST(rotary_append, rotates_and_fills_only_the_rows_of_its_positions) {
  for (const auto& arrange : arrangements()) {
    for (const bool interleaved : {false, true}) {
      constexpr std::int64_t width = 24, pairs = 8, capacity = 5;
      const guarded_tensor query = guarded_tensor::random(arrange({2, 3, 2, width}), -2, 2, 1),
                           key = guarded_tensor::random(arrange({2, 2, 2, width}), -2, 2, 2),
                           value = guarded_tensor::random(key.layout(), -2, 2, 3),
                           keys = guarded_tensor::random(arrange({2, 2, capacity, width}), -2, 2, 4),
                           values = guarded_tensor::random(keys.layout(), -2, 2, 5),
                           cos = guarded_tensor::random({data_type::f32, {7, pairs}}, -1, 1, 6),
                           sin = guarded_tensor::random(cos.layout(), -1, 1, 7);
      const guarded_tensor positions({data_type::s32, {2, 2}}, {4, -1, capacity, 0});
      dnn::rotary_append({}, {interleaved},
                         {query.view(), key.view(), value.view(), cos.view(), sin.view(), positions.view(),
                          query.view(), keys.view(), values.view()});

      const auto rotated = [&](const guarded_tensor& of, const indices& at) -> expectation {
        const std::int64_t row = std::llround(positions[{at[0], at[2]}]), distance = interleaved ? 1 : pairs;
        if (at[3] >= 2 * pairs) return {of[at]};
        if (row < 0 || row >= capacity) return {nan};
        const std::int64_t pair = interleaved ? at[3] / 2 : at[3] % pairs, sign = at[3] / distance % 2 == 0 ? -1 : 1;
        const double partner = of[{at[0], at[1], at[2], at[3] - sign * distance}];
        return {of[at] * cos[{row, pair}] + static_cast<double>(sign) * partner * sin[{row, pair}], 1e-6};
      };
      // Only the first token of batch 0, and the second of batch 1, have a place.
      const auto is_new = [](const indices& at) { return at[2] == (at[0] == 0 ? 4 : 0); };
      EXPECT_TRUE(
          query.matches(expected_over(query.layout().shape(), [&](const indices& at) { return rotated(query, at); })));
      EXPECT_TRUE(keys.matches(expected_over(keys.layout().shape(), [&](const indices& at) {
        return is_new(at) ? rotated(key, {at[0], at[1], at[0], at[3]}) : expectation{keys[at]};
      })));
      EXPECT_TRUE(values.matches(expected_over(keys.layout().shape(), [&](const indices& at) {
        return expectation{is_new(at) ? value[{at[0], at[1], at[0], at[3]}] : values[at]};
      })));
    }
  }
}

TEST(rotary_embedding, names_what_is_wrong) {
  const tensor_layout src(data_type::f32, {1, 2, 3, 8}), table(data_type::f32, {3, 4}), wide(data_type::f32, {3, 5}),
      long_table(data_type::f32, {9, 4});
  const auto refuses = [](const dnn::rotary_embedding_op::layouts& layouts, const fragments& wanted) {
    return is_refused([&] { dnn::rotary_embedding_plan({}, layouts); }, wanted);
  };
  EXPECT_TRUE(refuses({src, src, wide, wide}, {"rotary_embedding: cos has 5 pairs", "holds 4"}));
  EXPECT_TRUE(refuses({src, src, table, wide}, {"sin has shape [3, 5], and must have [3, 4]"}));
  EXPECT_TRUE(refuses({src, src, long_table, long_table}, {"cos has shape [9, 4]", "[1, 3, 4]"}));
  EXPECT_TRUE(refuses({src, src, table, table, {{data_type::s32, {2}}}}, {"positions has shape [2]", "[1, 3]"}));
}

}  // namespace
}  // namespace gantry::test
