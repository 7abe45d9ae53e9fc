// Packed sequences, whose tokens lie along one axis. A position is then a token's place on that axis, and the batch is
// its sequence.
#pragma once

#include <algorithm>

#include "kernels/core/search.hpp"
#include "kernels/core/strided_matrix.hpp"

namespace gantry::detail {

struct sequence_tile {
  int sequence, first_row;
};

/// The tokens before the first offset are sequence -1, and those from the last on are sequence `count`. These two have
/// no queries or keys, so their results are zeros. Offsets are clamped, so that no value of theirs leads out of bounds.
struct sequence_offsets {
  strided_matrix offsets;
  int count = 0, tokens = 0;

  [[nodiscard]] constexpr bool exist() const { return offsets.exists(); }
  [[nodiscard]] constexpr bool is_real(int sequence) const { return sequence >= 0 && sequence < count; }

  [[nodiscard]] constexpr int start_of(int sequence) const {
    return sequence < 0 ? 0 : sequence > count ? tokens : std::clamp(offsets.at(sequence), 0, tokens);
  }

  [[nodiscard]] __device__ int sequence_of(int token) const {
    return last_where(-1, count, [&](int sequence) { return start_of(sequence) <= token; });
  }

  // Tiles start anew in each sequence, and a token has `group` rows. Giving each sequence one slot more than its whole
  // tiles lets a search find any tile, with no pass over the lengths. A spare slot starts past its sequence's end.

  [[nodiscard]] constexpr int slots(int height, int group = 1) const { return tokens * group / height + count + 2; }

  [[nodiscard]] __device__ sequence_tile tile_in(int slot, int height, int group = 1) const {
    const auto first_slot = [&](int sequence) { return start_of(sequence) * group / height + sequence + 1; };
    const int sequence = last_where(-1, count, [&](int each) { return first_slot(each) <= slot; });
    return {sequence, std::min(start_of(sequence) * group + (slot - first_slot(sequence)) * height, tokens * group)};
  }
};

}  // namespace gantry::detail
