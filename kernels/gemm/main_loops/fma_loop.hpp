// The main loop on plain fused multiply-adds.
//
// 16 by 16 threads make a square tile. Each thread owns 4 by 4 patches that lie 64 apart, so that its reads of shared
// memory are 16 bytes wide and its neighbours' reads are contiguous.
#pragma once

#include "kernels/gemm/loaders/fma_loader.hpp"
#include "kernels/gemm/schedulers/split_k.hpp"

namespace gantry::detail {

/// Where a thread's i-th row or column lies in the tile.
__device__ constexpr int fma_owned(int lane, int i) { return i / 4 * 64 + lane * 4 + i % 4; }
__device__ inline int fma_row_lane() { return static_cast<int>(threadIdx.x / 16); }
__device__ inline int fma_column_lane() { return static_cast<int>(threadIdx.x % 16); }

/// Each operand has two buffers, so that one barrier a step is enough.
template <class Source>
struct fma_slabs {
  fma_slab<Source> left[2], right[2];
};

template <class Source, class Sum, int Owned>
__device__ __forceinline__ void fma_loop(Sum (&sums)[Owned][Owned], fma_slabs<Source>& slabs, slab_loader<Source>& left,
                                         slab_loader<Source>& right, step_range steps) {
  int buffer = 0;
  for (int step = steps.first - 1; step < steps.end; ++step, buffer ^= 1) {
    if (step >= steps.first) {
      left.deposit(slabs.left[buffer]);
      right.deposit(slabs.right[buffer]);
      block_sync();
    }
    left.fetch(std::int64_t{step + 1} * fma_depth);  // These loads are in flight during the arithmetic.
    right.fetch(std::int64_t{step + 1} * fma_depth);
    if (step < steps.first) continue;

#pragma unroll
    for (int depth = 0; depth < fma_depth; ++depth) {
      Sum of_row[Owned], of_column[Owned];
#pragma unroll
      for (int i = 0; i < Owned; ++i) {
        of_row[i] = slabs.left[buffer].at(depth, 4 * fma_row_lane())[fma_owned(0, i)];
        of_column[i] = slabs.right[buffer].at(depth, 4 * fma_column_lane())[fma_owned(0, i)];
      }
#pragma unroll
      for (int i = 0; i < Owned; ++i) {
#pragma unroll
        for (int j = 0; j < Owned; ++j) sums[i][j] += of_row[i] * of_column[j];
      }
    }
  }
}

}  // namespace gantry::detail
