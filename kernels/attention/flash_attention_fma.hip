// FlashAttention on plain multiply-adds, which takes any types and strides. A block takes 32 queries and 32 keys at a
// time, and passes them through shared memory in strips of 64 columns. Each group of 32 lanes has four queries. A lane
// holds one key's scores, and two columns of each strip of the output.
#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/attention/online_softmax.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int fma_side = 32, strip_width = 64, attending_threads = 256;

struct key_by_lane {
  static constexpr int rows = 4;

  __device__ static constexpr int held_row(int value) { return value % rows; }
  __device__ static constexpr int value_at(int row, int i) { return i * rows + row; }
  __device__ static int column_of(int /*value*/) { return static_cast<int>(threadIdx.x % fma_side); }

  template <class Merge>
  __device__ __forceinline__ static float across_row(float value, Merge merge) {
    return warp_reduce(value, merge, fma_side);
  }
};

/// The rows are padded, so that reading a column has no bank conflict.
struct strip {
  float values[fma_side][strip_width + 1];

  /// `start_of(row)` gives a row's offset. Rows from `rows` on, and columns from `head_dim` on, become zeros.
  template <class StartOf>
  __device__ __forceinline__ void load(const matrix_view& view, int rows, int first_column, int head_dim,
                                       StartOf start_of) {
    const int column = static_cast<int>(threadIdx.x % strip_width);
#pragma unroll 2
    for (int row = static_cast<int>(threadIdx.x / strip_width); row < fma_side;
         row += attending_threads / strip_width) {
      const bool exists = row < rows && first_column + column < head_dim;
      values[row][column] = exists ? scalar_access{view.type}.load(
                                         view.data, start_of(row) + (first_column + column) * view.column_stride)
                                   : 0;
    }
  }
};

__global__ void __launch_bounds__(attending_threads, 2)
    flash_attention_fma(const GANTRY_GRID_CONSTANT attention given) {
  const attention& problem = in_place(&given);
  constexpr int own_rows = key_by_lane::rows, per_strip = own_rows * strip_width / fma_side;
  if (index_along_yz() >= grouped_rows::all_tiles(problem, fma_side)) return;
  const grouped_rows tile(problem, static_cast<int>(index_along_yz()), fma_side);
  const int lane = key_by_lane::column_of(0), first_row = static_cast<int>(threadIdx.x / fma_side) * own_rows;
  const auto places = run_of<query_place, own_rows>([&](int row) { return tile.place_of(problem, first_row + row); });
  __shared__ strip queries, keys;  // `keys` also holds the values.
  __shared__ float weights[fma_side][fma_side];
  wait_and_allow_next_launch();

  const mask_bounds bounds = problem.bounds_of(tile.batch);
  const int key_end = bounds.end_for(tile.place_of(problem, 0).position, tile.place_of(problem, fma_side - 1).position);
  online_softmax<key_by_lane> softmax(problem);
  float sums[max_head_dim / strip_width * per_strip] = {};
#pragma unroll 1
  for (int first_key = 0; first_key < key_end; first_key += fma_side) {
    const auto load_keys = [&](const matrix_view& view, int first_column, int head_dim) {
      keys.load(view, key_end - first_key, first_column, head_dim,
                problem.kv.rows_from(view, tile.batch, tile.key_head, first_key));
    };

    // 1. The scores.
    float scores[own_rows] = {};
#pragma unroll 1
    for (int first_column = 0; first_column < problem.head_dim; first_column += strip_width) {
      block_sync();
      queries.load(problem.query, problem.queries * problem.kv.group - tile.first, first_column, problem.head_dim,
                   [&](int row) {
                     const query_place at = tile.place_of(problem, row);
                     return start_of_row(problem.query, at.batch, at.head, at.position);
                   });
      load_keys(problem.kv.key, first_column, problem.head_dim);
      block_sync();
      for (int column = 0; column < min(problem.head_dim - first_column, strip_width); ++column) {
#pragma unroll
        for (int row = 0; row < own_rows; ++row)
          scores[row] += queries.values[first_row + row][column] * keys.values[lane][column];
      }
    }

    // 2. The weights.
    mask_scores<key_by_lane>(scores, problem, bounds, first_key, [&](int row) { return places[row]; });
    online_softmax<key_by_lane>::shrink(sums, softmax.fold(scores));
    block_sync();
#pragma unroll
    for (int row = 0; row < own_rows; ++row) weights[first_row + row][lane] = scores[row];

    // 3. The values.
#pragma unroll
    for (int index = 0; index < max_head_dim / strip_width; ++index) {
      if (index * strip_width >= problem.value_dim) break;
      if (index > 0) block_sync();
      load_keys(problem.kv.value, index * strip_width, problem.value_dim);
      block_sync();
      // This makes the running sums round once for each tile, and not once for each key.
      float of_tile[per_strip] = {};
#pragma unroll 4
      for (int key = 0; key < fma_side; ++key) {
#pragma unroll
        for (int i = 0; i < per_strip; ++i)
          of_tile[i] += weights[first_row + i % own_rows][key] * keys.values[key][i / own_rows * fma_side + lane];
      }
#pragma unroll
      for (int i = 0; i < per_strip; ++i) sums[index * per_strip + i] += of_tile[i];
    }
  }

  std::uint32_t spoiled_rows = 0;
#pragma unroll
  for (int row = 0; row < own_rows; ++row) {
    const query_place& at = places[row];
    const normaliser normalised(softmax.total(row, sums), problem, bounds, at.position);
    if (normalised.is_spoiled) spoiled_rows |= 1u << (first_row + row);
    const matrix_view& output = problem.output;
    const auto values =
        run_of<float, max_head_dim / fma_side>([&](int i) { return normalised(sums[i * own_rows + row]); });
    const bool is_stored = at.position < problem.queries && !normalised.is_spoiled;
    const int count = is_stored ? (problem.value_dim - lane + fma_side - 1) / fma_side : 0;
    const element_type type = output.type;
    store_codes(output.data, type, start_of_row(output, at.batch, at.head, at.position) + lane * output.column_stride,
                fma_side * output.column_stride, count,
                type.has_bits(32)        ? narrow(data_type::f32, values)
                : type == data_type::f16 ? narrow(data_type::f16, values)
                                         : narrow(data_type::bf16, values));
  }
  attend_exactly(problem, spoiled_rows, [&](int row) { return tile.place_of(problem, row); });
}

bound_launch<attention> plan_fma_attention(const attention& shape) {
  return {blocks_along_yz(grouped_rows::all_tiles(shape, fma_side), block(attending_threads)), flash_attention_fma,
          [](attention bound) {
            bound.scales_first = true;  // The largest weight is then exactly 1.
            return bound;
          }};
}

}  // namespace gantry::detail
