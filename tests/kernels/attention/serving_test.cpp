// The paged cache, and the merge of partial results.
#include <random>

#include "tests/kernels/attention/attention_case.hpp"

namespace gantry::test {
namespace {

/// Each sequence is its count of new tokens, and of all.
attention_case with_sequences(attention_case made, const std::vector<std::pair<int, int>>& sequences) {
  made.query_offsets = made.key_offsets = {0};
  made.queries = made.keys = 0;
  made.arrange = by_position;
  for (const auto& [queries, keys] : sequences) {
    made.query_offsets.push_back(double(made.queries += queries));
    made.key_offsets.push_back(double(made.keys += keys));
  }
  return made;
}

TEST(paged_attention, prefills_extends_and_decodes_in_one_batch) {
  const bool is_small = capabilities().is_emulated;
  for (unsigned seed = 0; seed < (is_small ? 16 : 80); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
    const auto one_in = [&](int count) { return between(1, count) == 1; };
    std::vector<std::pair<int, int>> sequences(between(1, is_small ? 3 : 7));
    for (auto& [queries, keys] : sequences) {
      keys = between(0, is_small ? 100 : 900);
      queries = seed % 2 == 0 ? 1 : std::min(std::array{0, 1, 4, keys}.at(between(0, 3)), is_small ? 20 : 200);
    }
    if (seed % 2 == 1) sequences.emplace_back(2, 9);
    const data_type of = float_types[seed % 7 == 0 ? 0 : between(1, 2)];
    with_sequences({.of = of,
                    .key_heads = between(1, 2),
                    .group = between(1, is_small ? 2 : 5),
                    .width = std::array{64, is_small ? 16 : 128, 80, 20, is_small ? 32 : 256}.at(seed % 5),
                    .given = {.causal = one_in(4) ? dnn::causal_mask::none : dnn::causal_mask::bottom_right,
                              .window_left = one_in(3) ? between(0, 200) : -1,
                              .soft_cap = one_in(5) ? 2.0f : 0},
                    .offset = one_in(10) ? 1 : 0,
                    .has_slopes = one_in(5),
                    .has_sinks = one_in(4)},
                   sequences)
        .expect_right_from_pages(std::array{16, 1, 256, 7, 16}.at(between(0, 4)),
                                 std::array{of, data_type::f8_e4m3, of, of, data_type::f8_e5m2}.at(between(0, 4)));
  }
}

TEST(paged_attention, shares_one_long_sequence_among_short_ones) {
  const bool is_small = capabilities().is_emulated;
  std::vector<std::pair<int, int>> sequences(is_small ? 3 : 31, {1, 70});
  sequences.insert(sequences.begin() + 2, {1, is_small ? 1500 : 20'000});
  attention_case made = with_sequences({.key_heads = 2, .group = 4, .width = is_small ? 16 : 128}, sequences);
  made.expect_right_from_pages(16, made.of);
  made.options.workspace_limit = 0;
  made.expect_right_from_pages(16, made.of);
}

TEST(paged_attention, takes_the_values_of_latent_attention_from_its_keys) {
  const bool is_small = capabilities().is_emulated;
  const attention_case made = with_sequences({.group = is_small ? 2 : 16, .width = 576, .value_width = 512},
                                             {{1, is_small ? 40 : 700}, {1, 9}});
  for (const data_type cache : {made.of, data_type::f8_e4m3}) made.expect_right_from_pages(16, cache);
}

TEST(paged_attention, stays_inside_its_tensors_whatever_the_table_and_the_lengths_hold) {
  for (const data_type of : float_types) {
    const guarded_tensor query = guarded_tensor::random({of, {5, 2, 64}}, -1, 1, 1), dst(query.layout()),
                         pages({of, {2, 16, 1, 64}}, std::vector(2048, 0.5));
    const guarded_tensor table = integers({5, 2}, {0, 2, -1, 1, 1, 0x7FFF'FF80, 0, 1, 1, 1}),
                         lengths = integers({5}, {17, 1, 16, 1e9, -5});
    dnn::paged_attention({}, {}, query.view(), pages.view(), pages.view(), table.view(), lengths.view(), dst.view());
    EXPECT_TRUE(dst.matches(expected_over(query.layout().shape(), [](const indices& at) {
      return expectation{std::array{nan, nan, 0.5, 0.5, 0.0}.at(at[0]), 1e-6};
    })));

    // Offsets that fall give some rows to two sequences, which the host's checker would report as a race.
    const guarded_tensor offsets = capabilities().is_emulated ? integers({6}, {-9, -4, 1, 3, 1e9, 2e9})
                                                              : integers({6}, {3, -4, 1e9, 1, 5, 2}),
                         good_table = integers({5, 2}, std::vector(10, 1.0));
    dnn::paged_attention(
        {}, {},
        {query.view(), pages.view(), pages.view(), good_table.view(), lengths.view(), dst.view(), offsets.view()});
    for (const double each : dst.read()) EXPECT_TRUE(std::isnan(each) || std::abs(each) < 0.51);
  }
}

TEST(paged_append, stores_each_token_that_has_a_page) {
  for (const auto& arrange : arrangements()) {
    for (const data_type cache : {data_type::bf16, data_type::f8_e4m3}) {
      const guarded_tensor key = guarded_tensor::random(arrange({7, 2, 24}), -2, 2, 1),
                           value = guarded_tensor::random(arrange({7, 2, 11}), -2, 2, 2), keys({cache, {4, 2, 2, 24}}),
                           values({cache, {4, 2, 2, 11}});
      const guarded_tensor table = integers({3, 2}, {3, 1, 4, 0, 2, 2}), lengths = integers({3}, {3, 3, 5}),
                           offsets = integers({4}, {0, 3, 5, 6});
      dnn::paged_append(
          {}, {.key_scale = 0.5, .value_scale = 2},
          {key.view(), table.view(), lengths.view(), keys.view(), value.view(), values.view(), offsets.view()});
      // Token 3 is on no page, token 5 is past the table, and token 6 is of no sequence.
      const auto holds = [](const guarded_tensor& stored, const guarded_tensor& tokens, double scale) {
        return stored.matches(expected_over(stored.layout().shape(), [&](const indices& at) {
          const int token = std::array{4, -1, 2, -1, -1, -1, 0, 1}.at(2 * at[0] + at[1]);
          return expectation{token < 0 ? nan : tokens[{token, at[2], at[3]}] / scale, 1e-9};
        }));
      };
      EXPECT_TRUE(holds(keys, key, 0.5));
      EXPECT_TRUE(holds(values, value, 2));
    }
  }
}

TEST(merge_attention, weighs_two_results_by_their_sums) {
  for (const auto& arrange : arrangements()) {
    std::vector<double> second = random_values(6 * 43, 2);
    std::fill_n(second.begin(), 43, nan);
    const guarded_tensor a = guarded_tensor::random(arrange({2, 3, 43}), -1, 1, 1), b(a.layout(), second);
    const guarded_tensor of_a = floats({2, 3}, {1, -infinity, -infinity, 300, -2, 0.5}),
                         of_b = floats({2, 3}, {-infinity, 2, -infinity, 299, 90, 0.25});
    dnn::merge_attention({}, {}, {a.view(), of_a.view(), b.view(), of_b.view(), a.view(), of_b.view()});
    const auto total = [&](const indices& at) {
      return std::exp(of_a[{at[0], at[1]}]) + std::exp(of_b[{at[0], at[1]}]);
    };
    EXPECT_TRUE(a.matches(expected_over(a.layout().shape(), [&](const indices& at) -> expectation {
      if (total(at) == 0) return {0};
      const double share = std::exp(of_b[{at[0], at[1]}]) / total(at);
      return {(1 - share) * a[at] + (share > 0 ? share * b[at] : 0), 2e-6};
    })));
    EXPECT_TRUE(
        of_b.matches(expected_over({2, 3}, [&](const indices& at) { return expectation{std::log(total(at)), 1e-6}; })));
  }
}

TEST(paged_attention, names_what_is_wrong) {
  const tensor_layout query(data_type::f16, {3, 4, 8}), pages(data_type::f16, {5, 16, 2, 8}),
      table(data_type::s32, {3, 2}), lengths(data_type::s32, {3});
  const auto refuses = [](const dnn::paged_attention_op::layouts& layouts, const fragments& wanted,
                          const dnn::paged_attention_attributes& given = {}) {
    return is_refused([&] { dnn::paged_attention_plan(given, layouts); }, wanted);
  };
  EXPECT_TRUE(
      refuses({query, query, pages, table, lengths, query}, {"paged_attention: key_pages has shape [3, 4, 8]"}));
  EXPECT_TRUE(
      refuses({query, pages, pages, {data_type::s32, {2, 2}}, lengths, query}, {"page_table has shape [2, 2]"}));
  EXPECT_TRUE(refuses({query, pages, pages, table, table, query}, {"key_lengths has shape [3, 2]"}));
  EXPECT_TRUE(refuses({query, pages, pages, table, lengths, query}, {"key_scale = 0"}, {.key_scale = 0}));
  EXPECT_TRUE(
      is_refused([&] { dnn::paged_append_plan({}, {{data_type::f16, {3, 2, 8}}, table, lengths, pages, query}); },
                 {"both value and value_cache"}));
}

}  // namespace
}  // namespace gantry::test
