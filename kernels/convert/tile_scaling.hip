#include "kernels/convert/tile_scaling.hpp"

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/strided_matrix.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

/// Its columns are whichever of the two axes is faster in src.
struct tile_problem {
  bool quantizes;
  float fitted_to;  ///< The largest value of dst's type, or 0 if the scales are given.
  rounding_rules rounding;
  std::int64_t rows, columns, tile_rows, tile_columns, down, across, tiles;
  element_walk<3> batches;
  strided_matrix src, dst, scales;
};

constexpr int tile_threads = 256;

/// A block takes a tile. To fit a scale it reads the tile twice, and finds it in the cache the second time.
__global__ void __launch_bounds__(tile_threads) scale_tiles(const GANTRY_GRID_CONSTANT tile_problem given) {
  const tile_problem& problem = in_place(&given);
  const std::int64_t tile = index_along_yz(), across = tile % problem.across,
                     down = tile / problem.across % problem.down;
  if (tile >= problem.tiles) return;
  const auto starts = problem.batches.offsets(tile / problem.across / problem.down);
  const std::int64_t end_row = min((down + 1) * problem.tile_rows, problem.rows),
                     end_column = min((across + 1) * problem.tile_columns, problem.columns);
  const strided_matrix &src = problem.src, &dst = problem.dst;
  const auto for_each_run = [&](auto visit) GANTRY_INLINE_LAMBDA {
    for (std::int64_t column = across * problem.tile_columns + threadIdx.x % 16 * run_size; column < end_column;
         column += 16 * run_size) {
#pragma unroll 2
      for (std::int64_t row = down * problem.tile_rows + threadIdx.x / 16; row < end_row; row += tile_threads / 16) {
        const std::int64_t first = starts[0] + src.offset_of(row, column);
        const auto count = static_cast<int>(min(end_column - column, std::int64_t{run_size}));
        const run_values values =
            src.type.has_bits(8)
                ? widen_f8(src.type, load_whole_codes<run_size>(
                                         src.data, data_type::u8,
                                         [&](int i) { return first + min(i, count - 1) * src.column_stride; }))
                : run_place(src.data, src.type, first, src.column_stride, present_from(0, count)).values();
        visit(values, starts[1] + dst.offset_of(row, column), count);
      }
    }
  };
  float& stored_scale = static_cast<float*>(problem.scales.data)[starts[2] + problem.scales.offset_of(down, across)];
  wait_and_allow_next_launch();

  float scale = 0;
  if (problem.fitted_to > 0) {
    float largest = 0;
    for_each_run([&](const run_values& values, std::int64_t /*target*/, int /*count*/) {
#pragma unroll
      for (const float value : values) largest = max_or_nan(largest, fabsf(value));
    });
    largest = block_reduce(
        largest, 0.0f, [](float own) { return warp_reduce(own, [](float a, float b) { return max_or_nan(a, b); }); });
    scale = largest == 0 ? 1
                         : std::clamp(largest / problem.fitted_to, std::numeric_limits<float>::min(),
                                      0x1.FFFFFCp127f / problem.fitted_to);
    if (threadIdx.x == 0) stored_scale = scale;
  } else {
    scale = stored_scale;
  }
  for_each_run([&](const run_values& values, std::int64_t target, int count) {
    if (problem.quantizes)
      return store_codes(dst.data, data_type::u8, target, dst.column_stride, count,
                         narrow(dst.type, divided(values, scale), problem.rounding));
    run_place(dst.data, dst.type, target, dst.column_stride, present_from(0, count))
        .store(run_of<float, run_size>([&](int e) { return values[e] * scale; }));
  });
}

bound_launch<conversion> plan_tile_scaling(const tensor_checks& require, const conversion& checked,
                                           const dnn::quantization_attributes& given,
                                           const dnn::quantize_to_fit_op::layouts& of, bool fits) {
  const bool quantizes = checked.kind == conversion_kind::quantize;
  const data_type quantized = (quantizes ? of.dst : of.src).type();
  if ((!is_ocp_f8(quantized) && !is_fnuz_f8(quantized)) || of.scales.type() != data_type::f32)
    require.refuse_unsupported("second_block_size needs an 8-bit float, and scales that are a tensor of f32");

  const int rank = of.src.rank(), blocked = require.axis("axis", given.axis, rank);
  const int column = std::abs(of.src.strides()[rank - 2]) < std::abs(of.src.strides()[rank - 1]) ? rank - 2 : rank - 1,
            row = 2 * rank - 3 - column;
  const auto side = [&](int axis) {
    return std::min(axis == blocked ? given.block_size : given.second_block_size, of.src.shape()[axis]);
  };
  const auto matrix_of = [&](const tensor_layout& layout) {
    return strided_matrix(tensor_layout(layout.type(), {layout.shape()[row], layout.shape()[column]},
                                        {layout.strides()[row], layout.strides()[column]}));
  };
  const tile_problem shape{quantizes,
                           fits ? format_of(quantized).decode(format_of(quantized).largest_code()) : 0,
                           checked.rounding,
                           of.src.shape()[row],
                           of.src.shape()[column],
                           side(row),
                           side(column),
                           of.scales.shape()[row],
                           of.scales.shape()[column],
                           of.scales.element_count(),
                           {std::span(of.src.shape().begin(), rank - 2), {of.src, of.dst, of.scales}},
                           matrix_of(of.src),
                           matrix_of(of.dst),
                           matrix_of(of.scales)};
  return {blocks_along_yz(shape.tiles, block(tile_threads)), scale_tiles, [shape](const conversion& run) {
            tile_problem bound = shape;
            bound.src.data = run.src.data;
            bound.dst.data = run.dst.data;
            bound.scales.data = run.scales.data;
            return bound;
          }};
}

}  // namespace gantry::detail
