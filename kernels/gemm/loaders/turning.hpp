// wgmma cannot read f32 that lies across K, so the consumer warps transpose it. Such a box lands as two squares, each
// 32 of the operand's rows by 32 of K.
#pragma once

#include "kernels/gemm/wgmma_problem.hpp"

namespace gantry::detail::sm90 {

/// A warp's share of a left box, with four words for each slice.
using turned_rows = std::uint32_t[4 * slices_per_box];

__device__ __forceinline__ void load_turned(turned_rows& rows, const operand_box& box) {
  const unsigned warp = threadIdx.x / 32 % 4, lane = threadIdx.x % 32;
  const std::byte* const square = box.bytes + warp / 2 * square_bytes;
#pragma unroll
  for (int i = 0; i < 4 * slices_per_box; ++i) {
    const unsigned row = warp % 2 * warp_rows + i % 2 * 8 + lane / 4, depth = i / 2 % 2 * 4 + lane % 4;
    rows[i] = reinterpret_cast<const std::uint32_t*>(square + i / 4 * swizzle_period_bytes +
                                                     swizzled(depth, row / 4))[row % 4];
  }
}

/// Leaves the boxes as if they had lain along K. Both consumers call it, and it waits for both.
///
/// A lane transposes a block of 4 by 4 at a time. Eight lanes take the blocks whose coordinates have one XOR, which
/// swap places among themselves and lie in different banks.
template <int Boxes>
__device__ __forceinline__ void turn_in_place(operand_box* boxes) {
  constexpr unsigned threads = consumers * warpgroup_threads, blocks_in_square = 64;
  const unsigned thread = threadIdx.x - warpgroup_threads, down = thread % 8, across = down ^ thread / 8 % 8;
#pragma unroll
  for (unsigned first = 0; first < 2 * Boxes * blocks_in_square; first += threads) {
    if (first + thread >= 2 * Boxes * blocks_in_square) break;
    auto* const square = reinterpret_cast<std::byte*>(boxes) + (first + thread) / blocks_in_square * square_bytes;
    const auto block = run_of<pack, 4>([&](int i) { return load_pack(square + swizzled(4 * down + i, across)); });
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      store_pack_for_reuse(square + swizzled(4 * across + i, down),
                           {{block[0].words[i], block[1].words[i], block[2].words[i], block[3].words[i]}});
    }
  }
  tma_store_fence();
  warpgroups_sync();
}

}  // namespace gantry::detail::sm90
