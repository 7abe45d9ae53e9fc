// A launch takes as long as the slowest of three things: its busiest multiprocessor's arithmetic, its blocks' waits for
// memory, and moving each operand once. The constants are an H100's; other devices are scaled by their multiprocessors.
#include "kernels/product/cost_model.hpp"

#include <cmath>

#include "kernels/product/mma_tiles.hpp"
#include "kernels/product/wgmma_schedule.hpp"

namespace gantry::detail {
namespace {

constexpr double launch_clocks = 4000;
constexpr double memory_latency = 1300;
constexpr double memory_bytes_per_clock = 12.5;  // For each multiprocessor.

// A step is 128 bytes of k.
constexpr std::array mma_step_clocks{330.0, 400.0, 1050.0, 700.0, 1700.0};  // By mma_tiles.
constexpr double gather_clocks = 10, convert_clocks = 60;                   // For each line of a step.
constexpr double general_finish_clocks = 0.25;                              // For each output.

double wgmma_step_clocks(int columns, bool side_by_side) {
  if (columns == 256) return side_by_side ? 1150 : 1100;
  return columns == 128 ? 620 : side_by_side ? 420 : 480;
}

/// The slowest of them, and a little of the others, since they never overlap perfectly.
double overlapped(double a, double b, double c = 0) { return std::pow(std::pow(a, 4) + std::pow(b, 4) + std::pow(c, 4), 0.25); }

double memory_clocks(const device_capabilities& device, std::int64_t bytes) {
  return static_cast<double>(bytes) / (memory_bytes_per_clock * device.multiprocessors);
}

/// Threads finish neighbouring columns, so it costs more where those do not lie together.
double finish_clocks(const product& shape, std::int64_t rows, std::int64_t columns) {
  const double outputs = static_cast<double>(std::min(rows, shape.left.lines) * std::min(columns, shape.right.lines));
  return outputs * general_finish_clocks * (shape.output.column_stride == 1 ? 1 : 4);
}

double wgmma_clocks(const device_capabilities& device, const product& shape, const product_method& method) {
  const hopper::tile_schedule schedule(shape, method.tile_columns, method.pairs_side_by_side,
                                       device.multiprocessors / hopper::cluster_blocks);
  const auto steps = static_cast<double>(divide_up(bytes_of(shape.left.values.type, shape.k), stage_line_bytes));
  const auto tile_clocks = [&](int columns) {
    const double finish = finish_clocks(shape, hopper::tile_rows, columns) / (hopper::is_stored_by_tma(shape) ? 5 : 1);
    return steps * wgmma_step_clocks(columns, method.pairs_side_by_side) + finish + 500;
  };
  const double arithmetic = schedule.whole_rounds() * tile_clocks(method.tile_columns) +
                            (schedule.cut_columns() > 0 ? tile_clocks(schedule.cut_columns()) : 0);
  return 1500 + overlapped(arithmetic, memory_clocks(device, bytes_of(shape)));
}

double mma_clocks(const device_capabilities& device, const product& shape, const product_method& method) {
  const int index = mma_tile_index(method.tile_rows, method.tile_columns, method.loop == main_loop::mma_4_bit);
  const mma_tile& tile = mma_tiles.at(index);
  const auto steps = static_cast<double>(divide_up(mma_steps(shape, method.loop), method.splits));

  double step = mma_step_clocks.at(index), wait = memory_latency / (method.stages - 1);
  for (const auto& [operand, lines] : {std::pair{&shape.left, tile.rows * tile.left_planes()}, {&shape.right, tile.columns}}) {
    if (is_copied_whole(shape, *operand, method.loop)) continue;
    const bool converts = multiplied_type(shape, *operand, method.loop) != operand->values.type;
    step += lines * (converts ? convert_clocks : gather_clocks);
    wait += memory_latency * static_cast<double>(divide_up(lines, 32)) * (converts ? 3 : 1);
  }

  const std::int64_t blocks = std::int64_t{tile_order(shape, tile.rows, tile.columns).count()} * method.splits;
  const std::int64_t resident = std::clamp<std::int64_t>(device.max_shared_bytes / tile.shared_bytes(method.stages), 1, tile.resident_blocks());
  const double finish = finish_clocks(shape, tile.rows, tile.columns) / method.splits + (method.splits > 1 ? 1200 : 300);
  const double arithmetic = static_cast<double>(divide_up(blocks, device.multiprocessors)) * (steps * step + finish);
  const double waits = static_cast<double>(divide_up(blocks, device.multiprocessors * resident)) *
                       (memory_latency + steps * std::max(wait, step) + finish);
  return overlapped(std::max(arithmetic, waits), memory_clocks(device, bytes_of(shape)));
}

double fma_clocks(const device_capabilities& device, const product& shape, const product_method& method) {
  const double clocks_per_k = method.loop == main_loop::packed_fma ? 175 : 150;
  const double tile = static_cast<double>(round_up(shape.k, 16)) * clocks_per_k + finish_clocks(shape, method.tile_rows, method.tile_columns);
  const int tiles = tile_order(shape, method.tile_rows, method.tile_columns).count();
  return 2 * memory_latency + static_cast<double>(divide_up(tiles, device.multiprocessors)) * tile;
}

}  // namespace

double estimated_clocks(const device_capabilities& device, const product& shape, const product_method& method) {
  switch (method.loop) {
    case main_loop::wgmma: return launch_clocks + wgmma_clocks(device, shape, method);
    case main_loop::mma:
    case main_loop::mma_4_bit: return launch_clocks + mma_clocks(device, shape, method);
    default: return launch_clocks + fma_clocks(device, shape, method);
  }
}

double estimated_clocks(const device_capabilities& device, const operand_pass& pass) {
  const bool converts = pass.does == operand_pass::task::repack && pass.result.type != pass.operand().values.type;
  return launch_clocks + memory_clocks(device, bytes_of(pass.problem, pass.operand()) + pass.bytes) * (converts ? 6 : 1.3);
}

}  // namespace gantry::detail
