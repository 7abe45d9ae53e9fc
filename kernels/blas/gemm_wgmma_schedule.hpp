// Which of the resident clusters computes which part of the output, and in what order.
//
// A cluster's blocks take tiles that lie one above the other. The schedule counts such a pair as one tile.
#pragma once

#include "kernels/core/arithmetic.hpp"

namespace gantry::detail::hopper {

inline constexpr int cluster_blocks = 2;
inline constexpr int tile_rows = 128, tile_columns = 256;  ///< Of one block.

struct tile_origin {
  int row, column;
};

template <int Columns>
struct tile_width {};

class tile_schedule {
 public:
  tile_schedule(int tiles_down, int tiles_across, int resident_clusters) : down_(tiles_down), across_(tiles_across) {
    // A last round that would leave most clusters idle is cut into halves or quarters, so that more can share it.
    const int tiles = down_ * across_, left_over = tiles % resident_clusters;
    if (left_over > 0 && 2 * left_over <= resident_clusters) {
      cuts_ = 4 * left_over <= resident_clusters ? 4 : 2;
      whole_tiles_ = tiles - left_over;
      clusters_ = whole_tiles_ > 0 ? resident_clusters : left_over * cuts_;
      return;
    }
    // Otherwise, the fewest clusters that need no more rounds: on an H100 at 4096 cubed, 64 are 0.6% faster than 66.
    whole_tiles_ = tiles;
    clusters_ = static_cast<int>(divide_up(tiles, divide_up(tiles, resident_clusters)));
  }

  /// The grid's y.
  [[nodiscard]] int clusters() const { return clusters_; }

  /// Calls `visit(origin, tile_width<Columns>())` for each of this block's tiles. Only the last can be narrow.
  template <class Visit>
  __device__ __forceinline__ void for_each_tile(Visit visit) const {
    const int cluster = blockIdx.y;
    for (int tile = cluster; tile < whole_tiles_; tile += clusters_) visit(origin_of(tile), tile_width<tile_columns>());

    const int cut_tile = whole_tiles_ + cluster / cuts_;
    if (cut_tile >= down_ * across_) return;
    tile_origin piece = origin_of(cut_tile);
    piece.column += cluster % cuts_ * (tile_columns / cuts_);
    if (cuts_ == 2) {
      visit(piece, tile_width<tile_columns / 2>());
    } else {
      visit(piece, tile_width<tile_columns / 4>());
    }
  }

 private:
  /// Tiles go down a band of 8, then across, so the 66 that run together are near a square and share the most in L2.
  /// Every other band runs backwards, and so starts on the columns that the last one left there.
  __device__ tile_origin origin_of(int tile) const {
    constexpr int band_height = 8;  // 4 and 16 are 0.5% slower at 4096 cubed on an H100.
    const int band = tile / (band_height * across_), within = tile % (band_height * across_);
    const int height = min(band_height, down_ - band * band_height);
    const int down = band * band_height + within % height, step = within / height;
    const int across = band % 2 == 0 ? step : across_ - 1 - step;
    return {(down * cluster_blocks + static_cast<int>(blockIdx.x)) * tile_rows, across * tile_columns};
  }

  int down_, across_;
  int whole_tiles_ = 0;
  int cuts_ = 1;  ///< Pieces of each tile after those.
  int clusters_ = 0;
};

}  // namespace gantry::detail::hopper
