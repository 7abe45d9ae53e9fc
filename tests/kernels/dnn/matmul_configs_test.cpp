// Every main loop, tile and preparation, whether or not the cost model would pick it for so small a product.
#include "kernels/arch/common/arithmetic.hpp"
#include "tests/kernels/dnn/matmul_case.hpp"

namespace gantry::test {
namespace {

/// Its rows start on 16 bytes, with poison between them.
tensor_layout padded(data_type of, std::int64_t rows, std::int64_t columns) {
  return {of, {rows, columns}, {detail::round_up(columns + 1, 32), 1}};
}

/// Past one tile both ways, and with a ragged last step. Where a CPU plays the device, only just.
struct sizes {
  bool is_small = capabilities().is_emulated;
  std::int64_t m = is_small ? 19 : 275, n = is_small ? 133 : 301, k = is_small ? 141 : 717;
};

TEST(matmul_kernel_configs, take_16_bit_floats_in_every_transpose) {
  const auto [is_small, m, n, k] = sizes();
  for (const bool a : {false, true}) {
    for (const bool b : {false, true}) {
      const data_type of = a == b ? data_type::bf16 : data_type::f16;
      matmul_case({a, b}, {a ? padded(of, k, m) : padded(of, m, k), b ? padded(of, n, k) : padded(of, k, n),
                           padded(a ? of : data_type::f32, m, n)})
          .expect_right_by_every_config();
    }
  }
}

TEST(matmul_kernel_configs, store_tiles_of_160_columns_beside_one_another) {
  if (!detail::arch_of(capabilities()).has_wgmma) GTEST_SKIP() << "needs wgmma";
  constexpr std::int64_t m = 275, k = 141;
  for (const auto& [a, b, n] :
       {std::tuple{false, false, 480}, {false, true, 464}, {true, false, 440}, {true, true, 344}}) {
    for (const data_type of : {data_type::bf16, data_type::f16}) {
      matmul_case({a, b}, {a ? padded(of, k, m) : padded(of, m, k), b ? padded(of, n, k) : padded(of, k, n),
                           padded(a == b ? of : data_type::f32, m, n)})
          .expect_right_by_every_config("wgmma 128x160");
    }
  }
}

TEST(matmul_kernel_configs, split_k_among_any_count_of_blocks) {
  if (!detail::arch_of(capabilities()).has_wgmma) GTEST_SKIP() << "needs wgmma";
  constexpr data_type of = data_type::bf16;
  constexpr std::int64_t m = 120, n = 104, k = 525;
  const matmul_case made({false, true}, {padded(of, m, k), padded(of, n, k), padded(of, m, n)});
  for (int splits = 2; splits <= 8; ++splits) made.expect_right_by_every_config("wgmma", splits);
}

TEST(matmul_kernel_configs, take_odd_strides_and_pointers) {
  const auto [is_small, m, n, k] = sizes();
  matmul_case({}, {{data_type::bf16, {m, 71}}, {data_type::bf16, {71, 35}}, {data_type::bf16, {m, 35}}})
      .expect_right_by_every_config();
  matmul_case({}, {{data_type::f32, {m, 37}}, {data_type::f32, {37, n}}, {data_type::f32, {m, n}}})
      .expect_right_by_every_config();
  matmul_case({}, {{data_type::s8, {5, 601}}, {data_type::u8, {601, 9}, {-1, 700}}, {data_type::s32, {5, 9}, {1, 5}}})
      .expect_right_by_every_config();
  matmul_case({}, {padded(data_type::f16, m, k), padded(data_type::f16, k, n), padded(data_type::f16, m, n)}, 1)
      .expect_right();
}

TEST(matmul_kernel_configs, gather_odd_16_bit_operands_in_every_transpose) {
  if (!detail::arch_of(capabilities()).has_mma(data_type::f16)) GTEST_SKIP() << "needs matrix cores";
  for (const bool a : {false, true}) {
    for (const bool b : {false, true}) {
      const data_type of = a ? data_type::bf16 : data_type::f16;
      dnn::matmul_layouts layouts{{of, a ? dimensions{2, 269, 69} : dimensions{2, 69, 269}},
                                  {of, b ? dimensions{43, 269} : dimensions{269, 43}},
                                  {of, {2, 69, 43}}};
      if (a == b) layouts.bias = {data_type::f32, {43}};
      matmul_case({a, b}, layouts).expect_right_by_every_config("gathering");
    }
  }
}

TEST(matmul_kernel_configs, take_f32_whole_unless_tf32_is_allowed) {
  const auto [is_small, m, n, k] = sizes();
  for (const bool allows : {false, true}) {
    matmul_case({.transpose_b = true, .allow_tf32 = allows},
                {padded(data_type::f32, m, k / 2), padded(data_type::f32, n, k / 2), padded(data_type::f32, m, n)})
        .expect_right_by_every_config();
  }
}

TEST(matmul_kernel_configs, take_tf32_across_k) {
  const auto [is_small, m, n, k] = sizes();
  matmul_case({.transpose_a = true, .allow_tf32 = true},
              {padded(data_type::f32, k / 2, m), padded(data_type::f32, k / 2, n), padded(data_type::f32, m, n)})
      .expect_right_by_every_config();
}

TEST(matmul_kernel_configs, take_a_very_short_k) {
  using enum data_type;
  matmul_case({.transpose_b = true}, {{f32, {131, 29}}, {f32, {67, 29}}, {f32, {131, 67}}}, 1)
      .expect_right_by_every_config("shallow");
  matmul_case({.transpose_a = true}, {{bf16, {2, 16, 19}}, {bf16, {16, 133}}, {bf16, {2, 19, 133}}, {{f32, {133}}}})
      .expect_right_by_every_config("shallow");
  matmul_case({.scale = 0.5f, .activation = dnn::activation_function::relu},
              {{f16, {30, 9}}, {f16, {9, 70}}, {f32, {30, 70}}, {{f16, {30, 70}}}})
      .expect_right_by_every_config("shallow");
}

TEST(matmul_kernel_configs, take_8_bit_floats) {
  const auto [is_small, m, n, k] = sizes();
  const std::int64_t columns = is_small ? 21 : n;
  for (const auto& [a, b] : {std::pair{data_type::f8_e4m3, data_type::f8_e4m3},
                             {data_type::f8_e4m3, data_type::f8_e5m2},
                             {data_type::f8_e5m2, data_type::f8_e4m3},
                             {data_type::f8_e5m2, data_type::f8_e5m2},
                             {data_type::f8_e4m3_fnuz, data_type::f8_e5m2_fnuz}}) {
    if (is_small && a == b) continue;
    for (const bool is_fast : {false, true}) {
      if (is_small && is_fast) continue;
      matmul_case(
          {.transpose_b = true, .fast_accumulation = is_fast},
          {padded(a, m, k), padded(b, columns, k), padded(is_fast ? data_type::bf16 : data_type::f32, m, columns)})
          .expect_right_by_every_config();
    }
  }
}

TEST(matmul_kernel_configs, take_8_bit_integers_exactly) {
  const auto [is_small, m, n, k] = sizes();
  for (const data_type a : {data_type::s8, data_type::u8}) {
    for (const data_type b : {data_type::s8, data_type::u8}) {
      const std::int64_t columns = is_small && a != b ? 21 : n;
      dnn::matmul_layouts layouts{padded(a, m, k), padded(b, columns, k), padded(data_type::s32, m, columns)};
      if (a == data_type::u8) layouts.src_zps = {data_type::u8, {m}};
      if (b == data_type::u8) layouts.weight_zps = {data_type::s32, {columns}};
      matmul_case({.transpose_b = true}, layouts).expect_right_by_every_config();
    }
  }
}

TEST(matmul_kernel_configs, dequantise_4_bit_weights) {
  const auto [is_small, m, n, k] = sizes();
  unsigned turn = 0;
  for (const data_type wide : {data_type::bf16, data_type::f16}) {
    for (const data_type weights : {data_type::s4, data_type::u4, data_type::f4_e2m1, data_type::f4_e3m0}) {
      const std::int64_t block = 32 * (1 + (turn + turn / 4) % 4), depth = k + 256,
                         blocks = detail::divide_up(depth, block);
      const std::int64_t rows = is_small ? 3 + turn : m, columns = is_small && turn % 4 != 0 ? 37 : n;
      dnn::matmul_layouts layouts{padded(wide, rows, depth), padded(weights, columns, depth),
                                  padded(wide, rows, columns)};
      layouts.weight_scales = {std::array{wide, data_type::f32, data_type::e8m0}.at(turn++ % 3), {columns, blocks}};
      if (weights == data_type::u4)
        layouts.weight_zps = {wide == data_type::f16 ? data_type::u4 : data_type::u8, {columns, blocks}};
      matmul_case({.transpose_b = true, .block_size = block}, layouts).expect_right_by_every_config();
    }
  }
}

TEST(matmul_kernel_configs, dequantise_8_bit_weights_and_blocks_of_16) {
  const auto [is_small, m, n, k] = sizes();
  unsigned turn = 0;
  for (const data_type wide : {data_type::bf16, data_type::f16}) {
    for (const data_type weights : {data_type::s8, data_type::u8, data_type::f8_e4m3, data_type::f4_e2m1}) {
      // Past the stages of any pipeline, and past several rounds of scales.
      const std::int64_t block = bits_of(weights) == 4 ? 16 : std::array{0, 16, 256, 48, 128}.at(turn++ % 5);
      const std::int64_t depth = is_small ? 304 : 3704, blocks = block > 0 ? detail::divide_up(depth, block) : 1;
      const std::int64_t rows = is_small || turn % 2 == 0 ? 3 + turn : 140, columns = is_small ? 37 : n;
      dnn::matmul_layouts layouts{padded(wide, rows, depth), padded(weights, columns, depth),
                                  padded(wide, rows, columns)};
      layouts.weight_scales = {block == 16 ? data_type::f8_e4m3 : data_type::f32, {columns, blocks}, {1, columns}};
      if (weights == data_type::u8 || (weights == data_type::s8 && wide == data_type::bf16))
        layouts.weight_zps = {weights, {columns, blocks}};
      matmul_case({.transpose_b = true, .block_size = block}, layouts).expect_right_by_every_config();
    }
  }
}

TEST(matmul_kernel_configs, dequantise_whole_words_of_batches_of_weights) {
  const auto [is_small, m, n, k] = sizes();
  const std::int64_t rows = is_small ? 3 : m, columns = 37;
  for (const data_type wide : {data_type::bf16, data_type::f16}) {
    for (const data_type weights : {data_type::s4, data_type::u4, data_type::f4_e2m1, data_type::f4_e3m0}) {
      const std::int64_t depth = weights == data_type::s4 ? 296 : 72, blocks = detail::divide_up(depth, 64);
      dnn::matmul_layouts layouts{{wide, {2, 1, rows, depth}},
                                  {weights, {2, columns, depth}, {columns * 320, 320, 1}},
                                  {wide, {2, 2, rows, columns}}};
      layouts.weight_scales = {wide, {wide == data_type::f16 ? 2 : 1, columns, blocks}};
      if (weights == data_type::u4) layouts.weight_zps = {data_type::u4, {columns, blocks}};
      matmul_case({.transpose_b = true, .block_size = 64}, layouts).expect_right_by_every_config();
      matmul_case({.transpose_b = true, .block_size = 64}, layouts, 2).expect_right();
    }
  }
}

TEST(matmul_kernel_configs, fuse_the_whole_epilogue_over_batches) {
  const auto [is_small, m, n, k] = sizes();
  const std::int64_t columns = is_small ? 24 : 296;
  matmul_case({.transpose_b = true,
               .scale = 0.001f,
               .activation = dnn::activation_function::relu,
               .dst_scale = 0.5f,
               .dst_zp = 3},
              {.src = {data_type::u8, {2, 1, m, 48}},
               .weights = {data_type::s8, {2, columns, 48}},
               .dst = {data_type::s8, {2, 2, m, columns}},
               .bias = {{data_type::f32, {2, 1, 1, columns}}},
               .src_scales = {{data_type::f16, {2, 1, m, 1}}},
               .src_zps = {{data_type::u8, {1}}},
               .weight_scales = {{data_type::f32, {2, columns, 1}}},
               .weight_zps = {{data_type::s8, {columns}}}})
      .expect_right_by_every_config();
  matmul_case(
      {},
      {{data_type::bf16, {2, 1, m, 72}}, {data_type::bf16, {3, 72, columns}}, {data_type::bf16, {2, 3, m, columns}}})
      .expect_right_by_every_config();
}

TEST(matmul_kernel_configs, fuse_scales_a_bias_and_an_activation_into_16_bits) {
  const auto [is_small, m, n, k] = sizes();
  const std::int64_t columns = is_small ? 24 : n;
  for (const auto& [input, output] :
       {std::pair{data_type::s8, data_type::f16}, {data_type::f8_e4m3, data_type::bf16}}) {
    matmul_case({.transpose_b = true,
                 .scale = input == data_type::s8 ? 0.0001f : 1,
                 .activation = dnn::activation_function::gelu_erf},
                {.src = padded(input, m, 40),
                 .weights = padded(input, columns, 40),
                 .dst = padded(output, m, columns),
                 .bias = {{output, {columns}}},
                 .src_scales = {{data_type::f32, {m}}},
                 .weight_scales = {{data_type::f32, {columns}}}})
        .expect_right_by_every_config();
  }
}

TEST(matmul_kernel_configs, walk_more_tiles_than_are_resident) {
  SKIP_UNLESS(!capabilities().is_emulated);
  matmul_case({.transpose_b = true},
              {{data_type::s8, {2300, 16}}, {data_type::s8, {2040, 16}}, {data_type::s32, {2300, 2040}}})
      .expect_right();
  matmul_case({.transpose_b = true},
              {{data_type::bf16, {70, 16, 24}}, {data_type::bf16, {70, 512, 24}}, {data_type::bf16, {70, 16, 512}}})
      .expect_right_by_every_config();
}

TEST(matmul_kernel_configs, walk_tiles_with_more_steps_than_the_ring_has_stages) {
  SKIP_UNLESS(!capabilities().is_emulated);
  matmul_case({.transpose_b = true},
              {{data_type::f16, {140, 66, 520}}, {data_type::f16, {140, 8, 520}}, {data_type::f16, {140, 66, 8}}})
      .expect_right_by_every_config();
}

TEST(matmul_kernel_configs, walk_tiles_whose_rows_one_warpgroup_holds) {
  SKIP_UNLESS(!capabilities().is_emulated);
  constexpr data_type of = data_type::bf16;
  matmul_case({.transpose_a = true}, {{of, {700, 56}}, {of, {700, 1000}}, {of, {56, 1000}}})
      .expect_right_by_every_config();
  matmul_case({.transpose_b = true}, {{of, {3, 64}}, {of, {70'000, 64}}, {of, {3, 70'000}}})
      .expect_right_by_every_config();
}

TEST(matmul_kernel_configs, cut_the_last_round_into_pieces_that_straddle_tiles) {
  SKIP_UNLESS(!capabilities().is_emulated);
  const std::int64_t pairs = capabilities().multiprocessors / 2, n = 256 * (2 * pairs + pairs * 5 / 8) - 72;
  matmul_case({.transpose_b = true},
              {{data_type::bf16, {9, 200}}, {data_type::bf16, {n, 200}}, {data_type::bf16, {9, n}}})
      .expect_right_by_every_config();
}

TEST(matmul_kernel_configs, finish_batches_of_unaligned_16_bit_rows) {
  const auto [is_small, m, n, k] = sizes();
  matmul_case({.transpose_b = true, .scale = 0.5f, .activation = dnn::activation_function::gelu_tanh},
              {{data_type::f16, {2, m, 24}},
               {data_type::f16, {2, n, 24}},
               {data_type::f16, {2, m, n}, {m * (n + 2) + 1, n + 2, 1}},
               {{data_type::f32, {n}}}})
      .expect_right_by_every_config();
}

TEST(matmul_kernel_configs, store_unaligned_16_bit_rows_in_pairs_or_one_by_one) {
  const auto [is_small, m, n, k] = sizes();
  for (const auto& [columns, scale] : {std::pair{n / 8 * 8 + 2, 1.0f}, {n / 8 * 8 + 6, -0.5f}, {n / 8 * 8 + 3, 1.0f}}) {
    matmul_case({.transpose_b = true, .scale = scale},
                {{data_type::bf16, {m, 40}}, {data_type::bf16, {columns, 40}}, {data_type::bf16, {m, columns}}})
        .expect_right_by_every_config();
  }
}

TEST(matmul_kernel_configs, stream_weights_that_overflow_the_cache) {
  SKIP_UNLESS(!capabilities().is_emulated);
  const std::int64_t k = 2056, n = static_cast<std::int64_t>(capabilities().l2_bytes) / 4 / k + 1;
  matmul_case({.transpose_b = true}, {{data_type::bf16, {3, k}}, {data_type::bf16, {n, k}}, {data_type::f32, {3, n}}})
      .expect_right_by_every_config();
}

}  // namespace
}  // namespace gantry::test
