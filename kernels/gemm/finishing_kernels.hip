// The kernels that may follow a GEMM. One adds the parts of K, and the other repairs columns whose scales f16
// cannot hold.
#include <bit>
#include "kernels/arch/common/predicated.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/gemm/epilogues/exact_outputs.hpp"
#include "kernels/gemm/loaders/dequantize.hpp"
#include "kernels/gemm/long_k.hpp"

namespace gantry::detail {

constexpr int finishing_threads = 128;

/// BLAS's wide types have no more of an epilogue than alpha and beta.
template <class T>
__device__ void blend_sum(const gemm_description& common, std::uint32_t batch, std::int64_t row, std::int64_t column,
                          complex<double> total) {
  const matrix_view& output = common.output;
  T& place = static_cast<T*>(
      output.data)[output.first_of(common.batches, batch) + row * output.row_stride + column * output.column_stride];
  const auto settled = [&](T x) {
    return common.triangles.is_hermitian && row == column ? number<T>(real_part(x)) : x;
  };
  const T sum = number<T>(static_cast<real_of<T>>(total.real), static_cast<real_of<T>>(total.imaginary));
  const T alpha = common.alpha.get<T>(), beta = common.beta.get<T>();
  if (alpha == T{} && beta == number<T>(1)) return;
  place = settled((alpha == T{} ? T{} : scaled(alpha, sum)) + (beta == T{} ? T{} : scaled(beta, settled(place))));
}

/// The threads along x share one output, and lie within a warp.
__global__ void __launch_bounds__(finishing_threads) add_parts(const GANTRY_GRID_CONSTANT part_sums given) {
  const part_sums& problem = in_place(&given);
  const gemm_description& common = problem.common;
  const std::int64_t own = team_index(), columns = common.n();
  const std::int64_t outputs = common.batches.count() * common.m() * columns;
  const std::int64_t row = own / columns % common.m(), column = own % columns;
  const auto batch = static_cast<std::uint32_t>(own / columns / common.m());
  const bool is_written = own < outputs && (row == column || common.triangles.written !=
                                                                 (row < column ? triangle::lower : triangle::upper));
  wait_and_allow_next_launch();

  const auto total_of = [&]<class Sum>(Sum /*type*/) {
    complex<double> total{};
    constexpr int at_once = sizeof(Sum) < 16 ? 8 : 4;
#pragma unroll 1
    for (std::int64_t first = threadIdx.x; first < (is_written ? problem.parts : 0); first += at_once * blockDim.x) {
      const auto loaded = run_of<Sum, at_once>([&](int i) {
        const std::int64_t part = first + i * blockDim.x;
        return load_if(part < problem.parts, static_cast<const Sum*>(problem.sums) + (part * outputs + own));
      });
#pragma unroll
      for (int i = 0; i < at_once; ++i)
        total += {static_cast<double>(real_part(loaded[i])), static_cast<double>(imaginary_part(loaded[i]))};
    }
    return total;
  };
  const data_type type = common.output.type;
  const complex<double> total = warp_sum(
      common.sums_integers() ? total_of(std::int32_t{}) : with_number(type, total_of), static_cast<int>(blockDim.x));
  if (!is_written || threadIdx.x > 0) return;
  if (common.output.type.bits <= 32) return finish_one(common, batch, row, column, total.real);
  with_number(type, [&]<class T>(T) { blend_sum<T>(common, batch, row, column, total); });
}

constexpr int added_rows = 4;

struct numbered_part_sums : part_sums {
  wide_divisor by_columns, by_runs;
};

/// Takes the usual case, of many f32 sums that have no terms of their rows. A thread has a run of rows in one column,
/// which share the epilogue's instructions.
__global__ void __launch_bounds__(finishing_threads)
    add_parts_in_runs(const GANTRY_GRID_CONSTANT numbered_part_sums given) {
  const numbered_part_sums& problem = in_place(&given);
  const gemm_description& common = problem.common;
  const std::int64_t own = team_index(), run = own / problem.by_columns, batch = run / problem.by_runs;
  const std::int64_t column = own - run * common.n(), row = (run - batch * problem.by_runs.value()) * added_rows;
  if (batch >= common.batches.count()) return;
  const std::int64_t outputs = common.batches.count() * common.m() * common.n();
  const auto places = run_of<const float*, added_rows>([&](int i) {
    return static_cast<const float*>(problem.sums) + (batch * common.m() + min(row + i, common.m() - 1)) * common.n() +
           column;
  });
  wait_and_allow_next_launch();

  const epilogue output(common, static_cast<std::uint32_t>(batch));
  constexpr int at_once = 8;
  std::array<double, added_rows> totals{};
#pragma unroll 1
  for (std::int64_t first = 0; first < problem.parts; first += at_once) {
    const auto loaded = run_of<float, at_once * added_rows>([&](int i) {
      const std::int64_t part = first + i / added_rows;
      return load_if(part < problem.parts, places[i % added_rows] + part * outputs);
    });
#pragma unroll
    for (int i = 0; i < at_once * added_rows; ++i) totals[i % added_rows] += loaded[i];
  }
  const epilogue_terms of_column = output.terms_of<1>(false, [&](int) { return column; })[0];
  output.finish(run_of<float, added_rows>([&](int i) { return static_cast<float>(totals[i]); }), row, column, of_column,
                [](int) { return epilogue_terms{}; });
}

/// Whether every weight of a block comes out in f16 with all its digits.
__device__ __forceinline__ bool suits_f16(element_type weights, float scale, float zero_point) {
  const float largest = weights.bits == 4 ? 16 : 448;
  return !underflows_f16(weights, scale) && fabsf(scale) * (largest + fabsf(zero_point)) <= 65504;
}

/// Every lane must call this. The columns of all batches are numbered consecutively.
__device__ __forceinline__ void multiply_column_exactly(const gemm_description& problem, std::int64_t number) {
  const auto batch = static_cast<std::uint32_t>(number / problem.n());
  const std::int64_t column = number % problem.n(), lane = threadIdx.x % warp_size();
  for (std::int64_t row = 0; row < problem.m(); ++row) {
    const double sum = warp_sum(exact_dequantised_sum(problem, batch, row, column, lane, warp_size()));
    if (lane == 0) finish_one(problem, batch, row, column, sum);
  }
}

constexpr int lanes_per_column = 4;

__global__ void __launch_bounds__(finishing_threads) repair_scales(const GANTRY_GRID_CONSTANT gemm_description given) {
  const gemm_description& problem = in_place(&given);
  const gemm_operand& weights = problem.right;
  const std::int64_t own = (index_along_yz() * finishing_threads + threadIdx.x) / lanes_per_column;
  const auto batch = static_cast<std::uint32_t>(own / weights.rows);
  const std::int64_t blocks =
      batch < problem.batches.count() ? divide_up(problem.k, problem.quantization.right.block_size) : 0;
  const auto start_in = [&](const matrix_view& view) {
    return view.offset_of(problem.batches, batch) + own % weights.rows * view.row_stride;
  };
  const matrix_view &scales = problem.quantization.right.scales, &zero_points = problem.quantization.right.zero_points;
  const std::int64_t first_scale = start_in(scales), first_zero_point = start_in(zero_points);

  // This kernel starts once the main loop has stopped waiting for earlier launches. Both only read the scales, so the
  // two may run together.
  constexpr int at_once = 8;
  int misfits = 0;
  for (std::int64_t first = threadIdx.x % lanes_per_column * at_once; first < blocks;
       first += lanes_per_column * at_once) {
    const auto load = [&](const matrix_view& view, std::int64_t start) {
      return load_codes<at_once>(view.data, view.type,
                                 [&](int i) { return start + min(first + i, blocks - 1) * view.column_stride; });
    };
    const auto zero_codes = zero_points.exists() ? load(zero_points, first_zero_point) : code_run<at_once>{};
    const auto values = scales.exists() ? widen_weight_scales(scales.type, load(scales, first_scale))
                                        : run_of<float, at_once>([](int) { return 1.0f; });
#pragma unroll
    for (int i = 0; i < at_once; ++i) {
      const std::int32_t zero_point = zero_points.exists() ? integer_of(zero_points.type, zero_codes[i]) : 0;
      misfits |= suits_f16(weights.values.type, values[i], static_cast<float>(zero_point)) ? 0 : 1;
    }
  }
  const bool needs_repair = __any(misfits) != 0;
  wait_and_allow_next_launch();
  if (!needs_repair) [[likely]]
    return;

  const int own_column = static_cast<int>(threadIdx.x) % warp_size() / lanes_per_column;
  for (int column = 0; column < warp_size() / lanes_per_column; ++column) {
    if (__any(column == own_column && misfits != 0) != 0) multiply_column_exactly(problem, own - own_column + column);
  }
}

namespace {

config launch_of_threads(std::int64_t threads) {
  return blocks_along_yz(divide_up(threads, finishing_threads), block(finishing_threads));
}

}  // namespace

bound_launch<part_sums> plan_part_sums(const gemm_description& shape, std::int64_t parts) {
  // Where the outputs alone would not fill the device, lanes share each.
  const std::int64_t outputs = shape.batches.count() * shape.m() * shape.n();
  const std::int64_t wanted = std::min(parts / 4, std::int64_t{512} * capabilities().multiprocessors / outputs);
  const int lanes = static_cast<int>(std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(wanted, 1, 32)));
  const bool is_usual = !shape.sums_integers() && shape.output.type.bits <= 32 &&
                        shape.triangles.written == triangle::both && !shape.quantization.left.scales.exists();
  if (lanes == 1 && is_usual) {
    const wide_divisor by_columns(shape.n()), by_runs(divide_up(shape.m(), added_rows));
    const std::int64_t threads = shape.batches.count() * by_runs.value() * shape.n();
    return {blocks_along_yz(divide_up(threads, finishing_threads), block(1, finishing_threads)), add_parts_in_runs,
            [=](const part_sums& given) { return numbered_part_sums{given, by_columns, by_runs}; }};
  }
  return {blocks_along_yz(divide_up(outputs * lanes, finishing_threads), block(lanes, finishing_threads / lanes)),
          add_parts, std::identity()};
}

bound_launch<gemm_description> plan_scale_repair(const gemm_description& shape) {
  return {launch_of_threads(shape.batches.count() * shape.n() * lanes_per_column), repair_scales, std::identity()};
}

}  // namespace gantry::detail
