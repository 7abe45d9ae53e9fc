// FlashAttention on mma.sync and MFMA, which is also the kernel for decoding.
//
// A warp has 16 rows. In grouped-query attention they come from all the query heads that share a key-value head, so
// those keys are read once. With few rows, the warps of a block split the keys instead, and so do the blocks of a
// cluster. Their softmax states are merged through distributed shared memory, which takes no workspace and no second
// launch. Where clusters cannot fill the device, more blocks split the keys, and a second kernel merges their states.
#include "kernels/arch/common/chained_mma.hpp"
#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/arch/sm80/cp_async_pipeline.hpp"
#include "kernels/attention/merge_states.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

constexpr int most_attending_warps = 4, slab_keys = 32, merging_threads = 128;

struct mma_attention {
  int warps_down, warps_deep;  ///< These count the warps along the rows and along the keys.
  int stage_keys, stages;      ///< A stage holds that many keys, and then as many values.
  workspace_states apart;
  attention common;

  [[nodiscard]] __device__ int rows_of(const grouped_rows& tile) const {
    return min(common.queries * common.kv.group - tile.first, 16 * warps_down);
  }
};

/// Rows of `HeadDim` elements in shared memory. They are swizzled in groups of 8, so that reading a column has no bank
/// conflict.
template <int HeadDim>
struct head_rows {
  static constexpr int row_packs = HeadDim / 8;

  pack* first;

  [[nodiscard]] __device__ pack* at(unsigned row, unsigned chunk) const {
    return first + row * row_packs + (chunk ^ row % 8);
  }

  /// Copies `rows` rows. Those from `present` on become zeros, and so do the columns from `head_dim` on.
  template <class StartOf>
  __device__ __forceinline__ void start_copy(const matrix_view& view, int rows, int present, int head_dim,
                                             StartOf start_of) const {
    const int chunk = static_cast<int>(threadIdx.x % row_packs), limit = 8 * chunk < head_dim ? present : 0;
    const auto* const data = static_cast<const std::byte*>(view.data);
#pragma unroll 4
    for (int row = static_cast<int>(threadIdx.x / row_packs); row < rows;
         row += static_cast<int>(blockDim.x / row_packs)) {
      const bool exists = row < limit;
      start_partial_copy(at(row, chunk), data + (exists ? 2 * start_of(row) + 16 * chunk : 0), exists ? 16 : 0);
    }
  }

  /// The same for rows that lie evenly from `start` on. Decoding has one warp to a scheduler, so each instruction here
  /// counts: a thread takes rows that have one swizzle, and then both of its addresses only step on.
  __device__ __forceinline__ void start_strided_copy(const matrix_view& view, int rows, int present, int head_dim,
                                                     std::int64_t start) const {
    const int chunk = static_cast<int>(threadIdx.x % row_packs), limit = 8 * chunk < head_dim ? min(present, rows) : 0;
    const int at_once = static_cast<int>(blockDim.x / row_packs), step = max(at_once, 8);
#pragma unroll 1
    for (int first_row = static_cast<int>(threadIdx.x / row_packs); first_row < step; first_row += at_once) {
      const std::byte* from =
          static_cast<const std::byte*>(view.data) + 2 * (start + first_row * view.row_stride) + 16 * chunk;
      pack* to = at(first_row, chunk);
      int row = first_row;
#pragma unroll 1
      for (; row + 3 * step < limit; row += 4 * step) {
#pragma unroll
        for (int i = 0; i < 4; ++i, to += step * row_packs, from += 2 * step * view.row_stride)
          start_copy_if(true, to, from);
      }
#pragma unroll 1
      for (; row < rows; row += step, to += step * row_packs, from += 2 * step * view.row_stride) {
        start_copy_if(row < limit, to, from);
        if (row >= limit) *to = {};
      }
    }
  }
};

/// Merges the states of the block's warps and, unless they go to the workspace, those of its cluster.
template <class T, int HeadDim>
__device__ __forceinline__ void merge_on_chip(const mma_attention& problem, const grouped_rows& tile,
                                              const mask_bounds& bounds) {
  const attention& common = problem.common;
  const bool is_apart = problem.apart.splits > 0;
  const int split = static_cast<int>(blockIdx.x), blocks = is_apart ? 1 : static_cast<int>(gridDim.x);
  const auto load = [&](int part, int row, int column) {
    const auto* from =
        shared_memory<stored_states<HeadDim>>() + row / 16 * problem.warps_deep + (part >> (__ffs(blocks) - 1));
    return (blocks > 1 ? this_cluster().map(from, part & (blocks - 1)) : from)->load(row % 16, column);
  };
  blocks > 1 ? this_cluster().sync() : block_sync();
  std::uint64_t spoiled_rows = 0;
  const split_rows states{problem.rows_of(tile), common.value_dim / 8, blocks * problem.warps_deep, blocks,
                          is_apart ? 0 : split};
  states.merge(load, [&](int row, int column, const softmax_state<8>& state) {
    if (is_apart) return problem.apart.store(common, static_cast<int>(index_along_yz()), split, row, column, state);
    spoiled_rows |= store_merged<T>(common, tile, bounds, row, column, state, stored_states<HeadDim>::scale);
  });
  if (blocks > 1) platform::cluster_arrive_relaxed();  // No block may return while another still reads its states.
  attend_exactly(common, spoiled_rows, [&](int row) { return tile.place_of(common, row); });
  if (blocks > 1) platform::cluster_wait();
}

/// The blocks along the grid's x share a tile.
template <class T>
__global__ void __launch_bounds__(merging_threads)
    merge_from_workspace(const GANTRY_GRID_CONSTANT mma_attention given) {
  const mma_attention& problem = in_place(&given);
  const attention& common = problem.common;
  const auto index = static_cast<int>(blockIdx.y);
  const grouped_rows tile(common, index, 16 * problem.warps_down);
  wait_and_allow_next_launch();

  const mask_bounds bounds = common.bounds_of(tile.batch);
  std::uint64_t spoiled_rows = 0;
  const split_rows states{problem.rows_of(tile), common.value_dim / 8, problem.apart.splits,
                          static_cast<int>(gridDim.x), static_cast<int>(blockIdx.x)};
  states.merge([&](int split, int row, int column) { return problem.apart.at(common, index, split, row, column); },
               [&](int row, int column, const softmax_state<8>& state) {
                 spoiled_rows |= store_merged<T>(common, tile, bounds, row, column, state,
                                                 stored_states<8>::scale / workspace_states::max_splits);
               });
  attend_exactly(common, spoiled_rows, [&](int row) { return tile.place_of(common, row); });
}

/// The grid's x splits the keys. It is a cluster, unless the states go to the workspace.
template <class Core, class T, int HeadDim>
__global__ void __launch_bounds__(most_attending_warps* Core::lanes)
    flash_attention_mma(const GANTRY_GRID_CONSTANT mma_attention given) {
  using chain = chained_mma<Core>;
  const mma_attention& problem = in_place(&given);
  const attention& common = problem.common;
  const int height = 16 * problem.warps_down, warp = static_cast<int>(threadIdx.x / Core::lanes);
  if (index_along_yz() >= grouped_rows::all_tiles(common, height)) return;
  const grouped_rows tile(common, static_cast<int>(index_along_yz()), height);
  const int first_row = warp / problem.warps_deep * 16;
  const auto place_at = [&](int row) { return tile.place_of(common, first_row + Core::row_of(row)); };
  const auto places = run_of<query_place, Core::packs>(place_at);  // The widest heads have no registers to keep these.
  wait_for_previous_launch();

  const mask_bounds bounds = common.bounds_of(tile.batch);
  const int all_keys = bounds.end_for(tile.place_of(common, 0).position, tile.place_of(common, height - 1).position);
  const int share = static_cast<int>((all_keys + slab_keys * gridDim.x - 1) / (slab_keys * gridDim.x)) * slab_keys;
  const int key_start = share * static_cast<int>(blockIdx.x), key_end = min(key_start + share, all_keys);
  const int unmasked_end = common.unmasked_end(bounds, tile.place_of(common, first_row).position);

  cp_async_pipeline pipeline(0, problem.stages, 2 * problem.stage_keys);
  const int ahead = pipeline.ahead();
  const auto rows_at = [&](int row) { return head_rows<HeadDim>{shared_memory<pack>() + row * (HeadDim / 8)}; };
  const auto refill = [&](int step) {
    const int first_key = key_start + step * problem.stage_keys;
    const int rows =
        min((key_end - first_key + slab_keys - 1) & -slab_keys, problem.stage_keys);  // Whole slabs, or none.
    const auto copy = [&](const matrix_view& view, int head_dim, int first) {
      rows_at(pipeline.producer_stage() + first)
          .start_strided_copy(view, rows, key_end - first_key, head_dim,
                              common.kv.rows_from(view, tile.batch, tile.key_head, first_key)(0));
    };
    copy(common.kv.key, common.head_dim, 0);
    copy(common.kv.value, common.value_dim, problem.stage_keys);
    pipeline.commit();
  };

  // 1. The queries pass through the stage that is filled last, and stay in registers.
  const head_rows<HeadDim> incoming = rows_at(2 * ahead * problem.stage_keys);
  incoming.start_copy(common.query, height, common.queries * common.kv.group - tile.first, common.head_dim,
                      [&](int row) {
                        const query_place at = tile.place_of(common, row);
                        return start_of_row(common.query, at.batch, at.head, at.position);
                      });
  pipeline.commit();
#pragma unroll 1
  for (int step = 0; step < ahead; ++step, pipeline.advance()) refill(step);
  cp_async_wait(ahead);
  block_sync();
  const auto queries = run_of<typename Core::slab, HeadDim / 32>([&](int slab) {
    return Core::template load_along_k<true>(
        [&](int row, int chunk) { return incoming.at(first_row + row, 4 * slab + chunk); });
  });

  // 2. The keys and the values, 32 at a time.
  online_softmax<chain> softmax(common);
  float sums[HeadDim / 16 * chain::per_16_columns] = {};
#pragma unroll 1
  for (int step = 0; key_start + step * problem.stage_keys < key_end; ++step, pipeline.advance()) {
    pipeline.wait();
    refill(step + ahead);
    const int stage = pipeline.consumer_stage();
#pragma unroll 1
    for (int first = warp % problem.warps_deep * slab_keys; first < problem.stage_keys;
         first += problem.warps_deep * slab_keys) {
      const int first_key = key_start + step * problem.stage_keys + first;
      if (first_key >= key_end) break;
      const head_rows<HeadDim> keys = rows_at(stage + first), values = rows_at(stage + problem.stage_keys + first);
      float scores[2 * chain::per_16_columns] = {};
#pragma unroll
      for (int i = 0; i < HeadDim / 16; ++i) {
        const auto pack_at = [&](int row, int chunk) { return keys.at(i % 2 * 16 + row, i / 2 * 4 + chunk); };
        chain::template multiply_add<T>(scores, i % 2 * 16, queries[i / 2],
                                        Core::template load_along_k<false>(pack_at));
      }
      if (first_key + slab_keys > unmasked_end)
        mask_scores<chain>(scores, common, bounds, first_key,
                           [&](int row) { return HeadDim < 256 ? places[row] : place_at(row); });
      online_softmax<chain>::shrink(sums, softmax.fold(scores));
      const auto weights = chain::template as_slab<T>(scores);
#pragma unroll
      for (int column = 0; column < HeadDim; column += 16) {
        const auto pack_at = [&](int depth, int half) { return values.at(chain::column_at(depth), column / 8 + half); };
        chain::template multiply_add<T>(sums, column, weights, Core::template load_across_k<false>(pack_at));
      }
    }
  }

  // 3. The softmax states overwrite the pipeline's stages, and are merged. Memory is now free for the next kernel.
  allow_next_launch();
  block_sync();
  shared_memory<stored_states<HeadDim>>()[warp].template store<Core, chain>(softmax, sums);
  merge_on_chip<T, HeadDim>(problem, tile, bounds);
}

namespace {

template <int HeadDim>
std::int64_t shared_bytes_of(const mma_attention& plan) {
  return std::max<std::int64_t>(plan.stages * plan.stage_keys * 4 * HeadDim,
                                plan.warps_down * plan.warps_deep * sizeof(stored_states<HeadDim>));
}

/// Decoding waits for memory, and wants more stages. With many rows, a second resident block is worth more.
template <int HeadDim>
mma_attention block_for(const attention& shape, std::int64_t shared_limit) {
  // Where one tile would be split over the whole device, two leave half as many states to merge, and the second finds
  // the keys in L2. On an H100 that saves 8% of the time for 32 rows.
  const int rows = shape.queries * shape.kv.group;
  const int down = rows > 32 ? 4 : rows > 16 && grouped_rows::all_tiles(shape, 32) > 1 ? 2 : 1;
  const int deep = most_attending_warps / down;
  mma_attention plan{down, deep, slab_keys * std::max(deep, 2), deep > 1 ? 3 : 2};
  while (shared_bytes_of<HeadDim>(plan) > shared_limit) {
    if (plan.stage_keys > slab_keys) {
      plan.stage_keys /= 2;
      plan.warps_deep = std::max(plan.warps_deep / 2, 1);
    } else if (plan.stages > 2) {
      --plan.stages;
    } else {
      plan.warps_down /= 2;
    }
  }
  return plan;
}

/// Returns the count of splits that finishes soonest. A block is taken to cost two steps more than its share of the
/// keys, and a merge through the workspace one more. Only a grid that leaves the device part empty may take that way.
int splits_for(planner& plan, const attention& shape, const mma_attention& own, int tiles) {
  const device_capabilities& device = capabilities();
  const int in_cluster = most_splits(device);
  const std::int64_t steps = divide_up(shape.keys, own.stage_keys);
  const auto cost = [&](int splits) {
    return divide_up(std::int64_t{tiles} * splits, device.multiprocessors) * (divide_up(steps, splits) + 2) +
           (splits > in_cluster ? 1 : 0);
  };
  const auto is_possible = [&](int splits) {
    return splits <= in_cluster ||
           (tiles <= device.multiprocessors / splits && splits <= workspace_states::max_splits &&
            workspace_states{splits, own.apart.tile_rows}.bytes(shape, tiles) <= plan.options.workspace_limit);
  };
  int best = 1;
  for (int splits = 2; is_possible(splits); splits += splits < in_cluster ? splits : 1)
    best = cost(splits) < cost(best) ? splits : best;
  return plan.choose_blocks(&kernel_config::splits, best, in_cluster);
}

}  // namespace

attention_launches plan_mma_attention(planner& plan, const attention& shape) {
  const device_capabilities& device = capabilities();
  return with_matrix_cores(plan.arch(), [&]<class Core>(Core, auto /*f64_core*/) {
    return with_head_type(shape, [&]<class T, int HeadDim>() {
      mma_attention own = block_for<HeadDim>(shape, device.max_shared_bytes);
      own.apart.tile_rows = std::min(shape.queries * shape.kv.group, 16 * own.warps_down);
      const int tiles = grouped_rows::all_tiles(shape, 16 * own.warps_down),
                splits = splits_for(plan, shape, own, tiles);
      if (splits > most_splits(device)) own.apart.splits = splits;
      const auto with_operands = [own](const attention& bound) {
        mma_attention problem = own;
        problem.common = bound;
        return problem;
      };
      const config split_grid =
          own.apart.splits > 0 ? config(grid(splits, tiles), cluster(1)) : clusters_along_yz(tiles, splits);
      const config options = split_grid.with(block(own.warps_down * own.warps_deep * Core::lanes),
                                             dynamic_shared(shared_bytes_of<HeadDim>(own)));
      attention_launches planned{{options, flash_attention_mma<Core, T, HeadDim>, with_operands}};
      if (own.apart.splits == 0) return planned;

      const std::int64_t lanes = own.apart.tile_rows * shape.value_dim / 8 * std::min(splits, 32);
      planned.merge.emplace(config(grid(divide_up(lanes, merging_threads), tiles), block(merging_threads)),
                            merge_from_workspace<T>, with_operands);
      planned.state_bytes = own.apart.bytes(shape, tiles);
      return planned;
    });
  });
}

}  // namespace gantry::detail
