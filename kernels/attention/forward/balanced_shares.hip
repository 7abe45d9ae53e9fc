#include "kernels/attention/forward/balanced_shares.hpp"

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/scan.hpp"

namespace gantry::detail {

struct share_listing {
  balanced_shares shares;
  attention common;
};

constexpr int most_listing_threads = 512;

/// One block lays the tiles on the line, and then finds where each share begins.
__global__ void __launch_bounds__(most_listing_threads)
    list_balanced_shares(const GANTRY_GRID_CONSTANT share_listing given) {
  const auto& [shares, common] = in_place(&given);
  const int thread = static_cast<int>(threadIdx.x), threads = static_cast<int>(blockDim.x);
  const int per_head = grouped_rows::tiles_of(common, shares.tile_rows);
  wait_and_allow_next_launch();

  std::int64_t total = 0;
  for (int first = 0; first < shares.tiles; first += threads) {
    const int index = min(first + thread, shares.tiles - 1);
    const grouped_rows rows(common, index / per_head * common.key_heads() * per_head + index % per_head,
                            shares.tile_rows);
    const mask_bounds bounds = common.bounds_of(rows.batch);
    const key_range keys = rows.keys_seen(common, bounds, shares.tile_rows);
    const bool exists = first + thread < shares.tiles && rows.count(common, bounds, shares.tile_rows) > 0;
    const auto [before, added] = block_scan(exists ? shares.overhead + divide_up(keys.end - keys.first, slab_keys) : 0);
    if (first + thread < shares.tiles)
      shares.listed[index] = {total + before, rows.batch, rows.first, keys.first, keys.end};
    total += added;
  }
  if (thread == 0) shares.listed[shares.tiles] = {total};
  block_sync();

  const std::int64_t length = shares.length_for(total);
  for (int tile = thread; tile <= shares.tiles; tile += threads) {
    const std::int64_t end = tile < shares.tiles ? divide_up(shares.listed[tile + 1].start, length) : shares.count;
    for (std::int64_t share = divide_up(shares.listed[tile].start, length); share < end; ++share)
      shares.first_tile_of(static_cast<int>(share)) = tile;
  }
}

bound_launch<attention> plan_share_listing(const balanced_shares& shares) {
  const std::int64_t threads = std::min<std::int64_t>(round_up(shares.tiles, 64), most_listing_threads);
  return {config(grid(1), block(threads)), list_balanced_shares, [shares](const attention& bound) {
            share_listing problem{shares, bound};
            problem.shares.listed = static_cast<listed_tile*>(bound.workspace);
            return problem;
          }};
}

}  // namespace gantry::detail
