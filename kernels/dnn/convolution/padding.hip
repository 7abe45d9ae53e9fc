// A matrix product reads the padding as zeros, and a zero times an infinity is NaN. These kernels follow it. Each warp
// looks where such a NaN must show, and nearly always returns at once.
#include "kernels/core/arithmetic.hpp"
#include "kernels/core/primitives/warp_reduce.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/convolution/one_output.hpp"

namespace gantry::detail {

constexpr int mending_threads = 256;

__device__ __forceinline__ std::int64_t own_warp() {
  return (index_along_yz() * mending_threads + threadIdx.x) / warp_size();
}

/// Whether it holds for any number below `count`. Every lane takes part.
template <class Test>
__device__ __forceinline__ bool holds_for_any(std::int64_t count, Test test) {
  int found = 0;
  for (std::int64_t i = threadIdx.x % warp_size(); i < count && found == 0; i += warp_size()) found = test(i) ? 1 : 0;
  return warp_sum(found) > 0;
}

/// A warp has an output channel. A tap that ever lies in the padding does so for the first output or for the last, or,
/// in a scatter, for the first or the last of some phase.
__global__ void __launch_bounds__(mending_threads) mend_padded_outputs(const GANTRY_GRID_CONSTANT convolution given) {
  const convolution& problem = in_place(&given);
  const image& output = problem.output;
  if (own_warp() >= output.channels) return;
  const auto channel = static_cast<std::uint32_t>(own_warp());
  const auto is_nan = [&](const image_place& at) {
    return std::isnan(scalar_access{output.type}.load(output.data, at.start_in(output) + output.offset_of(at.at)));
  };
  const point phases = problem.phases();
  const auto probe = [&](std::int64_t i) {
    const point first = point_at(static_cast<int>(i / 2), phases);
    const point last = run_of<int, 3>([&](int axis) { return output.extents[axis] - 1 - first[axis]; });
    return is_nan({true, 0, channel, i % 2 == 0 ? first : last});
  };
  take_turn();
  if (!holds_for_any(2 * volume_of(phases), probe)) return;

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
    if (is_nan(own)) convolve_one(problem, own);
  }
}

/// A warp has one tap of an output channel, all of whose inputs are spoiled together.
__global__ void __launch_bounds__(mending_threads) mend_padded_weights(const GANTRY_GRID_CONSTANT convolution given) {
  const convolution& problem = in_place(&given);
  const image &input = problem.input, &output = problem.output;
  const filter& weights = problem.weights;
  const std::int64_t channel = own_warp() / problem.taps(), pixels = volume_of(problem.over.counts);
  if (channel >= output.channels) return;
  const point tap = point_at(own_warp() % problem.taps(), problem.over.kernel);
  const std::int64_t first_weight = problem.first_weight_of(channel) + weights.offset_of(tap);
  take_turn();
  if (!std::isnan(scalar_access{weights.type}.load(weights.data, first_weight))) return;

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

bound_launch<convolution> plan_padding_repair(const convolution& shape) {
  const bool correlates = shape.task == convolution_task::correlate;
  const std::int64_t threads = shape.output.channels * (correlates ? shape.taps() : 1) * capabilities().warp_size;
  return {clusters_along_yz(divide_up(threads, mending_threads), 1).with(block(mending_threads)),
          correlates ? mend_padded_weights : mend_padded_outputs, std::identity()};
}

}  // namespace gantry::detail
