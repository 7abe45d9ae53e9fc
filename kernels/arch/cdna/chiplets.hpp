#pragma once

#include <algorithm>

namespace gantry::detail::cdna {

/// The card deals blocks to its chiplets in turn, and each chiplet has an L2 of its own. This gives the blocks of one
/// chiplet a run of consecutive tiles, which share their operands.
constexpr unsigned tile_of_block(unsigned block, unsigned tiles, unsigned chiplets) {
  const unsigned chiplet = block % chiplets;
  return chiplet * (tiles / chiplets) + std::min(chiplet, tiles % chiplets) + block / chiplets;
}

}  // namespace gantry::detail::cdna
