// An implicit GEMM multiplies by zeros: those of the padding, and the weights between groups that it has merged. A zero
// times an infinity is NaN. These kernels follow the GEMM and repair such NaNs. They look where one would have to show,
// and nearly always return at once.
#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/one_output.hpp"

namespace gantry::detail {

constexpr int mending_threads = 256;

/// The kernel's time adds to the convolution's, and goes mostly on fetching its code. So the host works out where to
/// look.
struct padding_repair {
  const void* result;  ///< This is the output or, for a correlation, the weights.
  data_type type;
  divisor group_outputs;
  std::int64_t channels, group_stride, channel_stride;
  int probe_count;
  std::int64_t probes[2 * most_phases];  ///< Offsets within a channel.
  convolution common;
};

/// Returns whether the test holds for any number below `count`. Every lane must call it.
template <class Test>
__device__ __forceinline__ bool holds_for_any(std::int64_t count, Test test) {
  int found = 0;
  for (std::int64_t i = threadIdx.x % warp_size(); i < count && found == 0; i += warp_size()) found = test(i) ? 1 : 0;
  return __any(found) != 0;
}

__device__ __forceinline__ void mend_outputs(const convolution& problem, std::uint32_t channel) {
  const image& output = problem.output;
  const filter& weights = problem.weights;
  const std::int64_t inputs = problem.group_inputs(), pixels = volume_of(output.extents);
  const auto is_wild = [&](std::int64_t i) {
    const std::int64_t offset =
        weights.offset_of(point_at(i / inputs, problem.over.kernel)) + i % inputs * weights.input_stride;
    return !std::isfinite(scalar_access{weights.type}.load(weights.data, problem.first_weight_of(channel) + offset));
  };
  if (!holds_for_any(problem.taps() * inputs, is_wild)) return;
  for (std::int64_t i = threadIdx.x % warp_size(); i < output.batches * pixels; i += warp_size()) {
    const image_place own{true, static_cast<std::uint32_t>(i / pixels), channel, point_at(i % pixels, output.extents)};
    if (std::isnan(scalar_access{output.type}.load(output.data, own.start_in(output) + output.offset_of(own.at))))
      convolve_one(problem, own);
  }
}

/// All the inputs of a tap are spoiled together.
__device__ __forceinline__ void mend_weights(const convolution& problem, std::int64_t channel, const point& tap) {
  const image &input = problem.input, &output = problem.output;
  const filter& weights = problem.weights;
  const std::int64_t pixels = volume_of(problem.over.counts),
                     first_weight = problem.first_weight_of(channel) + weights.offset_of(tap);
  const auto gradient_at = [&](std::int64_t batch, const point& window) {
    return scalar_access{output.type}.load(
        output.data, batch * output.batch_stride + channel * output.channel_stride + output.offset_of(window));
  };
  const auto input_at = [&](const point& window) {
    return run_of<int, 3>([&](int axis) { return problem.over.coordinate(axis, window[axis], tap[axis]); });
  };
  const auto is_wild_in_padding = [&](std::int64_t i) {
    const point window = point_at(i % pixels, problem.over.counts);
    return !input.contains(input_at(window)) && !std::isfinite(gradient_at(i / pixels, window));
  };
  if (!holds_for_any(input.batches * pixels, is_wild_in_padding)) return;

  const std::int64_t inputs = problem.group_inputs(), first_channel = channel / problem.group_outputs() * inputs;
  for (std::int64_t i = threadIdx.x % warp_size(); i < inputs; i += warp_size()) {
    long_sum<float> sum{};
    for (std::int64_t batch = 0; batch < input.batches && !std::isnan(sum.sum); ++batch) {
      const std::int64_t first = batch * input.batch_stride + (first_channel + i) * input.channel_stride;
      for_each_point({}, problem.over.counts, [&](const point& window) {
        if (const point at = input_at(window); input.contains(at))
          sum.add(scalar_access{input.type}.load(input.data, first + input.offset_of(at)) * gradient_at(batch, window));
      });
    }
    scalar_access{weights.type}.store_element(weights.data, first_weight + i * weights.input_stride, sum.sum);
  }
}

GANTRY_SLOW_PATH void mend_channel(const convolution& problem, std::uint32_t channel) {
  if (problem.task != convolution_task::correlate) return mend_outputs(problem, channel);
  for (std::int64_t tap = 0; tap < problem.taps(); ++tap)
    mend_weights(problem, channel, point_at(tap, problem.over.kernel));
}

/// A warp takes an output channel.
__global__ void __launch_bounds__(mending_threads) mend_padding(const GANTRY_GRID_CONSTANT padding_repair given) {
  const padding_repair& problem = in_place(&given);
  const std::uint32_t channel = blockIdx.x * blockDim.y + threadIdx.y;
  if (channel >= problem.channels) return;
  const std::int64_t first =
      channel / problem.group_outputs * problem.group_stride + channel % problem.group_outputs * problem.channel_stride;
  wait_and_allow_next_launch();
  int found = 0;
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i < problem.probe_count; i += warp_size())
    found |= std::isnan(scalar_access{problem.type}.load(problem.result, first + problem.probes[i])) ? 1 : 0;
  if (__any(found) != 0) [[unlikely]]
    mend_channel(problem.common, channel);
}

struct merging_repair {
  image_walk walk;  ///< Its channels are the merged groups.
  std::uint32_t merged_outputs, group_outputs;
  convolution common;
};

GANTRY_SLOW_PATH void mend_merged_group(const merging_repair& problem, image_place own) {
  const image& output = problem.common.output;
#pragma unroll 1
  for (unsigned i = 0; i < problem.merged_outputs; ++i, ++own.channel) {
    if (std::isnan(scalar_access{output.type}.load(output.data, own.start_in(output) + output.offset_of(own.at))))
      convolve_one(problem.common, own);
  }
}

/// An input that is not finite makes a NaN of its pixel in every other group that was merged with its own. So it shows
/// on one side or the other of the first two groups' border.
__global__ void __launch_bounds__(image_walk::most_threads)
    mend_merging(const GANTRY_GRID_CONSTANT merging_repair given) {
  const merging_repair& problem = in_place(&given);
  const image& output = problem.common.output;
  image_place own = problem.walk.own_place();
  if (!own.exists) return;
  own.channel *= problem.merged_outputs;
  const std::int64_t border =
      own.start_in(output) + output.offset_of(own.at) + problem.group_outputs * output.channel_stride;
  wait_and_allow_next_launch();
  const auto [before, after] =
      load_working<2>(output.data, output.type, [&](int i) { return border - i * output.channel_stride; });
  if (std::isnan(before) || std::isnan(after)) [[unlikely]]
    mend_merged_group(problem, own);
}

bound_launch<convolution> plan_merging_repair(const tensor_checks& require, const convolution& shape,
                                              std::int64_t merged) {
  image walked = shape.output;
  walked.channels = shape.groups / merged;
  const image_walk walk(require, walked, 1);
  const auto outputs = static_cast<std::uint32_t>(shape.group_outputs());
  return {walk.options(), mend_merging, [=](const convolution& bound) {
            return merging_repair{walk, static_cast<std::uint32_t>(merged) * outputs, outputs, bound};
          }};
}

/// A tap that ever lies in the padding does so for the first or the last output of some phase. Likewise, a window that
/// reaches the padding does so with its first or its last tap.
bound_launch<convolution> plan_padding_repair(const convolution& shape) {
  const bool correlates = shape.task == convolution_task::correlate;
  const image& output = shape.output;
  padding_repair planned{
      .type = correlates ? shape.weights.type : output.type,
      .group_outputs = divisor(shape.group_outputs()),
      .channels = output.channels,
      .group_stride = correlates ? shape.weights.group_stride : shape.group_outputs() * output.channel_stride,
      .channel_stride = correlates ? shape.weights.output_stride : output.channel_stride};
  const point& extents = correlates ? shape.over.kernel : output.extents;
  for (std::int64_t phase = 0; phase < volume_of(shape.phases()); ++phase) {
    const point first = point_at(phase, shape.phases());
    for (const point& at :
         {first, point{extents[0] - 1 - first[0], extents[1] - 1 - first[1], extents[2] - 1 - first[2]}})
      planned.probes[planned.probe_count++] = correlates ? shape.weights.offset_of(at) : output.offset_of(at);
  }

  const int lanes = capabilities().warp_size, warps = mending_threads / lanes;
  return {config(grid(divide_up(output.channels, warps)), block(lanes, warps)), mend_padding,
          [=](const convolution& bound) {
            padding_repair problem = planned;
            problem.result = correlates ? bound.weights.data : bound.output.data;
            problem.common = bound;
            return problem;
          }};
}

}  // namespace gantry::detail
