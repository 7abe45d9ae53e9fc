// FlashAttention-3 on Hopper.
//
// A block is three warpgroups. The first loads by TMA, and the other two have 64 queries each. A step is two GEMMs and
// the exponentials between them, which take half as long as the GEMMs and run on other units. The exponentials are
// hidden in two ways. A warpgroup computes one step's weights while it multiplies the previous step's weights by their
// values. The two warpgroups also issue their GEMMs in ping-pong.
//
// The steps go from the last key that a tile sees down to the first. The ragged step thus reaches below key 0, where
// TMA supplies zeros, and nothing past a batch's length is ever loaded.
//
// Holding the queries in registers made an H100 no faster.
#pragma once

#include "kernels/attention/staged_addends.hpp"
#include "kernels/attention/wgmma_problem.hpp"
#include "kernels/core/dependent_launch.hpp"

namespace gantry::detail::sm90 {

/// Returns the keys that any query of a tile sees.
template <score_path Path>
__device__ __forceinline__ key_range keys_seen(const attention& problem, const mask_bounds& bounds,
                                               const query_place& tile) {
  const key_range seen = bounds.seen_by(tile.position, tile.position + tile_queries - 1);
  if (Path == score_path::plain || !problem.mask.addends.exists()) return seen;
  const mask_span span = problem.mask.span_of(tile.batch, tile.head, tile.position, tile_queries);
  const int first = max(seen.first, span.first), end = min(seen.end, span.end);
  const int aligned_end = (end + problem.mask.aligned_keys - 1) & -problem.mask.aligned_keys;
  return {first, first < end ? min(aligned_end, bounds.keys) : end};
}

/// The pipeline holds keys and values in the order of their use, so the keys run one step ahead of the values.
template <int HeadDim, score_path Path>
__device__ __forceinline__ void load_tiles(const wgmma_attention& problem, attention_storage<HeadDim, Path>& shared) {
  using storage = attention_storage<HeadDim, Path>;
  pipeline_state at{storage::slots}, queries_at{1};
  query_place tile;
  for (int index = 0; problem.find_tile(index, tile); ++index) {
    const auto [key_start, key_end] = keys_seen<Path>(problem.common, problem.bounds_of(tile.batch), tile);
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

/// One warp of the two consumer warpgroups.
template <class T, int HeadDim, score_path Path>
class attending_warp {
 public:
  __device__ attending_warp(const wgmma_attention& problem, attention_storage<HeadDim, Path>& shared, int warp)
      : problem_(problem),
        shared_(shared),
        warp_(warp),
        ping_pong_{warp / 4},
        output_(problem.output.map, shared.outgoing[warp]) {}

  __device__ __forceinline__ void run() {
    ping_pong_.begin();
    query_place tile;
    for (int index = 0; problem_.find_tile(index, tile); ++index) attend(tile, index);
    output_.drain();
    __syncwarp();
    if (shared_.spoiled_tiles[warp_] != 0) [[unlikely]]
      attend_again();
  }

 private:
  using storage = attention_storage<HeadDim, Path>;
  using layout = chained_mma<mma_sync_core>;  // An accumulator lies in a warp as the sums of mma.sync do.
  using running_state = online_softmax<layout>;
  using step_scores = accumulator<float, storage::keys>;
  using step_weights = std::uint32_t[step_scores::size / 2];
  using output_sums = accumulator<float, HeadDim>;
  static constexpr bool may_vary = Path == score_path::general;

  /// Computes spoiled rows again. It runs last, so that it takes no registers from the main loop.
  __device__ __forceinline__ void attend_again() const {
    tma_store_finish();
    __syncwarp();
    query_place tile;
    for (int index = 0; problem_.find_tile(index, tile); ++index) {
      const bool is_spoiled = (shared_.spoiled_tiles[warp_] >> index % 32 & 1) != 0;
#pragma unroll 1
      for (int row = 0; is_spoiled && row < warp_rows; ++row)
        attend_exactly(problem_.common, {tile.batch, tile.head, tile.position + warp_ * warp_rows + row});
    }
  }

  __device__ __forceinline__ void attend(query_place tile, int index) {
    const attention& common = problem_.common;
    const key_range seen = keys_seen<Path>(common, problem_.bounds_of(tile.batch), tile);
    int first_key = seen.end - storage::keys;
    tile.position += warp_ * warp_rows;
    const key_range inside = problem_.bounds_of(tile.batch).seen_by_all(tile.position, tile.position + warp_rows - 1);
    const mask_span span = Path == score_path::plain
                               ? mask_span::plain()
                               : common.mask.span_of(tile.batch, tile.head, tile.position, warp_rows);
    const auto place_of = [&](int row) {
      return query_place{tile.batch, tile.head, tile.position + mma_sync_core::row_of(row)};
    };

    // The addends wait where the outputs will, so the last tile's must have left.
    using addends = staged_addends<T, false, storage::keys>;
    static_assert(sizeof(typename addends::storage) <= sizeof(shared_.outgoing[0]));
    const addends staged(common, reinterpret_cast<pack*>(shared_.outgoing[warp_]));
    const bool is_staged = Path == score_path::masked || (may_vary && common.can_stage_addends());
    const auto has_addends = [&](int from) {
      return !span.plain_keys().holds(max(from, 0), storage::keys + min(from, 0));
    };
    const auto fetch_addends = [&](int from) GANTRY_INLINE_LAMBDA {
      if (is_staged && from + storage::keys > seen.first && has_addends(from)) staged.fetch(tile, from);
    };
    if (is_staged) output_.drain();
    fetch_addends(first_key);

    const bool scales_first = Path == score_path::masked || (may_vary && common.scales_first);
    const bool drops = may_vary && common.variant.drops();
    const auto drawn = drops ? draws_for<layout>(common, place_of) : std::array<std::uint32_t, layout::rows>{};
    running_state softmax(scales_first ? 1 : common.scale);
    output_sums sums{};
    step_scores scores;
    step_weights weights;
    const auto weigh = [&](unsigned keys_slot) GANTRY_INLINE_LAMBDA {
      shared_.kv_pipeline.release(keys_slot);
      if (first_key <= seen.first) shared_.query_pipeline.release(0);
      if (scales_first) {
        scale_scores<layout, may_vary>(scores.values, common, problem_.bounds_of(tile.batch), first_key, place_of);
        if (has_addends(first_key)) {
          if (is_staged) staged.add_to(scores.values, inside.holds(first_key, storage::keys));
          if constexpr (may_vary) {
            if (!is_staged) add_addends<layout>(scores.values, common, first_key, place_of);
          }
        }
        fetch_addends(first_key - storage::keys);
      }
      if (!inside.holds(first_key, storage::keys)) [[unlikely]]
        apply_bounds<layout>(scores.values, problem_.bounds_of(tile.batch), first_key, place_of);
      const auto factors = softmax.fold(scores.values);
      if (drops) drop_weights<layout>(scores.values, common, first_key, drawn);
      return factors;
    };

    if (seen.first < seen.end) {
      shared_.query_pipeline.wait(queries_at_);
      queries_at_.advance();
      unsigned slot = await_slot();

      // The first step has no sums to add. Only the plain path is short enough to have a copy of its code for that.
      if constexpr (Path == score_path::plain) {
        ping_pong_.await();
        start_scores(scores, slot);
        ping_pong_.pass();
        scores.wait_for_all();
        weigh(slot);
        round_weights(scores, weights);
        slot = await_slot();
      }
#pragma unroll 1
      for (bool is_first = Path != score_path::plain; is_first || first_key > seen.first; is_first = false) {
        if (!is_first) first_key -= storage::keys;
        ping_pong_.await();
        start_scores(scores, slot);
        const unsigned values_slot = is_first ? 0 : await_slot();
        is_first ? wgmma_commit() : start_sums(sums, weights, values_slot);  // So that every step waits alike.
        ping_pong_.pass();

        wgmma_wait<1>();
        pin(scores.values);
        const auto factors = weigh(slot);
        pin(scores.values);
        slot = await_slot();  // Its loop also keeps ptxas from moving the next wait above the exponentials.
        sums.wait_for_all();
        if (!is_first) shared_.kv_pipeline.release(values_slot);
        round_weights(scores, weights);
        // Once a row has met some keys, its maximum seldom grows.
        if (__any_sync(~0u, factors[0] != 1 || factors[1] != 1)) running_state::shrink(sums.values, factors);
        pin(sums.values);
      }

      start_sums(sums, weights, slot);
      sums.wait_for_all();
      shared_.kv_pipeline.release(slot);
    }

    const mask_bounds bounds = problem_.bounds_of(tile.batch);
    const auto normalisers = run_of<normaliser, layout::rows>([&](int row) {
      return normaliser(softmax.total(row, sums.values), softmax.row_maximum(row), common, bounds, place_of(row));
    });
    if (normalisers[0].is_spoiled || normalisers[1].is_spoiled)
      atomicOr(&shared_.spoiled_tiles[warp_], 1u << index % 32);
#pragma unroll
    for (int row = 0; row < layout::rows; ++row) {
      if (mma_sync_core::chunk() == 0 && place_of(row).position < bounds.stored_queries)
        normalisers[row].store_log_sum_exp(common, place_of(row));
    }
#pragma unroll
    for (int piece = 0; piece < storage::across; ++piece) {
      if (tile.position >= bounds.stored_queries || 64 * piece >= common.value_dim) break;
      const auto output_at = [&](int i) { return normalisers[layout::held_row(i)](sums.values[32 * piece + i]); };
      store_rows(output_, rounded_as<T>(common, output_at), problem_.output, common.output, tile,
                 bounds.stored_queries - tile.position, 64 * piece, common.value_dim);
    }
  }

  __device__ __forceinline__ void start_scores(step_scores& scores, unsigned slot) const {
    const box_address queries(shared_.queries[ping_pong_.own]), keys(shared_.ring[slot]);
    with_half<T>(problem_.common, [&]<class U>() GANTRY_INLINE_LAMBDA {
      wgmma_fence();
#pragma unroll
      for (int slice = 0; slice < HeadDim / 16; ++slice) {
        const int box = slice / slices_per_box;
        scores.template multiply_add<storage::keys, data_type_of<U>, data_type_of<U>, true, true>(
            (queries + box).describe<true>(slice % slices_per_box),
            (keys + box * storage::down).template describe<true>(slice % slices_per_box), slice > 0);
      }
      wgmma_commit();
    });
  }

  __device__ __forceinline__ void start_sums(output_sums& sums, const step_weights& weights, unsigned slot) const {
    const box_address values(shared_.ring[slot]);
    with_half<T>(problem_.common, [&]<class U>() GANTRY_INLINE_LAMBDA {
      wgmma_fence();
#pragma unroll
      for (int slice = 0; slice < storage::keys / 16; ++slice) {
        sums.template multiply_add_held<data_type_of<U>, false>(
            weights + 4 * slice,
            (values + slice / slices_per_box * storage::across).template describe<false>(slice % slices_per_box));
      }
      wgmma_commit();
    });
  }

  __device__ __forceinline__ void round_weights(const step_scores& scores, step_weights& weights) const {
    with_half<T>(problem_.common, [&]<class U>() GANTRY_INLINE_LAMBDA {
#pragma unroll
      for (int i = 0; i < step_scores::size / 2; ++i)
        weights[i] = narrow_pair<U>(scores.values[2 * i], scores.values[2 * i + 1]);
    });
    pin(weights);
  }

  __device__ __forceinline__ unsigned await_slot() {
    const unsigned slot = at_.stage;
    shared_.kv_pipeline.wait(at_);
    at_.advance();
    return slot;
  }

  const wgmma_attention& problem_;
  storage& shared_;
  int warp_;
  ping_pong ping_pong_;
  tma_store_buffer output_;
  pipeline_state at_{storage::slots}, queries_at_{1};
};

template <class T, int HeadDim, score_path Path>
__global__ void __launch_bounds__(3 * warpgroup_threads, 1)
    flash_attention_wgmma(const __grid_constant__ wgmma_attention problem) {
  extern __shared__ operand_box aligned_boxes[];
  auto& shared = *reinterpret_cast<attention_storage<HeadDim, Path>*>(aligned_boxes);

  if (threadIdx.x == 0) {
    shared.query_pipeline.initialise(0, 1, attending_warps);
    for (int slot = 0; slot < attention_storage<HeadDim, Path>::slots; ++slot)
      shared.kv_pipeline.initialise(slot, 1, attending_warps);
    for (std::uint32_t& each : shared.spoiled_tiles) each = 0;
    mbarrier::publish();
  }
  if (threadIdx.x == 32) {
    prefetch(problem.key.map);
    prefetch(problem.query.map);
    prefetch(problem.value.map);
    prefetch(problem.output.map);
  }
  block_sync();
  wait_and_allow_next_launch();

  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp < 4) {
    shrink_registers<40>();
    if (warp == 0 && is_elected()) load_tiles<HeadDim, Path>(problem, shared);
  } else {
    grow_registers<232>();
    attending_warp<T, HeadDim, Path>(problem, shared, warp - 4).run();
  }
}

}  // namespace gantry::detail::sm90
