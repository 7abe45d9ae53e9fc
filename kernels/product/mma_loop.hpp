// The main loop on mma.sync and on MFMA.
//
// A block's eight warps all copy and all multiply, around a ring of stages in shared memory. Where the output has too
// few tiles to fill the device, the blocks of a cluster each take a part of k, and add their sums through one another's
// shared memory: no workspace, no second launch, and no atomics.
#pragma once

#include "kernels/core/primitives/matrix_cores.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"
#include "kernels/product/epilogue.hpp"
#include "kernels/product/mma_stage.hpp"
#include "kernels/product/packed_weights.hpp"

namespace gantry::detail {

struct mma_problem {
  product common;
  tile_order tiles;
  staging left, right;
  int steps, stages;

  // For 4-bit weights: chunk c of 32 has the scale of block min(c reciprocal / 2^32, last_block).
  std::uint64_t block_reciprocal;
  int last_block;
};

template <data_type Type>
using type_constant = std::integral_constant<data_type, Type>;

/// One warp's share of a block's tile.
template <class Core, mma_tile Tile, class Sum>
class warp_tile {
 public:
  static constexpr int down = Tile.rows / Tile.warps_down / 16, across = Tile.columns / Tile.warps_across / 16;

  using left_stage = operand_stage<Core, Tile.rows, Tile.left_planes()>;
  using right_stage = operand_stage<Core, Tile.columns, 1>;
  using staged = staged_sums<Sum, Tile.rows, Tile.columns, Tile.warps_deep()>;

  __device__ static int warp() { return static_cast<int>(threadIdx.x / Core::lanes); }
  __device__ static int first_row() { return warp() / Tile.warps_across % Tile.warps_down * 16 * down; }
  __device__ static int first_column() { return warp() % Tile.warps_across * 16 * across; }
  __device__ static int first_half() { return warp() / (Tile.warps_across * Tile.warps_down); }

  template <data_type Left, data_type Right>
  __device__ __forceinline__ void multiply(const left_stage& left, const right_stage& right, const pack* stage) {
    const auto slab_of = [](const auto& operand, const pack* from, int first, int half) {
      return bits_of(Left) == 16 ? operand.slab_of_16_bits(from, first, half) : operand.slab(from, first, half);
    };
#pragma unroll
    for (int own = 0; own < 2 / Tile.warps_deep(); ++own) {
      const int half = Tile.warps_deep() == 2 ? first_half() : own;
      const auto columns = run_of<typename Core::slab, across>(
          [&](int j) { return slab_of(right, stage + left_stage::packs, first_column() + 16 * j, half); });
#pragma unroll
      for (int i = 0; i < down; ++i) {
        const typename Core::slab rows = slab_of(left, stage, first_row() + 16 * i, half);
#pragma unroll
        for (int j = 0; j < across; ++j) Core::template multiply_add<Left, Right>(sums_[i][j], rows, columns[j]);
      }
    }
  }

  /// Each word of a chunk of weights becomes a whole chunk, and meets the activations of one plane.
  template <class T, data_type Weights, class Factors>
  __device__ __forceinline__ void multiply_4_bits(const left_stage& left, const right_stage& right, const pack* stage,
                                                  const Factors& factors) {
    static_assert(Tile.warps_deep() == 2);
    const auto packed = run_of<typename Core::slab, across>(
        [&](int j) { return right.slab(stage + left_stage::packs, first_column() + 16 * j, first_half()); });
#pragma unroll
    for (int plane = 0; plane < 4; ++plane) {
      const auto columns = run_of<typename Core::slab, across>([&](int j) {
        return run_of<pack, Core::packs>(
            [&](int p) { return dequantised<T, Weights>(packed[j][p].words[plane], factors[j * Core::packs + p]); });
      });
#pragma unroll
      for (int i = 0; i < down; ++i) {
        const typename Core::slab loaded = left.slab(stage, first_row() + 16 * i, first_half(), plane);
        const auto rows = run_of<pack, Core::packs>([&](int p) { return in_order_of_weights(loaded[p]); });
#pragma unroll
        for (int j = 0; j < across; ++j) Core::template multiply_add<data_type_of<T>, data_type_of<T>>(sums_[i][j], rows, columns[j]);
      }
    }
  }

  __device__ __forceinline__ void deposit(staged& to) const {
#pragma unroll
    for (int i = 0; i < down; ++i) {
#pragma unroll
      for (int j = 0; j < across; ++j) {
#pragma unroll
        for (int s = 0; s < 256 / Core::lanes; ++s) {
          const sum_position at = Core::position_of(s);
          to.at(first_half(), first_row() + 16 * i + at.row, first_column() + 16 * j + at.column) = sums_[i][j][s];
        }
      }
    }
  }

 private:
  typename Core::template sums<Sum> sums_[down][across] = {};
};

/// Calls `use` with the input types as constants. They are chosen anew at each step, which costs one uniform branch and
/// lets all types share a kernel's copies and epilogue.
template <class Core, bool Has4Bits, class Sum, class Use>
__device__ __forceinline__ void with_input_types(data_type left, data_type right, Use use) {
  const auto either = [](data_type type, auto a, auto b, auto then) { type == a() ? then(a) : then(b); };
  constexpr type_constant<data_type::f16> half;
  constexpr type_constant<data_type::bf16> brain;
  if constexpr (Has4Bits) {
    either(left, brain, half, [&](auto l) {
      const auto then = [&](auto r) { use(l, r); };
      if (is_integer(right)) return either(right, type_constant<data_type::s4>(), type_constant<data_type::u4>(), then);
      either(right, type_constant<data_type::f4_e2m1>(), type_constant<data_type::f4_e3m0>(), then);
    });
  } else if constexpr (std::is_same_v<Sum, float>) {
    if constexpr (Core::has_tf32) {
      if (left == data_type::f32) return use(type_constant<data_type::f32>(), type_constant<data_type::f32>());
    }
    either(left, brain, half, [&](auto both) { use(both, both); });
  } else {
    constexpr type_constant<data_type::s8> s8;
    constexpr type_constant<data_type::u8> u8;
    either(left, s8, u8, [&](auto l) { either(right, s8, u8, [&](auto r) { use(l, r); }); });
  }
}

/// The grid's x splits k, and is a cluster.
template <class Core, int TileIndex, class Sum>
__global__ void __launch_bounds__(mma_warps* Core::lanes, mma_tiles[TileIndex].resident_blocks()) mma_product(const GANTRY_GRID_CONSTANT mma_problem problem) {
  constexpr mma_tile shape = mma_tiles[TileIndex];
  using own_tile = warp_tile<Core, shape, Sum>;
  constexpr int stage_packs = shape.stage_bytes() / sizeof(pack);
  const product& common = problem.common;
  if (index_along_yz() >= problem.tiles.count()) return;

  const tile_origin tile = problem.tiles.origin_of(static_cast<int>(index_along_yz()));
  const int share = (problem.steps + static_cast<int>(gridDim.x) - 1) / static_cast<int>(gridDim.x);
  const int first = share * static_cast<int>(blockIdx.x), end = min(first + share, problem.steps);
  const typename own_tile::left_stage left(common, common.left, problem.left, tile.batch, tile.row);
  const typename own_tile::right_stage right(common, common.right, problem.right, tile.batch, tile.column);
  factor_prefetch<own_tile::across * Core::packs, 16 / Core::packs> prefetch(
      common, tile.batch, tile.column + own_tile::first_column() + Core::line_of(0));
  const auto fetch_factors = [&](int step) {
    const std::uint32_t chunk = 8 * step + 4 * own_tile::first_half() + Core::chunk();
    prefetch.fetch(min(static_cast<int>(chunk * problem.block_reciprocal >> 32), problem.last_block));
  };
  take_turn();
  if constexpr (shape.has_4_bits) fetch_factors(first);

  // The copies run `ahead` steps before the arithmetic. Each refills the stage that the last step has just left.
  own_tile sums;
  pack* const ring = shared_memory<pack>();
  const int ahead = problem.stages - 1;
#pragma unroll 1
  for (int step = first - ahead, refilled = 0; step < end; ++step) {
    if (step >= first) {
      wait_for_copies(ahead - 1);
      __syncthreads();
    }
    if (step + ahead < end) {
      right.fill(ring + refilled * stage_packs + own_tile::left_stage::packs, step + ahead);
      left.fill(ring + refilled * stage_packs, step + ahead);
    }
    end_copy_group();
    refilled = refilled == ahead ? 0 : refilled + 1;
    if (step < first) continue;

    const pack* stage = ring + refilled * stage_packs;
    with_input_types<Core, shape.has_4_bits, Sum>(problem.left.type, problem.right.type, [&]<data_type Left, data_type Right>(type_constant<Left>, type_constant<Right>) {
      if constexpr (bits_of(Right) == 4) {
        using activations = small_float<Left>;
        const auto factors = prefetch.template factors<activations>(Right);
        fetch_factors(step + 1);
        sums.template multiply_4_bits<activations, Right>(left, right, stage, factors);
      } else {
        sums.template multiply<Left, Right>(left, right, stage);
      }
    });
  }

  __syncthreads();
  auto& staged = *shared_memory<typename own_tile::staged>();
  sums.deposit(staged);
  staged.finish(common, tile);
}

}  // namespace gantry::detail
