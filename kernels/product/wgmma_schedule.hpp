// The geometry of the wgmma loop, for the kernel and for the cost model: which of the resident clusters computes which
// part of the output, and what TMA can reach.
#pragma once

#include <numeric>

#include "kernels/product/method.hpp"
#include "kernels/product/tile_order.hpp"

namespace gantry::detail::hopper {

inline constexpr int pair_blocks = 2;
inline constexpr int tile_rows = 128, most_tile_columns = 256, fewest_tile_columns = 64;  ///< Of one block.
inline constexpr int most_split_columns = 128;  ///< The sums of a wider tile would leave too little room for the ring.

/// Of an operand, and of elements along k. TMA's coordinates are 32 bits.
inline constexpr int most_lines = 1 << 30;

struct block_tile {
  std::uint32_t batch;
  int row, column, columns;
};

/// Each turn of a cluster is a pair of tiles, which the schedule counts as one. A cluster that splits k has one turn.
class tile_schedule {
 public:
  tile_schedule(const product& shape, const product_method& method, int resident_clusters)
      : order_(shape, tile_rows * (method.pairing == tile_pairing::stacked ? pair_blocks : 1),
               method.tile_columns * (method.pairing == tile_pairing::side_by_side ? pair_blocks : 1)),
        columns_(method.tile_columns),
        pairing_(method.pairing),
        whole_tiles_(pairing_ == tile_pairing::apart ? (order_.count() + 1) / pair_blocks : order_.count()),
        clusters_(whole_tiles_) {
    if (pairing_ == tile_pairing::along_k) return;
    for (int narrower = fewest_tile_columns; narrower < columns_; narrower += fewest_tile_columns) {
      if (cut_last_round(narrower, resident_clusters)) return;
    }
    // The fewest that need no more rounds: on an H100 at 4096 cubed, 64 are 0.6% faster than 66.
    clusters_ = static_cast<int>(divide_up(whole_tiles_, divide_up(whole_tiles_, resident_clusters)));
  }

  /// The grid's y.
  [[nodiscard]] constexpr int clusters() const { return clusters_; }
  [[nodiscard]] int whole_rounds() const { return static_cast<int>(divide_up(whole_tiles_, clusters_)); }
  [[nodiscard]] int piece_columns() const { return piece_columns_; }

  /// Cluster c takes turns c, c + clusters() and so on, below this.
  [[nodiscard]] constexpr int turns() const { return whole_tiles_ + pieces_; }
  [[nodiscard]] constexpr bool is_whole(int turn) const { return turn < whole_tiles_; }

  [[nodiscard]] constexpr block_tile tile_of(int turn, int block_rank) const {
    int pair = turn, skipped = 0, columns = columns_;
    if (turn >= whole_tiles_) {
      const std::uint32_t piece = turn - whole_tiles_, in_strip = piece / strips_ * piece_columns_;
      pair = whole_tiles_ + static_cast<int>(in_strip / by_columns_ * strips_.value() + piece % strips_);
      skipped = static_cast<int>(in_strip % by_columns_);
      columns = piece_columns_;
    }
    const int index = pairing_ == tile_pairing::apart ? pair * pair_blocks + block_rank : pair;
    const tile_origin origin = order_.origin_of(std::min(index, order_.count() - 1));
    const int down = pairing_ == tile_pairing::stacked ? block_rank * tile_rows : 0;
    const int across = pairing_ == tile_pairing::side_by_side ? skipped * pair_blocks + block_rank * columns : skipped;
    // An odd last tile's partner lies below the output.
    return {origin.batch, index < order_.count() ? static_cast<int>(origin.row) + down : most_lines,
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
  divisor strips_, by_columns_;  ///< Pieces take the strips in turn, from left to right.
};

/// A tensor map has one axis for all the batch axes. It steps by the largest stride that divides each of theirs.
struct batch_axis {
  std::int64_t stride = 0, extent = 1;
  matrix_view coordinates;  ///< Its offset_of() gives a batch's place on the axis.

  batch_axis(const batch_shape& batches, const matrix_view& view) {
    for (const std::int64_t each : view.batch_strides) stride = std::gcd(stride, each);
    for (int axis = 0; axis < batches.rank && stride != 0; ++axis) {
      coordinates.batch_strides[axis] = view.batch_strides[axis] / stride;
      extent += coordinates.batch_strides[axis] * (batches.extents[axis] - 1);
    }
  }

  [[nodiscard]] bool fits() const { return stride < std::int64_t{1} << 37 && extent <= 1 << 30; }
};

/// TMA walks a box of pixels, and adds a tap's offset to each. Its fields for those are 8 bits wide with two spatial
/// axes and 5 with three. A tap must be whole lines of 128 bytes, and TMA has zeros only past the last group's
/// channels.
inline bool can_fetch(const window_view& windows, element_type type) {
  const int reach = windows.has_depth() ? 16 : 128;
  const auto is_near = [&](int distance) { return distance >= -reach && distance < reach; };
  for (int axis = 0; axis < 3; ++axis) {
    const int last_tap = (windows.kernel.at(axis) - 1) * windows.dilations.at(axis);
    if (!is_near(windows.origin.at(axis)) || !is_near(windows.overhang(axis)) || last_tap >= 2 * reach) return false;
    if (windows.strides.at(axis) > 8 || windows.pixel_strides.at(axis) >= std::int64_t{1} << 37) return false;
  }
  return bytes_of(type, windows.tap_width) % 128 == 0 && windows.image_stride < std::int64_t{1} << 37 &&
         (windows.groups == 1 || windows.channels == windows.tap_width);
}

/// Where windows lie along k, the loop takes each tap as whole lines of 128 bytes, and so has a longer k. TMA fills up
/// both operands with zeros: the other one's map has an axis for the taps, in place of that for the batches.
inline product in_whole_lines(product shape) {
  const product_operand& windowed = shape.left.is_windowed ? shape.left : shape.right;
  if (!shape.has_windows() || arrangement_of(windowed) != arrangement::along_k) return shape;
  window_view& windows = shape.windows;
  const std::int64_t taps = shape.k / windows.channels;
  windows.tap_width = static_cast<int>(round_up(windows.channels, 8 * windowed.values.type.per_pack()));
  windows.by_tap_width = divisor(windows.tap_width);
  shape.k = taps * windows.tap_width;
  return shape;
}

/// Along k, for one output. A step is 128 bytes of each line.
inline std::int64_t steps_of(const product& shape) {
  return divide_up(bytes_of(shape.left.values.type, in_whole_lines(shape).depth()), 128);
}

/// How sums leave the wgmma loop, from the quickest way to the slowest.
enum class output_route {
  as_they_are,  ///< In 32 bits, by TMA.
  blended,      ///< With alpha and beta, into 16 bits, by TMA.
  fused,        ///< With scales, a bias for each column and an activation, into 16 bits of any alignment.
  general,
};

inline bool can_map_output(const product& shape) {
  const matrix_view& output = shape.output;
  return arrangement_of({shape.left.lines, output}) == arrangement::along_k &&
         bytes_of(output.type, shape.right.lines) >= 16 && output.row_stride < std::int64_t{1} << 37 &&
         batch_axis(shape.batches, output).fits();
}

inline output_route route_of(const product& shape) {
  const matrix_view& output = shape.output;
  if (output.column_stride != 1 || shape.left.line_sums.exists() || shape.right.line_sums.exists())
    return output_route::general;

  const bool ignores_output = shape.beta.is_known_to_be(0);
  if (output.type.bits == 16) {
    if (shape.is_plain() && !shape.sums_integers() && can_map_output(shape)) return output_route::blended;
    return ignores_output && shape.bias.row_stride == 0 && shape.output_scale == 1 ? output_route::fused
                                                                                   : output_route::general;
  }
  const bool is_unchanged = output.type == (shape.sums_integers() ? data_type::s32 : data_type::f32) &&
                            shape.is_plain() && shape.alpha.is_known_to_be(1) && ignores_output;
  return is_unchanged && can_map_output(shape) ? output_route::as_they_are : output_route::general;
}

}  // namespace gantry::detail::hopper
