// The persistent scheduler of the wgmma GEMM, which says which resident cluster computes which part of the output. The
// kernel and the cost model share it.
#pragma once

#include "kernels/gemm/heuristics/config.hpp"
#include "kernels/gemm/schedulers/tile_order.hpp"

namespace gantry::detail::sm90 {

inline constexpr int pair_blocks = 2;
/// These describe the tile of one block.
inline constexpr int tile_rows = 128, most_tile_columns = 256, fewest_tile_columns = 64;
inline constexpr int odd_tile_columns = 160;    ///< The only width that is no whole boxes.
inline constexpr int most_split_columns = 128;  ///< The sums of a wider tile would leave too little room for the ring.

/// The limit on an operand's rows, and on K. TMA's coordinates have 32 bits.
inline constexpr int most_rows = 1 << 30;

/// The ring's boxes have 64 rows of 128 bytes. A stage is the left operand's boxes and then the right one's.
inline constexpr int ring_boxes = 24;
constexpr int stage_boxes_of(int columns) { return (tile_rows + columns + 63) / 64; }

/// Where a cluster splits K, each of the 8 consumer warps sends its sums, as one parcel, to one of the blocks. This
/// counts the most that a block receives. They land in boxes past the ring's last stage.
constexpr int inbox_parcels(int splits) { return static_cast<int>(divide_up(8, splits)) * (splits - 1); }

constexpr int stages_of(const gemm_config& config, bool has_block_scales) {
  const auto inbox_boxes = static_cast<int>(divide_up(inbox_parcels(config.splits) * config.tile_columns, 128));
  return (ring_boxes - (has_block_scales ? 1 : inbox_boxes)) / stage_boxes_of(config.tile_columns);
}

/// Asks the driver how many clusters of that many blocks the current device holds at once. A cluster lies within one
/// group of multiprocessors, and those groups differ even between two cards of one model.
int resident_gemm_clusters(int blocks);

struct block_tile {
  std::uint32_t batch;
  int row, column, columns;
  int end_row = most_rows;      ///< In a grouped GEMM, the rows from here on are another group's.
  bool shares_columns = false;  ///< There, some pairs are stacked, though the config has them side by side.
};

/// A cluster's work item is a pair of tiles, which the scheduler counts as one. A cluster that splits K has a single
/// item.
class persistent_scheduler {
 public:
  persistent_scheduler(const gemm_problem& shape, const gemm_config& config, int resident_clusters)
      : order_(shape, tile_rows * (config.pairing == tile_pairing::stacked ? pair_blocks : 1),
               config.tile_columns * (config.pairing == tile_pairing::side_by_side ? pair_blocks : 1)),
        columns_(config.tile_columns),
        pairing_(config.pairing),
        whole_tiles_(pairing_ == tile_pairing::apart ? (order_.count() + 1) / pair_blocks : order_.count()),
        clusters_(whole_tiles_) {
    if (pairing_ == tile_pairing::along_k) return;
    for (int narrower = fewest_tile_columns; narrower < columns_ && columns_ != odd_tile_columns;
         narrower += fewest_tile_columns) {
      if (cut_last_round(narrower, resident_clusters)) return;
    }
    // Take the fewest clusters that need no more rounds. On an H100 at 4096 cubed, 64 are 0.6% faster than 66.
    clusters_ = static_cast<int>(divide_up(whole_tiles_, divide_up(whole_tiles_, resident_clusters)));
  }

  /// The grid's y.
  [[nodiscard]] constexpr int clusters() const { return clusters_; }
  [[nodiscard]] int whole_rounds() const { return static_cast<int>(divide_up(whole_tiles_, clusters_)); }
  [[nodiscard]] int piece_columns() const { return piece_columns_; }

  /// Cluster c takes the items c, c + clusters() and so on, as far as they are below this.
  [[nodiscard]] constexpr int work_count() const { return whole_tiles_ + pieces_; }
  [[nodiscard]] constexpr bool is_whole(int work) const { return work < whole_tiles_; }

  [[nodiscard]] constexpr block_tile tile_of(int work, int block_rank) const {
    int pair = work, skipped = 0, columns = columns_;
    if (work >= whole_tiles_) {
      const std::uint32_t piece = work - whole_tiles_, in_strip = piece / strips_ * piece_columns_;
      pair = whole_tiles_ + static_cast<int>(in_strip / by_columns_ * strips_.value() + piece % strips_);
      skipped = static_cast<int>(in_strip % by_columns_);
      columns = piece_columns_;
    }
    const int index = pairing_ == tile_pairing::apart ? pair * pair_blocks + block_rank : pair;
    const tile_origin origin = order_.origin_of(std::min(index, order_.count() - 1));
    const int down = pairing_ == tile_pairing::stacked ? block_rank * tile_rows : 0;
    const int across = pairing_ == tile_pairing::side_by_side ? skipped * pair_blocks + block_rank * columns : skipped;
    // An odd last tile's partner lies below the output.
    return {origin.batch, index < order_.count() ? static_cast<int>(origin.row) + down : most_rows,
            static_cast<int>(origin.column) + across, columns};
  }

 private:
  /// A last round that would leave clusters idle is cut into narrower pieces, so that more can share it. Pieces that
  /// divide a tile can come from any. Others straddle two, and so need strips of tiles that lie side by side: the rows
  /// of the last band, up to the output's edge. Returns whether the pieces fit in the round.
  bool cut_last_round(int piece_columns, int resident_clusters) {
    const int left_over = whole_tiles_ > resident_clusters ? whole_tiles_ % resident_clusters : 0;
    const bool straddles = columns_ % piece_columns != 0;
    const int strips = straddles ? order_.last_band_height() : 1;
    const auto across = static_cast<int>(divide_up(left_over, strips));
    if (left_over == 0 || (straddles && (pairing_ == tile_pairing::apart || across > order_.across()))) return false;

    const auto pieces = static_cast<int>(strips * divide_up(across * columns_, piece_columns));
    if (pieces > resident_clusters + strips * across - left_over) return false;
    whole_tiles_ -= strips * across;
    clusters_ = resident_clusters;
    pieces_ = pieces;
    piece_columns_ = piece_columns;
    strips_ = divisor(strips);
    by_columns_ = divisor(columns_);
    return true;
  }

  tile_order order_;
  int columns_;
  tile_pairing pairing_;
  int whole_tiles_, clusters_;
  int pieces_ = 0, piece_columns_ = 0;
  divisor strips_, by_columns_;  ///< Pieces cycle through the strips, and move from left to right.
};

}  // namespace gantry::detail::sm90
