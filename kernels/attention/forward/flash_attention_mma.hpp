// FlashAttention on mma.sync and MFMA, which is also the kernel for decoding and for a paged cache.
//
// A warp has 16 rows. In grouped-query attention they come from all the query heads that share a key-value head, so
// those keys are read once. With few rows, the warps of a block split the keys instead, and so do the blocks of a
// cluster. Their softmax states are merged through distributed shared memory, which takes no workspace and no second
// launch. Where clusters cannot fill the device, or the sequences' lengths may differ, more blocks split the keys, and
// a second kernel merges their states.
#pragma once

#include "kernels/arch/common/chained_mma.hpp"
#include "kernels/arch/sm80/cp_async_pipeline.hpp"
#include "kernels/attention/forward/head_rows.hpp"
#include "kernels/attention/forward/mma_problem.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

/// Brings a piece's keys and values to shared memory, stage by stage.
///
/// Loads return in order, so one of a page number would wait behind all the copies in flight. The numbers therefore
/// take the pipeline too, as many stages ahead of their keys as those are of their use.
template <int HeadDim>
class kv_loader {
 public:
  __device__ kv_loader(const mma_attention& problem, const grouped_rows& tile, const key_piece& piece)
      : problem_(problem), kv_(problem.common.kv), tile_(tile), piece_(piece) {}

  __device__ static head_rows<HeadDim> rows_at(int row) { return {shared_memory<pack>() + row * (HeadDim / 8)}; }

  /// Call this before the first refill.
  __device__ __forceinline__ void fetch_first_numbers() const {
    if (!kv_.table.exists()) return;
    for (int i = static_cast<int>(threadIdx.x); i < (problem_.stages - 1) * problem_.stage_keys;
         i += static_cast<int>(blockDim.x)) {
      if (piece_.first_key + i < piece_.end_key)
        numbers_of(0)[i] = kv_.table.number_for(tile_.batch, piece_.first_key + i);
    }
    block_sync();
  }

  /// Returns whether this thread has met a number that is no page.
  __device__ __forceinline__ bool refill(int step, int stage) const {
    const attention& common = problem_.common;
    const int first_key = first_key_of(step), present = piece_.end_key - first_key;
    const int* const numbers = numbers_of(step);
    const auto copy = [&](const matrix_view& view, int head_dim, int first_row) GANTRY_INLINE_LAMBDA {
      const std::int64_t start = start_of_row(view, tile_.batch, tile_.key_head, first_key);
      if constexpr (!head_cut<HeadDim>::is_wide) {
        if (!kv_.table.exists())
          return rows_at(first_row).start_strided_copy(view, rows_in(step), present, head_dim, start);
        if (head_rows<HeadDim>::are_whole(view, rows_in(step), present, head_dim)) {
          return rows_at(first_row).start_whole_copy(view, rows_in(step), [&](int row) {
            return kv_.table.row_in(view, numbers[row], tile_.key_head, first_key + row);
          });
        }
      }
      rows_at(first_row).start_copy(view, rows_in(step), present, head_dim, [&](int row) {
        return kv_.table.exists() ? kv_.table.row_in(view, numbers[row], tile_.key_head, first_key + row)
                                  : start + row * view.row_stride;
      });
    };
    copy(kv_.key, common.head_dim, stage);
    if (!problem_.are_values_in_keys) copy(kv_.value, common.value_dim, stage + problem_.stage_keys);
    if (!kv_.table.exists()) return false;

    const int own = static_cast<int>(threadIdx.x), later = step + problem_.stages - 1;
    if (own >= problem_.stage_keys) return false;
    if (first_key_of(later) + own < piece_.end_key)
      start_element_copy(numbers_of(later) + own, &kv_.table.number_for(tile_.batch, first_key_of(later) + own), true);
    return own < present && !kv_.table.is_page(numbers[own]);
  }

  /// Converts the 8-bit floats of a stage that has landed.
  template <class T>
  __device__ __forceinline__ void widen(int step, int stage) const {
#pragma unroll 1
    for (int half = 0; half < (problem_.are_values_in_keys ? 1 : 2); ++half)
      rows_at(stage + half * problem_.stage_keys).template widen<T>(problem_.common, rows_in(step));
    block_sync();
  }

  [[nodiscard]] __device__ int first_key_of(int step) const { return piece_.first_key + step * problem_.stage_keys; }

 private:
  /// They are whole slabs, or none.
  [[nodiscard]] __device__ int rows_in(int step) const {
    return min((piece_.end_key - first_key_of(step) + slab_keys - 1) & -slab_keys, problem_.stage_keys);
  }

  [[nodiscard]] __device__ int* numbers_of(int step) const {
    return reinterpret_cast<int*>(rows_at(problem_.held_rows<HeadDim>()).first) +
           (step & (problem_.numbered_stages() - 1)) * problem_.stage_keys;
  }

  const mma_attention& problem_;
  const kv_addressing& kv_;
  const grouped_rows& tile_;
  const key_piece& piece_;
};

/// Merges the states of the block's warps and, unless they go to the workspace, those of its cluster.
template <class T, int HeadDim>
__device__ __forceinline__ void merge_on_chip(const mma_attention& problem, const grouped_rows& tile,
                                              const mask_bounds& bounds, int state) {
  using cut = head_cut<HeadDim>;
  using warp_states = stored_states<cut::columns>;
  const attention& common = problem.common;
  const bool is_cluster = problem.shares.count == 0 && !problem.is_apart;
  const int blocks = is_cluster ? static_cast<int>(gridDim.x) : 1;
  const auto load = [&](int part, int row, int column) {
    const int warp =
        cut::is_wide ? column / cut::columns : row / 16 * problem.warps_deep + (part >> (__ffs(blocks) - 1));
    const warp_states* from = shared_memory<warp_states>() + warp;
    return (blocks > 1 ? this_cluster().map(from, part & (blocks - 1)) : from)->load(row % 16, column % cut::columns);
  };
  blocks > 1 ? this_cluster().sync() : block_sync();
  std::uint64_t spoiled_rows = 0;
  const split_rows states{tile.count(common, bounds, problem.height()), common.value_dim / 8,
                          blocks * problem.warps_deep, blocks, is_cluster ? static_cast<int>(blockIdx.x) : 0};
  states.merge(load, [&](int row, int column, const softmax_state<8>& merged) {
    if (state >= 0) return problem.states.store(common, state, row, column, merged);
    spoiled_rows |= store_merged<T>(common, tile, bounds, row, column, merged, warp_states::scale);
  });
  if (blocks > 1) platform::cluster_arrive_relaxed();  // No block may return while another still reads its states.
  attend_exactly(common, spoiled_rows, [&](int row) { return tile.place_of(common, row); });
  if (blocks > 1) platform::cluster_wait();
}

/// Leaves each warp's state for the piece in shared memory.
template <class Core, class T, int HeadDim>
__device__ __forceinline__ void attend_piece(const mma_attention& problem, const grouped_rows& tile,
                                             const mask_bounds& bounds, const key_piece& piece) {
  using chain = chained_mma<Core>;
  using cut = head_cut<HeadDim>;
  const attention& common = problem.common;
  const int warp = static_cast<int>(threadIdx.x / Core::lanes);
  const int first_row = cut::is_wide ? 0 : warp / problem.warps_deep * 16,
            first_chunk = cut::is_wide ? warp * cut::columns / 8 : 0;
  const auto place_of = [&](int row) { return tile.place_of(common, first_row + Core::row_of(row)); };
  const key_range plain = common.plain_keys(bounds, tile.place_of(common, first_row).position,
                                            tile.place_of(common, first_row + 15).position);
  const kv_loader<HeadDim> loader(problem, tile, piece);
  cp_async_pipeline pipeline(0, problem.stages, 2 * problem.stage_keys);
  const int ahead = pipeline.ahead();
  bool is_spoiled = false;
  const auto refill = [&](int step) GANTRY_INLINE_LAMBDA {
    is_spoiled |= loader.refill(step, pipeline.producer_stage());
    pipeline.commit();
  };

  // 1. The queries pass through the stage that is filled last, and stay in registers.
  const head_rows<HeadDim> incoming = loader.rows_at(2 * (cut::is_wide ? problem.stages : ahead) * problem.stage_keys);
  incoming.start_copy(common.query, problem.height(), tile.count(common, bounds, problem.height()), common.head_dim,
                      [&](int row) { return start_of_row(common.query, tile.place_of(common, row)); });
  pipeline.commit();
  loader.fetch_first_numbers();
#pragma unroll 1
  for (int step = 0; step < ahead; ++step, pipeline.advance()) refill(step);
  cp_async_wait(ahead);
  block_sync();
  const auto load_queries = [&](int slab) {
    return Core::template load_along_k<true>(
        [&](int row, int chunk) { return incoming.at(first_row + row, 4 * slab + chunk); });
  };
  const auto queries = run_of<typename Core::slab, cut::is_wide ? 1 : HeadDim / 32>(load_queries);

  // 2. The keys and the values, 32 at a time.
  online_softmax<chain> softmax(common);
  float sums[cut::columns / 16 * chain::per_16_columns] = {};
#pragma unroll 1
  for (int step = 0; loader.first_key_of(step) < piece.end_key; ++step, pipeline.advance()) {
    pipeline.wait();
    refill(step + ahead);
    const int stage = pipeline.consumer_stage();
    if (common.kv.key.type.has_bits(8)) loader.template widen<T>(step, stage);
#pragma unroll 1
    for (int first = warp % problem.warps_deep * slab_keys; first < problem.stage_keys;
         first += problem.warps_deep * slab_keys) {
      const int first_key = loader.first_key_of(step) + first;
      if (first_key >= piece.end_key) break;
      const head_rows<HeadDim> keys = loader.rows_at(stage + first),
                               values = loader.rows_at(stage + first +
                                                       (problem.are_values_in_keys ? 0 : problem.stage_keys));
      float scores[2 * chain::per_16_columns] = {};
      with_half<T>(common, [&]<class U>() GANTRY_INLINE_LAMBDA {
#pragma unroll
        for (int slab = 0; slab < HeadDim / 32; ++slab) {
          const typename Core::slab own = cut::is_wide ? load_queries(slab) : queries[slab % queries.size()];
#pragma unroll
          for (int key = 0; key < slab_keys; key += 16) {
            const auto pack_at = [&](int row, int chunk) { return keys.at(key + row, 4 * slab + chunk); };
            chain::template multiply_add<U>(scores, key, own, Core::template load_along_k<false>(pack_at));
          }
        }
      });
      if (!plain.holds(first_key, slab_keys)) mask_scores<chain>(scores, common, bounds, first_key, place_of);
      online_softmax<chain>::shrink(sums, softmax.fold(scores));
      if (common.variant.drops()) drop_weights<chain>(scores, common, first_key, draws_for<chain>(common, place_of));
      with_half<T>(common, [&]<class U>() GANTRY_INLINE_LAMBDA {
        const auto weights = chain::template as_slab<U>(scores);
#pragma unroll
        for (int column = 0; column < cut::columns; column += 16) {
          const auto pack_at = [&](int depth, int half) {
            return values.at(chain::column_at(depth), first_chunk + column / 8 + half);
          };
          chain::template multiply_add<U>(sums, column, weights, Core::template load_across_k<false>(pack_at));
        }
      });
    }
  }

  // 3. The softmax states overwrite the pipeline's stages. Memory is now free for the next kernel.
  allow_next_launch();
  // The warps of a wide head must agree on whether a row is spoiled, though each sees other columns of it.
  if (cut::is_wide)
    is_spoiled |= std::isnan(nan_unless_finite<sizeof sums / sizeof(float)>([&](int i) { return sums[i]; }));
  block_sync();
  if ((cut::is_wide || common.kv.table.exists()) && __syncthreads_or(is_spoiled ? 1 : 0) != 0) softmax.spoil();
  shared_memory<stored_states<cut::columns>>()[warp].template store<Core, chain>(softmax, sums);
}

template <class Core, class T, int HeadDim, mma_mode Mode>
__global__ void __launch_bounds__(most_attending_warps* Core::lanes)
    flash_attention_mma(const GANTRY_GRID_CONSTANT mma_attention given) {
  const mma_attention& problem = [&]() -> decltype(auto) {
    if constexpr (Mode == mma_mode::general) return in_place(&given);
    if constexpr (Mode != mma_mode::general) return given.template pruned<Mode>();
  }();
  const attention& common = problem.common;
  const bool is_balanced = problem.shares.count > 0;
  const auto index = static_cast<int>(index_along_yz()), splits = static_cast<int>(gridDim.x),
             split = static_cast<int>(blockIdx.x);
  if (!is_balanced && index >= grouped_rows::all_tiles(common, problem.height())) return;
  if (common.is_packed()) wait_for_previous_launch();  // Otherwise the tile is found before the wait.
  grouped_rows tile = is_balanced ? grouped_rows(0, 0, 0) : grouped_rows(common, index, problem.height());
  wait_for_previous_launch();

  share_walk walk = is_balanced ? share_walk(problem.shares) : share_walk();
  key_piece piece;
#pragma unroll 1
  while (!is_balanced || walk.advance(problem.shares, tile, piece)) {
    const mask_bounds bounds = common.bounds_of(tile.batch);
    if (!is_balanced) {
      const auto [first, end] = tile.keys_seen(common, bounds, problem.height()).share(split, splits, slab_keys);
      piece = {first, end, problem.is_apart ? index * splits + split : -1};
    }
    attend_piece<Core, T, HeadDim>(problem, tile, bounds, piece);
    merge_on_chip<T, HeadDim>(problem, tile, bounds, piece.state);
    if (!is_balanced) return;
    block_sync();
  }
}

}  // namespace gantry::detail
