// Shares out the keys of sequences whose lengths only the device knows.
//
// The tiles of one key-value head lie end to end on a line, each as long as it takes, and the line is cut into equal
// shares. A block walks one share for one head, so the heads go through a cache side by side. A tile that is cut leaves
// a softmax state for each of its pieces, and a last launch merges those. So a share has at most two such states.
#pragma once

#include "kernels/attention/online_softmax.hpp"

namespace gantry::detail {

/// The keys that a warp takes at a time, and the unit of the line.
inline constexpr int slab_keys = 32;

/// A tile of rows, and the keys that it sees. A spare tile takes no room on the line.
struct alignas(8) listed_tile {
  std::int64_t start;
  int batch, first_row, first_key, end_key;
};

struct key_piece {
  int first_key, end_key;
  int state = -1;  ///< Where its states go in the workspace. A piece that is its whole tile has none.
};

/// Its part of the workspace holds the tiles, one more that marks the line's end, and the first tile of each share.
struct balanced_shares {
  int count = 0, tiles = 0;
  int tile_rows = 0;
  int overhead = 0;  ///< What it costs to begin and to end a tile. That lies before its keys.
  listed_tile* listed = nullptr;

  [[nodiscard]] constexpr std::size_t bytes() const {
    return round_up(static_cast<std::int64_t>((tiles + 1) * sizeof(listed_tile) + count * sizeof(int)), 16);
  }
  [[nodiscard]] __device__ int& first_tile_of(int share) const {
    return reinterpret_cast<int*>(listed + tiles + 1)[share];
  }

  [[nodiscard]] __device__ std::int64_t total() const { return listed[tiles].start; }
  [[nodiscard]] constexpr std::int64_t length_for(std::int64_t line) const {
    return std::max<std::int64_t>(divide_up(line, count), 2 * overhead);
  }

  /// A share's first state continues a tile, and its second begins one.
  [[nodiscard]] __device__ static int state_of(int share, int key_head, int key_heads, bool begins_tile) {
    return (share * key_heads + key_head) * 2 + (begins_tile ? 1 : 0);
  }
};

/// One block's way through its share. The grid's x is the key-value heads, and its y the shares.
class share_walk {
 public:
  share_walk() = default;

  __device__ explicit share_walk(const balanced_shares& shares)
      : next_(shares.first_tile_of(static_cast<int>(blockIdx.y))) {}

  /// Moves to the next piece, or returns false if there is none.
  __device__ __forceinline__ bool advance(const balanced_shares& shares, grouped_rows& rows, key_piece& piece) {
    const std::int64_t length = shares.length_for(shares.total()), begin = blockIdx.y * length, end = begin + length;
    for (; next_ < shares.tiles && shares.listed[next_].start < end; ++next_) {
      const listed_tile tile = shares.listed[next_];
      const std::int64_t tile_end = shares.listed[next_ + 1].start;
      if (tile_end == tile.start) continue;
      const auto key_at = [&](std::int64_t place) {
        const std::int64_t slabs = std::max<std::int64_t>(place - tile.start - shares.overhead, 0);
        return static_cast<int>(std::min<std::int64_t>(tile.first_key + slabs * slab_keys, tile.end_key));
      };
      rows = {tile.batch, static_cast<int>(blockIdx.x), tile.first_row};
      piece = {key_at(begin), key_at(end)};
      if (tile.start < begin || tile_end > end)
        piece.state = balanced_shares::state_of(static_cast<int>(blockIdx.y), rows.key_head,
                                                static_cast<int>(gridDim.x), tile.start >= begin);
      ++next_;
      return true;
    }
    return false;
  }

 private:
  int next_ = 0;
};

/// Plans the launch that fills the shares' part of the workspace, which is its start.
bound_launch<attention> plan_share_listing(const balanced_shares& shares);

}  // namespace gantry::detail
