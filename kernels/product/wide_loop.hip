// The main loop for BLAS's four types, on the f64 matrix instructions where a device has fast ones.
//
// f32 takes it too, widened as it leaves shared memory: on an H100 those instructions outrun plain f32 arithmetic,
// and they round less. A complex product is four real ones on the same slabs.
#include "kernels/core/primitives/load_if.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"
#include "kernels/product/main_loops.hpp"
#include "kernels/product/step_range.hpp"
#include "kernels/product/tile_order.hpp"
#include "kernels/product/wide_stage.hpp"

namespace gantry::detail {

struct wide_problem {
  tile_order tiles;
  wide_source left, right;
  product common;
};

template <bool IsLeftAlongK, bool IsRightAlongK>
struct wide_inputs {};

/// A lane's share of 16 by 16 sums.
template <class Core, class T>
class wide_sums {
 public:
  static constexpr int count = 256 / Core::lanes;

  __device__ __forceinline__ void add(const std::array<T, Core::held_left>& left,
                                      const std::array<T, Core::held_right>& right) {
    const auto real = [](T x) { return real_part(x); };
    Core::multiply_add(parts_[0], each(left, real), each(right, real));
    if constexpr (is_complex_number<T>) {
      const auto imaginary = [](T x) { return x.imaginary; };
      Core::multiply_add(parts_[1], each(left, real), each(right, imaginary));
      Core::multiply_add(parts_[0], each(left, imaginary), each(right, [](T x) { return -x.imaginary; }));
      Core::multiply_add(parts_[1], each(left, imaginary), each(right, real));
    }
  }

  __device__ T operator[](int i) const {
    return number<T>(static_cast<real_of<T>>(parts_[0][i]), static_cast<real_of<T>>(parts_[parts - 1][i]));
  }

 private:
  using sum = typename Core::template sum<real_of<T>>;
  static constexpr int parts = is_complex_number<T> ? 2 : 1;

  template <std::size_t N, class Part>
  __device__ __forceinline__ static std::array<sum, N> each(const std::array<T, N>& held, Part part) {
    return run_of<sum, N>([&](int i) { return part(held[i]); });
  }

  std::array<sum, count> parts_[parts] = {};
};

/// This block's steps, less those in which a triangular operand has only zeros.
template <wide_tile Tile>
__device__ __forceinline__ step_range steps_of(const product& problem, tile_origin tile) {
  std::int64_t first = 0, end = problem.k;
  const auto narrow_by = [&](const product_operand& operand, std::int64_t line, int lines) {
    if (operand.nonzero == triangle::upper) first = line;
    if (operand.nonzero == triangle::lower) end = min(end, line + lines);
  };
  narrow_by(problem.left, tile.row, Tile.rows);
  narrow_by(problem.right, tile.column, Tile.columns);
  constexpr int depth = Tile.depth();
  return step_range(static_cast<int>(divide_up(end, depth)), static_cast<int>(first / depth));
}

/// output = alpha sum + beta output, from the sums that each block of the cluster has staged. The blocks share out the
/// tile, and add in a fixed order.
template <class T, wide_tile Tile, int Threads>
__device__ __forceinline__ void finish_wide_tile(const product& problem, tile_origin tile, const T* staged) {
  constexpr int run = 8, stride = Tile.staged_stride();
  const int blocks = static_cast<int>(gridDim.x), own_column = static_cast<int>(threadIdx.x % Tile.columns);
  const std::int64_t column = tile.column + own_column;
  const matrix_view& output = problem.output;
  T* const top = static_cast<T*>(output.data) + output.first_of(problem.batches, tile.batch) +
                 tile.row * output.row_stride + column * output.column_stride;
  const T alpha = problem.alpha.get<T>(), beta = problem.beta.get<T>();

  // The rows of this column that are written, counted in the tile.
  const auto diagonal = static_cast<int>(max(min(column - tile.row, std::int64_t{Tile.rows}), std::int64_t{-1}));
  const int first = problem.written == triangle::lower ? diagonal : 0;
  int end = static_cast<int>(min(problem.left.lines - tile.row, std::int64_t{Tile.rows}));
  if (problem.written == triangle::upper) end = min(end, diagonal + 1);
  if (column >= problem.right.lines || (alpha == T{} && beta == number<T>(1))) end = 0;

  blocks > 1 ? this_cluster().sync() : __syncthreads();
#pragma unroll 1
  for (int row = run * static_cast<int>(threadIdx.x / Tile.columns * blocks + blockIdx.x); row < end;
       row += run * (Threads / Tile.columns) * blocks) {
    const auto is_written = [&](int i) { return row + i >= first && row + i < end; };
    const auto settled = [&](int i, T x) {
      return problem.is_hermitian && row + i == diagonal ? number<T>(real_part(x)) : x;
    };
    const auto old = run_of<T, run>(
        [&](int i) { return load_if(is_written(i) && beta != T{}, top + (row + i) * output.row_stride); });

    std::array<T, run> sums{};
#pragma unroll 1
    for (int block = 0; block < blocks; ++block) {
      const T* part = this_cluster().map(staged, block) + row * stride + own_column;
      sums = run_of<T, run>([&](int i) { return sums[i] + part[i * stride]; });
    }
#pragma unroll
    for (int i = 0; i < run; ++i) {
      const T blended = settled(i, scaled(alpha, sums[i]) + scaled(beta, settled(i, old[i])));
      if (is_written(i)) top[(row + i) * output.row_stride] = blended;
    }
  }
  if (blocks > 1) this_cluster().sync();  // No block may return while its shared memory is being read.
}

template <class T, bool IsLarge>
inline constexpr wide_tile tile_for = wide_tile::of(sizeof(T), is_complex_number<T>, IsLarge);

template <class Core>
inline constexpr int wide_threads = wide_tile::warps * Core::lanes;

/// The grid's x splits k, and is a cluster.
template <class Core, class T, bool IsLarge>
__global__ void __launch_bounds__(wide_threads<Core>, (tile_for<T, IsLarge>.resident_blocks))
    wide_product(const GANTRY_GRID_CONSTANT wide_problem given) {
  const wide_problem& problem = in_place(&given);
  const product& common = problem.common;
  constexpr wide_tile shape = tile_for<T, IsLarge>;
  constexpr int threads = wide_threads<Core>, stages = wide_tile::stages;
  constexpr int down = shape.rows / wide_tile::warps_down / 16, across = shape.columns / wide_tile::warps_across / 16;
  if (index_along_yz() >= problem.tiles.count()) return;
  const tile_origin tile = problem.tiles.origin_of(static_cast<int>(index_along_yz()));
  if (common.written == triangle::upper && tile.row >= tile.column + shape.columns) return;
  if (common.written == triangle::lower && tile.column >= tile.row + shape.rows) return;

  const int warp = static_cast<int>(threadIdx.x / Core::lanes);
  const int first_row = warp / wide_tile::warps_across * 16 * down;
  const int first_column = warp % wide_tile::warps_across * 16 * across;
  const wide_stage<Core, T, shape.rows, true> left(common, problem.left, tile.batch, tile.row, first_row);
  const wide_stage<Core, T, shape.columns, false> right(common, problem.right, tile.batch, tile.column, first_column);
  const auto left_part = [&](int stage) { return shared_memory<std::byte>() + stage * (left.bytes + right.bytes); };
  const auto right_part = [&](int stage) { return left_part(stage) + left.bytes; };
  take_turn();

  wide_sums<Core, T> sums[down][across];
  const auto multiply = [&]<bool IsLeftAlongK, bool IsRightAlongK>(int stage, wide_inputs<IsLeftAlongK, IsRightAlongK>)
                            GANTRY_INLINE_LAMBDA {
#pragma unroll(Core::depth > 1 ? 8 : 2)
                              for (int depth = 0; depth < shape.depth(); depth += Core::depth) {
                                const auto columns = run_of<std::array<T, Core::held_right>, across>([&](int j) {
                                  return right.template slab<IsRightAlongK>(right_part(stage), {16 * j, depth});
                                });
#pragma unroll
                                for (int i = 0; i < down; ++i) {
                                  const auto rows = left.template slab<IsLeftAlongK>(left_part(stage), {16 * i, depth});
#pragma unroll
                                  for (int j = 0; j < across; ++j) sums[i][j].add(rows, columns[j]);
                                }
                              }
                            };

  // The copies run ahead of the arithmetic. Each refills the stage that the last step has just left.
  const step_range steps = common.alpha.get<T>() == T{} ? step_range(0) : steps_of<tile_for<T, IsLarge>>(common, tile);
#pragma unroll 1
  for (int step = steps.first - (stages - 1), stage = 0; step < steps.end; ++step) {
    wait_for_copies(stages - 2);
    __syncthreads();
    if (step + stages - 1 < steps.end) {
      left.copy(left_part(stage), step + stages - 1);
      right.copy(right_part(stage), step + stages - 1);
    }
    end_copy_group();
    stage = stage == stages - 1 ? 0 : stage + 1;
    if (step < steps.first) continue;
    if (problem.left.is_along_k) {
      problem.right.is_along_k ? multiply(stage, wide_inputs<true, true>())
                               : multiply(stage, wide_inputs<true, false>());
    } else {
      problem.right.is_along_k ? multiply(stage, wide_inputs<false, true>())
                               : multiply(stage, wide_inputs<false, false>());
    }
  }

  __syncthreads();
  T* const staged = shared_memory<T>();
#pragma unroll
  for (int s = 0; s < down * across * wide_sums<Core, T>::count; ++s) {
    const int e = s / (down * across), i = s / across % down, j = s % across;
    const sum_position at = Core::position_of(e);
    staged[(first_row + 16 * i + at.row) * shape.staged_stride() + first_column + 16 * j + at.column] = sums[i][j][e];
  }
  finish_wide_tile<T, tile_for<T, IsLarge>, threads>(common, tile, staged);
}

bool has_f64_cores(const device_capabilities& device) {
  bool has = false;
  with_f64_core(device, [&](auto /*core*/) { has = true; });
  return has;
}

bound_launch<product> plan_wide_loop(const product& shape, const product_method& method) {
  void (*kernel)(wide_problem) = nullptr;
  int threads = 0;
  const auto use = [&]<class Core>(Core) {
    constexpr bool has_large = wide_tile::can_be_large(Core::lanes) && !std::is_same_v<Core, fma_core>;
    threads = wide_threads<Core>;
    kernel = with_number(shape.output.type, [&]<class T>(T) {
      return method.has_large_tile ? wide_product<Core, T, has_large> : wide_product<Core, T, false>;
    });
  };
  method.loop == main_loop::wide_mma ? with_f64_core(capabilities(), use) : use(fma_core());

  const wide_tile tile = wide_tile::of(shape.output.type, method.has_large_tile);
  const tile_order tiles(shape, tile.rows, tile.columns);
  return {
      clusters_along_yz(tiles.count(), method.splits).with(block(threads), dynamic_shared(tile.shared_bytes())), kernel,
      [=](const product& common) {
        return wide_problem{
            tiles, {common, common.left, tile.rows, threads}, {common, common.right, tile.columns, threads}, common};
      }};
}

}  // namespace gantry::detail
