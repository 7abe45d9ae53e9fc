// Windows, caps, ALiBi, sinks, dropout, packed sequences and wide heads, forward and backward.
#include <numeric>
#include <random>

#include "tests/kernels/attention/attention_case.hpp"

namespace gantry::test {
namespace {

using dnn::causal_mask;

TEST(attention_variants, follow_their_formulas_in_any_mixture) {
  const bool is_small = capabilities().is_emulated;
  for (unsigned seed = 0; seed < (is_small ? 24 : 120); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
    const auto one_in = [&](int count) { return between(1, count) == 1; };
    attention_case made{.of = float_types[seed % 6 == 0 ? 0 : seed % 2 + 1],
                        .batches = between(1, 2),
                        .key_heads = between(1, is_small ? 1 : 2),
                        .group = between(1, 2),
                        .queries = seed % 5 == 0 ? between(1, 6) : between(1, is_small ? 40 : 400),
                        .keys = between(1, is_small ? 140 : 500),
                        .width = std::array{is_small ? 16 : 128, 64, 40, is_small ? 8 : 128, 19}.at(seed % 5),
                        .given = {.causal = static_cast<causal_mask>(between(0, 2)),
                                  .window_left = one_in(2) ? between(0, 150) : -1,
                                  .window_right = one_in(2) ? between(0, 40) : -1,
                                  .soft_cap = one_in(4) ? 2.0f : 0,
                                  .dropout = one_in(4) ? 0.25f : 0,
                                  .seed = seed},
                        .arrange = by_position,
                        .has_slopes = one_in(4),
                        .has_sinks = one_in(3),
                        .options = {.allow_atomics = one_in(2)}};
    if (one_in(2)) {  // Some sequences are empty, some tokens belong to none, and the last offset may be past the end.
      const int sequences = between(1, 5);
      made.batches = 1;
      for (const auto& [offsets, tokens] :
           {std::pair{&made.query_offsets, made.queries}, {&made.key_offsets, made.keys}}) {
        for (int i = 0; i <= sequences; ++i) offsets->push_back(between(0, static_cast<int>(tokens)));
        std::ranges::sort(*offsets);
        if (!one_in(3)) offsets->front() = 0, offsets->back() = double(tokens + between(0, 1));
      }
    } else if (one_in(3)) {
      made.key_lengths.assign(made.batches, between(0, static_cast<int>(made.keys)));
    }
    made.expect_right();
    made.expect_right_gradients();
  }
}

TEST(attention_variants, take_heads_up_to_those_of_latent_attention) {
  const bool is_small = capabilities().is_emulated;
  for (const auto& [width, value_width] : {std::pair{512, 512}, {576, 512}, {320, 64}, {192, 128}}) {
    SCOPED_TRACE(width);
    const attention_case made{.of = width == 320 ? data_type::f32 : data_type::bf16,
                              .group = 2,
                              .queries = is_small ? 3 : 70,
                              .keys = is_small ? 35 : 200,
                              .width = width,
                              .value_width = value_width,
                              .given = {.causal = causal_mask::bottom_right}};
    made.expect_right();
    made.expect_right_gradients();
  }
}

TEST(attention_variants, sum_the_queries_gradient_over_many_blocks_with_atomics) {
  SKIP_UNLESS(!capabilities().is_emulated);
  for (const causal_mask causal : {causal_mask::none, causal_mask::top_left}) {
    for (const int width : {64, 128}) {
      attention_case{.batches = 2,
                     .group = 2,
                     .queries = 600,
                     .keys = 640,
                     .width = width,
                     .given = {.causal = causal},
                     .options = {.allow_atomics = true}}
          .expect_right_gradients();
    }
  }
}

TEST(attention_variants, drop_weights_independently_at_the_given_rate) {
  attention_case made{.batches = 2, .group = 2, .queries = 32, .keys = 128, .given = {.dropout = 0.25f, .seed = 7}};
  const std::vector<double> kept = made.kept();
  made.given.seed = 8;
  const std::vector<double> reseeded = made.kept();
  // Of 8,192 pairs, a share of 9/16 has a deviation of 0.0055.
  const auto both = [&](const double* other) {
    return std::inner_product(kept.begin(), kept.begin() + 8192, other, 0.0) / 8192;
  };
  EXPECT_NEAR(both(kept.data()), 0.75, 0.02);
  EXPECT_NEAR(both(reseeded.data()), 0.5625, 0.02);
  for (const int distance : {1, 2, 128, 32 * 128, 64 * 128})
    EXPECT_NEAR(both(&kept[distance]), 0.5625, 0.02) << distance;
}

TEST(attention_variants, name_what_is_wrong) {
  const tensor_layout heads(data_type::f16, {2, 4, 3, 8}), tokens(data_type::f16, {6, 4, 8}),
      offsets(data_type::s32, {3});
  const auto refuses = [](const dnn::attention_attributes& given, const dnn::attention_op::layouts& layouts,
                          const fragments& wanted) {
    return is_refused([&] { dnn::attention_plan(given, layouts); }, wanted);
  };
  const dnn::attention_op::layouts plain{heads, heads, heads, heads};
  EXPECT_TRUE(refuses({.window_left = -2}, plain, {"window_left = -2", "use -1"}));
  EXPECT_TRUE(refuses({.soft_cap = -1}, plain, {"soft_cap = -1"}));
  EXPECT_TRUE(refuses({.dropout = 1}, plain, {"dropout = 1", "below 1"}));
  EXPECT_TRUE(refuses({},
                      {.query = heads, .key = heads, .value = heads, .dst = heads, .sinks = {{data_type::f32, {3}}}},
                      {"sinks has shape [3]"}));
  EXPECT_TRUE(refuses({}, {.query = tokens, .key = tokens, .value = tokens, .dst = tokens, .query_offsets = offsets},
                      {"both query_offsets and key_offsets"}));
  EXPECT_TRUE(refuses(
      {},
      {.query = heads, .key = heads, .value = heads, .dst = heads, .query_offsets = offsets, .key_offsets = offsets},
      {"query has shape [2, 4, 3, 8]", "token, head"}));
}

}  // namespace
}  // namespace gantry::test
