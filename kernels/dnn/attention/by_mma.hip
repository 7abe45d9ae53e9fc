// Attention on mma.sync and MFMA, which is also the kernel for decoding.
//
// A warp has 16 rows, of all the query heads that share a head of keys, so those keys are read once. With few rows, the
// warps of a block share out the keys instead, and so do the blocks of a cluster. Their partial results meet in one
// another's shared memory: no workspace and no second launch.
#include "kernels/core/access.hpp"
#include "kernels/core/loaded_code.hpp"
#include "kernels/core/planning_scope.hpp"
#include "kernels/core/primitives/async_copy.hpp"
#include "kernels/core/primitives/chained_products.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/attention/running_softmax.hpp"
#include "kernels/product/step_range.hpp"

namespace gantry::detail {

constexpr int most_attending_warps = 4, slab_keys = 32;

struct mma_attention {
  int warps_down, warps_deep;  ///< Along the rows, and along the keys.
  int stage_keys, stages;      ///< A stage of the ring is that many rows of keys, and then of values.
  attention common;
};

/// Rows of `Width` elements in shared memory. Each 8 permute their packs differently, so that a column spans the banks.
template <int Width>
struct head_rows {
  static constexpr int row_packs = Width / 8;

  pack* first;

  [[nodiscard]] __device__ pack* at(unsigned row, unsigned chunk) const {
    return first + row * row_packs + (chunk ^ row % 8);
  }

  /// Of the `rows`, those from `present` on are zeros, and so are the columns from `width` on.
  template <class StartOf>
  __device__ __forceinline__ void start_copy(const matrix_view& view, int rows, int present, int width,
                                             StartOf start_of) const {
    const int chunk = static_cast<int>(threadIdx.x % row_packs), limit = 8 * chunk < width ? present : 0;
    const auto* const data = static_cast<const std::byte*>(view.data);
#pragma unroll 4
    for (int row = static_cast<int>(threadIdx.x / row_packs); row < rows;
         row += static_cast<int>(blockDim.x / row_packs)) {
      const bool exists = row < limit;
      start_partial_copy(at(row, chunk), data + (exists ? 2 * start_of(row) + 16 * chunk : 0), exists ? 16 : 0);
    }
  }
};

/// Partial sums and totals are this much smaller, so that finite ones cannot overflow where up to 64 of them meet.
constexpr float partial_scale = 1.0f / 64;

/// What one warp has found, over its share of the keys.
template <int Width>
struct alignas(16) partial_rows {
  float sums[16][Width + 8];
  float tops[16], totals[16];
};

/// Merges the partial results of the cluster, in a fixed order. A thread takes a pack of the output. Returns a bit for
/// each spoiled row whose first pack is this thread's.
template <class T, int Width>
__device__ __forceinline__ std::uint64_t merge_and_store(const mma_attention& problem, const grouped_rows& tile,
                                                         const sight& seen) {
  const attention& common = problem.common;
  const int blocks = static_cast<int>(gridDim.x), row_packs = common.value_width / 8;
  const int rows = min(common.queries * common.group - tile.first, 16 * problem.warps_down);
  std::uint64_t spoiled_rows = 0;
  for (int i = static_cast<int>(threadIdx.x * blocks + blockIdx.x); i < rows * row_packs;
       i += static_cast<int>(blockDim.x) * blocks) {
    const int row = i / row_packs, column = i % row_packs * 8;
    const partial_rows<Width>* const own = shared_memory<partial_rows<Width>>() + row / 16 * problem.warps_deep;
    float top = no_score, total = 0;
    fragment<8> sums{};
#pragma unroll 4
    for (int part = 0; part < blocks * problem.warps_deep; ++part) {
      const partial_rows<Width>* from = own + (part >> (__ffs(blocks) - 1));
      if (blocks > 1) from = this_cluster().map(from, part & (blocks - 1));
      const float its_top = from->tops[row % 16], new_top = fmaxf(top, its_top);
      const float kept = fast_exp2(top - base_for(new_top)), added = fast_exp2(its_top - base_for(new_top));
      const std::array halves{load_pack(&from->sums[row % 16][column]), load_pack(&from->sums[row % 16][column + 4])};
      sums =
          run_of<float, 8>([&](int e) { return kept * sums[e] + added * __uint_as_float(halves[e / 4].words[e % 4]); });
      total = kept * total + added * from->totals[row % 16];
      top = new_top;
    }
    const query_place at = tile.place_of(common, row);
    const normaliser normalised(total, common, seen, at.position);
    if (normalised.is_spoiled) {
      if (column == 0) spoiled_rows |= std::uint64_t{1} << row;
      continue;
    }
    store_pack_for_reuse(
        static_cast<T*>(common.output.data) + start_of_row(common.output, at.batch, at.head, at.position) + column,
        packed_access<T>::narrow(run_of<float, 8>([&](int e) { return normalised(sums[e]); })));
  }
  return spoiled_rows;
}

/// The grid's x splits the keys, and is a cluster.
template <class Core, class T, int Width>
__global__ void __launch_bounds__(most_attending_warps* Core::lanes)
    attend_by_mma(const GANTRY_GRID_CONSTANT mma_attention given) {
  using products = chained_products<Core>;
  const mma_attention& problem = in_place(&given);
  const attention& common = problem.common;
  const int height = 16 * problem.warps_down, warp = static_cast<int>(threadIdx.x / Core::lanes);
  if (index_along_yz() >= grouped_rows::all_tiles(common, height)) return;
  const grouped_rows tile(common, static_cast<int>(index_along_yz()), height);
  const int first_row = warp / problem.warps_deep * 16;
  const auto places =
      run_of<query_place, Core::packs>([&](int row) { return tile.place_of(common, first_row + Core::line_of(row)); });
  take_turn();

  const sight seen = common.sight_of(tile.batch);
  const int key_end = seen.end_for(tile.place_of(common, 0).position, tile.place_of(common, height - 1).position);
  const int unmasked_end = common.scales_first ? 0 : seen.end_for(tile.place_of(common, first_row).position);
  const step_range steps((key_end + problem.stage_keys - 1) / problem.stage_keys);
  const auto rows_at = [&](int stage, int first) {
    return head_rows<Width>{shared_memory<pack>() +
                            (2 * stage * problem.stage_keys + first) * head_rows<Width>::row_packs};
  };
  const auto refill = [&](int stage, int step) {
    const int first_key = step * problem.stage_keys, rows = step < steps.end ? problem.stage_keys : 0;
    const auto copy = [&](const matrix_view& view, int width, int first) {
      const std::int64_t start = start_of_row(view, tile.batch, tile.key_head, first_key);
      rows_at(stage, first).start_copy(view, rows, key_end - first_key, width, [&](int row) {
        return start + row * view.row_stride;
      });
    };
    copy(common.key, common.width, 0);
    copy(common.value, common.value_width, problem.stage_keys);
    end_copy_group();
  };

  // 1. The queries pass through the stage that is filled last, and stay in registers.
  const int ahead = problem.stages - 1;
  const head_rows<Width> incoming = rows_at(ahead, 0);
  incoming.start_copy(common.query, height, common.queries * common.group - tile.first, common.width, [&](int row) {
    const query_place at = tile.place_of(common, row);
    return start_of_row(common.query, at.batch, at.head, at.position);
  });
  end_copy_group();
#pragma unroll 1
  for (int stage = 0; stage < ahead; ++stage) refill(stage, steps.first + stage);
  wait_for_copies(ahead);
  block_sync();
  const auto queries = run_of<typename Core::slab, Width / 32>([&](int slab) {
    return Core::template load_along_k<true>(
        [&](int row, int chunk) { return incoming.at(first_row + row, 4 * slab + chunk); });
  });

  // 2. The keys and the values, 32 at a time.
  running_softmax<products> softmax(common);
  float sums[Width / 16 * products::per_16_columns] = {};
#pragma unroll 1
  for (int step = steps.first, stage = 0; step < steps.end; ++step, stage = stage == ahead ? 0 : stage + 1) {
    wait_for_copies(ahead - 1);
    block_sync();
    refill(stage == 0 ? ahead : stage - 1, step + ahead);
#pragma unroll 1
    for (int first = warp % problem.warps_deep * slab_keys; first < problem.stage_keys;
         first += problem.warps_deep * slab_keys) {
      const int first_key = step * problem.stage_keys + first;
      if (first_key >= key_end) break;
      const head_rows<Width> keys = rows_at(stage, first), values = rows_at(stage, problem.stage_keys + first);
      float scores[2 * products::per_16_columns] = {};
#pragma unroll
      for (int i = 0; i < Width / 16; ++i) {
        const auto pack_at = [&](int row, int chunk) { return keys.at(i % 2 * 16 + row, i / 2 * 4 + chunk); };
        products::template multiply_add<T>(scores, i % 2 * 16, queries[i / 2],
                                           Core::template load_along_k<false>(pack_at));
      }
      if (first_key + slab_keys > unmasked_end)
        mask_scores<products>(scores, common, seen, first_key, [&](int row) { return places[row]; });
      running_softmax<products>::shrink(sums, softmax.fold(scores));
      const auto weights = products::template as_slab<T>(scores);
#pragma unroll
      for (int column = 0; column < Width; column += 16) {
        const auto pack_at = [&](int depth, int half) {
          return values.at(products::column_at(depth), column / 8 + half);
        };
        products::template multiply_add<T>(sums, column, weights, Core::template load_across_k<false>(pack_at));
      }
    }
  }

  // 3. The results take the ring's place.
  block_sync();
  partial_rows<Width>& found = shared_memory<partial_rows<Width>>()[warp];
#pragma unroll
  for (int i = 0; i < Width / 16 * products::per_16_columns; ++i) {
    sums[i] *= partial_scale;
    found.sums[Core::line_of(products::held_row(i))][products::column_of(i)] = sums[i];
  }
#pragma unroll
  for (int row = 0; row < Core::packs; ++row) {
    const float total = softmax.total(row, sums);
    if (Core::chunk() != 0) continue;
    found.tops[Core::line_of(row)] = softmax.top(row);
    found.totals[Core::line_of(row)] = total * partial_scale;
  }
  gridDim.x > 1 ? this_cluster().sync() : block_sync();
  const std::uint64_t spoiled_rows = merge_and_store<T, Width>(problem, tile, seen);
  if (gridDim.x > 1) platform::cluster_arrive_relaxed();  // Nobody may return while another still reads its results.
  attend_exactly(common, spoiled_rows, [&](int row) { return tile.place_of(common, row); });
  if (gridDim.x > 1) platform::cluster_wait();
}

namespace {

template <int Width>
std::int64_t shared_bytes_of(const mma_attention& plan) {
  return std::max<std::int64_t>(plan.stages * plan.stage_keys * 4 * Width,
                                plan.warps_down * plan.warps_deep * sizeof(partial_rows<Width>));
}

/// Decoding waits for memory, and wants a long ring. With many rows, a second resident block is worth more.
template <int Width>
mma_attention block_for(const attention& shape, std::int64_t shared_limit) {
  const int rows = shape.queries * shape.group, down = rows > 32 ? 4 : rows > 16 ? 2 : 1;
  const int deep = most_attending_warps / down;
  mma_attention plan{down, deep, slab_keys * std::max(deep, 2), deep > 1 ? 3 : 2};
  while (shared_bytes_of<Width>(plan) > shared_limit) {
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

/// The count that ends soonest, where a block costs two steps more than its share.
int splits_for(const device_capabilities& device, std::int64_t tiles, std::int64_t steps) {
  const auto cost = [&](int splits) {
    return divide_up(tiles * splits, device.multiprocessors) * (divide_up(steps, splits) + 2);
  };
  int best = 1;
  for (int splits = 2; splits <= most_splits(device); splits *= 2) best = cost(splits) < cost(best) ? splits : best;
  return planning_scope::choose_blocks(&kernel_shape::splits, best, most_splits(device));
}

}  // namespace

std::optional<bound_launch<attention>> plan_attention_by_mma(const attention& shape) {
  const device_capabilities& device = capabilities();
  std::optional<bound_launch<attention>> planned;
  with_matrix_core(device, [&]<class Core>(Core) {
    planned = with_head_type(shape, [&]<class T, int Width>() {
      const mma_attention plan = block_for<Width>(shape, device.max_shared_bytes);
      const int tiles = grouped_rows::all_tiles(shape, 16 * plan.warps_down);
      const config options = clusters_along_yz(tiles, splits_for(device, tiles, divide_up(shape.keys, plan.stage_keys)))
                                 .with(block(plan.warps_down * plan.warps_deep * Core::lanes))
                                 .with(dynamic_shared(shared_bytes_of<Width>(plan)));
      return bound_launch<attention>(options, attend_by_mma<Core, T, Width>, [=](const attention& bound) {
        mma_attention problem = plan;
        problem.common = bound;
        return problem;
      });
    });
  });
  return planned;
}

}  // namespace gantry::detail
