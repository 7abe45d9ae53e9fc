// GEMM's main loop on plain fused multiply-adds. With a scalar access it is the general kernel.
//
// 16 by 16 threads make a Tile by Tile piece of C. Each thread owns 4 by 4 patches that lie 64 apart, so that its
// reads of shared memory are 16 bytes wide and its neighbours' are contiguous.
#include "kernels/blas/gemm_launch.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int fma_threads = 256;
constexpr int fma_depth = 16;  // Of k, in a slab.

/// One operand's share of a step in k, as floats. Groups of 16 swap places in its deeper half, which spreads a
/// transposing store over the banks. Padding would too, but then only one block would fit in AMD's 64 KiB.
template <int Tile>
struct alignas(16) fma_slab {
  float values[fma_depth][Tile];

  /// Elements that differ only outside bit 4 of their index keep their distance.
  __device__ float* at(int depth, int index) { return &values[depth][index ^ depth / 8 * 16]; }
};

/// Moves slabs from global memory to registers, and a step later from registers to shared memory.
template <class Access, int Tile>
class slab_loader {
 public:
  __device__ slab_loader(Access access, const gemm_operand& operand, std::int64_t first)
      : access_(access), operand_(operand), first_(first) {}

  __device__ void fetch(std::int64_t first_k, std::int64_t k) {
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const position own = position_of(i);
      const std::int64_t index = first_ + own.index, depth = first_k + own.depth;
      const bool is_inside = index < operand_.extent && depth < k;
      const std::int64_t offset =
          operand_.is_k_contiguous ? index * operand_.stride + depth : depth * operand_.stride + index;
      const std::int64_t run = operand_.is_k_contiguous ? k - depth : operand_.extent - index;
      held_[i] = load_partial(access_, operand_.data, offset, is_inside ? run : 0);
    }
  }

  __device__ void deposit(fma_slab<Tile>& slab) const {
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const position own = position_of(i);
      const auto values = Access::widen(held_[i]);
      if (operand_.is_k_contiguous) {
#pragma unroll
        for (int e = 0; e < width; ++e) *slab.at(own.depth + e, own.index) = values[e];
      } else {
#pragma unroll
        for (int e = 0; e < width; ++e) slab.at(own.depth, own.index)[e] = values[e];
      }
    }
  }

 private:
  static constexpr int width = Access::width;
  static constexpr int loads = Tile * fma_depth / width / fma_threads;

  struct position {
    int index, depth;
  };

  /// Consecutive threads follow memory.
  [[nodiscard]] __device__ position position_of(int load) const {
    const int element = (load * fma_threads + static_cast<int>(threadIdx.x)) * width;
    return operand_.is_k_contiguous ? position{element / fma_depth, element % fma_depth}
                                    : position{element % Tile, element / Tile};
  }

  Access access_;
  const gemm_operand& operand_;
  std::int64_t first_;
  typename Access::raw held_[loads];
};

/// Where a thread's i-th row or column lies in the tile.
__device__ constexpr int fma_owned(int lane, int i) { return i / 4 * 64 + lane * 4 + i % 4; }

template <class Access, int Tile>
__global__ void __launch_bounds__(fma_threads, 2) gemm_fma(const GANTRY_GRID_CONSTANT gemm_problem problem) {
  constexpr int owned = Tile / 16;
  const std::int64_t tiles_down = divide_up(problem.a.extent, Tile), tile = index_along_yz();
  const std::int64_t first_row = tile % tiles_down * Tile, first_column = tile / tiles_down * Tile;
  if (first_column >= problem.b.extent) return;

  take_turn();
  const Access access{problem.type};
  const float alpha = problem.alpha.get();
  const std::int64_t k = alpha == 0 ? 0 : problem.k;
  const int row_lane = static_cast<int>(threadIdx.x % 16), column_lane = static_cast<int>(threadIdx.x / 16);

  // Two buffers, so that one barrier a step is enough.
  __shared__ fma_slab<Tile> slabs_a[2], slabs_b[2];
  slab_loader<Access, Tile> loader_a(access, problem.a, first_row), loader_b(access, problem.b, first_column);
  loader_a.fetch(0, k);
  loader_b.fetch(0, k);

  float sums[owned][owned] = {};
  int buffer = 0;
  for (std::int64_t first_k = 0; first_k < k; first_k += fma_depth, buffer ^= 1) {
    loader_a.deposit(slabs_a[buffer]);
    loader_b.deposit(slabs_b[buffer]);
    __syncthreads();
    loader_a.fetch(first_k + fma_depth, k);  // In flight during the arithmetic.
    loader_b.fetch(first_k + fma_depth, k);

#pragma unroll
    for (int depth = 0; depth < fma_depth; ++depth) {
      float a[owned], b[owned];
#pragma unroll
      for (int i = 0; i < owned; ++i) {
        a[i] = slabs_a[buffer].at(depth, 4 * row_lane)[fma_owned(0, i)];
        b[i] = slabs_b[buffer].at(depth, 4 * column_lane)[fma_owned(0, i)];
      }
#pragma unroll
      for (int j = 0; j < owned; ++j) {
#pragma unroll
        for (int i = 0; i < owned; ++i) sums[j][i] += a[i] * b[j];
      }
    }
  }

  const float beta = problem.beta.get();
#pragma unroll
  for (int j = 0; j < owned; ++j) {
#pragma unroll
    for (int i = 0; i < owned; ++i) {
      const std::int64_t row = first_row + fma_owned(row_lane, i), column = first_column + fma_owned(column_lane, j);
      if (row >= problem.a.extent || column >= problem.b.extent) continue;
      blend(access, problem.c, column * problem.ldc + row, alpha * sums[j][i], beta);
    }
  }
}

namespace {

template <class Access, int Tile>
gemm_launch plan_fma(const gemm_problem& shape) {
  const std::int64_t tiles = divide_up(shape.a.extent, Tile) * divide_up(shape.b.extent, Tile);
  return {clusters_along_yz(tiles, 1).with(block(fma_threads)), gemm_fma<Access, Tile>, std::identity()};
}

}  // namespace

gemm_launch plan_general_gemm(const gemm_problem& shape) { return plan_fma<scalar_access, 64>(shape); }

gemm_launch plan_packed_fma_gemm(const gemm_problem& shape) {
  return with_packed_access(shape.type,
                            [&](auto access) { return plan_fma<typename decltype(access)::type, 128>(shape); });
}

}  // namespace gantry::detail
