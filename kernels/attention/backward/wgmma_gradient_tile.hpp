// One tile of attention's backward on Hopper.
//
// Two warpgroups own 64 rows each. Whether those are keys or queries, a step is the same: two GEMMs give the scores and
// their gradients, and these, rounded in registers, are the left operands of the GEMMs that add to the tile's sums.
// While one warpgroup computes weights, the other multiplies.
#pragma once

#include <variant>

#include "kernels/attention/backward/wgmma_problem.hpp"
#include "kernels/attention/staged_addends.hpp"

namespace gantry::detail::sm90 {

template <class T, int HeadDim, score_path Path, bool HasAtomics, bool MayStopShort, bool OwnsKeys>
class wgmma_gradient_tile {
  using storage = gradient_storage<HeadDim, Path, HasAtomics>;

 public:
  /// The index counts the tiles of this kind.
  __device__ wgmma_gradient_tile(const wgmma_gradient& problem, storage& shared, int index)
      : problem_(problem),
        shared_(shared),
        wants_values_(OwnsKeys && index % storage::key_passes == 1),
        tile_(tile_at(problem, index)) {}

  /// Returns the other rows that the addends let it see. A whole warp calls this.
  [[nodiscard]] __device__ __forceinline__ key_range find_seen_rows() const {
    const attention_gradient& common = problem_.common;
    const mask_spans& spans = common.mask.spans;
    if (is_plain || spans.data == nullptr) return {0, diagonal_band::unbounded};
    if constexpr (OwnsKeys) {
      key_range seen{common.queries, 0};
#pragma unroll 2
      for (int i = mma_sync_core::lane(); i < tile_.heads * spans.groups; i += 32) {
        const int query = i % spans.groups * mask_span::rows;
        const mask_span span = spans.of(tile_.batch, tile_.first_head + i / spans.groups, query);
        if (span.first < tile_.first_own + tile_queries && span.end > tile_.first_own)
          seen = {min(seen.first, query), max(seen.end, spans.groups > 1 ? query + mask_span::rows : common.queries)};
      }
      return {__reduce_min_sync(~0u, seen.first), __reduce_max_sync(~0u, seen.end)};
    } else {
      const mask_span span = common.mask.span_of(tile_.batch, tile_.own_head, tile_.first_own, tile_queries);
      return {span.first, span.end};
    }
  }

  __device__ void narrow_to(key_range seen) { tile_.narrow_to(seen.first, seen.end); }

  // One thread does these two. Only the second depends on narrow_to().

  __device__ __forceinline__ void load_own_rows(const typename storage::cursors& at) const {
    const mapped_heads* const own = OwnsKeys ? problem_.of_keys : problem_.of_queries;
    auto& own_boxes = shared_.own[at.tile.stage];
    mbarrier& has_own = shared_.has_own[at.tile.stage];
    if (tile_.first_other >= tile_.end_other) return has_own.arrive();
    has_own.arrive_expecting(sizeof(own_boxes));
#pragma unroll 1
    for (int i = 0; i < 4; ++i)
      load_rows(own_boxes[i % 2][i / 2], own[i / 2], tile_.own_head, tile_.first_own + i % 2 * 64, has_own);
  }

  __device__ __forceinline__ void load_other_rows(typename storage::cursors& at) const {
    const mapped_heads* const other = OwnsKeys ? problem_.of_queries : problem_.of_keys;
    for_each_step([&](int head, int first) {
#pragma unroll 1
      for (int i = 0; i < 2; ++i, at.rows.advance()) {
        load_rows(shared_.ring[at.rows.stage], other[i], head, first,
                  shared_.pipeline.acquire(at.rows, sizeof(shared_.ring[0])));
      }
      if constexpr (OwnsKeys) {
        constexpr int bytes = sizeof(shared_.statistics[0]);
        bulk_load(shared_.statistics[at.statistics.stage],
                  problem_.common.statistics + problem_.common.statistics_of(tile_.batch, head) + first, bytes,
                  shared_.statistics_pipeline.acquire(at.statistics, bytes));
        at.statistics.advance();
      }
    });
  }

  /// It calls `before_steps()` once its first loads are under way, and returns while its stores still are.
  template <class BeforeSteps>
  __device__ __forceinline__ void differentiate(int warp, typename storage::cursors& at,
                                                BeforeSteps before_steps) const {
    auto& own_boxes = shared_.own[at.tile.stage];
    const attention_gradient& common = problem_.common;
    const int first_row = tile_.first_own + warp * warp_rows;
    if (!HasAtomics && tile_.first_own + warp / 4 * operand_box::rows >= tile_.stored_end()) {
      before_steps();
      return skip_steps(at);
    }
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
      if constexpr (storage::has_atomics) return query_sums_adder<T, HeadDim>(shared_.query_sums, own_boxes, warp);
      if constexpr (!storage::has_atomics) return std::monostate();
    }();

    const staged_addends<T, OwnsKeys, attention_gradient::step> staged(common, shared_.addends[warp]);
    const bool is_staged = storage::may_stage_addends && (!may_vary || common.can_stage_addends());
    const auto has_addends_at = [&](step_place place) GANTRY_INLINE_LAMBDA {
      if (is_plain || !common.mask.addends.exists() || !is_step(place)) return false;
      const mask_span span =
          OwnsKeys ? common.mask.span_of(tile_.batch, place.head, place.first, attention_gradient::step) : own_span;
      return !span.plain_keys().holds(OwnsKeys ? first_row : place.first,
                                      OwnsKeys ? warp_rows : attention_gradient::step);
    };
    const auto fetch_addends = [&](step_place place) GANTRY_INLINE_LAMBDA {
      OwnsKeys ? staged.fetch({tile_.batch, place.head, place.first}, first_row)
               : staged.fetch({tile_.batch, tile_.own_head, first_row}, place.first);
    };
    bool has_addends = has_addends_at(first_step());
    if (is_staged && has_addends) fetch_addends(first_step());

    head_sums diff_own{};
    [[maybe_unused]] accumulator<float, has_two_sums ? HeadDim : 64> diff_value{};
    before_steps();
    shared_.has_own[at.tile.stage].wait(at.tile.phase);
    for_each_step([&](int head, int first) GANTRY_INLINE_LAMBDA {
      const gradient_step step{OwnsKeys ? head : tile_.own_head, first, inside.holds(first, attention_gradient::step)};
      step_scores weights, diff_scores;
      const auto start = [&](step_scores& products, int operand, int columns) GANTRY_INLINE_LAMBDA {
        const unsigned slot = await_slot(at.rows);
        start_scores<T, HeadDim, MayStopShort>(products, common, box_address(own_boxes[warp / 4][operand]),
                                               box_address(shared_.ring[slot]), columns);
        return slot;
      };
      const unsigned first_slot = start(weights, 0, common.head_dim),
                     second_slot = start(diff_scores, 1, common.value_dim);

      const step_place next = step_after({head, first});
      const bool next_has_addends = has_addends_at(next);
      const bool are_moderate = is_staged && has_addends && staged.land() && (step.is_inside || !may_vary);
      if constexpr (OwnsKeys) shared_.statistics_pipeline.wait(at.statistics);
      const auto statistics_of = [&](int i) -> const query_statistics& {
        if constexpr (OwnsKeys) return shared_.statistics[at.statistics.stage][layout::column_of(i)];
        if constexpr (!OwnsKeys) return of_own_queries[layout::held_row(i)];
      };
      const auto fetch_next_addends = [&]() GANTRY_INLINE_LAMBDA {
        has_addends = next_has_addends;
        if (is_staged && has_addends) fetch_addends(next);
      };
      if constexpr (!may_vary) {  // Its exponentials need not wait for the second GEMM.
        wgmma_wait<1>();
        pin(weights.values);
        if (has_addends) {
          if (are_moderate && !step.is_inside) [[unlikely]]
            spoil_overflows(weights.values, common.scale);
          staged.add_to(weights.values, are_moderate, [&](int i, float product, float addend, bool is_moderate) {
            return is_moderate ? fmaf(product, common.scale, fmaf(addend, log2_e, -statistics_of(i).log_sum))
                               : statistics_of(i).exponent_of(with_addend(product * common.scale, addend));
          });
        } else {  // A query that has a log_count sees no key here.
#pragma unroll
          for (int i = 0; i < step_scores::size; ++i)
            weights.values[i] = fmaf(weights.values[i], common.scale, -statistics_of(i).log_sum);
        }
        fetch_next_addends();
        exponentiate<layout>(weights.values, tile_, step, own_of);
      }
      diff_scores.wait_for_all();
      if constexpr (!OwnsKeys) shared_.pipeline.release(second_slot);
      if constexpr (may_vary) {
        pin(weights.values);
        differentiate_scores<layout>(weights.values, diff_scores.values, common, tile_, step, own_of, statistics_of,
                                     [&]() GANTRY_INLINE_LAMBDA {
                                       if (has_addends)
                                         is_staged ? staged.add_to(weights.values, are_moderate)
                                                   : add_addends<layout>(weights.values, common, tile_, step, own_of);
                                       fetch_next_addends();
                                     });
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
        shared_.statistics_pipeline.release_in_thread(at.statistics.stage);
        at.statistics.advance();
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
    tma_store_buffer outgoing(problem_.diff_query.map,
                              reinterpret_cast<output_box(*)[2]>(own_boxes[warp / 4])[warp % 4]);
    if constexpr (has_two_sums) store(diff_value, true, warp, outgoing);
    store(diff_own, wants_values_, warp, outgoing);
  }

 private:
  using layout = chained_mma<mma_sync_core>;  // An accumulator lies in a warp as the sums of mma.sync do.
  using step_scores = accumulator<float, attention_gradient::step>;
  using step_factors = std::uint32_t[step_scores::size / 2];
  using head_sums = accumulator<float, HeadDim>;
  static constexpr bool has_two_sums = OwnsKeys && storage::key_passes == 1;
  static constexpr bool is_plain = Path == score_path::plain, may_vary = Path == score_path::general;

  __device__ __forceinline__ static gradient_tile_of<OwnsKeys> tile_at(const wgmma_gradient& problem, int index) {
    const attention_gradient& common = problem.common;
    const int heads = common.batches * (OwnsKeys ? common.key_heads() : common.heads);
    const int tiles = OwnsKeys ? common.key_tiles(tile_queries) : common.query_tiles(tile_queries);
    const int own = index / (OwnsKeys ? storage::key_passes : 1);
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

  /// Lets the stages go by, for a warpgroup that has no rows.
  __device__ __forceinline__ void skip_steps(typename storage::cursors& at) const {
    for_each_step([&](int /*head*/, int /*first*/) GANTRY_INLINE_LAMBDA {
      for (int operand = 0; operand < 2; ++operand) shared_.pipeline.release(await_slot(at.rows));
      if constexpr (OwnsKeys) {
        shared_.statistics_pipeline.wait(at.statistics);
        shared_.statistics_pipeline.release_in_thread(at.statistics.stage);
        at.statistics.advance();
      }
    });
  }

  __device__ __forceinline__ void load_rows(operand_box (&to)[storage::across], const mapped_heads& from, int head,
                                            int first, mbarrier& full) const {
#pragma unroll
    for (int box = 0; box < storage::across; ++box)
      tma_load(&to[box], from.map, {64 * box, first, from.coordinate(tile_.batch, head)}, full);
  }

  __device__ __forceinline__ unsigned await_slot(pipeline_state& at) const {
    const unsigned slot = at.stage;
    shared_.pipeline.wait(at);
    at.advance();
    return slot;
  }

  template <class U>
  __device__ __forceinline__ void start_sums(head_sums& sums, const step_factors& factors, unsigned slot) const {
    const box_address right(shared_.ring[slot]);
#pragma unroll
    for (int slice = 0; slice < slices_per_box; ++slice)
      sums.template multiply_add_held<data_type_of<U>, false>(factors + 4 * slice, right.describe<false>(slice));
  }

  __device__ __forceinline__ void store(const head_sums& sums, bool are_values, int warp,
                                        tma_store_buffer& outgoing) const {
    const attention_gradient& common = problem_.common;
    const mapped_heads& to = !OwnsKeys ? problem_.diff_query : are_values ? problem_.diff_value : problem_.diff_key;
    const matrix_view& view = !OwnsKeys ? common.diff_query : are_values ? common.diff_value : common.diff_key;
    const int columns = are_values ? common.value_dim : common.head_dim;
    const float factor = are_values ? common.variant.output_scale : common.scale / log2_e;
    const query_place first{tile_.batch, tile_.own_head, tile_.first_own + warp * warp_rows};
    if (first.position >= tile_.stored_end()) return;
    check_gradient(problem_.common, sums.values);
    outgoing.aim_at(to.map);
#pragma unroll
    for (int piece = 0; piece < storage::across; ++piece) {
      if (64 * piece >= columns) break;
      store_rows(outgoing, rounded_as<T>(common, [&](int i) { return sums.values[32 * piece + i] * factor; }), to, view,
                 first, tile_.stored_end() - first.position, 64 * piece, columns);
    }
  }

  const wgmma_gradient& problem_;
  storage& shared_;
  bool wants_values_;
  gradient_tile_of<OwnsKeys> tile_;
};

}  // namespace gantry::detail::sm90
