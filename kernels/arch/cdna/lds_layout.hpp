// A tile in LDS has rows of 8 packs. Each row's packs are swizzled, so that nothing that the main loops do to a tile
// has a bank conflict, on the 32 banks of gfx942 or the 64 of gfx950.
#pragma once

namespace gantry::detail::cdna {

inline constexpr int row_packs = 8, row_bytes = 16 * row_packs;

/// The row's low three bits part the lanes that read a slab. The next three part those that write a transposed tile,
/// whose rows lie 8 apart. Two of those are swapped, or the reads would collide on gfx950.
constexpr unsigned swizzle_of(unsigned row) { return row % 8 ^ (row / 8 & 4) ^ (row / 4 & 2) ^ (row / 16 & 1); }

/// Returns the place of a row's pack, counted in packs.
constexpr unsigned place_of(unsigned row, unsigned chunk) { return row * row_packs + (chunk ^ swizzle_of(row)); }

/// Returns the place that lies some rows and chunks on from another. They must share no bit with its own row and chunk.
/// With constant steps, few registers serve all of a lane's reads.
constexpr unsigned place_after(unsigned place, unsigned rows, unsigned chunks) {
  return (place ^ chunks ^ swizzle_of(rows)) + rows * row_packs;
}

}  // namespace gantry::detail::cdna
