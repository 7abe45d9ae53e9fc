// Computes one output of a gather or a scatter in one thread, for any types, strides and zero points. It never reads
// the padding.
#pragma once

#include "kernels/core/access.hpp"
#include "kernels/core/activation.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/dnn/conv/problem.hpp"
#include "kernels/dnn/image/channel_access.hpp"

namespace gantry::detail {

/// Returns the input's coordinate, along one axis, that a tap links to an output. It is negative if there is none.
__device__ __forceinline__ int source_of(const convolution& problem, int axis, int output, int tap) {
  const windows& over = problem.over;
  int source = 0;
  if (problem.task == convolution_task::gather) {
    source = over.coordinate(axis, output, tap);
  } else {
    const int corner = output - over.coordinate(axis, 0, tap);
    source = corner % over.strides[axis] == 0 ? corner / over.strides[axis] : -1;
  }
  return source < problem.input.extents[axis] ? source : -1;
}

__device__ __forceinline__ void convolve_one(const convolution& problem, const image_place& own) {
  const image& input = problem.input;
  const filter& weights = problem.weights;
  const std::int64_t inputs = problem.group_inputs();
  const std::int64_t first_input =
      own.batch * input.batch_stride + own.channel / problem.group_outputs() * inputs * input.channel_stride;
  const std::int64_t first_weight = problem.first_weight_of(own.channel);
  const bool sums_integers = is_integer(input.type);

  const std::int64_t input_zero = problem.input_zero_point.integer(0);
  const std::int64_t weight_zero = problem.weight_zero_points.integer(own.channel);
  long_sum<float> real_sum{};
  std::int64_t integer_sum = 0;
  for_each_point({}, problem.over.kernel, [&](const point& tap) {
    const point at = run_of<int, 3>([&](int axis) { return source_of(problem, axis, own.at[axis], tap[axis]); });
    if ((at[0] | at[1] | at[2]) < 0 || std::isnan(real_sum.sum)) return;
    std::int64_t x = first_input + input.offset_of(at), w = first_weight + weights.offset_of(tap);
    for (std::int64_t i = 0; i < inputs && !std::isnan(real_sum.sum);
         ++i, x += input.channel_stride, w += weights.input_stride) {
      if (sums_integers) {
        integer_sum += (load_integer(input.data, input.type, x) - input_zero) *
                       (load_integer(weights.data, weights.type, w) - weight_zero);
      } else {
        real_sum.add(scalar_access{input.type}.load(input.data, x) * scalar_access{weights.type}.load(weights.data, w));
      }
    }
  });

  const float sum = sums_integers ? static_cast<float>(integer_sum) : real_sum.sum;
  const float scaled = sum * problem.input_scale.real(0, 1) * problem.weight_scales.real(own.channel, 1);
  const float value = activated<1>(problem.activation, {scaled + problem.bias.real(own.channel, 0)})[0];
  const image& output = problem.output;
  const code_run<1> code = narrow_output<1>(output.type, {value / problem.output_scale + problem.output_zero_point});
  const auto exact = static_cast<std::uint32_t>(std::clamp<std::int64_t>(integer_sum, INT32_MIN, INT32_MAX));
  store_codes<1>(output.data, output.type, own.start_in(output) + output.offset_of(own.at), 0, 1,
                 {problem.keeps_integer_sums() ? exact : code[0]});
}

/// Computes a thread's channels in up to that many rows. This is for sums in which an infinity may have met a 0 that
/// stood for padding, or for a weight of another group.
GANTRY_SLOW_PATH void convolve_one_by_one(const convolution& problem, image_place first, int rows) {
#pragma unroll 1
  for (unsigned i = 0; i < rows * first.count; ++i) {
    image_place own = first;
    own.at[1] += static_cast<int>(i / first.count);
    own.channel += i % first.count;
    if (own.at[1] < problem.output.extents[1]) convolve_one(problem, own);
  }
}

/// Returns one window's term in the gradient of a weight, or 0 if the window or its input does not exist.
__device__ __forceinline__ float product_in_window(const convolution& problem, const image_place& own, const point& tap,
                                                   std::uint32_t input_channel) {
  const image &input = problem.input, &output = problem.output;
  if (!output.contains(own.at)) return 0;
  const point at = run_of<int, 3>([&](int axis) { return problem.over.coordinate(axis, own.at[axis], tap[axis]); });
  if (!input.contains(at)) return 0;
  return scalar_access{input.type}.load(
             input.data, own.batch * input.batch_stride + input_channel * input.channel_stride + input.offset_of(at)) *
         scalar_access{output.type}.load(output.data, own.start_in(output) + output.offset_of(own.at));
}

/// Returns the biases of a thread's channels, or zeros.
template <int Width>
__device__ __forceinline__ fragment<Width> biases_of(const convolution& problem, const image_place& own) {
  const channel_numbers& bias = problem.bias;
  if (!bias.exists()) return {};
  return load_working<Width>(bias.data, bias.type,
                             [&](int e) { return bias.offset_of(own.channel + e * own.spacing); });
}

}  // namespace gantry::detail
