// A grouped GEMM is a batch whose sizes are on the device. Its groups cut either the rows of the left operand and the
// output, or K.
//
// Its description has two batch axes: a place along what is cut, and the group. So a batch's offset leads to a group's
// first row in one operand and to its own matrix in another, and only the scheduler knows of groups.
#pragma once

#include "kernels/core/sequences.hpp"
#include "kernels/gemm/problem.hpp"

namespace gantry::detail {

struct gemm_groups {
  /// Group 0 is its sequence -1, since the offsets are only the ends. Its last sequence is the rows past all groups.
  sequence_offsets ends;
  bool cut_k = false;

  [[nodiscard]] constexpr bool cut_rows() const { return ends.exist() && !cut_k; }
  [[nodiscard]] constexpr int count() const { return ends.count + 1; }

  [[nodiscard]] constexpr std::uint32_t batch_of(int group, int place) const {
    return static_cast<std::uint32_t>(std::min(group, ends.count)) * (ends.tokens + 1) + place;
  }
};

}  // namespace gantry::detail
