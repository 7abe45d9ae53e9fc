#include "bench/rows/gemm.hpp"

#include <gantry/blas.hpp>
#include <gantry/dnn.hpp>

#include <numeric>

#include "bench/kernel_row.hpp"
#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::bench {
namespace {

constexpr std::int64_t sample_count = 512;

/// 8-bit types go through MatMul. To it, column-major matrices are their own transposes.
work our_gemm(stream_ref stream, const gemm_shape& shape, const void* a, const void* b, void* c) {
  if (bits_of(shape.type) > 8) return run_of(stream, blas::gemm_plan(shape), 1.0, a, b, 0.0, c);
  const bool transposes_a = shape.transpose_a != blas::op::none, transposes_b = shape.transpose_b != blas::op::none;
  const dnn::matmul_plan plan(
      {.transpose_a = transposes_b, .transpose_b = transposes_a, .fast_accumulation = shape.accumulates_fast},
      {{shape.type, {transposes_b ? shape.k : shape.n, shape.ldb}},
       {shape.type, {transposes_a ? shape.m : shape.k, shape.lda}},
       {shape.output_type, {shape.n, shape.m}}});
  return run_of(stream, plan, dnn::matmul_op::pointers{b, a, c});
}

row make_product_row(const operation& task, const bench_case& spec, stopwatch& clock) {
  row made = make_kernel_row(task, clock);
  made.flops =
      2 * static_cast<double>(std::reduce(spec.shape.begin(), spec.shape.end(), std::int64_t{1}, std::multiplies()));
  return made;
}

}  // namespace

gemm_shape gemm_shape_of(const bench_case& spec) {
  const std::int64_t count = spec.shape.size() > 3 ? spec.shape[0] : 1;
  const std::int64_t m = spec.shape.end()[-3], n = spec.shape.end()[-2], k = spec.shape.end()[-1];
  const bool is_fast = spec.variant == "fast";
  const bool transposes_a = is_fast || spec.variant[0] == 't', transposes_b = spec.variant[1] == 't';
  const auto op_of = [](bool transposes) { return transposes ? blas::op::transpose : blas::op::none; };
  gemm_shape shape{
      {spec.type, op_of(transposes_a), op_of(transposes_b), m, n, k, transposes_a ? k : m, transposes_b ? n : k, m}};
  shape.batches = {count, m * k, k * n, m * n};
  if (bits_of(spec.type) == 8) shape.output_type = spec.type == data_type::s8 ? data_type::s32 : data_type::bf16;
  shape.accumulates_fast = is_fast && bits_of(spec.type) == 8 && spec.type != data_type::s8;
  return shape;
}

row make_block_scaled_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t m = spec.shape[0], n = spec.shape[1], k = spec.shape[2], blocks = detail::divide_up(k, 128);
  const tensor_layout of_rows(data_type::f32, {m, blocks}, {1, m}),
      of_tiles(data_type::f32, {detail::divide_up(n, 128), blocks});
  const dnn::matmul_plan plan({.transpose_b = true, .block_size = 128}, {.src = {spec.type, {m, k}},
                                                                         .weights = {spec.type, {n, k}},
                                                                         .dst = {data_type::bf16, {m, n}},
                                                                         .src_scales = of_rows,
                                                                         .weight_scales = of_tiles});
  const random_array src(stream, spec.type, m * k, 1), weights(stream, spec.type, n * k, 2),
      dst(stream, data_type::bf16, m * n, 3), src_scales(stream, data_type::f32, of_rows.element_count(), 4),
      weight_scales(stream, data_type::f32, of_tiles.element_count(), 5);

  std::vector<sample> expected;
  const host_array x = src.to_host(), w = weights.to_host(), of_x = src_scales.to_host(),
                   of_w = weight_scales.to_host();
  for (const std::int64_t index : sample_indices(m * n, sample_count)) {
    const std::int64_t i = index / n, j = index % n;
    expected.push_back(sum_of_products(index, k, [&](std::int64_t l) {
      return x[i * k + l] * of_x[l / 128 * m + i] * w[j * k + l] * of_w[j / 128 * blocks + l / 128];
    }));
  }
  gemm_shape theirs{{spec.type, blas::op::transpose, blas::op::none, n, m, k, k, k, n}, data_type::bf16};
  theirs.scales_of_a = weight_scales.data(), theirs.scales_of_b = src_scales.data();
  const work ours = run_of(stream, plan,
                           dnn::matmul_op::pointers{.src = src.data(),
                                                    .weights = weights.data(),
                                                    .dst = dst.data(),
                                                    .src_scales = src_scales.data(),
                                                    .weight_scales = weight_scales.data()});
  const peer_list peers = k % 512 == 0 ? gemm_peers(stream, theirs, weights.data(), src.data(), dst.data())
                                       : peer_list{{}, "cuBLASLt would need padded scales"};
  return make_product_row({ours, peers, dst, expected, k, {src, weights, src_scales, weight_scales}}, spec, clock);
}

row make_gemm_row(const bench_case& spec, stopwatch& clock) {
  if (spec.variant == "blocks") return make_block_scaled_row(spec, clock);
  const stream_ref stream = clock.stream();
  const gemm_shape shape = gemm_shape_of(spec);
  const std::int64_t count = shape.batches.count, m = shape.m, n = shape.n, k = shape.k;
  const bool transposes_a = shape.transpose_a != blas::op::none, transposes_b = shape.transpose_b != blas::op::none;
  const random_array a(stream, spec.type, count * m * k, 1), b(stream, spec.type, count * k * n, 2),
      c(stream, shape.output_type, count * m * n, 3);

  std::vector<sample> expected;
  const host_array host_a = a.to_host(), host_b = b.to_host();
  for (const std::int64_t index : sample_indices(count * m * n, sample_count)) {
    const std::int64_t i = index % m, j = index / m % n, batch = index / (m * n);
    expected.push_back(sum_of_products(index, k, [&](std::int64_t l) {
      return host_a[batch * m * k + (transposes_a ? i * k + l : l * m + i)] *
             host_b[batch * k * n + (transposes_b ? l * n + j : j * k + l)];
    }));
  }
  return make_product_row({our_gemm(stream, shape, a.data(), b.data(), c.data()),
                           gemm_peers(stream, shape, a.data(), b.data(), c.data()),
                           c,
                           expected,
                           k,
                           {a, b}},
                          spec, clock);
}

/// Integer weights have a 16-bit scale for each 128, and floats an e8m0 for each 32. The peer gets them dequantised.
row make_matmul_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t m = spec.shape[0], n = spec.shape[1], k = spec.shape[2];
  const data_type wide = spec.variant == "f16" ? data_type::f16 : data_type::bf16;
  const std::int64_t block = spec.type == data_type::s4 ? 128 : 32, blocks = detail::divide_up(k, block);
  const tensor_layout of_wide(wide, {n, k}),
      of_scales(spec.type == data_type::s4 ? wide : data_type::e8m0, {n, blocks});
  const dnn::matmul_attributes attributes{.transpose_b = true, .block_size = block};
  const tensor_layout of_packed = dnn::prepacked_layout(attributes, {spec.type, {n, k}});
  const std::int64_t stride = of_packed.strides()[0];

  const random_array src(stream, wide, m * k, 1), weights(stream, wide, n * k, 2), dst(stream, wide, m * n, 3);
  const random_array packed(stream, spec.type, n * stride, 4), scales(stream, of_scales.type(), n * blocks, 5);
  const dnn::quantization_attributes in_blocks{dnn::quantization_type::per_block, 1, block};
  const tensor_view wide_view{weights.data(), of_wide}, packed_view{packed.data(), of_packed},
      scales_view{scales.data(), of_scales};
  dnn::quantize_to_fit(stream, in_blocks, wide_view, packed_view, scales_view);
  dnn::dequantize(stream, in_blocks, packed_view, wide_view, scales_view);

  std::vector<sample> expected;
  const host_array host_src = src.to_host(), host_packed = packed.to_host(), host_scales = scales.to_host();
  for (const std::int64_t index : sample_indices(m * n, sample_count)) {
    const std::int64_t i = index / n, j = index % n;
    expected.push_back(sum_of_products(index, k, [&](std::int64_t l) {
      return host_src[i * k + l] * host_packed[j * stride + l] * host_scales[j * blocks + l / block];
    }));
  }

  const dnn::matmul_plan plan(
      attributes, {.src = {wide, {m, k}}, .weights = of_packed, .dst = {wide, {m, n}}, .weight_scales = of_scales});
  const work ours =
      run_of(stream, plan,
             dnn::matmul_op::pointers{
                 .src = src.data(), .weights = packed.data(), .dst = dst.data(), .weight_scales = scales.data()});
  const gemm_shape theirs{{wide, blas::op::transpose, blas::op::none, n, m, k, k, k, n}};
  return make_product_row({ours,
                           gemm_peers(stream, theirs, weights.data(), src.data(), dst.data()),
                           dst,
                           expected,
                           k,
                           {src, weights, packed, scales}},
                          spec, clock);
}

}  // namespace gantry::bench
