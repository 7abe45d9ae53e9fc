// Attention's backward on Hopper.
//
// A block is three warpgroups. The first loads by TMA, and the other two own 64 rows each. Whether those are keys or
// queries, a step is the same: two GEMMs give the scores and their gradients, and these, rounded in registers, are the
// left operands of the GEMMs that add to the block's sums. While one warpgroup computes weights, the other multiplies.
#pragma once

#include <variant>

#include "kernels/attention/backward/wgmma_problem.hpp"
#include "kernels/attention/staged_addends.hpp"

namespace gantry::detail::sm90 {

template <class T, int HeadDim, score_path Path, bool HasAtomics, bool OwnsKeys>
class gradient_block {
 public:
  __device__ gradient_block(const wgmma_gradient& problem, gradient_storage<HeadDim, Path, HasAtomics>& shared,
                            std::int64_t index)
      : problem_(problem),
        shared_(shared),
        wants_values_(OwnsKeys && index % storage::key_passes == 1),
        tile_(tile_at(problem, index)) {}

  /// All threads call this, before they take their roles.
  __device__ __forceinline__ void skip_hidden_rows() {
    const attention_gradient& common = problem_.common;
    const mask_spans& spans = common.mask.spans;
    if (is_plain || spans.data == nullptr) return;
    if constexpr (OwnsKeys) {
      for (int i = static_cast<int>(threadIdx.x); i < tile_.heads * spans.groups; i += static_cast<int>(blockDim.x)) {
        const int query = i % spans.groups * mask_span::rows;
        const mask_span span = spans.of(tile_.batch, tile_.first_head + i / spans.groups, query);
        if (span.first >= tile_.first_own + tile_queries || span.end <= tile_.first_own) continue;
        atomicMin(&shared_.first_seen, query);
        atomicMax(&shared_.end_seen, spans.groups > 1 ? query + mask_span::rows : common.queries);
      }
      block_sync();
      tile_.narrow_to(shared_.first_seen, shared_.end_seen);
    } else {
      const mask_span span = common.mask.span_of(tile_.batch, tile_.own_head, tile_.first_own, tile_queries);
      tile_.narrow_to(span.first, span.end);
    }
  }

  __device__ __forceinline__ void produce() const {
    if (tile_.first_other >= tile_.end_other) return;
    const mapped_heads* const own = OwnsKeys ? problem_.of_keys : problem_.of_queries;
    const mapped_heads* const other = OwnsKeys ? problem_.of_queries : problem_.of_keys;
    const auto load = [&](operand_box(&to)[storage::across], const mapped_heads& from, int head, int first,
                          mbarrier& full) {
#pragma unroll
      for (int box = 0; box < storage::across; ++box)
        tma_load(&to[box], from.map, {64 * box, first, from.coordinate(tile_.batch, head)}, full);
    };
    shared_.has_own.arrive_expecting(sizeof(shared_.own));
#pragma unroll 1
    for (int i = 0; i < 4; ++i)
      load(shared_.own[i % 2][i / 2], own[i / 2], tile_.own_head, tile_.first_own + i % 2 * 64, shared_.has_own);

    pipeline_state at{storage::slots}, statistics_at{2};
    for_each_step([&](int head, int first) {
#pragma unroll 1
      for (int i = 0; i < 2; ++i, at.advance())
        load(shared_.ring[at.stage], other[i], head, first, shared_.pipeline.acquire(at, sizeof(shared_.ring[0])));
      if constexpr (OwnsKeys) {
        constexpr int bytes = sizeof(shared_.statistics[0]);
        bulk_load(shared_.statistics[statistics_at.stage],
                  problem_.common.statistics + problem_.common.statistics_of(tile_.batch, head) + first, bytes,
                  shared_.statistics_pipeline.acquire(statistics_at, bytes));
        statistics_at.advance();
      }
    });
  }

  __device__ __forceinline__ void consume(int warp) const {
    const attention_gradient& common = problem_.common;
    const int first_row = tile_.first_own + warp * warp_rows;
    const auto own_of = [&](int row) { return first_row + mma_sync_core::row_of(row); };
    [[maybe_unused]] std::array<query_statistics, layout::rows> of_own_queries;
    [[maybe_unused]] mask_span own_span;
    if constexpr (!OwnsKeys) {
      of_own_queries = run_of<query_statistics, layout::rows>([&](int row) {
        return common.statistics[common.statistics_of(tile_.batch, tile_.own_head) +
                                 min(own_of(row), common.padded_queries() - 1)];
      });
      if (!is_plain) own_span = common.mask.span_of(tile_.batch, tile_.own_head, first_row, warp_rows);
    }
    const key_range inside = tile_.met_by_all(first_row, first_row + warp_rows - 1);
    [[maybe_unused]] auto query_sums = [&] {
      if constexpr (storage::has_atomics) return query_sums_adder<T, HeadDim>(shared_.query_sums, shared_.own, warp);
      if constexpr (!storage::has_atomics) return std::monostate();
    }();

    const staged_addends<T, OwnsKeys, attention_gradient::step> staged(common, shared_.addends[warp]);
    const bool is_staged = storage::may_stage_addends && (!may_vary || common.can_stage_addends());
    const auto has_addends_at = [&](step_place at) GANTRY_INLINE_LAMBDA {
      if (is_plain || !common.mask.addends.exists() || !is_step(at)) return false;
      const mask_span span =
          OwnsKeys ? common.mask.span_of(tile_.batch, at.head, at.first, attention_gradient::step) : own_span;
      return !span.plain_keys().holds(OwnsKeys ? first_row : at.first, OwnsKeys ? warp_rows : attention_gradient::step);
    };
    const auto fetch_addends = [&](step_place at) GANTRY_INLINE_LAMBDA {
      OwnsKeys ? staged.fetch({tile_.batch, at.head, at.first}, first_row)
               : staged.fetch({tile_.batch, tile_.own_head, first_row}, at.first);
    };
    bool has_addends = has_addends_at(first_step());
    if (is_staged && has_addends) fetch_addends(first_step());

    head_sums diff_own{};
    [[maybe_unused]] accumulator<float, has_two_sums ? HeadDim : 64> diff_value{};
    pipeline_state at{storage::slots}, statistics_at{2};
    if (tile_.first_other < tile_.end_other) shared_.has_own.wait(0);
    for_each_step([&](int head, int first) GANTRY_INLINE_LAMBDA {
      const gradient_step step{OwnsKeys ? head : tile_.own_head, first, inside.holds(first, attention_gradient::step)};
      step_scores weights, diff_scores;
      const unsigned first_slot = await_slot(at);
      start_scores(weights, shared_.own[warp / 4][0], first_slot);
      const unsigned second_slot = await_slot(at);
      start_scores(diff_scores, shared_.own[warp / 4][1], second_slot);

      const step_place next = step_after({head, first});
      const bool next_has_addends = has_addends_at(next);
      if constexpr (OwnsKeys) shared_.statistics_pipeline.wait(statistics_at);
      const auto statistics_of = [&](int i) -> const query_statistics& {
        if constexpr (OwnsKeys) return shared_.statistics[statistics_at.stage][layout::column_of(i)];
        if constexpr (!OwnsKeys) return of_own_queries[layout::held_row(i)];
      };
      const auto add_mask = [&]() GANTRY_INLINE_LAMBDA {
        if (has_addends)
          is_staged ? staged.add_to(weights.values, step.is_inside)
                    : add_addends<layout>(weights.values, common, tile_, step, own_of);
        has_addends = next_has_addends;
        if (is_staged && has_addends) fetch_addends(next);
      };
      if constexpr (!may_vary) {  // Its exponentials need not wait for the second GEMM.
        wgmma_wait<1>();
        pin(weights.values);
#pragma unroll
        for (int i = 0; i < step_scores::size; ++i)
          weights.values[i] = is_plain ? fmaf(weights.values[i], common.scale, -statistics_of(i).log_sum)
                                       : weights.values[i] * common.scale;
        if constexpr (!is_plain) {
          add_mask();
#pragma unroll
          for (int i = 0; i < step_scores::size; ++i)
            weights.values[i] = statistics_of(i).exponent_of(weights.values[i]);
        }
        exponentiate<layout>(weights.values, tile_, step, own_of);
      }
      diff_scores.wait_for_all();
      if constexpr (!OwnsKeys) shared_.pipeline.release(second_slot);
      if constexpr (may_vary) {
        pin(weights.values);
        differentiate_scores<layout>(weights.values, diff_scores.values, common, tile_, step, own_of, statistics_of,
                                     add_mask);
      }

      step_factors of_own, of_values;
      with_half<T>(common, [&]<class U>() GANTRY_INLINE_LAMBDA {
#pragma unroll
        for (int i = 0; i < step_scores::size; i += 2) {
          const auto diff = [&](int j) {
            return !may_vary ? weights.values[j] * (diff_scores.values[j] - statistics_of(j).delta)
                             : diff_scores.values[j];
          };
          of_values[i / 2] = narrow_pair<U>(weights.values[i], weights.values[i + 1]);
          of_own[i / 2] = !has_two_sums && wants_values_ ? of_values[i / 2] : narrow_pair<U>(diff(i), diff(i + 1));
        }
      });
      pin(of_own);
      if constexpr (has_two_sums) pin(of_values);
      if constexpr (OwnsKeys) {
        shared_.statistics_pipeline.release_in_thread(statistics_at.stage);
        statistics_at.advance();
      }

      if constexpr (storage::has_atomics) query_sums.start_previous();
      with_half<T>(common, [&]<class U>() GANTRY_INLINE_LAMBDA {
        wgmma_fence();
        if constexpr (has_two_sums) start_sums<U>(diff_value, of_values, second_slot);
        start_sums<U>(diff_own, of_own, !has_two_sums && wants_values_ ? second_slot : first_slot);
        wgmma_commit();
      });
      if constexpr (storage::has_atomics) {
        query_sums.publish(of_own);
        wgmma_wait<1>();
        query_sums.add_previous(common.sums_of(common.statistics_of(tile_.batch, head) + first));
      }
      diff_own.wait_for_all();
      if constexpr (has_two_sums) pin(diff_value.values);
      shared_.pipeline.release(first_slot);
      if constexpr (OwnsKeys) shared_.pipeline.release(second_slot);
    });

    if constexpr (storage::has_atomics) {
      query_sums.start_previous();
      wgmma_wait<0>();
      query_sums.add_previous(nullptr);
    }
    storage::has_atomics ? warpgroups_sync() : warpgroup_sync(warp / 4);
    if constexpr (has_two_sums) store(diff_value, true, warp);
    store(diff_own, wants_values_, warp);
  }

 private:
  using storage = gradient_storage<HeadDim, Path, HasAtomics>;
  using layout = chained_mma<mma_sync_core>;  // An accumulator lies in a warp as the sums of mma.sync do.
  using step_scores = accumulator<float, attention_gradient::step>;
  using step_factors = std::uint32_t[step_scores::size / 2];
  using head_sums = accumulator<float, HeadDim>;
  static constexpr bool has_two_sums = OwnsKeys && storage::key_passes == 1;
  static constexpr bool is_plain = Path == score_path::plain, may_vary = Path == score_path::general;

  __device__ __forceinline__ static gradient_tile_of<OwnsKeys> tile_at(const wgmma_gradient& problem,
                                                                       std::int64_t index) {
    const attention_gradient& common = problem.common;
    const int heads = common.batches * (OwnsKeys ? common.key_heads() : common.heads);
    const int tiles = OwnsKeys ? common.key_tiles(tile_queries) : common.query_tiles(tile_queries);
    const auto own = static_cast<int>(index / (OwnsKeys ? storage::key_passes : 1));
    return {common, problem.are_heads_fastest ? own % heads : own / tiles,
            problem.are_heads_fastest ? own / heads : own % tiles, tile_queries};
  }

  struct step_place {
    int head, first;
  };

  [[nodiscard]] __device__ step_place first_step() const { return {tile_.first_head, tile_.first_other}; }
  [[nodiscard]] __device__ step_place step_after(step_place at) const {
    at.first += attention_gradient::step;
    return at.first < tile_.end_other ? at : step_place{at.head + 1, tile_.first_other};
  }
  [[nodiscard]] __device__ bool is_step(step_place at) const {
    return at.first < tile_.end_other && at.head < tile_.first_head + tile_.heads;
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_step(Visit visit) const {
#pragma unroll 1
    for (step_place at = first_step(); is_step(at); at = step_after(at)) visit(at.head, at.first);
  }

  __device__ __forceinline__ unsigned await_slot(pipeline_state& at) const {
    const unsigned slot = at.stage;
    shared_.pipeline.wait(at);
    at.advance();
    return slot;
  }

  __device__ __forceinline__ void start_scores(step_scores& scores, const operand_box* own, unsigned slot) const {
    const box_address left(own), right(shared_.ring[slot]);
    with_half<T>(problem_.common, [&]<class U>() GANTRY_INLINE_LAMBDA {
      wgmma_fence();
#pragma unroll
      for (int slice = 0; slice < HeadDim / 16; ++slice) {
        const int box = slice / slices_per_box;
        scores.template multiply_add<attention_gradient::step, data_type_of<U>, data_type_of<U>, true, true>(
            (left + box).describe<true>(slice % slices_per_box), (right + box).describe<true>(slice % slices_per_box),
            slice > 0);
      }
      wgmma_commit();
    });
  }

  template <class U>
  __device__ __forceinline__ void start_sums(head_sums& sums, const step_factors& factors, unsigned slot) const {
    const box_address right(shared_.ring[slot]);
#pragma unroll
    for (int slice = 0; slice < slices_per_box; ++slice)
      sums.template multiply_add_held<data_type_of<U>, false>(factors + 4 * slice, right.describe<false>(slice));
  }

  __device__ __forceinline__ void store(const head_sums& sums, bool are_values, int warp) const {
    const attention_gradient& common = problem_.common;
    const mapped_heads& to = !OwnsKeys ? problem_.diff_query : are_values ? problem_.diff_value : problem_.diff_key;
    const matrix_view& view = !OwnsKeys ? common.diff_query : are_values ? common.diff_value : common.diff_key;
    const int columns = are_values ? common.value_dim : common.head_dim;
    const float factor = are_values ? common.variant.output_scale : common.scale / log2_e;
    const query_place first{tile_.batch, tile_.own_head, tile_.first_own + warp * warp_rows};
    if (first.position >= tile_.stored_end()) return;
    check_gradient(problem_.common, sums.values);
    tma_store_buffer outgoing(to.map, reinterpret_cast<output_box(*)[2]>(shared_.own[warp / 4])[warp % 4]);
#pragma unroll
    for (int piece = 0; piece < storage::across; ++piece) {
      if (64 * piece >= columns) break;
      store_rows(outgoing, rounded_as<T>(common, [&](int i) { return sums.values[32 * piece + i] * factor; }), to, view,
                 first, tile_.stored_end() - first.position, 64 * piece, columns);
    }
    outgoing.drain();
  }

  const wgmma_gradient& problem_;
  storage& shared_;
  bool wants_values_;
  gradient_tile_of<OwnsKeys> tile_;
};

template <class T, int HeadDim, score_path Path, bool HasAtomics>
__global__ void __launch_bounds__(3 * warpgroup_threads, 1)
    differentiate_attention_wgmma(const __grid_constant__ wgmma_gradient problem) {
  extern __shared__ operand_box aligned_boxes[];
  using storage = gradient_storage<HeadDim, Path, HasAtomics>;
  auto& shared = *reinterpret_cast<storage*>(aligned_boxes);
  const std::int64_t index = index_along_yz();
  if (index >= problem.blocks) return;
  if (threadIdx.x == 0) {
    shared.has_own.initialise(1);
    for (int slot = 0; slot < storage::slots; ++slot) shared.pipeline.initialise(slot, 1, attending_warps);
    for (int slot = 0; slot < 2; ++slot) shared.statistics_pipeline.initialise(slot, 1, 32 * attending_warps);
    if constexpr (storage::has_atomics) {
      for (mbarrier& each : shared.query_sums.are_written) each.initialise(32 * attending_warps);
    }
    shared.first_seen = problem.common.queries;
    shared.end_seen = 0;
    mbarrier::publish();
  }
  block_sync();
  wait_and_allow_next_launch();

  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  const auto take_roles = [&](auto block) GANTRY_INLINE_LAMBDA {
    block.skip_hidden_rows();
    if (warp < 4) {
      shrink_registers<24>();
      if (warp == 0 && is_elected()) block.produce();
    } else {
      grow_registers<240>();
      block.consume(warp - 4);
    }
  };
  const std::int64_t among_keys = index - problem.first_key_block;
  if (among_keys >= 0 && among_keys < problem.key_blocks)
    return take_roles(gradient_block<T, HeadDim, Path, HasAtomics, true>(problem, shared, among_keys));
  const std::int64_t among_queries = among_keys < 0 ? index : index - problem.key_blocks;
  if constexpr (!HasAtomics)
    take_roles(gradient_block<T, HeadDim, Path, HasAtomics, false>(problem, shared, among_queries));
}

}  // namespace gantry::detail::sm90
