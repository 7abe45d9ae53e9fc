// The depthwise convolution. With one channel in each group there is no GEMM to speak of, and the work is to keep up
// with memory.
//
// A thread takes a pack of channels in four neighbouring rows. If the stride equals the dilation, as it usually does,
// three taps of those four windows cover only six inputs, and each is loaded and widened once. The block's other
// threads have the neighbouring columns, and share those loads through L1.
#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/arch/common/predicated.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/one_output.hpp"

namespace gantry::detail {

constexpr int depthwise_rows = 4;

struct depthwise_problem {
  image_walk walk;
  std::int64_t lead, input_end;  ///< Both count elements. `lead` is what one block on each multiprocessor reads.
  convolution common;
};

/// Computes this thread's outputs one by one, without reading the padding.
GANTRY_SLOW_PATH void convolve_without_padding(const depthwise_problem& problem, int width) {
  const image_place first = problem.walk.own_place();
#pragma unroll 1
  for (int i = 0; i < depthwise_rows * width; ++i) {
    image_place own = first;
    own.at[1] = first.at[1] * depthwise_rows + i / width;
    own.channel += i % width;
    if (own.at[1] < problem.common.output.extents[1]) convolve_one(problem.common, own);
  }
}

/// It takes `Taps` taps down a column at once.
template <class T, int Taps>
__global__ void __launch_bounds__(image_walk::most_threads, 2)
    convolve_depthwise(const GANTRY_GRID_CONSTANT depthwise_problem given) {
  using access = vectorized_access<T>;
  constexpr int width = access::width, reach = depthwise_rows + Taps - 1;
  image_place own = in_place(&given).walk.own_place();
  if (!own.exists) return;
  own.at[1] *= depthwise_rows;
  const convolution& problem = in_place(&given).common;
  const image &input = problem.input, &output = problem.output;
  const windows& over = problem.over;
  const T* const channels = static_cast<const T*>(input.data) + own.batch * input.batch_stride + own.channel;
  const T* const filters = static_cast<const T*>(problem.weights.data) + own.channel;
  const std::int64_t input_step = over.strides[1] * input.strides[1];
  const auto is_inside = [&](int axis, int coordinate) {
    return static_cast<unsigned>(coordinate) < static_cast<unsigned>(input.extents[axis]);
  };
  wait_and_allow_next_launch();

  // Two blocks have too few loads under way to keep memory busy, so each asks L2 for the inputs of a later one.
  const std::int64_t later =
      own.batch * input.batch_stride + own.channel + in_place(&given).lead +
      input.offset_of(run_of<int, 3>([&](int axis) { return own.at[axis] * over.strides[axis]; }));
#pragma unroll
  for (int row = 0; row < depthwise_rows; ++row) {
    if (const std::int64_t offset = later + row * input_step; offset >= 0 && offset < in_place(&given).input_end)
      prefetch_to_l2(static_cast<const T*>(input.data) + offset);
  }

  fragment<width> sums[depthwise_rows] = {};
  const auto add_taps = [&](const point& tap) GANTRY_INLINE_LAMBDA {
    const point at = run_of<int, 3>([&](int axis) { return over.coordinate(axis, own.at[axis], tap[axis]); });
    const bool has_column = is_inside(0, at[0]) && is_inside(2, at[2]);
    const T* const first = channels + input.offset_of(at);
    const auto loaded = run_of<pack, reach>([&](int i) {
      return load_if(has_column && is_inside(1, at[1] + i * over.strides[1]),
                     reinterpret_cast<const pack*>(first + i * input_step));
    });
    const T* const first_weight = filters + problem.weights.offset_of(tap);
#pragma unroll
    for (int t = 0; t < Taps; ++t) {
      if (t > 0 && tap[1] + t >= over.kernel[1]) break;
      const auto weights = access::widen(load_pack(first_weight + t * problem.weights.tap_strides[1]));
#pragma unroll
      for (int row = 0; row < depthwise_rows; ++row) {
        const auto values = access::widen(loaded[row + t]);
        sums[row] = run_of<float, width>([&](int e) { return sums[row][e] + values[e] * weights[e]; });
      }
    }
  };
#pragma unroll 1
  for (int depth = 0; depth < over.kernel[0]; ++depth) {
#pragma unroll 1
    for (int row = 0; row < over.kernel[1]; row += Taps) {
#pragma unroll 1
      for (int column = 0; column < over.kernel[2]; ++column) add_taps({depth, row, column});
    }
  }

  // An infinite weight turns the padding's zeros into NaN. It spoils every row, so testing the first is enough.
  if (nan_unless_finite<width>([&](int e) { return sums[0][e]; }) != 0) [[unlikely]]
    return convolve_without_padding(in_place(&given), width);

  fragment<width> biases{};
  if (const channel_numbers& bias = problem.bias; bias.exists()) {
    biases = load_working<width>(bias.data, bias.type, [&](int e) { return (own.channel + e) * bias.stride; });
  }
  const std::int64_t first = own.batch * output.batch_stride + own.channel + output.offset_of(own.at);
#pragma unroll
  for (int row = 0; row < depthwise_rows; ++row) {
    if (own.at[1] + row >= output.extents[1]) break;
    const auto values = run_of<float, width>([&](int e) { return sums[row][e] + biases[e]; });
    access(output.type).store(output.data, first + row * output.strides[1], activated(problem.activation, values));
  }
}

namespace {

/// An image of one row is better taken as one column.
convolution upright(convolution shape) {
  if (shape.output.extents[1] > 1) return shape;
  windows& over = shape.over;
  for (point* each :
       {&shape.input.extents, &shape.output.extents, &over.kernel, &over.strides, &over.dilations, &over.pads_begin})
    std::swap((*each)[1], (*each)[2]);
  for (auto* each : {&shape.input.strides, &shape.output.strides, &shape.weights.tap_strides})
    std::swap((*each)[1], (*each)[2]);
  return shape;
}

template <class T>
auto depthwise_kernel(const windows& over) {
  return over.strides[1] == over.dilations[1] ? convolve_depthwise<T, 3> : convolve_depthwise<T, 1>;
}

}  // namespace

bound_launch<convolution> plan_depthwise_convolution(const tensor_checks& require, const convolution& shape) {
  const convolution turned = upright(shape);
  image walked = turned.output;
  walked.extents[1] = static_cast<int>(divide_up(walked.extents[1], depthwise_rows));
  const element_type type = walked.type;
  const image_walk walk(require, walked, type.per_pack());
  const std::int64_t lead =
      std::int64_t{image_walk::most_threads} * depthwise_rows * type.per_pack() * capabilities().multiprocessors;
  const image& input = turned.input;
  const std::int64_t input_end = (input.batches - 1) * input.batch_stride + input.channels +
                                 input.offset_of({input.extents[0] - 1, input.extents[1] - 1, input.extents[2] - 1});
  return {walk.options(),
          type == data_type::f32   ? depthwise_kernel<float>(turned.over)
          : type == data_type::f16 ? depthwise_kernel<f16>(turned.over)
                                   : depthwise_kernel<bf16>(turned.over),
          [=](const convolution& bound) { return depthwise_problem{walk, lead, input_end, upright(bound)}; }};
}

}  // namespace gantry::detail
