// The arguments of attention's backward on Hopper, and the layout of its shared memory.
#pragma once

#include <variant>

#include "kernels/attention/backward/shared_query_sums.hpp"

namespace gantry::detail::sm90 {

struct wgmma_gradient {
  /// Each pair is the operand of the scores, and that of their gradients.
  mapped_heads of_queries[2], of_keys[2];
  mapped_heads diff_query, diff_key, diff_value;
  int blocks;
  int tiles, first_key_tile, key_tiles;  ///< The kind with the most steps comes first.
  bool are_heads_fastest;  ///< With few tiles, it matters more that the longest start first than that they share L2.
  attention_gradient common;
};

struct scheduled_tile {
  int index;
  key_range seen;  ///< The other rows that the addends let it see.
};

/// Only the plain path may have atomics.
template <int HeadDim, score_path Path, bool HasAtomics>
struct gradient_storage {
  static constexpr bool has_atomics = HasAtomics;
  static constexpr int across = HeadDim / 64, slots = HeadDim > 192                  ? 3
                                                      : HeadDim > 128                ? 4
                                                      : (HeadDim > 64 && HasAtomics) ? 6
                                                                                     : 8;
  /// The widest heads leave registers for only one gradient, so dK and dV then have a block each.
  static constexpr int key_passes = HeadDim > 128 ? 2 : 1;
  static constexpr bool may_stage_addends = Path != score_path::plain && HeadDim <= 192;

  /// With narrow heads, a tile takes only a microsecond a step, and starting a block takes three. There is room for a
  /// second tile's own rows, so blocks may stay resident, and load those during the last steps of the tile before.
  static constexpr bool is_persistent = HeadDim == 64 && !HasAtomics;
  static constexpr int tile_slots = is_persistent ? 2 : 1, statistics_slots = 2 * tile_slots;

  /// One warp's place in each pipeline.
  struct cursors {
    pipeline_state tile{tile_slots}, rows{slots}, statistics{statistics_slots};
  };

  operand_box own[tile_slots][2][2][across];  ///< By warpgroup and operand. At the end, the gradients leave through it.
  operand_box ring[slots][across];
  std::conditional_t<has_atomics, query_sums_storage, std::monostate> query_sums;
  query_statistics statistics[statistics_slots][attention_gradient::step];
  pack addends[attending_warps][may_stage_addends ? warp_rows * attention_gradient::step / 8 : 1];
  scheduled_tile scheduled[tile_slots];
  tma_pipeline<tile_slots> tile_pipeline;  ///< It is full once a tile is scheduled, and empty once that has left `own`.
  tma_pipeline<slots> pipeline;
  tma_pipeline<statistics_slots> statistics_pipeline;
  mbarrier has_own[tile_slots];
  mbarrier is_loading_last;  ///< A tile's last load has begun.
};

}  // namespace gantry::detail::sm90
