// The arguments of the attention kernel on mma.sync and MFMA, and the layout of its shared memory.
#pragma once

#include "kernels/attention/forward/balanced_shares.hpp"
#include "kernels/attention/forward/merge_states.hpp"

namespace gantry::detail {

inline constexpr int most_attending_warps = 4;

/// A wide head's output would not fit a warp's registers. So each warp takes 128 of its columns, and all compute the
/// same scores, from queries that stay in shared memory.
template <int HeadDim>
struct head_cut {
  static constexpr bool is_wide = HeadDim > most_tuned_head_dim;
  static constexpr int warps_across = is_wide ? most_attending_warps : 1, columns = is_wide ? 128 : HeadDim;
};

/// The last two leave out the code for addends, variants and 8-bit caches, and `dense` also that for pages, packed
/// sequences and shares. In a decoder's layer every instruction comes from DRAM, so even skipped code takes time.
enum class mma_mode { general, plain, dense };

struct mma_attention {
  int warps_down, warps_deep;  ///< These count the warps along the rows and along the keys.
  int stage_keys, stages;      ///< A stage holds that many keys, and then as many values.

  /// The keys are split by `shares` if there are any. Otherwise the grid's x splits them, as a cluster or `apart`.
  balanced_shares shares;
  bool is_apart;
  workspace_states states;

  bool are_values_in_keys;  ///< As in latent attention, the values are the keys' first columns.
  attention common;

  [[nodiscard]] mma_mode mode_for(const attention& shape) const {
    if (shape.path() != score_path::plain || shape.variant.sinks.exists() || shape.variant.output_scale != 1 ||
        !shape.kv.key.type.has_bits(16))
      return mma_mode::general;
    return shares.count > 0 || shape.is_packed() || shape.kv.table.exists() ? mma_mode::plain : mma_mode::dense;
  }

  /// Returns a copy in which the compiler can see what that mode leaves out.
  template <mma_mode Mode>
  [[nodiscard]] __device__ __forceinline__ mma_attention pruned() const {
    mma_attention copy = *this;
    attention& own = copy.common;
    own.scales_first = false;
    own.variant = {};
    own.mask.addends = {};
    own.query.type.bits = own.kv.key.type.bits = own.kv.value.type.bits = 16;
    if constexpr (Mode == mma_mode::dense) {
      copy.shares = {};
      own.kv.table = {};
      own.mask.query_offsets = own.mask.key_offsets = {};
    }
    return copy;
  }

  [[nodiscard]] constexpr int height() const { return 16 * warps_down; }

  /// Shared memory holds the stages, any wide queries, and then the page numbers of this many stages.
  [[nodiscard]] constexpr int numbered_stages() const { return 2 * (stages - 1); }

  template <int HeadDim>
  [[nodiscard]] constexpr int held_rows() const {
    return 2 * stages * stage_keys + (head_cut<HeadDim>::is_wide ? height() : 0);
  }

  /// At the end, the warps' states take its place.
  template <int HeadDim>
  [[nodiscard]] std::int64_t shared_bytes(bool is_paged) const {
    using cut = head_cut<HeadDim>;
    return std::max<std::int64_t>(
        held_rows<HeadDim>() * 2 * HeadDim + (is_paged ? numbered_stages() * stage_keys * 4 : 0),
        warps_down * warps_deep * cut::warps_across * sizeof(stored_states<cut::columns>));
  }
};

}  // namespace gantry::detail
