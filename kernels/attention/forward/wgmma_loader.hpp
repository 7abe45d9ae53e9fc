// Which keys a crew of Hopper's attention takes for each tile, and the thread that loads them.
#pragma once

#include "kernels/attention/wgmma_problem.hpp"

namespace gantry::detail::sm90 {

/// Returns the keys that any query of a tile sees.
template <score_path Path>
__device__ __forceinline__ key_range keys_seen(const attention& problem, const mask_bounds& bounds,
                                               const query_place& tile) {
  const key_range seen = bounds.seen_by(tile.position, tile.position + tile_queries - 1);
  if (Path == score_path::plain || !problem.mask.addends.exists()) return seen;
  const mask_span span = problem.mask.span_of(tile.batch, tile.head, tile.position, tile_queries);
  const int first = max(seen.first, span.first), end = min(seen.end, span.end);
  if (first >= end || !problem.mask.has_whole_runs) return {first, end};
  const int aligned_end = (end + run_size - 1) & -run_size;  // Past the last key of all, TMA supplies zeros too.
  return {first, bounds.keys < problem.keys ? min(aligned_end, bounds.keys) : aligned_end};
}

/// Returns those of them that the crew takes. The first half is whole steps, from the last key down.
template <class Storage>
__device__ __forceinline__ key_range share_of(key_range seen, const wgmma_attention& problem, int crew, int index) {
  if (Storage::crews == 1 || index < problem.first_halved) return seen;
  const int middle =
      max(seen.end - (seen.end - seen.first + 2 * Storage::keys - 1) / (2 * Storage::keys) * Storage::keys, seen.first);
  return crew == 0 ? key_range{middle, seen.end} : key_range{seen.first, middle};
}

/// The pipeline holds keys and values in the order of their use, so the keys run one step ahead of the values.
template <int HeadDim, score_path Path>
__device__ __forceinline__ void load_tiles(const wgmma_attention& problem, attention_storage<HeadDim, Path>& shared,
                                           int crew) {
  using storage = attention_storage<HeadDim, Path>;
  pipeline_state at{storage::slots}, queries_at{1};
  query_place tile;
  for (int index = 0; problem.find_tile(crew, index, tile); ++index) {
    const auto [key_start, key_end] =
        share_of<storage>(keys_seen<Path>(problem.common, problem.bounds_of(tile.batch), tile), problem, crew, index);
    if (key_start >= key_end) continue;
    const int key_head = problem.common.kv.head_of(tile.head);
    const auto load_step = [&](const mapped_heads& from, int first_key, bool are_values) {
      mbarrier& full = shared.kv_pipeline.acquire(at, sizeof(shared.ring[0]));
#pragma unroll
      for (int box = 0; box < storage::across * storage::down; ++box) {
        const int across = are_values ? box % storage::across : box / storage::down;
        const int down = are_values ? box / storage::across : box % storage::down;
        tma_load(&shared.ring[at.stage][box], from.map,
                 {64 * across, first_key + 64 * down, from.coordinate(tile.batch, key_head)}, full);
      }
      at.advance();
    };

    load_step(problem.key, key_end - storage::keys, false);
    mbarrier& queries_full = shared.query_pipeline.acquire(queries_at, sizeof(shared.queries));
    queries_at.advance();
#pragma unroll
    for (int box = 0; box < 2 * storage::across; ++box) {
      const int half = box / storage::across, across = box % storage::across;
      tma_load(&shared.queries[half][across], problem.query.map,
               {64 * across, tile.position + 64 * half, problem.query.coordinate(tile.batch, tile.head)}, queries_full);
    }
#pragma unroll 1
    for (int end = key_end; end > key_start; end -= storage::keys) {
      if (end - storage::keys > key_start) load_step(problem.key, end - 2 * storage::keys, false);
      load_step(problem.value, end - storage::keys, true);
    }
  }
}

}  // namespace gantry::detail::sm90
