// The arguments of attention's backward on Hopper, and the layout of its shared memory.
#pragma once

#include <variant>

#include "kernels/attention/backward/shared_query_sums.hpp"

namespace gantry::detail::sm90 {

struct wgmma_gradient {
  /// Each pair is the operand of the scores, and that of their gradients.
  mapped_heads of_queries[2], of_keys[2];
  mapped_heads diff_query, diff_key, diff_value;
  std::int64_t blocks, first_key_block, key_blocks;  ///< The kind with the most steps comes first.
  bool are_heads_fastest;  ///< With few blocks, it matters more that the longest start first than that they share L2.
  attention_gradient common;
};

/// Only the plain path may have atomics.
template <int HeadDim, score_path Path, bool HasAtomics>
struct gradient_storage {
  static constexpr bool has_atomics = HasAtomics;
  static constexpr int across = HeadDim / 64, slots = HeadDim > 128 ? 3 : (HeadDim > 64 && HasAtomics) ? 6 : 8;
  /// The widest heads leave registers for only one gradient, so dK and dV then have a block each.
  static constexpr int key_passes = HeadDim > 128 ? 2 : 1;
  static constexpr bool may_stage_addends = Path != score_path::plain && HeadDim <= 128;

  operand_box own[2][2][across];  ///< By warpgroup and operand. At the end, the gradients leave through it.
  operand_box ring[slots][across];
  std::conditional_t<has_atomics, query_sums_storage, std::monostate> query_sums;
  query_statistics statistics[2][attention_gradient::step];
  pack addends[attending_warps][may_stage_addends ? warp_rows * attention_gradient::step / 8 : 1];
  tma_pipeline<slots> pipeline;
  tma_pipeline<2> statistics_pipeline;
  mbarrier has_own;
  int first_seen, end_seen;  ///< The other rows that the addends let this block see.
};

}  // namespace gantry::detail::sm90
