// Routing, grouped matmuls, and 8-bit floats with scales in blocks.
#include <numeric>

#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

TEST(route_tokens, takes_the_largest_logits_and_the_lower_expert_of_a_tie) {
  int turn = 0;
  for (const auto& arrange : arrangements()) {
    for (const std::int64_t count : {3, 8, 260}) {
      const dnn::route_tokens_attributes given{std::min<std::int64_t>(count, 6), ++turn % 2 == 0, turn % 4 < 2};
      std::vector<double> values = random_values(9 * count, turn, 3);
      std::fill_n(values.begin(), count, 1);
      const guarded_tensor logits(arrange({9, count}), values), weights = floats({9, given.top_k}),
                                                                experts = integers({9, given.top_k});
      dnn::route_tokens({}, given, logits.view(), weights.view(), experts.view());
      std::vector<expectation> of_weights, of_experts;
      for (std::int64_t token = 0; token < 9; ++token) {
        std::vector<std::int64_t> order(count);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::sort(order, {}, [&](std::int64_t each) { return std::pair(-logits[{token, each}], each); });
        const auto score = [&](std::int64_t rank) {
          return 1 / ((given.uses_sigmoid ? 1 : 0) + std::exp(-logits[{token, order[rank]}]));
        };
        double total = given.uses_sigmoid && !given.renormalize ? 1 : 0;
        for (std::int64_t i = 0; i < (given.renormalize ? given.top_k : given.uses_sigmoid ? 0 : count); ++i)
          total += score(i);
        for (std::int64_t i = 0; i < given.top_k; ++i) {
          of_weights.push_back({score(i) / total, 1e-6});
          of_experts.push_back({double(order[i])});
        }
      }
      EXPECT_TRUE(weights.matches(of_weights));
      EXPECT_TRUE(experts.matches(of_experts));
    }
  }
}

TEST(permute_tokens, sorts_by_expert_and_is_undone_with_weights) {
  constexpr std::int64_t top_k = 2, groups = 7;
  for (const auto& arrange : arrangements()) {
    for (const dimensions& shape : {dimensions{1100, 5}, {4, 1030}}) {
      const std::int64_t tokens = shape[0], rows = tokens * top_k;
      std::vector<double> chosen = random_values(rows, 1, 4);
      for (double& each : chosen) each = std::round(each) == 1 ? 0 : std::round(each + 3);  // 4 is empty.
      const guarded_tensor src = guarded_tensor::random(arrange(shape), -1, 1, 2),
                           experts = integers({tokens, top_k}, chosen), sorted(arrange({rows, shape[1]})),
                           offsets = integers({groups}), places = integers({tokens, top_k});
      dnn::permute_tokens({}, {groups}, src.view(), experts.view(), sorted.view(), offsets.view(), places.view());
      std::vector<double> ends, place_of(rows, -1);
      std::vector<std::int64_t> item_at;
      for (std::int64_t group = 0; group < groups; ++group) {
        for (std::int64_t item = 0; item < rows; ++item) {
          if (chosen[item] == double(group)) place_of[item] = double(item_at.size()), item_at.push_back(item);
        }
        ends.push_back(double(item_at.size()));
      }
      const auto by_sorted_rows = [&](const std::function<double(std::int64_t, std::int64_t)>& of_item) {
        return expected_over({rows, shape[1]}, [&](const indices& at) {
          return expectation{at[0] < std::ssize(item_at) ? of_item(item_at[at[0]], at[1]) : 0, 1e-7};
        });
      };
      EXPECT_TRUE(offsets.matches(exactly(ends)));
      EXPECT_TRUE(places.matches(exactly(place_of)));
      EXPECT_TRUE(sorted.matches(by_sorted_rows([&](auto item, auto column) { return src[{item / top_k, column}]; })));

      const guarded_tensor results = guarded_tensor::random(sorted.layout(), -1, 1, 3), dst(src.layout()),
                           weights = guarded_tensor::random({data_type::f32, {tokens, top_k}}, 0, 1, 4),
                           diff_results(sorted.layout()), diff_weights(weights.layout());
      dnn::unpermute_tokens({}, {}, {results.view(), places.view(), dst.view(), weights.view()});
      dnn::unpermute_tokens_backward({}, {}, results.view(), places.view(), weights.view(), src.view(),
                                     diff_results.view(), diff_weights.view());
      const auto result_of = [&](std::int64_t token, std::int64_t choice, std::int64_t column) {
        const std::int64_t row = std::llround(place_of[token * top_k + choice]);
        return row < 0 ? 0 : results[{row, column}];
      };
      EXPECT_TRUE(dst.matches(expected_over(shape, [&](const indices& at) {
        return expectation{
            weights[{at[0], 0}] * result_of(at[0], 0, at[1]) + weights[{at[0], 1}] * result_of(at[0], 1, at[1]), 2e-7};
      })));
      EXPECT_TRUE(diff_results.matches(by_sorted_rows([&](auto item, auto column) {
        return weights[{item / top_k, item % top_k}] * src[{item / top_k, column}];
      })));
      EXPECT_TRUE(diff_weights.matches(expected_over({tokens, top_k}, [&](const indices& at) {
        double sum = 0;
        for (std::int64_t i = 0; i < shape[1]; ++i) sum += result_of(at[0], at[1], i) * src[{at[0], i}];
        return expectation{sum, 1e-5};
      })));
    }
  }
}

/// Sums products, and allows each `error` of its size.
expectation dot(std::int64_t first, std::int64_t end, const std::function<double(std::int64_t)>& term,
                double error = 1e-6) {
  expectation sum{0};
  for (std::int64_t i = first; i < end; ++i) sum = {sum.value + term(i), sum.slack + error * std::abs(term(i))};
  return sum;
}

/// Rows past the last group are NaN in the inputs.
struct group_ends {
  std::vector<double> ends;
  std::int64_t count = std::ssize(ends), rows = std::llround(ends.back()) + 3;
  guarded_tensor offsets = integers({count}, ends);

  [[nodiscard]] std::int64_t first_of(std::int64_t group) const {
    return group == 0 ? 0 : std::llround(ends[group - 1]);
  }
  [[nodiscard]] std::int64_t group_of(std::int64_t row) const {
    return std::ranges::upper_bound(ends, double(row)) - ends.begin();
  }

  [[nodiscard]] std::vector<double> random_rows(std::int64_t columns, unsigned seed) const {
    std::vector<double> values = random_values((rows - 3) * columns, seed);
    values.resize(rows * columns, nan);
    return values;
  }
};

void expect_right_groups(data_type of, const group_ends& groups, std::int64_t k, std::int64_t n, bool transposes,
                         int offset = 0) {
  const guarded_tensor src({of, {groups.rows, k}}, groups.random_rows(k, 1), offset),
      diff({of, {groups.rows, n}}, groups.random_rows(n, 2)),
      weights = guarded_tensor::random({of, {groups.count, transposes ? n : k, transposes ? k : n}}, -1, 1, 3),
      dst(diff.layout()), diff_src(src.layout()), diff_weights(weights.layout());
  dnn::grouped_matmul({}, {transposes}, src.view(), weights.view(), groups.offsets.view(), dst.view());
  dnn::grouped_matmul_backward_data({}, {transposes}, diff.view(), weights.view(), groups.offsets.view(),
                                    diff_src.view());
  dnn::grouped_matmul_backward_weights({}, {transposes}, src.view(), diff.view(), groups.offsets.view(),
                                       diff_weights.view());

  const std::vector<double> x = src.read(), dy = diff.read(), w = weights.read();
  const auto weight = [&](std::int64_t group, std::int64_t i, std::int64_t j) {
    return w[group * k * n + (transposes ? j * k + i : i * n + j)];
  };
  EXPECT_TRUE(dst.matches(expected_over({groups.rows, n}, [&](const indices& at) {
    const std::int64_t group = groups.group_of(at[0]);
    return dot(0, group < groups.count ? k : 0, [&](auto i) { return x[at[0] * k + i] * weight(group, i, at[1]); });
  })));
  EXPECT_TRUE(diff_src.matches(expected_over({groups.rows, k}, [&](const indices& at) {
    const std::int64_t group = groups.group_of(at[0]);
    return dot(0, group < groups.count ? n : 0, [&](auto j) { return dy[at[0] * n + j] * weight(group, at[1], j); });
  })));
  EXPECT_TRUE(diff_weights.matches(expected_over(weights.layout().shape(), [&](const indices& at) {
    const std::int64_t i = at[transposes ? 2 : 1], j = at[transposes ? 1 : 2];
    return dot(groups.first_of(at[0]), groups.first_of(at[0] + 1),
               [&](auto row) { return x[row * k + i] * dy[row * n + j]; });
  })));
}

TEST(grouped_matmul, follows_its_formula_and_so_do_its_gradients) {
  const bool is_small = capabilities().is_emulated;
  const group_ends groups{is_small ? std::vector<double>{0, 3, 3, 140, 157}
                                   : std::vector<double>{0, 3, 3, 400, 657, 785, 785}};
  for (int turn = 0; turn < 6; ++turn) {
    SCOPED_TRACE(turn);
    expect_right_groups(float_types[turn % 3], groups, is_small ? 40 : 200, is_small ? 24 : 392, turn % 2 == 0);
    expect_right_groups(float_types[turn % 3], {{5, 70}}, turn < 3 ? 13 : 16, turn < 3 ? 7 : 8, turn % 2 == 0,
                        turn / 3);
  }
  std::vector<double> many(is_small ? 40 : 300);
  for (std::size_t i = 0; i < many.size(); ++i) many[i] = double(2 * (i - i % 3));
  expect_right_groups(data_type::bf16, {many}, 16, 8, true);
  expect_right_groups(data_type::bf16, {{0, 0}}, 16, 8, false);
  expect_right_groups(data_type::bf16, {{2, 4}}, 0, 8, false);
}

// TMA faults if the start of its map is no memory, even where no box reaches that start.
TEST(grouped_matmul, takes_tensors_at_the_very_start_of_a_pool) {
  const guarded_tensor ones({data_type::bf16, {2, 8, 8}}, std::vector(128, 1.0)), offsets = integers({2}, {3, 16}),
                                                                                  dst(ones.layout());
  void* first = nullptr;
  check(hipMallocAsync(&first, 256, nullptr), "allocating");
  check(hipMemcpyAsync(first, ones.data(), 256, hipMemcpyDeviceToDevice, nullptr), "copying");
  const tensor_view rows(first, {data_type::bf16, {16, 8}});
  dnn::grouped_matmul_backward_weights({}, {}, rows, rows, offsets.view(), dst.view());
  check(hipFreeAsync(first, nullptr), "freeing");
  EXPECT_TRUE(
      dst.matches(expected_over({2, 8, 8}, [](const indices& at) { return expectation{at[0] == 0 ? 3.0 : 13.0}; })));
}

// Offsets that fall give some rows to two groups, which the host's checker would report as a race.
TEST(grouped_matmul, stays_inside_its_tensors_whatever_the_offsets_hold) {
  for (const data_type of : float_types) {
    const guarded_tensor src({of, {9, 8}}, std::vector(72, 1.0)), weights({of, {4, 8, 8}}, std::vector(256, 1.0)),
        offsets = integers({4}, {-5, 6, capabilities().is_emulated ? 6.0 : 2.0, 1e9}), dst(src.layout());
    dnn::grouped_matmul({}, {}, src.view(), weights.view(), offsets.view(), dst.view());
    EXPECT_EQ(dst.read(), std::vector(72, 8.0));
    dnn::grouped_matmul_backward_weights({}, {}, src.view(), src.view(), offsets.view(), weights.view());
    for (const double each : weights.read()) EXPECT_LE(each, 9);
  }
}

/// A tensor in f8_e4m3, with the scales that quantize_to_fit gives it. Its rows differ in size.
struct scaled_tensor {
  dnn::quantization_attributes blocks;
  guarded_tensor codes, scales;
  std::vector<double> values{};

  scaled_tensor(const dimensions& shape, std::int64_t rows_to_a_scale, int offset = 0)
      : blocks{.qtype = dnn::quantization_type::per_block,
               .axis = -1,
               .block_size = 128,
               .second_block_size = rows_to_a_scale},
        codes({data_type::f8_e4m3, shape}, {}, offset),
        scales(floats(dnn::scales_shape(blocks, shape))) {
    const std::int64_t k = shape[shape.size() - 1], rows = shape[shape.size() - 2], blocks_in_row = (k + 127) / 128;
    std::vector<double> given = random_values(codes.layout().element_count(), rows);
    for (std::int64_t i = 0; i < std::ssize(given); ++i)
      given[i] *= 1 + double(i) / double(50 * k) + double(i % k) / 100;
    const guarded_tensor src({data_type::bf16, shape}, given), restored = floats(shape);
    dnn::quantize_to_fit({}, blocks, src.view(), codes.view(), scales.view());
    dnn::dequantize({}, blocks, {codes.view(), restored.view(), scales.view()});

    const auto block_of = [&](std::int64_t i) {
      const std::int64_t row = i / k % rows, tiles = (rows + rows_to_a_scale - 1) / rows_to_a_scale;
      return (i / k / rows * tiles + row / rows_to_a_scale) * blocks_in_row + i % k / 128;
    };
    given = src.read(), values = codes.read();
    const std::vector<double> found = scales.read();
    std::vector<expectation> of_scales(found.size(), {0, 1e-8}), of_codes, of_values;
    for (std::int64_t i = 0; i < std::ssize(given); ++i) {
      of_scales[block_of(i)].value = std::max(of_scales[block_of(i)].value, std::abs(given[i]) / 448);
      of_codes.push_back({given[i] / found[block_of(i)], 1e-4});
      of_values.push_back({values[i] *= found[block_of(i)], 1e-9});
    }
    EXPECT_TRUE(scales.matches(of_scales));
    EXPECT_TRUE(codes.matches(of_codes));
    EXPECT_TRUE(restored.matches(of_values));
  }
};

TEST(block_scales, multiply_in_matmul_and_grouped_matmul) {
  const bool is_small = capabilities().is_emulated;
  const group_ends groups{is_small ? std::vector<double>{0, 4, 9} : std::vector<double>{0, 130, 131, 500}};
  for (const auto& [k, n, offset] :
       {std::array<int, 3>{256, is_small ? 136 : 520, 0}, {400, 128, 0}, {130, 7, 0}, {128, 16, 1}}) {
    SCOPED_TRACE(k);
    const scaled_tensor src({groups.rows, k}, 1, offset), weights({groups.count, n, k}, 128);
    const guarded_tensor grouped({data_type::bf16, {groups.rows, n}}), batched = floats({groups.count, groups.rows, n});
    dnn::grouped_matmul({}, {.transpose_b = true, .block_size = 128},
                        {src.codes.view(), weights.codes.view(), groups.offsets.view(), grouped.view(),
                         src.scales.view(), weights.scales.view()});
    dnn::matmul({}, {.transpose_b = true, .block_size = 128},
                {.src = src.codes.view(),
                 .weights = weights.codes.view(),
                 .dst = batched.view(),
                 .src_scales = src.scales.view(),
                 .weight_scales = weights.scales.view()});
    // Hopper sums 8-bit floats in 13 bits within a block. Before a 16-bit dst, operands may instead be rounded to bf16.
    const auto product = [&, depth = k, columns = n](std::int64_t group, std::int64_t row, std::int64_t column,
                                                     double error) {
      return dot(
          0, group < groups.count ? depth : 0,
          [&](auto i) { return src.values[row * depth + i] * weights.values[(group * columns + column) * depth + i]; },
          error);
    };
    EXPECT_TRUE(grouped.matches(expected_over(
        {groups.rows, n}, [&](const indices& at) { return product(groups.group_of(at[0]), at[0], at[1], 0x1p-9); })));
    EXPECT_TRUE(batched.matches(expected_over(
        batched.layout().shape(), [&](const indices& at) { return product(at[0], at[1], at[2], 0x1p-11); })));
  }
}

TEST(experts, name_what_is_wrong) {
  const tensor_layout src(data_type::bf16, {6, 16}), weights(data_type::bf16, {3, 16, 16}),
      offsets(data_type::s32, {3}), codes(data_type::f8_e4m3, {6, 16}), one(data_type::f32, {1, 1});
  EXPECT_TRUE(is_refused([&] { dnn::grouped_matmul_plan({}, src, weights, {data_type::s32, {4}}, src); },
                         {"grouped_matmul: offsets has shape [4]"}));
  EXPECT_TRUE(is_refused([&] { dnn::grouped_matmul_plan({}, src, src, offsets, src); },
                         {"weights has shape [6, 16]", "groups"}));
  EXPECT_TRUE(is_refused([&] { dnn::grouped_matmul_plan({.block_size = 128}, src, weights, offsets, src); },
                         {"for 8-bit floats"}));
  EXPECT_TRUE(is_refused(
      [&] {
        dnn::matmul_plan({.transpose_b = true, .block_size = 128}, {.src = codes,
                                                                    .weights = codes,
                                                                    .dst = {data_type::f32, {6, 6}},
                                                                    .src_scales = {{data_type::f32, {2, 1}}},
                                                                    .weight_scales = one});
      },
      {"src_scales has shape [2, 1]", "[6, 1] or [1, 1]"}));
  EXPECT_TRUE(is_refused([&] { dnn::route_tokens_plan({.top_k = 17}, src, src, src); }, {"top_k = 17", "16 experts"}));
}

}  // namespace
}  // namespace gantry::test
