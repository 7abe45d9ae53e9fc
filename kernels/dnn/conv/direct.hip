// The general kernels, which give each result a thread. They take any types, strides and zero points.
#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/one_output.hpp"

namespace gantry::detail {

struct direct_problem {
  image_walk walk;
  convolution common;
};

__global__ void __launch_bounds__(256) convolve_directly(const GANTRY_GRID_CONSTANT direct_problem given) {
  const image_place own = in_place(&given).walk.own_place();
  if (!own.exists) return;
  wait_and_allow_next_launch();
  convolve_one(in_place(&given).common, own);
}

bound_launch<convolution> plan_direct_convolution(const tensor_checks& require, const convolution& shape) {
  const image_walk walk(require, shape.output, 1);
  return {walk.options(), convolve_directly, [=](const convolution& bound) { return direct_problem{walk, bound}; }};
}

/// A segment is up to this many windows of one row.
constexpr int segment_length = 64, correlating_threads = 128;

struct correlation_problem {
  std::int64_t sums;  ///< The sums in each part.
  std::int64_t segments, row_segments, parts;
  convolution common;
};

/// A thread takes one weight, and every so many segments. The grid's x covers the weights.
__global__ void __launch_bounds__(correlating_threads)
    correlate_directly(const GANTRY_GRID_CONSTANT correlation_problem given) {
  const correlation_problem& problem = in_place(&given);
  const convolution& common = problem.common;
  const image &input = common.input, &output = common.output;
  const windows& over = common.over;
  const std::int64_t own = std::int64_t{blockIdx.x} * correlating_threads + threadIdx.x;
  if (own >= problem.sums) return;
  const std::int64_t output_channel = own % output.channels, column = own / output.channels;
  const std::int64_t inputs = common.group_inputs(), tap_index = column / inputs;
  const std::int64_t input_channel = output_channel / common.group_outputs() * inputs + column % inputs;
  const point tap = point_at(tap_index, over.kernel);

  // The windows of a row for which this tap lies in the input.
  const auto windows_before = [&](int limit) {
    const int distance = max(limit - over.coordinate(2, 0, tap[2]), 0);
    return min((distance + over.strides[2] - 1) / over.strides[2], over.counts[2]);
  };
  const int first_inside = windows_before(0), end_inside = windows_before(input.extents[2]);
  wait_and_allow_next_launch();

  long_sum<float> total{};
  for (std::int64_t segment = blockIdx.y; segment < problem.segments; segment += problem.parts) {
    const std::int64_t row = segment / problem.row_segments, plane = row / over.counts[1],
                       batch = plane / over.counts[0];
    const int start = static_cast<int>(segment - row * problem.row_segments) * segment_length;
    const point window{static_cast<int>(plane - batch * over.counts[0]), static_cast<int>(row - plane * over.counts[1]),
                       max(start, first_inside)};
    const point at = run_of<int, 3>([&](int axis) { return over.coordinate(axis, window[axis], tap[axis]); });
    if (at[0] < 0 || at[0] >= input.extents[0] || at[1] < 0 || at[1] >= input.extents[1]) continue;
    std::int64_t x = batch * input.batch_stride + input_channel * input.channel_stride + input.offset_of(at);
    std::int64_t y = batch * output.batch_stride + output_channel * output.channel_stride + output.offset_of(window);
    float sum = 0;
#pragma unroll 4
    for (int i = window[2]; i < min(start + segment_length, end_inside); ++i) {
      sum += scalar_access{input.type}.load(input.data, x) * scalar_access{output.type}.load(output.data, y);
      x += over.strides[2] * input.strides[2];
      y += output.strides[2];
    }
    total.add(sum);
  }
  static_cast<float*>(common.weights.data)[blockIdx.y * problem.sums + own] = total.sum;
}

direct_correlation plan_direct_correlation(const planner& plan, const convolution& shape) {
  const std::int64_t sums = shape.taps() * shape.group_inputs() * shape.output.channels;
  if (sums > std::int64_t{1} << 36) plan.refuse("diff_weights has ", sums, " elements, past the limit of 2^36");
  const std::int64_t row_segments = divide_up(shape.over.counts[2], segment_length);
  const std::int64_t segments = shape.input.batches * shape.over.counts[0] * shape.over.counts[1] * row_segments;
  const std::int64_t blocks = divide_up(sums, correlating_threads);
  const auto fitting = static_cast<std::int64_t>(plan.options.workspace_limit / round_up(sums * sizeof(float), 128));
  const std::int64_t parts =
      std::max<std::int64_t>(std::min({8 * capabilities().multiprocessors / blocks, segments, fitting}), 1);
  return {parts, {{grid(blocks, parts), block(correlating_threads)}, correlate_directly, [=](const convolution& bound) {
                    return correlation_problem{sums, segments, row_segments, parts, bound};
                  }}};
}

}  // namespace gantry::detail
