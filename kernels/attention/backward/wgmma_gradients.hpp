// Attention's backward on Hopper.
//
// A block is three warpgroups. In the first, one warp schedules tiles and one thread loads them by TMA. The other two
// differentiate them. Resident blocks take each further tile from a counter, since a mask makes tiles unequal.
#pragma once

#include "kernels/attention/backward/wgmma_gradient_tile.hpp"

namespace gantry::detail::sm90 {

template <class T, int HeadDim, score_path Path, bool HasAtomics, bool MayStopShort>
class gradient_block {
 public:
  using storage = gradient_storage<HeadDim, Path, HasAtomics>;
  /// Otherwise every warp knows all about the block's one tile.
  static constexpr bool needs_scheduler = storage::is_persistent || Path != score_path::plain;

  __device__ gradient_block(const wgmma_gradient& problem, storage& shared, int first_tile)
      : problem_(problem), shared_(shared), first_tile_(first_tile) {}

  __device__ __forceinline__ void initialise_barriers() {
    for (int slot = 0; slot < storage::tile_slots; ++slot) {
      // The scheduler arrives before it writes, and after.
      shared_.tile_pipeline.initialise(slot, 2, 32 * attending_warps);
      shared_.has_own[slot].initialise(1);
    }
    for (int slot = 0; slot < storage::slots; ++slot) shared_.pipeline.initialise(slot, 1, attending_warps);
    for (int slot = 0; slot < storage::statistics_slots; ++slot)
      shared_.statistics_pipeline.initialise(slot, 1, 32 * attending_warps);
    if constexpr (HasAtomics) {
      for (mbarrier& each : shared_.query_sums.are_written) each.initialise(32 * attending_warps);
    }
    shared_.is_loading_last.initialise(1);
    mbarrier::publish();
  }

  /// An index past the last tile tells the other warps to end.
  __device__ __forceinline__ void schedule(int index) {
    scheduled_tile scheduled{index};
    if (index < problem_.tiles)
      with_tile(index, [&](const auto& tile) GANTRY_INLINE_LAMBDA { scheduled.seen = tile.find_seen_rows(); });
    if (is_elected()) {
      mbarrier& full = shared_.tile_pipeline.acquire(at_.tile, 0);
      shared_.scheduled[at_.tile.stage] = scheduled;
      full.arrive();
    }
    __syncwarp();
  }

  /// It takes each tile as late as it can, so that none waits in a busy block while another is idle.
  __device__ __forceinline__ void schedule_further_tiles() {
#pragma unroll 1
    for (int index = first_tile_, phase = 0; index < problem_.tiles; phase ^= 1) {
      shared_.is_loading_last.wait(phase);
      if (mma_sync_core::lane() == 0) index = problem_.blocks + atomicAdd(&problem_.common.progress->tiles_taken, 1);
      index = __shfl_sync(~0u, index, 0);
      at_.tile.advance();
      schedule(index);
    }
  }

  __device__ __forceinline__ void load() {
    for_each_tile(std::identity(), [&](auto tile) GANTRY_INLINE_LAMBDA {
      tile.load_own_rows(at_);
      skip_hidden_rows(tile, std::identity());
      tile.load_other_rows(at_);
      if constexpr (storage::is_persistent) shared_.is_loading_last.arrive();
    });
  }

  __device__ __forceinline__ void differentiate(int warp) {
    // The shuffle shows the compiler that a warp agrees on a value, which it then keeps in a uniform register.
    const auto agreed = [](int value) { return __shfl_sync(~0u, value, 0); };
    bool is_first = true;
    for_each_tile(agreed, [&](auto tile) GANTRY_INLINE_LAMBDA {
      skip_hidden_rows(tile, agreed);
      tile.differentiate(warp, at_, [&]() GANTRY_INLINE_LAMBDA {
        if (std::exchange(is_first, false)) return;
        tma_store_buffer::drain();
        shared_.tile_pipeline.release_in_thread(at_.tile.stage ^ 1);
      });
    });
    tma_store_buffer::drain();
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void with_tile(int index, Visit visit) const {
    const int among_keys = index - problem_.first_key_tile;
    if (HasAtomics || (among_keys >= 0 && among_keys < problem_.key_tiles))
      return visit(
          wgmma_gradient_tile<T, HeadDim, Path, HasAtomics, MayStopShort, true>(problem_, shared_, among_keys));
    if constexpr (!HasAtomics) {
      visit(wgmma_gradient_tile<T, HeadDim, Path, HasAtomics, MayStopShort, false>(
          problem_, shared_, among_keys < 0 ? index : index - problem_.key_tiles));
    }
  }

  template <class Agreed, class Visit>
  __device__ __forceinline__ void for_each_tile(Agreed agreed, Visit visit) {
#pragma unroll 1
    for (int index = first_tile_; index < problem_.tiles; index = agreed(await_scheduled().index)) {
      with_tile(index, visit);
      if (!storage::is_persistent) return;
      at_.tile.advance();
    }
  }

  template <class Tile, class Agreed>
  __device__ __forceinline__ void skip_hidden_rows(Tile& tile, Agreed agreed) const {
    if constexpr (Path != score_path::plain) {
      const key_range seen = await_scheduled().seen;
      tile.narrow_to({agreed(seen.first), agreed(seen.end)});
    }
  }

  __device__ __forceinline__ scheduled_tile await_scheduled() const {
    shared_.tile_pipeline.wait(at_.tile);
    return shared_.scheduled[at_.tile.stage];
  }

  const wgmma_gradient& problem_;
  storage& shared_;
  int first_tile_;
  typename storage::cursors at_;
};

template <class T, int HeadDim, score_path Path, bool HasAtomics, bool MayStopShort>
__global__ void __launch_bounds__(3 * warpgroup_threads, 1)
    differentiate_attention_wgmma(const __grid_constant__ wgmma_gradient problem) {
  extern __shared__ operand_box aligned_boxes[];
  using block_type = gradient_block<T, HeadDim, Path, HasAtomics, MayStopShort>;
  using storage = typename block_type::storage;
  if (index_along_yz() >= problem.blocks) return;
  const auto first_tile = static_cast<int>(index_along_yz());
  block_type block(problem, *reinterpret_cast<storage*>(aligned_boxes), first_tile);
  if (threadIdx.x == 0) block.initialise_barriers();
  block_sync();
  wait_and_allow_next_launch();

  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp < 4) {
    if (block_type::needs_scheduler && warp == 1) block.schedule(first_tile);
    shrink_registers<storage::is_persistent ? 40 : 24>();
    if (warp == 0 && is_elected()) block.load();
    if (storage::is_persistent && warp == 1) block.schedule_further_tiles();
  } else {
    grow_registers<storage::is_persistent ? 232 : 240>();
    block.differentiate(warp - 4);
  }
}

}  // namespace gantry::detail::sm90
