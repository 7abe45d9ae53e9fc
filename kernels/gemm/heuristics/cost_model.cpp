#include "kernels/gemm/heuristics/cost_model.hpp"

#include <cmath>

#include "kernels/arch/sm90/traits.hpp"
#include "kernels/gemm/epilogues/wgmma_routes.hpp"
#include "kernels/gemm/heuristics/dequantising_tiles.hpp"
#include "kernels/gemm/heuristics/f64_mma_tiles.hpp"
#include "kernels/gemm/heuristics/mfma_tiles.hpp"
#include "kernels/gemm/heuristics/mma_tiles.hpp"
#include "kernels/gemm/heuristics/streaming_tile.hpp"
#include "kernels/gemm/loaders/tma_limits.hpp"
#include "kernels/gemm/schedulers/persistent.hpp"

namespace gantry::detail {
namespace {

/// Returns the longer time and a little of the other, because the two never overlap perfectly.
double overlapped(double a, double b) { return std::sqrt(std::hypot(a * a, b * b)); }

int resident_clusters([[maybe_unused]] int blocks) {
  if constexpr (sm90::is_built) return sm90::resident_gemm_clusters(blocks);
  return 1;
}

}  // namespace

double cost_model::memory_clocks(std::int64_t bytes) const {
  const double each = costs.memory_efficiency * std::max(device.memory_bytes_per_clock, 1.0);
  return static_cast<double>(bytes) / (each * device.multiprocessors);
}

/// Fresh sums mostly lie in L2, so a faster memory than the H100's does not shorten this.
double cost_model::merging_clocks(std::int64_t sums_bytes) const {
  const double least = static_cast<double>(sums_bytes) / (costs.merging_rate * device.multiprocessors);
  return costs.pass_launch + std::max(memory_clocks(sums_bytes), least);
}

double cost_model::scatter_clocks(const gemm_description& shape, std::int64_t rows, std::int64_t columns) const {
  if (shape.output.column_stride == 1) return 0;
  return costs.scattered_output * static_cast<double>(std::min(rows, shape.m()) * std::min(columns, shape.n()));
}

/// Counts the blocks that the busiest multiprocessor runs, for a loop that gives each tile a cluster of its own.
std::int64_t cost_model::blocks_each(const gemm_description& shape, const gemm_config& config) const {
  // A cluster must fit in one group of multiprocessors, and large ones leave a few of each group over.
  const int multiprocessors =
      config.splits > 2 ? std::max(device.multiprocessors * 10 / 11, 1) : device.multiprocessors;
  std::int64_t tiles = tile_order(shape, config.tile_rows, config.tile_columns).count();
  if (shape.triangles.written != triangle::both) tiles = (tiles + divide_up(shape.n(), config.tile_columns)) / 2;
  return divide_up(tiles * config.splits, multiprocessors);
}

/// Returns how much longer a tile's epilogue takes than that of a plain GEMM.
double cost_model::wgmma_epilogue_clocks(const gemm_description& shape, int columns) const {
  const sm90::output_route route = sm90::route_of(shape);
  if (route == sm90::output_route::transposed) return costs.wgmma_epilogue_per_column[0] * columns;
  const double per_column = route < sm90::output_route::fused
                                ? 0
                                : costs.wgmma_epilogue_per_column[route == sm90::output_route::fused ? 0 : 1];
  return per_column * columns + scatter_clocks(shape, sm90::tile_rows, columns);
}

double cost_model::least_split_step(const gemm_description& shape, const gemm_config& config) const {
  if (sm90::has_ragged_boxes(shape, shape.left) || sm90::has_ragged_boxes(shape, shape.right))
    return costs.wgmma_ragged_step;
  const bool streams = std::max(bytes_of(shape, shape.left), bytes_of(shape, shape.right)) >
                       static_cast<std::int64_t>(device.l2_bytes / 2);
  return costs.wgmma_split_lap[streams ? 1 : 0] / sm90::stages_of(config, false);
}

double cost_model::wgmma_clocks(const gemm_description& shape, const gemm_config& config) const {
  const sm90::persistent_scheduler schedule(shape, config, std::max(device.multiprocessors / sm90::pair_blocks, 1));
  // A wider tile of 8-bit floats has no registers to add all its sums to f32 at once.
  const bool promotes = is_ocp_f8(shape.left.values.type) && !shape.accumulates_fast;
  const auto steps = static_cast<double>(divide_up(sm90::steps_of(shape), config.splits));
  const double least_step = config.splits > 1 ? least_split_step(shape, config) : 0;
  const auto tile_clocks = [&](int columns) {
    if (columns == 0) return 0.0;
    const auto& by_width = costs.wgmma[static_cast<int>(config.pairing)];
    const loop_cost narrower = by_width[columns / 64 - 1], wider = by_width[(columns - 1) / 64];
    const loop_cost cost{std::lerp(narrower.step, wider.step, 0.6), wider.tile};
    const double step = cost.step * (promotes && columns > 192 ? costs.wgmma_promoting_in_halves : 1) +
                        (sm90::is_turned(shape.left) ? costs.wgmma_turning : 0) +
                        (sm90::is_turned(shape.right) ? costs.wgmma_turning_per_column * columns : 0);
    return steps * std::max(step, least_step) + cost.tile + wgmma_epilogue_clocks(shape, columns);
  };
  if (config.pairing == tile_pairing::along_k) {
    const double gathering = costs.wgmma_parcel_per_column * sm90::inbox_parcels(config.splits) * config.tile_columns +
                             costs.split_doubling * std::log2(config.splits);
    const auto waves = static_cast<double>(divide_up(schedule.clusters(), resident_clusters(config.splits)));
    return costs.wgmma_start + waves * (tile_clocks(config.tile_columns) + gathering);
  }
  return costs.wgmma_start + schedule.whole_rounds() * tile_clocks(config.tile_columns) +
         tile_clocks(schedule.piece_columns());
}

/// This is for a loop whose clusters each have one tile, and share out `steps`.
double cost_model::split_clocks(const gemm_description& shape, const gemm_config& config, loop_cost cost,
                                std::int64_t steps, std::int64_t resident_blocks) const {
  const double block = cost.tile + costs.split_doubling * std::log2(config.splits) +
                       cost.step * static_cast<double>(divide_up(steps, config.splits)) +
                       scatter_clocks(shape, config.tile_rows, config.tile_columns) / config.splits;
  const std::int64_t each = blocks_each(shape, config), pairs = resident_blocks > 1 ? each / 2 : 0;
  return block * (costs.two_blocks * static_cast<double>(pairs) + static_cast<double>(each - 2 * pairs));
}

double cost_model::mma_clocks(const gemm_description& shape, const gemm_config& config) const {
  static_assert(std::extent_v<decltype(gemm_costs::mma)> == mma_tiles.size());
  const mma_tile& tile = mma_tiles.at(config.mma_tile);
  loop_cost cost = costs.mma[config.mma_tile];
  cost.step = overlapped(cost.step, costs.memory_latency / (config.stages - 1));
  const auto add_gather = [&](const gemm_operand& operand, std::int64_t rows, int slabs) {
    if (shape.is_windowed(operand)) cost.step += static_cast<double>(rows * slabs) * costs.window_per_slab;
    if (is_copied_whole(shape, operand, config.loop)) return;
    const bool converts = multiplied_type(shape, operand, config.loop) != operand.values.type;
    cost.step += static_cast<double>(rows * slabs) * (converts ? costs.convert_per_slab : costs.gather_per_slab);
  };
  add_gather(shape.left, tile.rows, tile.left_slabs());
  add_gather(shape.right, tile.columns, tile.slabs);
  if (config.splits > 1 && !tile.has_4_bits) cost.tile += costs.mma_split_per_output * tile.rows * tile.columns;
  const std::int64_t resident =
      std::min<std::int64_t>(device.max_shared_bytes / tile.shared_bytes(config.stages), tile.resident_blocks());
  return split_clocks(shape, config, cost, tile.steps(shape), resident);
}

double cost_model::gathering_clocks(const gemm_description& shape, const gemm_config& config) const {
  const int across = config.tile_rows / gathering_tile::side;
  const auto steps = static_cast<double>(divide_up(shape.depth(), std::int64_t{config.tile_rows} * config.warps));
  const double syncs = across > 1 ? costs.gathering_sync * (steps - 1) : 0;
  const std::int64_t warps = blocks_each(shape, config) * config.warps * across * across,
                     resident = 2 * gathering_tile::most_warps;
  const auto in_whole_waves = static_cast<double>(warps > resident ? round_up(warps, resident) : warps);
  return (costs.gathering.tile + costs.gathering.step * steps + syncs) *
         overlapped(1, in_whole_waves / costs.gathering_warps);
}

double cost_model::mfma_clocks(const gemm_description& shape, const gemm_config& config) const {
  const bool is_large = config.tile_rows == cdna::large_tile;
  return split_clocks(shape, config, costs.mfma[is_large ? 1 : 0], divide_up(shape.depth(), cdna::step_depth(shape)),
                      is_large ? 1 : 2);
}

double cost_model::f64_mma_clocks(const gemm_description& shape, const gemm_config& config) const {
  const f64_mma_tile tile = f64_mma_tile::of(shape.output.type, config.mma_tile);
  const double rate = config.loop == main_loop::f64_mma ? costs.f64_mma_rates[config.mma_tile] : costs.f64_fma_rate;
  const auto depth =
      static_cast<double>(divide_up(divide_up(shape.depth(), tile.depth()), config.splits) * tile.depth());
  const double block =
      tile.rows * tile.columns * (depth * (is_complex(shape.output.type) ? 4 : 1) / rate + costs.f64_output) +
      costs.split_doubling * std::log2(config.splits) + scatter_clocks(shape, tile.rows, tile.columns) / config.splits;
  // A step may be shorter than the wait for its operands, unless other blocks share the multiprocessor. In the small
  // tile, a warp's instructions also wait for one another, for about as long again.
  const double least_step = costs.memory_latency / (tile.stages - 1) * (config.mma_tile == f64_mma_tile::small ? 2 : 1);
  const std::int64_t each = blocks_each(shape, config);
  const double waiting = depth / tile.depth() * least_step * static_cast<double>(divide_up(each, tile.resident_blocks));
  return costs.f64_start + std::max(block * std::max(static_cast<double>(each), costs.f64_alone), waiting);
}

double cost_model::busiest_clocks(const gemm_description& shape, const gemm_config& config) const {
  if (config.loop == main_loop::f64_mma || config.loop == main_loop::f64_fma) return f64_mma_clocks(shape, config);
  if (config.loop == main_loop::wgmma) return wgmma_clocks(shape, config);
  if (config.loop == main_loop::wgmma_dequantising) {
    const dequantising_tile& tile = dequantising_tiles.at(config.mma_tile);
    loop_cost cost = costs.dequantising[config.mma_tile];
    if (config.splits > 1) cost.tile += costs.mma_split_per_output * tile.rows * tile.columns;
    return split_clocks(shape, config, cost, divide_up(shape.k, dequantising_tile::depth), tile.resident_blocks());
  }
  if (config.loop == main_loop::gathering) return gathering_clocks(shape, config);
  if (config.loop == main_loop::shallow) {
    loop_cost cost = costs.shallow;  // It skips the rows that do not exist.
    cost.step *= static_cast<double>(shape.m()) / static_cast<double>(round_up(shape.m(), shallow_tile::rows));
    const auto sectors = static_cast<double>(divide_up(shape.k, 16));  // The first blocks wait for each in turn.
    return costs.memory_latency * (sectors - 1) + split_clocks(shape, config, cost, shape.k, 2);
  }
  if (config.loop == main_loop::streaming) {
    return split_clocks(shape, config, costs.streaming,
                        divide_up(shape.k, streaming_tile::depth(shape, device.warp_size)), 1);
  }
  if (is_mfma(config.loop)) return mfma_clocks(shape, config);
  if (config.loop == main_loop::mma || config.loop == main_loop::mma_4_bit) return mma_clocks(shape, config);
  const loop_cost cost =
      config.loop == main_loop::general_fma ? costs.fma_general : costs.fma_vectorized[config.tile_rows / 128];
  return split_clocks(shape, config, cost, divide_up(shape.depth(), fma_depth), 2);
}

/// Returns the time to move each operand once, plus what a loop loses by the order in which it reads them.
double cost_model::memory_clocks(const gemm_description& shape, const gemm_config& config) const {
  const auto of = [&](const gemm_operand& operand) { return memory_clocks(bytes_of(shape, operand)); };
  double clocks = memory_clocks(bytes_of(shape));
  if (config.loop == main_loop::wgmma)
    clocks += costs.wgmma_shallow_ring * (config.tile_columns / 64.0 - 1) * of(shape.right);
  for (const gemm_operand* operand : {&shape.left, &shape.right}) {
    if (config.loop == main_loop::mma && arrangement_of(*operand) == arrangement::across_k)
      clocks += costs.mma_across_k * of(*operand);
  }
  return clocks;
}

double cost_model::estimated_clocks(const gemm_description& shape, const gemm_config& config) const {
  // All of wgmma's blocks reach their last epilogue at once, and memory has nothing to do meanwhile.
  const double ending = config.loop == main_loop::wgmma ? wgmma_epilogue_clocks(shape, config.tile_columns) : 0;
  const bool stacks = config.loop == main_loop::mma && config.mma_tile == 0 && shape.m() > config.tile_rows;
  const double both = overlapped(busiest_clocks(shape, config) - ending, memory_clocks(shape, config));
  return costs.loop_launch + (stacks ? costs.stacked_skinny_tiles : 1) * both + ending;
}

double cost_model::estimated_clocks(const operand_pass& pass) const {
  const bool converts = pass.does == operand_pass::task::repack && pass.result.type != pass.operand().values.type;
  return costs.pass_launch +
         memory_clocks(bytes_of(pass.problem, pass.operand()) + pass.bytes) *
             (converts && !pass.dequantises_by_words() ? costs.convert_over_copy : costs.repack_over_copy);
}

}  // namespace gantry::detail
