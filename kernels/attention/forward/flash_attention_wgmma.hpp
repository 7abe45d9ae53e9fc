// FlashAttention-3 on Hopper.
//
// A block's first warpgroup loads by TMA. A crew of two others takes a tile, with 64 queries each. A step is two GEMMs
// and the exponentials between them, which take half as long as the GEMMs and run on other units. The exponentials are
// hidden in two ways. A warpgroup computes one step's weights while it multiplies the previous step's weights by their
// values. The two warpgroups also issue their GEMMs in ping-pong.
//
// The steps go from the last key that a tile sees down to the first. The ragged step thus reaches below key 0, where
// TMA supplies zeros, and nothing past a batch's length is ever loaded.
//
// With heads of up to 64, a block has two crews. Their 112 registers a thread are the fewest that keep the GEMMs
// asynchronous, and two blocks of one crew would have only 104.
//
// Holding the queries in registers made an H100 no faster.
#pragma once

#include "kernels/attention/forward/wgmma_loader.hpp"
#include "kernels/attention/staged_addends.hpp"
#include "kernels/core/dependent_launch.hpp"

namespace gantry::detail::sm90 {

/// One warp of a crew.
template <class T, int HeadDim, score_path Path>
class attending_warp {
 public:
  __device__ attending_warp(const wgmma_attention& problem, attention_storage<HeadDim, Path>& shared, int crew,
                            int warp)
      : problem_(problem),
        shared_(shared),
        crew_(crew),
        warp_(warp),
        ping_pong_{warp / 4, crew},
        output_(problem.output.map, shared.outgoing[warp]) {}

  __device__ __forceinline__ void run() {
    ping_pong_.begin();
    query_place tile;
    for (int index = 0; problem_.find_tile(crew_, index, tile); ++index) attend(tile, index);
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
  static constexpr int crews = storage::crews;
  static constexpr bool may_vary = Path == score_path::general;

  /// Computes spoiled rows again. It runs last, so that it takes no registers from the main loop.
  __device__ __forceinline__ void attend_again() const {
    tma_store_finish();
    __syncwarp();
    query_place tile;
    for (int index = 0; problem_.find_tile(crew_, index, tile); ++index) {
      const bool is_spoiled =
          (shared_.spoiled_tiles[warp_] >> index % 32 & 1) != 0 && (crew_ == 0 || !is_halved(index));
#pragma unroll 1
      for (int row = 0; is_spoiled && row < warp_rows; ++row)
        attend_exactly(problem_.common, {tile.batch, tile.head, tile.position + warp_ * warp_rows + row});
    }
  }

  __device__ __forceinline__ void attend(query_place tile, int index) {
    const attention& common = problem_.common;
    const key_range seen =
        share_of<storage>(keys_seen<Path>(common, problem_.bounds_of(tile.batch), tile), problem_, crew_, index);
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
    const auto weigh = [&](unsigned keys_slot, bool are_moderate = false) GANTRY_INLINE_LAMBDA {
      shared_.kv_pipeline.release(keys_slot);
      if (first_key <= seen.first) shared_.query_pipeline.release(0);
      if (scales_first) {
        scale_scores<layout, may_vary>(scores.values, common, problem_.bounds_of(tile.batch), first_key, place_of);
        if (has_addends(first_key)) {
          if (are_moderate && !inside.holds(first_key, storage::keys)) [[unlikely]]
            spoil_overflows(scores.values);
          if (is_staged) staged.add_to(scores.values, are_moderate);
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
        const bool are_moderate = is_staged && has_addends(first_key) && staged.land();
        const unsigned values_slot = is_first ? 0 : await_slot();
        is_first ? wgmma_commit() : start_sums(sums, weights, values_slot);  // So that every step waits alike.
        ping_pong_.pass();

        wgmma_wait<1>();
        pin(scores.values);
        const auto factors = weigh(slot, are_moderate);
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

    if (is_halved(index)) {
      merge_halves(softmax, sums);
      if (crew_ > 0) return;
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

  [[nodiscard]] __device__ bool is_halved(int index) const { return crews > 1 && index >= problem_.first_halved; }

  /// Leaves the state of all of a tile's keys with the first crew.
  __device__ __forceinline__ void merge_halves(running_state& softmax, output_sums& sums) {
    if constexpr (crews > 1) {
      storage& second = (&shared_)[1 - crew_];
      const int lane = mma_sync_core::lane();
      float4* const quads = reinterpret_cast<float4*>(second.outgoing[warp_]) + lane;
      float4& of_rows = second.row_states[warp_][lane];
      static_assert(32 * sizeof(sums.values) <= sizeof(second.outgoing[0]));
      if (crew_ > 0) {
        output_.drain();
        __syncwarp();
#pragma unroll
        for (int i = 0; i < sums.size; i += 4)
          quads[8 * i] = {sums.values[i], sums.values[i + 1], sums.values[i + 2], sums.values[i + 3]};
        of_rows = std::bit_cast<float4>(softmax.states());
      }
      warpgroups_sync<2 * crews>();
      if (crew_ == 0) {
        softmax.merge(sums.values, std::bit_cast<typename running_state::row_states>(of_rows),
                      [&](int i) { return reinterpret_cast<const float*>(&quads[i / 4 * 32])[i % 4]; });
      }
      warpgroups_sync<2 * crews>();
    }
  }

  __device__ __forceinline__ void start_scores(step_scores& scores, unsigned slot) const {
    constexpr bool may_stop_short = Path == score_path::masked || (Path == score_path::plain && HeadDim != 128);
    sm90::start_scores<T, HeadDim, may_stop_short>(scores, problem_.common,
                                                   box_address(shared_.queries[ping_pong_.own]),
                                                   box_address(shared_.ring[slot]), problem_.common.head_dim);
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
  int crew_, warp_;
  ping_pong ping_pong_;
  tma_store_buffer output_;
  pipeline_state at_{storage::slots}, queries_at_{1};
};

template <class Storage>
inline constexpr int attention_threads = (1 + 2 * Storage::crews) * warpgroup_threads;

template <class T, int HeadDim, score_path Path>
__global__ void __launch_bounds__(attention_threads<attention_storage<HeadDim, Path>>, 1)
    flash_attention_wgmma(const __grid_constant__ wgmma_attention problem) {
  using storage = attention_storage<HeadDim, Path>;
  constexpr int crews = storage::crews;
  extern __shared__ operand_box aligned_boxes[];
  storage* const of_crews = reinterpret_cast<storage*>(aligned_boxes);
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);

  if (warp < crews && is_elected()) {
    storage& shared = of_crews[warp];
    shared.query_pipeline.initialise(0, 1, attending_warps);
    for (int slot = 0; slot < storage::slots; ++slot) shared.kv_pipeline.initialise(slot, 1, attending_warps);
    for (std::uint32_t& each : shared.spoiled_tiles) each = 0;
    mbarrier::publish();
  }
  if (warp == crews && is_elected()) {
    prefetch(problem.key.map);
    prefetch(problem.query.map);
    prefetch(problem.value.map);
    prefetch(problem.output.map);
  }
  block_sync();
  wait_and_allow_next_launch();

  if (warp < 4) {
    shrink_registers<crews == 1 ? 40 : 32>();
    const int crew = crews == 1 ? 0 : warp;
    if (warp < crews && is_elected()) load_tiles<HeadDim, Path>(problem, of_crews[crew], crew);
  } else {
    grow_registers<crews == 1 ? 232 : 112>();
    const int crew = crews == 1 ? 0 : (warp - 4) / attending_warps;
    attending_warp<T, HeadDim, Path>(problem, of_crews[crew], crew, warp - 4 - crew * attending_warps).run();
  }
}

}  // namespace gantry::detail::sm90
