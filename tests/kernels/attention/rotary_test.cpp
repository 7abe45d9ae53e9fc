#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

TEST(rotary_embedding, follows_its_formula_and_so_does_its_gradient) {
  for (const auto& arrange : arrangements()) {
    for (int variant = 0; variant < 10; ++variant) {
      SCOPED_TRACE(variant);
      const bool interleaved = variant % 2 == 1, has_positions = variant / 2 % 2 == 1, is_in_place = variant == 2;
      const std::int64_t width = variant < 4 ? 40 : 11, pairs = variant < 4 ? 16 : 4;
      const guarded_tensor src = guarded_tensor::random(arrange({2, 3, 4, width}), -2, 2, 1), apart(src.layout());
      const tensor_layout table(data_type::f32, {has_positions ? 7 : 4, pairs});
      const guarded_tensor cos = guarded_tensor::random(table, -1, 1, 2),
                           sin = guarded_tensor::random({data_type::f16, table.shape()}, -1, 1, 3);
      const guarded_tensor positions({data_type::s32, {2, 4}}, {6, 0, 3, 7, 1, 1, -1, 5});
      const guarded_tensor& dst = is_in_place ? src : apart;
      const auto rows = has_positions ? std::optional<const_tensor_view>(positions.view()) : std::nullopt;
      const bool is_backward = variant % 3 == 0;
      if (is_backward)
        dnn::rotary_embedding_backward({}, {interleaved}, {src.view(), dst.view(), cos.view(), sin.view(), rows});
      else
        dnn::rotary_embedding({}, {interleaved}, {src.view(), dst.view(), cos.view(), sin.view(), rows});
      EXPECT_TRUE(dst.matches(expected_over(src.layout().shape(), [&](const indices& at) -> expectation {
        if (at[3] >= 2 * pairs) return {src[at]};
        const std::int64_t row = has_positions ? std::llround(positions[{at[0], at[2]}]) : at[2];
        if (row < 0 || row >= 7) return {nan};
        const std::int64_t pair = interleaved ? at[3] / 2 : at[3] % pairs, distance = interleaved ? 1 : pairs;
        const std::int64_t sign = at[3] / distance % 2 == 0 ? -1 : 1;
        const double partner = src[{at[0], at[1], at[2], at[3] - sign * distance}];
        return {
            src[at] * cos[{row, pair}] + static_cast<double>(is_backward ? -sign : sign) * partner * sin[{row, pair}],
            1e-6};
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

TEST(rotary_append, finds_its_rows_in_pages) {
  const guarded_tensor tokens = guarded_tensor::random({data_type::bf16, {2, 1, 2, 16}}, -2, 2, 1),
                       query_dst(tokens.layout()), keys({data_type::bf16, {3, 2, 1, 16}}), values(keys.layout());
  const guarded_tensor cos = floats({8, 8}, std::vector(64, 0.5)), sin = floats({8, 8}, std::vector(64, 0.0));
  const guarded_tensor positions = integers({2, 2}, {3, 4, 0, 2}), table = integers({2, 2}, {1, 2, 0, 3});
  dnn::rotary_append({}, {},
                     {tokens.view(), tokens.view(), tokens.view(), cos.view(), sin.view(), positions.view(),
                      query_dst.view(), keys.view(), values.view(), table.view()});
  // Each batch's second token is past its table, or on no page.
  for (const auto& [cache, factor] : {std::pair{&keys, 0.5}, {&values, 1.0}}) {
    EXPECT_TRUE(cache->matches(expected_over(keys.layout().shape(), [&, by = factor](const indices& at) {
      const std::int64_t row = 2 * at[0] + at[1];
      return expectation{row % 5 == 0 ? by * tokens[{row == 0 ? 1 : 0, 0, 0, at[3]}] : nan};
    })));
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
