// The launches that may follow a main loop.
#include "kernels/core/primitives/warp_reduce.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"
#include "kernels/product/epilogue.hpp"
#include "kernels/product/operand_reader.hpp"
#include "kernels/product/parts.hpp"

namespace gantry::detail {

constexpr int finishing_threads = 128;

__device__ __forceinline__ void finish_one(const product& problem, std::uint32_t batch, std::int64_t row,
                                           std::int64_t column, double sum) {
  const epilogue output(problem, batch);
  const line_terms of_row = output.terms_of<1>(true, [&](int) { return row; })[0];
  output.finish(std::array{static_cast<float>(sum)}, row, column,
                output.terms_of<1>(false, [&](int) { return column; })[0], [&](int) { return of_row; });
}

/// A thread has an output.
__global__ void __launch_bounds__(finishing_threads) add_parts(const GANTRY_GRID_CONSTANT part_sums given) {
  const part_sums& problem = in_place(&given);
  const product& common = problem.common;
  const std::int64_t own = index_along_yz() * finishing_threads + threadIdx.x, columns = common.right.lines;
  const std::int64_t outputs = common.batches.count() * common.left.lines * columns;
  const std::int64_t row = own / columns % common.left.lines, column = own % columns;
  const auto batch = static_cast<std::uint32_t>(own / columns / common.left.lines);
  if (own >= outputs || (row != column && common.written == (row < column ? triangle::lower : triangle::upper))) return;
  take_turn();

  const auto total_of = [&]<class Sum>(Sum /*type*/, int numbers = 1, int number = 0) {
    const Sum* const first = static_cast<const Sum*>(problem.sums) + own * numbers + number;
    double total = 0;
#pragma unroll 4
    for (std::int64_t part = 0; part < problem.parts; ++part) total += first[part * outputs * numbers];
    return total;
  };
  const matrix_view& output = common.output;
  if (output.type != data_type::c32)
    return finish_one(common, batch, row, column, common.sums_integers() ? total_of(std::int32_t{}) : total_of(0.0f));

  using c32 = complex<float>;
  c32& place = static_cast<c32*>(
      output.data)[output.first_of(common.batches, batch) + row * output.row_stride + column * output.column_stride];
  const auto settled = [&](c32 x) { return common.is_hermitian && row == column ? c32{x.real} : x; };
  const c32 sum{static_cast<float>(total_of(0.0f, 2, 0)), static_cast<float>(total_of(0.0f, 2, 1))};
  const c32 alpha = common.alpha.get<c32>(), beta = common.beta.get<c32>();
  if (alpha == c32{} && beta == c32{1}) return;
  place =
      settled((alpha == c32{} ? c32{} : scaled(alpha, sum)) + (beta == c32{} ? c32{} : scaled(beta, settled(place))));
}

/// Whether every weight of a block comes out in f16 with all its digits.
__device__ __forceinline__ bool suits_f16(data_type weights, float scale, float zero_point) {
  const float unit = fabsf(scale) * (weights == data_type::f4_e3m0 ? 0.25f : weights == data_type::f4_e2m1 ? 0.5f : 1);
  const bool is_padding = fabsf(scale) < 0x1p-126f;  // What e8m0 has in place of 0.
  const bool underflows = unit < 0x1p-14f && float(f16(unit)) != unit && !is_padding;
  return !underflows && fabsf(scale) * (16 + fabsf(zero_point)) <= 65504 && fabsf(zero_point) <= 1000;
}

/// A warp has a column.
__global__ void __launch_bounds__(finishing_threads) repair_scales(const GANTRY_GRID_CONSTANT product given) {
  const product& problem = in_place(&given);
  const std::int64_t warp = (index_along_yz() * finishing_threads + threadIdx.x) / warp_size();
  const std::int64_t column = warp % problem.right.lines, lane = threadIdx.x % warp_size();
  if (warp >= problem.batches.count() * problem.right.lines) return;
  const auto batch = static_cast<std::uint32_t>(warp / problem.right.lines);

  // This kernel starts once the main loop has taken its turn. Both only read the scales, so the two may run together.
  const operand_reader weights(problem, problem.right, problem.batches, batch);
  int misfits = 0;
  for (std::int64_t block = lane; block * problem.right.block_size < problem.k; block += warp_size()) {
    const auto zero_point = static_cast<float>(weights.zero_point(column, block));
    misfits |= suits_f16(problem.right.values.type, weights.scale(column, block), zero_point) ? 0 : 1;
  }
  take_turn();
  if (warp_sum(misfits) == 0) return;

  const operand_reader src(problem, problem.left, problem.batches, batch);
  for (std::int64_t row = 0; row < problem.left.lines; ++row) {
    double sum = 0;
    for (std::int64_t depth = lane; depth < problem.k; depth += warp_size())
      sum += src.value(row, depth) * weights.exact_weight(column, depth);
    sum = warp_sum(sum);
    if (lane == 0) finish_one(problem, batch, row, column, sum);
  }
}

namespace {

config launch_of_threads(std::int64_t threads) {
  return clusters_along_yz(divide_up(threads, finishing_threads), 1).with(block(finishing_threads));
}

}  // namespace

bound_launch<part_sums> plan_part_sums(const product& shape) {
  return {launch_of_threads(shape.batches.count() * shape.left.lines * shape.right.lines), add_parts, std::identity()};
}

bound_launch<product> plan_scale_repair(const product& shape) {
  return {launch_of_threads(shape.batches.count() * shape.right.lines * capabilities().warp_size), repair_scales,
          std::identity()};
}

}  // namespace gantry::detail
