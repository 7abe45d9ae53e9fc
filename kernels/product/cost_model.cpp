// A launch takes about as long as the slower of two things: its busiest multiprocessor, and moving each operand once.
//
// The constants are clocks of an H100, fitted to its times for the likeliest methods of some 65 products, with a cold
// L2. Other devices use them too, with their own count of multiprocessors.
#include "kernels/product/cost_model.hpp"

#include <cmath>

#include "kernels/product/mma_tiles.hpp"
#include "kernels/product/wgmma_schedule.hpp"
#include "kernels/product/wide_tiles.hpp"

namespace gantry::detail {
namespace {

struct loop_cost {
  double step;  ///< Along k.
  double tile;  ///< Setting up, and storing the sums.
};

constexpr double loop_launch = 7200;
constexpr double memory_bytes_per_clock = 10;  // For each multiprocessor.
constexpr double scattered_output = 3;         // For each output, where neighbouring columns do not lie together.

// By the pairing, and by the tile's width in steps of 64.
constexpr loop_cost wgmma_costs[3][4] = {{{440, 930}, {640, 1040}, {850, 1110}, {1110, 1330}},
                                         {{450, 810}, {640, 1040}, {880, 1080}, {1140, 1310}},
                                         {{520, 930}, {740, 1040}, {990, 1110}, {1300, 1330}}};
constexpr double wgmma_start = 2000;
constexpr double wgmma_gather_per_column[] = {14, 14, 42};  // From 2, 4 and 8 blocks.
constexpr double wgmma_epilogue_per_column[] = {27, 59};    // The fused route, and the general one.
// A wider tile has fewer stages, and so reads less of each line at a time. Memory loses this much for each 64 columns.
constexpr double wgmma_shallow_ring = 0.035;

// In the order of mma_tiles, and each for a block that has its multiprocessor to itself.
constexpr loop_cost mma_costs[] = {{550, 4400}, {590, 5100}, {1350, 9700}, {2400, 4800}, {3400, 10000}};
constexpr double memory_latency = 1040;
constexpr double stacked_skinny_tiles = 1.25;  // Each reads all of the other operand.
constexpr double mma_across_k = 0.05;          // What memory loses on an operand that lies so.
constexpr double mma_split_per_output = 0.3;   // To add up the splits. Not measured for the 4-bit tiles.
constexpr double gather_per_slab = 27;         // Of one line.
constexpr double convert_per_slab = 100;
constexpr double window_per_slab = 3;

constexpr loop_cost fma_general = {5300, 8400};
constexpr loop_cost fma_packed[] = {{1430, 4900}, {3600, 17000}};  // 64 and 128 wide.

// The wide loop's resident blocks share its arithmetic: real multiply-adds in a clock, on small tiles and on large.
constexpr double wide_mma_rates[] = {108, 118};
constexpr double wide_fma_rate = 50;
constexpr double wide_alone = 1.25;  // What a block loses with no other to fill its pauses.
constexpr double wide_start = 3000;
constexpr double wide_output = 0.3;  // For each.

constexpr double two_blocks = 1.4;      // What two resident blocks take together, over what one takes alone.
constexpr double split_doubling = 800;  // For each doubling of the cluster.

constexpr double pass_launch = 4800;
constexpr double repack_over_copy = 0.95;
constexpr double convert_over_copy = 6.4;

/// The slower, and a little of the other, since they never overlap perfectly.
double overlapped(double a, double b) { return std::sqrt(std::hypot(a * a, b * b)); }

double memory_clocks(const device_capabilities& device, std::int64_t bytes) {
  return static_cast<double>(bytes) / (memory_bytes_per_clock * device.multiprocessors);
}

double scatter_clocks(const product& shape, std::int64_t rows, std::int64_t columns) {
  if (shape.output.column_stride == 1) return 0;
  return scattered_output *
         static_cast<double>(std::min(rows, shape.left.lines) * std::min(columns, shape.right.lines));
}

/// Those that the busiest multiprocessor runs, of a loop that gives each tile a cluster of its own.
std::int64_t blocks_each(const device_capabilities& device, const product& shape, const product_method& method) {
  // A cluster must fit in one group of multiprocessors, and large ones leave a few of each group over.
  const int multiprocessors =
      method.splits > 2 ? std::max(device.multiprocessors * 10 / 11, 1) : device.multiprocessors;
  std::int64_t tiles = tile_order(shape, method.tile_rows, method.tile_columns).count();
  if (shape.written != triangle::both) tiles = (tiles + divide_up(shape.right.lines, method.tile_columns)) / 2;
  return divide_up(tiles * method.splits, multiprocessors);
}

/// What a tile's way out takes beyond the usual product's.
double wgmma_epilogue_clocks(const product& shape, int columns) {
  const hopper::output_route route = hopper::route_of(shape);
  const double per_column =
      route < hopper::output_route::fused ? 0 : wgmma_epilogue_per_column[route == hopper::output_route::fused ? 0 : 1];
  return per_column * columns + scatter_clocks(shape, hopper::tile_rows, columns);
}

double wgmma_clocks(const device_capabilities& device, const product& shape, const product_method& method) {
  const hopper::tile_schedule schedule(shape, method, std::max(device.multiprocessors / hopper::pair_blocks, 1));
  const auto steps = static_cast<double>(divide_up(hopper::steps_of(shape), method.splits));
  const auto tile_clocks = [&](int columns) {
    if (columns == 0) return 0.0;
    const loop_cost cost =
        wgmma_costs[static_cast<int>(std::min(method.pairing, tile_pairing::apart))][columns / 64 - 1];
    return steps * cost.step + cost.tile + wgmma_epilogue_clocks(shape, columns);
  };
  if (method.pairing == tile_pairing::along_k) {
    const double gathering =
        wgmma_gather_per_column[method.splits / 4] * method.tile_columns + split_doubling * std::log2(method.splits);
    return wgmma_start +
           static_cast<double>(blocks_each(device, shape, method)) * (tile_clocks(method.tile_columns) + gathering);
  }
  return wgmma_start + schedule.whole_rounds() * tile_clocks(method.tile_columns) +
         tile_clocks(schedule.piece_columns());
}

/// For a loop whose clusters each have one tile, and share out `steps`.
double split_clocks(const device_capabilities& device, const product& shape, const product_method& method,
                    loop_cost cost, std::int64_t steps, std::int64_t resident_blocks) {
  const double block = cost.tile + split_doubling * std::log2(method.splits) +
                       cost.step * static_cast<double>(divide_up(steps, method.splits)) +
                       scatter_clocks(shape, method.tile_rows, method.tile_columns) / method.splits;
  const std::int64_t each = blocks_each(device, shape, method), pairs = resident_blocks > 1 ? each / 2 : 0;
  return block * (two_blocks * static_cast<double>(pairs) + static_cast<double>(each - 2 * pairs));
}

double mma_clocks(const device_capabilities& device, const product& shape, const product_method& method) {
  static_assert(std::size(mma_costs) == mma_tiles.size());
  const mma_tile& tile = mma_tiles.at(method.mma_tile);
  loop_cost cost = mma_costs[method.mma_tile];
  cost.step = overlapped(cost.step, memory_latency / (method.stages - 1));
  const auto add_gather = [&](const product_operand& operand, std::int64_t lines, int slabs) {
    if (operand.is_windowed) cost.step += static_cast<double>(lines * slabs) * window_per_slab;
    if (is_copied_whole(shape, operand, method.loop)) return;
    const bool converts = multiplied_type(shape, operand, method.loop) != operand.values.type;
    cost.step += static_cast<double>(lines * slabs) * (converts ? convert_per_slab : gather_per_slab);
  };
  add_gather(shape.left, tile.rows, tile.left_slabs());
  add_gather(shape.right, tile.columns, tile.slabs);
  if (method.splits > 1 && !tile.has_4_bits) cost.tile += mma_split_per_output * tile.rows * tile.columns;
  const std::int64_t resident =
      std::min<std::int64_t>(device.max_shared_bytes / tile.shared_bytes(method.stages), tile.resident_blocks());
  return split_clocks(device, shape, method, cost, tile.steps(shape), resident);
}

double wide_clocks(const device_capabilities& device, const product& shape, const product_method& method) {
  const wide_tile tile = wide_tile::of(shape.output.type, method.has_large_tile);
  const double rate =
      method.loop == main_loop::wide_mma ? wide_mma_rates[method.has_large_tile ? 1 : 0] : wide_fma_rate;
  const auto depth = static_cast<double>(divide_up(divide_up(shape.k, tile.depth()), method.splits) * tile.depth());
  const double block =
      tile.rows * tile.columns * (depth * (is_complex(shape.output.type) ? 4 : 1) / rate + wide_output) +
      split_doubling * std::log2(method.splits) + scatter_clocks(shape, tile.rows, tile.columns) / method.splits;
  return wide_start + block * std::max(static_cast<double>(blocks_each(device, shape, method)), wide_alone);
}

double busiest_clocks(const device_capabilities& device, const product& shape, const product_method& method) {
  if (method.loop == main_loop::wide_mma || method.loop == main_loop::wide_fma)
    return wide_clocks(device, shape, method);
  if (method.loop == main_loop::wgmma) return wgmma_clocks(device, shape, method);
  if (method.loop == main_loop::mma || method.loop == main_loop::mma_4_bit) return mma_clocks(device, shape, method);
  const loop_cost cost = method.loop == main_loop::general_fma ? fma_general : fma_packed[method.tile_rows / 128];
  return split_clocks(device, shape, method, cost, divide_up(shape.depth(), fma_depth), 2);
}

/// Moving each operand once, and what a loop loses by the order in which it reads them.
double memory_clocks(const device_capabilities& device, const product& shape, const product_method& method) {
  const auto of = [&](const product_operand& operand) { return memory_clocks(device, bytes_of(shape, operand)); };
  double clocks = memory_clocks(device, bytes_of(shape));
  if (method.loop == main_loop::wgmma)
    clocks += wgmma_shallow_ring * (method.tile_columns / 64.0 - 1) * of(shape.right);
  for (const product_operand* operand : {&shape.left, &shape.right}) {
    if (method.loop == main_loop::mma && arrangement_of(*operand) == arrangement::across_k)
      clocks += mma_across_k * of(*operand);
  }
  return clocks;
}

}  // namespace

double estimated_clocks(const device_capabilities& device, const product& shape, const product_method& method) {
  // All of wgmma's blocks reach their last epilogue at once, and memory has nothing to do meanwhile.
  const double ending = method.loop == main_loop::wgmma ? wgmma_epilogue_clocks(shape, method.tile_columns) : 0;
  const bool stacks = method.loop == main_loop::mma && method.mma_tile == 0 && shape.left.lines > method.tile_rows;
  const double both = overlapped(busiest_clocks(device, shape, method) - ending, memory_clocks(device, shape, method));
  return loop_launch + (stacks ? stacked_skinny_tiles : 1) * both + ending;
}

double estimated_clocks(const device_capabilities& device, const operand_pass& pass) {
  const bool converts = pass.does == operand_pass::task::repack && pass.result.type != pass.operand().values.type;
  return pass_launch + memory_clocks(device, bytes_of(pass.problem, pass.operand()) + pass.bytes) *
                           (converts && !pass.dequantises_by_words() ? convert_over_copy : repack_over_copy);
}

}  // namespace gantry::detail
