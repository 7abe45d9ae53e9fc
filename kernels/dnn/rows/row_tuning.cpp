#include "kernels/dnn/rows/row_tuning.hpp"

#include <algorithm>
#include <bit>

#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/core/run_walk.hpp"

namespace gantry::detail {

// A thread should hold as much as it can, in blocks of about 256 threads: every block costs a reduction, and larger
// ones leave a multiprocessor too few to overlap. GB/s in bf16 at 2048x131072, for softmax and RMS norm:
//
//   steps  blocks  threads      H100         H200
//     2      16      512     2324  2448   2562  2697
//     4       8      512     2836  2792   3280  3347
//     4      16      256     2818  2788   3174  3354
//     8       4      512     2975  2956   4088  3953
//     8       8      256     2970  2954   4099  3967
//     8      16      128     3005  2916   4091  3834
//
// Up to 1,024 loads a row, 4 steps are level with 8, and waste less on a ragged end.
//
// A warp to each row of 128 spends longer on instructions than on memory, so such rows share one.
//
// Too few rows to fill the device are bound by latency, and want the opposite: RMS norm at 8x131072 takes 7.4 us on
// an H100 in the first shape above, and 8.7 us in the fifth.
row_schedule schedule_rows(planner& plan, std::int64_t rows, std::int64_t length, tile_range tiles) {
  constexpr std::int64_t preferred_threads = 256;
  const device_capabilities& device = capabilities();
  const std::int64_t lanes = device.warp_size;
  int steps = length <= 2 * lanes ? 2 : length <= 4 * preferred_threads ? 4 : 8;
  if (rows * device.max_cluster_size <= device.multiprocessors) {
    while (steps > 2 && length <= std::int64_t{device.max_cluster_size} * max_row_threads * (steps / 2)) steps /= 2;
  }
  steps = std::clamp(steps, tiles.fewest_steps, tiles.most_steps);

  int blocks = 1;
  while (blocks < device.max_cluster_size && blocks * preferred_threads * steps < length) blocks *= 2;
  blocks = plan.choose_blocks(&kernel_config::cluster_size, blocks, most_splits(device));

  // Past what the largest team holds, it takes the row in several tiles and reads all but the last one twice.
  const auto busy = std::min<std::int64_t>(divide_up(length, std::int64_t{blocks} * steps), max_row_threads);
  const auto sharing = std::bit_ceil(static_cast<unsigned>(std::max<std::int64_t>(busy, tiles.fewest_lanes)));
  const std::int64_t threads = blocks == 1 && steps == 2 && sharing < lanes ? sharing : round_up(busy, lanes);
  return {{static_cast<int>(threads), blocks}, steps};
}

bool takes_a_thread_a_row(std::int64_t rows, std::int64_t columns, const row_operand& written) {
  const bool fills_device = rows >= 512 * capabilities().multiprocessors;
  return written.are_rows_side_by_side() && columns <= (fills_device ? 8 : 1) * longest_lone_row;
}

row_schedule schedule_ragged_rows(planner& plan, std::int64_t rows, std::int64_t columns, const row_operand& written,
                                  int long_steps, int most_threads) {
  const device_capabilities& device = capabilities();
  const bool is_aligned = written.is_vectorizable(written.type);
  const bool is_cut = columns >= shortest_cut_row && written.columns.is_dense();
  const std::int64_t runs = divide_up(columns + (is_cut && !is_aligned ? run_size - 1 : 0), run_size);
  const bool is_alone = takes_a_thread_a_row(rows, columns, written);
  const bool are_few = rows * runs <= std::int64_t{most_threads} * device.multiprocessors && runs <= most_threads;
  // Five runs would leave eight lanes mostly idle. At 60 columns, four lanes already take half as long again.
  const bool is_short = columns < shortest_cut_row && (runs != 5 || long_steps > 2);
  const int steps = (is_alone ? runs == 1 : is_short || are_few) ? 1 : long_steps;

  int blocks = 1;
  while (!is_alone && blocks < device.max_cluster_size && blocks * most_threads * steps < runs) blocks *= 2;
  blocks = plan.choose_blocks(&kernel_config::cluster_size, blocks, most_splits(device));

  const auto busy = is_alone ? 1 : std::min<std::int64_t>(divide_up(runs, std::int64_t{blocks} * steps), most_threads);
  if (blocks > 1 || busy > device.warp_size)
    return {{static_cast<int>(round_up(busy, device.warp_size)), blocks}, steps};
  const unsigned lanes = std::bit_ceil(static_cast<unsigned>(busy));
  return {{static_cast<int>(lanes), 1}, steps, is_cut || is_aligned ? 0 : std::countr_zero(lanes)};
}

int count_row_parts(const planner& plan, const row_schedule& schedule, std::int64_t rows, std::int64_t length,
                    int threads, int steps) {
  const device_capabilities& device = capabilities();
  const std::int64_t blocks = std::min(schedule.team.blocks, usable_cluster_size(device));
  const std::int64_t tiles = divide_up(length, blocks * schedule.team.threads * schedule.steps);
  if (2 * rows * blocks > device.multiprocessors || tiles < 3 || plan.options.kernel.cluster_size != 0) return 0;
  return static_cast<int>(std::min(
      {divide_up(length, threads * steps), divide_up(4 * device.multiprocessors, rows), std::int64_t{threads}}));
}

}  // namespace gantry::detail
