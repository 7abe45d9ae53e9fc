// The depthwise convolution of images in any layout, such as with their channels first.
//
// A thread takes one channel, in a column of 14 outputs. With three taps, that is two runs of inputs for each column of
// the filter. Neighbouring threads follow memory, so each of a run's loads is coalesced.
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/one_output.hpp"

namespace gantry::detail {

constexpr int column_rows = 2 * run_size - 2;

struct column_problem {
  image_walk walk;
  divisor by_step;  ///< The rows from one window to the next, and from one tap to the next.
  convolution common;
};

__global__ void __launch_bounds__(image_walk::most_threads, 3)
    convolve_depthwise_columns(const GANTRY_GRID_CONSTANT column_problem parameter) {
  const auto& [walk, by_step, problem] = in_place(&parameter);
  image_place own = walk.own_place();
  if (!own.exists) return;
  own.at[1] *= column_rows;
  const image &input = problem.input, &output = problem.output;
  const windows& over = problem.over;
  const filter& weights = problem.weights;

  // Input i of a column lies i steps below the top. Those in the padding, and those that no window needs, are absent.
  const int rows = min(output.extents[1] - own.at[1], column_rows), top = over.coordinate(1, own.at[1], 0);
  const auto inputs_above = [&, needed = rows + over.kernel[1] - 1](int row) {
    return (1u << min(static_cast<int>((max(row - top, 0) + by_step.value() - 1) / by_step), needed)) - 1;
  };
  const unsigned present = inputs_above(input.extents[1]) & ~inputs_above(0);
  const std::int64_t step = over.strides[1] * input.strides[1];
  const run_place inputs(input.data, input.type, own.start_in(input), step, whole_run);
  const run_place taps(weights.data, weights.type, own.channel * weights.group_stride, weights.tap_strides[1],
                       (1u << over.kernel[1]) - 1);
  wait_and_allow_next_launch();

  fragment<column_rows> sums{};
  const auto add_column = [&](const point& tap) GANTRY_INLINE_LAMBDA {
    const point at{over.coordinate(0, own.at[0], tap[0]), top, over.coordinate(2, own.at[2], tap[2])};
    if (!input.contains({at[0], 0, at[2]})) return;
    const auto load_run = [&](int i) {
      return inputs.moved(input.offset_of(at) + i * run_size * step, present >> i * run_size).gather();
    };
    const loaded_run upper = load_run(0), lower = load_run(1);
    const run_values factors = values_of(weights.type, taps.moved(weights.offset_of(tap), whole_run).gather());
    std::array<run_values, 3> values{values_of(input.type, upper), values_of(input.type, lower)};
#pragma unroll
    for (int t = 0; t < run_size; ++t) {
      if (t > 0 && t >= over.kernel[1]) break;
      if (t + column_rows == 2 * run_size + 1) values[2] = values_of(input.type, load_run(2));
#pragma unroll
      for (int row = 0; row < column_rows; ++row)
        sums[row] += values[(row + t) / run_size][(row + t) % run_size] * factors[t];
    }
  };
#pragma unroll 1
  for (int depth = 0; depth < over.kernel[0]; ++depth) {
#pragma unroll 1
    for (int column = 0; column < over.kernel[2]; ++column) add_column({depth, 0, column});
  }

  // An infinite weight turns the padding's zeros into NaN. It spoils every row, so testing the first is enough.
  if (!std::isfinite(sums[0])) [[unlikely]]
    return convolve_one_by_one(problem, own, column_rows);

  const float bias = biases_of<1>(problem, own)[0];
  sums = activated(problem.activation, run_of<float, column_rows>([&](int row) { return sums[row] + bias; }));
#pragma unroll
  for (int first = 0; first < column_rows; first += run_size) {
    run_place(output.data, output.type, own.start_in(output) + output.offset_of(own.at) + first * output.strides[1],
              output.strides[1], ((1u << rows) - 1) >> first & whole_run)
        .scatter(rounded_run(output.type,
                             run_of<float, run_size>([&](int e) { return sums[min(first + e, column_rows - 1)]; })));
  }
}

/// In a lower image, most of a thread's work would be for rows that do not exist.
bool suits_depthwise_columns(const convolution& shape) {
  const windows& over = shape.over;
  return over.strides[1] == over.dilations[1] && shape.taps() > 0 && over.kernel[1] <= run_size &&
         shape.output.extents[1] >= column_rows / 2 && !shape.input.is_empty();
}

bound_launch<convolution> plan_depthwise_columns(const tensor_checks& require, const convolution& shape) {
  image walked = shape.output;
  walked.extents[1] = static_cast<int>(divide_up(walked.extents[1], column_rows));
  const image_walk walk(require, walked, 1);
  return {walk.options(), convolve_depthwise_columns,
          [=](const convolution& bound) { return column_problem{walk, divisor(bound.over.strides[1]), bound}; }};
}

}  // namespace gantry::detail
