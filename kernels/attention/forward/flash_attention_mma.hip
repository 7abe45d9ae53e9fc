// Plans the attention kernel on mma.sync and MFMA, and merges the states that it leaves in the workspace.
#include "kernels/attention/forward/flash_attention_mma.hpp"

#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

constexpr int merging_threads = 128;

/// The blocks along the grid's x share a tile. Its y is that tile or, with shares, the head and the share in which it
/// begins.
__global__ void __launch_bounds__(merging_threads)
    merge_from_workspace(const GANTRY_GRID_CONSTANT mma_attention given) {
  const mma_attention& problem = in_place(&given);
  const attention& common = problem.common;
  const balanced_shares& shares = problem.shares;
  const int index = static_cast<int>(blockIdx.y), heads = common.key_heads(), share = index / heads;

  // The lengths and the shares were complete before the previous launch let this one start.
  grouped_rows tile(0, index % heads, 0);
  int parts = problem.states.count / static_cast<int>(gridDim.y);
  if (shares.count > 0) {
    if (share + 1 == shares.count) return wait_and_allow_next_launch();
    const std::int64_t length = shares.length_for(shares.total());
    const int last = shares.first_tile_of(share + 1);
    const listed_tile& cut = shares.listed[last];
    if (last == shares.tiles || cut.start < share * length || cut.start >= (share + 1) * length)
      return wait_and_allow_next_launch();
    tile = {cut.batch, tile.key_head, cut.first_row};
    parts = static_cast<int>(divide_up(shares.listed[last + 1].start, length)) - share;
  } else {
    tile = {common, index, problem.height()};
  }
  const auto load = [&](int part, int row, int column) {
    const int state = shares.count > 0 ? balanced_shares::state_of(share + part, tile.key_head, heads, part == 0)
                                       : index * parts + part;
    return problem.states.at(common, state, row, column);
  };

  const mask_bounds bounds = common.bounds_of(tile.batch);
  std::uint64_t spoiled_rows = 0;
  const split_rows states{tile.count(common, bounds, problem.height()), common.value_dim / 8, parts,
                          static_cast<int>(gridDim.x), static_cast<int>(blockIdx.x)};
  wait_and_allow_next_launch();
  states.merge(load, [&](int row, int column, const softmax_state<8>& state) {
    spoiled_rows |= store_merged<either_half>(common, tile, bounds, row, column, state,
                                              stored_states<8>::scale / workspace_states::max_splits);
  });
  attend_exactly(common, spoiled_rows, [&](int row) { return tile.place_of(common, row); });
}

namespace {

/// Decoding waits for memory, and wants more stages. With many rows, a second resident block is worth more.
template <int HeadDim>
std::optional<mma_attention> block_for(const attention& shape, std::int64_t shared_limit) {
  const auto fits = [&](const mma_attention& plan) {
    return plan.shared_bytes<HeadDim>(shape.kv.table.exists()) <= shared_limit;
  };
  if constexpr (head_cut<HeadDim>::is_wide) {
    const mma_attention plan{1, 1, slab_keys, 2};
    return fits(plan) ? std::optional(plan) : std::nullopt;
  }
  // Where one tile would be split over the whole device, two leave half as many states to merge, and the second finds
  // the keys in L2. On an H100 that saves 8% of the time for 32 rows.
  const int rows = shape.usual_queries() * shape.kv.group;
  const int down = rows > 32 ? 4 : rows > 16 && grouped_rows::all_tiles(shape, 32) > 1 ? 2 : 1;
  const int deep = most_attending_warps / down;
  mma_attention plan{down, deep, slab_keys * std::max(deep, 2), deep > 1 ? 3 : 2};
  while (!fits(plan)) {
    if (plan.stage_keys > slab_keys) {
      plan.stage_keys /= 2;
      plan.warps_deep = std::max(plan.warps_deep / 2, 1);
    } else if (plan.stages > 2) {
      --plan.stages;
    } else if (plan.warps_down > 1) {
      plan.warps_down /= 2;
    } else {
      return std::nullopt;
    }
  }
  return plan;
}

/// Returns the count of splits that finishes soonest. A block is taken to cost two steps more than its share of the
/// keys, and a merge through the workspace one more. Only a grid that leaves the device part empty may take that way.
///
/// With the most rows, a block waits for its own instructions and not for memory. Two then share a multiprocessor, and
/// take only half as long again as one.
int splits_for(planner& plan, const attention& shape, const mma_attention& own, int tiles, int in_cluster,
               int resident) {
  const int multiprocessors = capabilities().multiprocessors,
            sharers = own.warps_down == most_attending_warps ? resident : 1;
  const std::int64_t steps = divide_up(shape.most_keys_seen(), own.stage_keys);
  const auto cost = [&](int splits) {
    const std::int64_t blocks = divide_up(std::int64_t{tiles} * splits, multiprocessors),
                       pairs = sharers > 1 ? blocks / 2 : 0;
    return (2 * blocks - pairs) * (divide_up(steps, splits) + 2) + (splits > in_cluster ? 2 : 0);
  };
  const auto is_possible = [&](int splits) {
    return splits <= in_cluster ||
           (tiles <= sharers * multiprocessors / splits && splits <= workspace_states::max_splits &&
            workspace_states{tiles * splits, own.states.tile_rows}.bytes(shape) <= plan.options.workspace_limit);
  };
  int best = 1;
  for (int splits = 2; is_possible(splits); splits += splits < in_cluster ? splits : 1)
    best = cost(splits) < cost(best) ? splits : best;
  return plan.choose_blocks(&kernel_config::splits, best, in_cluster);
}

/// Takes the fewest shares whose blocks come in nearly whole waves. Balance pays where lengths may differ by more than
/// its two further launches cost, and where tiles are too few to even out by themselves.
void balance(planner& plan, const attention& shape, mma_attention& own, std::int64_t resident) {
  const bool may_differ = (shape.is_packed() || shape.mask.key_lengths.exists()) && shape.sequences() > 1;
  const std::int64_t heads = shape.key_heads();
  if (!may_differ || shape.most_keys_seen() < 8 * own.stage_keys || heads > resident || plan.options.kernel.splits != 0)
    return;
  int count = static_cast<int>(std::min<std::int64_t>(resident / heads, workspace_states::max_splits));
  while (count < workspace_states::max_splits && 10 * count * heads < 9 * round_up(count * heads, resident)) ++count;

  const balanced_shares shares{count, shape.batches * grouped_rows::tiles_of(shape, own.height()), own.height(),
                               4 * own.stage_keys / slab_keys};
  const workspace_states states{static_cast<int>(2 * count * heads), own.states.tile_rows, shares.bytes()};
  if (states.bytes(shape) > plan.options.workspace_limit)
    return plan.rule_out("long sequences are not balanced against short ones; raise workspace_limit to ",
                         states.bytes(shape), " bytes");
  own.shares = shares;
  own.states = states;
}

using mma_attention_kernel = void (*)(mma_attention);

template <class Core, class T, int HeadDim>
mma_attention_kernel kernel_for(mma_mode mode) {
  if constexpr (Core::lanes == 32 && HeadDim <= 128) {
    if (mode == mma_mode::dense) return flash_attention_mma<Core, T, HeadDim, mma_mode::dense>;
    if (mode == mma_mode::plain) return flash_attention_mma<Core, T, HeadDim, mma_mode::plain>;
  }
  // With 64 lanes, the general kernel is the only one, and so is built for each type.
  return flash_attention_mma<Core, std::conditional_t<Core::lanes == 32, either_half, T>, HeadDim, mma_mode::general>;
}

template <int HeadDim>
std::optional<attention_launches> plan_with(planner& plan, const attention& shape,
                                            mma_attention_kernel (*kernel_in)(mma_mode)) {
  const device_capabilities& device = capabilities();
  const std::optional<mma_attention> found = block_for<HeadDim>(shape, device.max_shared_bytes - 64);
  if (!found) return std::nullopt;
  mma_attention own = *found;
  const std::int64_t shared_bytes = own.shared_bytes<HeadDim>(shape.kv.table.exists());
  config options(block(own.warps_down * own.warps_deep * head_cut<HeadDim>::warps_across * device.warp_size),
                 dynamic_shared(shared_bytes));
  own.states.tile_rows = std::min(shape.queries * shape.kv.group, own.height());
  const int resident = 2 * shared_bytes <= device.max_shared_bytes ? 2 : 1;
  balance(plan, shape, own, std::int64_t{resident} * device.multiprocessors);

  int merged_tiles = own.shares.count * shape.key_heads(), parts = std::min(own.shares.count, 8);
  if (own.shares.count > 0) {
    options = options.with(grid(shape.key_heads(), own.shares.count));
  } else {
    const int tiles = grouped_rows::all_tiles(shape, own.height()), in_cluster = most_splits(device);
    parts = splits_for(plan, shape, own, tiles, in_cluster, resident);
    own.is_apart = parts > in_cluster;
    merged_tiles = own.is_apart ? tiles : 0;
    own.states.count = merged_tiles * parts;
    options = options.with(own.is_apart ? grid(parts, tiles) : grid_along_yz(tiles, parts),
                           cluster(own.is_apart ? 1 : parts));
  }

  const auto with_operands = [own](const attention& bound) {
    mma_attention problem = own;
    problem.common = bound;
    problem.shares.listed = static_cast<listed_tile*>(bound.workspace);
    problem.are_values_in_keys = bound.are_values_in_keys();
    return problem;
  };
  attention_launches planned{{options, kernel_in(own.mode_for(shape)), with_operands}};
  if (merged_tiles == 0) return planned;
  const std::int64_t lanes = own.states.tile_rows * shape.value_dim / 8 * std::min(parts, 32);
  planned.merge.emplace(
      config(grid(std::min<std::int64_t>(divide_up(lanes, merging_threads), own.shares.count > 0 ? 16 : 256),
                  merged_tiles),
             block(merging_threads)),
      merge_from_workspace, with_operands);
  planned.state_bytes = own.states.bytes(shape);
  if (own.shares.count > 0) planned.prepare = plan_share_listing(own.shares);
  return planned;
}

}  // namespace

std::optional<attention_launches> plan_mma_attention(planner& plan, const attention& shape) {
  return with_matrix_cores(plan.arch(), [&]<class Core>(Core, auto /*f64_core*/) {
    if (!shape.has_wide_heads())
      return with_head_type(
          shape, [&]<class T, int HeadDim>() { return plan_with<HeadDim>(plan, shape, kernel_for<Core, T, HeadDim>); });
    if constexpr (Core::lanes == 32)  // The others have too little shared memory.
      return plan_with<max_head_dim>(plan, shape, kernel_for<Core, either_half, max_head_dim>);
    return std::optional<attention_launches>();
  });
}

}  // namespace gantry::detail
