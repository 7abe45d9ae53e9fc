// The gradient of a depthwise convolution's weights, for images in any layout.
#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/conv/depthwise/columns.hpp"
#include "kernels/dnn/conv/depthwise/kernels.hpp"

namespace gantry::detail {

constexpr int resident_column_blocks = 3;

/// A warp sums one chunk of one channel over a part of the places, each of which is a column of windows.
struct column_correlation {
  column_chunks chunks;
  std::uint32_t warps, part_places, places;
  divisor by_warp[4], by_place[3];  ///< The extents of the warps' numbers and of the places, from the fastest.
  convolution common;

  [[nodiscard]] __device__ __forceinline__ image_place place_of(std::uint32_t place, std::uint32_t channel) const {
    const std::uint32_t row = place / by_place[0], plane = row / by_place[1];
    return {true,
            plane / by_place[2],
            channel,
            {static_cast<int>(plane % by_place[2]), static_cast<int>(row % by_place[1]) * column_rows,
             static_cast<int>(place % by_place[0])}};
  }
};

/// Sums a lane's places for one tap. This is for sums in which an infinity may have met a 0 that stood for nothing.
GANTRY_SLOW_PATH float correlate_one_by_one(const column_correlation& given, std::uint32_t first, std::uint32_t end,
                                            std::uint32_t channel, point tap) {
  float sum = 0;
  for (std::uint32_t place = first; place < end && !std::isnan(sum); place += warp_size()) {
    image_place own = given.place_of(place, channel);
#pragma unroll 1
    for (int row = 0; row < column_rows; ++row, ++own.at[1])
      sum += product_in_window(given.common, own, tap, own.channel);
  }
  return sum;
}

template <class T>
__global__ void __launch_bounds__(image_walk::most_threads, resident_column_blocks)
    correlate_depthwise_columns(const GANTRY_GRID_CONSTANT column_correlation parameter) {
  const column_correlation& given = in_place(&parameter);
  const convolution& problem = given.common;
  // A block has several chunks of the same places, so that L1 serves all but the first.
  auto rest = static_cast<std::uint32_t>(team_index());
  if (rest >= given.warps) return;
  const auto take = [&](int i) {
    return static_cast<int>(std::exchange(rest, rest / given.by_warp[i]) % given.by_warp[i]);
  };
  const int column = take(0), chunk = take(1), depth = take(2), part = take(3);
  const std::uint32_t channel = rest, first = part * given.part_places + threadIdx.x,
                      end = min((part + 1) * given.part_places, given.places);
  wait_and_allow_next_launch();

  run_values sums{};
#pragma unroll 1
  for (std::uint32_t place = first; place < end; place += warp_size()) {
    const image_place own = given.place_of(place, channel);
    column_inputs<T, run_size> inputs(problem, given.chunks, own, depth, chunk);
    inputs.move_right(column);
    const auto loaded = inputs.load();
    const column_outputs<T> outputs(problem.output, own);
    const std::array gradients{widen_working(data_type_of<T>, outputs.load(0)),
                               widen_working(data_type_of<T>, outputs.load(1))};
    inputs.for_each(loaded,
                    [&](int t, int row, float input) { sums[t] += input * gradients[row / run_size][row % run_size]; });
  }

  const filter& parts = problem.weights;
#pragma unroll 1
  for (point tap{depth, chunk, column}; tap[1] < problem.over.kernel[1]; tap[1] += given.chunks.spacing()) {
    const float sum = warp_sum(std::isnan(sums[0]) ? correlate_one_by_one(given, first, end, channel, tap) : sums[0]);
    if (threadIdx.x == 0)
      static_cast<float*>(parts.data)[part * problem.taps() * problem.groups + parts.offset_of(tap) + channel] = sum;
    sums = run_of<float, run_size>([&](int t) { return sums[(t + 1) % run_size]; });
  }
}

/// In a lower image, most of a thread's work would be for rows that do not exist.
bool suits_column_correlation(const convolution& shape) {
  return shape.input.type == shape.output.type && shape.output.extents[1] >= 3 && longest_chunk(shape.over) <= run_size;
}

direct_correlation plan_column_correlation(const convolution& shape) {
  constexpr std::int64_t most_summed = 256, waves = 6;  // A lane adds its places one after another, in f32.
  const point &kernel = shape.over.kernel, &counts = shape.over.counts;
  const column_chunks chunks(shape.over);
  const std::int64_t lanes = capabilities().warp_size, block_warps = image_walk::most_threads / lanes;
  const std::int64_t place_rows = divide_up(counts[1], column_rows),
                     places = shape.input.batches * counts[0] * place_rows * counts[2];
  const std::int64_t part_warps = shape.groups * kernel[0] * chunks.count * kernel[2],
                     wanted = divide_up(waves * resident_column_blocks * block_warps * capabilities().multiprocessors,
                                        part_warps);
  const std::int64_t part_places = lanes * std::clamp<std::int64_t>(divide_up(places, lanes * wanted), 3, most_summed),
                     parts = divide_up(places, part_places);
  const column_correlation planned{chunks,
                                   static_cast<std::uint32_t>(parts * part_warps),
                                   static_cast<std::uint32_t>(part_places),
                                   static_cast<std::uint32_t>(places),
                                   {divisor(kernel[2]), divisor(chunks.count), divisor(kernel[0]), divisor(parts)},
                                   {divisor(counts[2]), divisor(place_rows), divisor(counts[0])}};
  return {parts,
          {blocks_along_yz(divide_up(planned.warps, block_warps), block(lanes, block_warps)),
           with_packed_channels(
               shape.input.type,
               []<class T>(std::type_identity<packed_channels<T>>) { return correlate_depthwise_columns<T>; }),
           [planned](const convolution& bound) {
             column_correlation problem = planned;
             problem.common = bound;
             return problem;
           }}};
}

}  // namespace gantry::detail
