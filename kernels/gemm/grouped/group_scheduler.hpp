// The scheduler of a grouped GEMM whose blocks each take one tile.
#pragma once

#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/schedulers/split_k.hpp"

namespace gantry::detail {

/// It gives each block a copy of the description in which its own group is the whole GEMM. The loaders and the epilogue
/// then need not know of groups.
class group_scheduler {
 public:
  group_scheduler(const gemm_description& shape, int side)
      : side_(side),
        down_(shape.groups.cut_k ? divide_up(shape.m(), side) : shape.groups.ends.slots(side)),
        across_(divide_up(shape.n(), side)),
        tiles_(down_ * across_ * (shape.groups.cut_k ? shape.groups.count() : 1)) {}

  [[nodiscard]] config options() const { return clusters_along_yz(tiles_, 1); }

  /// All threads call this first. It returns null if the block has no tile.
  __device__ __forceinline__ const gemm_description* enter(const gemm_description& whole, tile_origin& tile) const {
    const gemm_groups& groups = whole.groups;
    const std::int64_t index = index_along_yz(), down = index / across_;
    if (index >= tiles_) return nullptr;
    wait_for_previous_launch();
    const sequence_tile found = groups.cut_k ? sequence_tile{static_cast<int>(down / down_) - 1, 0}
                                             : groups.ends.tile_in(static_cast<int>(down), side_);
    const int start = groups.ends.start_of(found.sequence),
              length = max(groups.ends.start_of(found.sequence + 1) - start, 0);
    tile = {groups.batch_of(found.sequence + 1, start), groups.cut_k ? down % down_ * side_ : found.first_row - start,
            index % across_ * side_};
    if (!groups.cut_k && (tile.row < 0 || tile.row >= length)) return nullptr;

    using word = std::uint32_t __attribute__((may_alias));
    alignas(gemm_description) __shared__ word words[sizeof whole / sizeof(word)];
    for (unsigned i = threadIdx.x; i < sizeof whole / sizeof(word); i += blockDim.x)
      words[i] = reinterpret_cast<const word*>(&whole)[i];
    block_sync();
    auto* const own = reinterpret_cast<gemm_description*>(words);
    if (threadIdx.x == 0) {
      (groups.cut_k ? own->k : own->left.rows) = length;
      if (found.sequence == groups.ends.count) own->k = 0;
    }
    block_sync();
    return own;
  }

 private:
  int side_;
  std::int64_t down_, across_, tiles_;
};

}  // namespace gantry::detail
