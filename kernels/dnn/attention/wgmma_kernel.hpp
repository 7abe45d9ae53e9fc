// Attention on Hopper.
//
// A block is three warpgroups. The first loads by TMA, and the other two have 64 queries each. A step is two products
// and the exponentials between them, which take half as long as the products and run on other units. So they are
// hidden twice over: a warpgroup works out one step's weights while it multiplies the last step's by their values, and
// the two warpgroups take turns to issue their products.
//
// Steps go from the last key that a tile sees down to the first. The ragged one thus reaches below key 0, where TMA
// supplies zeros, and nothing past a batch's length is ever loaded.
#pragma once

#include "kernels/core/primitives/chained_products.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/dnn/attention/wgmma_problem.hpp"

namespace gantry::detail::hopper {

/// The ring holds keys and values in the order of their use: the keys run one step ahead.
template <int Width>
__device__ __forceinline__ void load_tiles(const wgmma_attention& problem, attention_storage<Width>& shared) {
  using storage = attention_storage<Width>;
  ring_position at{storage::slots};
  unsigned queries_parity = 1;
  query_place tile;
  for (int turn = 0; problem.find_tile(turn, tile); ++turn) {
    const int key_end = problem.common.sight_of(tile.batch).end_for(tile.position, tile.position + tile_queries - 1);
    if (key_end == 0) continue;
    const int key_head = tile.head / problem.common.group;
    const auto load_step = [&](const mapped_heads& from, int first_key, bool are_values) {
      shared.drained[at.stage].wait(at.parity ^ 1);
      shared.filled[at.stage].arrive_expecting(sizeof(shared.ring[0]));
#pragma unroll
      for (int box = 0; box < storage::across * storage::down; ++box) {
        const int across = are_values ? box % storage::across : box / storage::down;
        const int down = are_values ? box / storage::across : box % storage::down;
        load_box(&shared.ring[at.stage][box], from.map,
                 {64 * across, first_key + 64 * down, from.coordinate(tile.batch, key_head)}, shared.filled[at.stage]);
      }
      at.advance();
    };

    load_step(problem.key, key_end - storage::keys, false);
    shared.queries_drained.wait(queries_parity);
    queries_parity ^= 1;
    shared.queries_filled.arrive_expecting(sizeof(shared.queries));
#pragma unroll
    for (int box = 0; box < 2 * storage::across; ++box) {
      const int half = box / storage::across, across = box % storage::across;
      load_box(&shared.queries[half][across], problem.query.map,
               {64 * across, tile.position + 64 * half, problem.query.coordinate(tile.batch, tile.head)},
               shared.queries_filled);
    }
#pragma unroll 1
    for (int end = key_end; end > 0; end -= storage::keys) {
      if (end > storage::keys) load_step(problem.key, end - 2 * storage::keys, false);
      load_step(problem.value, end - storage::keys, true);
    }
  }
}

/// One warp of the two warpgroups that multiply.
template <class T, int Width>
class attending_warp {
 public:
  __device__ attending_warp(const wgmma_attention& problem, attention_storage<Width>& shared, int warp)
      : problem_(problem),
        shared_(shared),
        warp_(warp),
        turns_{warp / 4},
        output_(problem.output.map, shared.outgoing[warp]) {}

  __device__ __forceinline__ void run() {
    turns_.begin();
    query_place tile;
    for (int turn = 0; problem_.find_tile(turn, tile); ++turn) attend(tile, turn);
    output_.drain();
    __syncwarp();
    if (shared_.spoiled_turns[warp_] != 0) [[unlikely]]
      attend_again();
  }

 private:
  using storage = attention_storage<Width>;
  using layout = chained_products<mma_sync_core>;  // An accumulator lies in a warp as the sums of mma.sync do.
  using softmax_state = running_softmax<layout>;
  using step_scores = accumulator<float, storage::keys>;
  using step_weights = std::uint32_t[step_scores::size / 2];
  using output_sums = accumulator<float, Width>;

  /// It comes last, so that it takes no registers from the main loop.
  __device__ __forceinline__ void attend_again() const {
    finish_stores();
    __syncwarp();
    query_place tile;
    for (int turn = 0; problem_.find_tile(turn, tile); ++turn) {
      const bool is_spoiled = (shared_.spoiled_turns[warp_] >> turn % 32 & 1) != 0;
#pragma unroll 1
      for (int row = 0; is_spoiled && row < warp_rows; ++row)
        attend_exactly(problem_.common, {tile.batch, tile.head, tile.position + warp_ * warp_rows + row});
    }
  }

  __device__ __forceinline__ void attend(query_place tile, int turn) {
    const attention& common = problem_.common;
    const sight seen = common.sight_of(tile.batch);
    int first_key = seen.end_for(tile.position, tile.position + tile_queries - 1) - storage::keys;
    tile.position += warp_ * warp_rows;
    const int unmasked_end = common.scales_first ? 0 : seen.end_for(tile.position);
    const auto place_of = [&](int row) {
      return query_place{tile.batch, tile.head, tile.position + mma_sync_core::line_of(row)};
    };

    softmax_state softmax(common);
    output_sums sums{};
    step_scores scores;
    step_weights weights;
    const auto weigh = [&](unsigned keys_slot) GANTRY_INLINE_LAMBDA {
      release(shared_.drained[keys_slot]);
      if (first_key <= 0) release(shared_.queries_drained);
      if (first_key < 0 || first_key + storage::keys > unmasked_end)
        mask_scores<layout>(scores.values, common, seen, first_key, place_of);
      return softmax.fold(scores.values);
    };

    if (first_key > -storage::keys) {
      shared_.queries_filled.wait(queries_parity_);
      queries_parity_ ^= 1;
      unsigned slot = await_slot();
      turns_.await();
      start_scores(scores, slot);
      turns_.pass();
      scores.wait_for_all();
      weigh(slot);
      round_weights(scores, weights);
      slot = await_slot();

#pragma unroll 1
      while (first_key > 0) {
        first_key -= storage::keys;
        turns_.await();
        start_scores(scores, slot);
        const unsigned values_slot = await_slot();
        start_sums(sums, weights, values_slot);
        turns_.pass();

        wait_for_previous_batch();
        pin(scores.values);
        const auto factors = weigh(slot);
        pin(scores.values);
        slot = await_slot();  // Its loop also keeps ptxas from moving the next wait above the exponentials.
        sums.wait_for_all();
        release(shared_.drained[values_slot]);
        round_weights(scores, weights);
        softmax_state::shrink(sums.values, factors);
        pin(sums.values);
      }

      start_sums(sums, weights, slot);
      sums.wait_for_all();
      release(shared_.drained[slot]);
    }

    const auto normalisers = run_of<normaliser, layout::rows>(
        [&](int row) { return normaliser(softmax.total(row, sums.values), common, seen, place_of(row).position); });
    if (normalisers[0].is_spoiled || normalisers[1].is_spoiled)
      atomicOr(&shared_.spoiled_turns[warp_], 1u << turn % 32);
#pragma unroll
    for (int piece = 0; piece < storage::across; ++piece) {
      if (tile.position >= common.queries || 64 * piece >= common.value_width) break;
      output_.send(rounded<T>([&](int i) { return normalisers[layout::held_row(i)](sums.values[32 * piece + i]); }),
                   {64 * piece, tile.position, problem_.output.coordinate(tile.batch, tile.head)});
    }
  }

  __device__ __forceinline__ void start_scores(step_scores& scores, unsigned slot) const {
    const box_address queries(shared_.queries[turns_.own]), keys(shared_.ring[slot]);
    begin_batch();
#pragma unroll
    for (int slice = 0; slice < Width / 16; ++slice) {
      const int box = slice / slices_per_box;
      scores.template multiply_add<storage::keys, data_type_of<T>, data_type_of<T>, true, true>(
          (queries + box).describe<true>(slice % slices_per_box),
          (keys + box * storage::down).template describe<true>(slice % slices_per_box), slice > 0);
    }
    end_batch();
  }

  __device__ __forceinline__ void start_sums(output_sums& sums, const step_weights& weights, unsigned slot) const {
    const box_address values(shared_.ring[slot]);
    begin_batch();
#pragma unroll
    for (int slice = 0; slice < storage::keys / 16; ++slice) {
      sums.template multiply_add_held<data_type_of<T>, false>(
          weights + 4 * slice,
          (values + slice / slices_per_box * storage::across).template describe<false>(slice % slices_per_box));
    }
    end_batch();
  }

  __device__ __forceinline__ static void round_weights(const step_scores& scores, step_weights& weights) {
#pragma unroll
    for (int i = 0; i < step_scores::size / 2; ++i)
      weights[i] = narrow_pair<T>(scores.values[2 * i], scores.values[2 * i + 1]);
    pin(weights);
  }

  __device__ __forceinline__ unsigned await_slot() {
    const unsigned slot = at_.stage;
    shared_.filled[slot].wait(at_.parity);
    at_.advance();
    return slot;
  }

  __device__ __forceinline__ static void release(mbarrier& drained) {
    if (threadIdx.x % 32 == 0) drained.arrive();
  }

  const wgmma_attention& problem_;
  storage& shared_;
  int warp_;
  alternation turns_;
  outgoing_boxes output_;
  ring_position at_{storage::slots};
  unsigned queries_parity_ = 0;
};

template <class T, int Width>
__global__ void __launch_bounds__(3 * warpgroup_threads, 1)
    attend_by_wgmma(const __grid_constant__ wgmma_attention problem) {
  extern __shared__ operand_box aligned_boxes[];
  auto& shared = *reinterpret_cast<attention_storage<Width>*>(aligned_boxes);

  if (threadIdx.x == 0) {
    shared.queries_filled.initialise(1);
    shared.queries_drained.initialise(attending_warps);
    for (mbarrier& each : shared.filled) each.initialise(1);
    for (mbarrier& each : shared.drained) each.initialise(attending_warps);
    for (std::uint32_t& each : shared.spoiled_turns) each = 0;
    mbarrier::publish();
  }
  if (threadIdx.x == 32) {
    prefetch(problem.key.map);
    prefetch(problem.query.map);
    prefetch(problem.value.map);
    prefetch(problem.output.map);
  }
  block_sync();
  take_turn();

  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp < 4) {
    shrink_registers<40>();
    if (warp == 0 && is_elected()) load_tiles(problem, shared);
  } else {
    grow_registers<232>();
    attending_warp<T, Width>(problem, shared, warp - 4).run();
  }
}

}  // namespace gantry::detail::hopper
