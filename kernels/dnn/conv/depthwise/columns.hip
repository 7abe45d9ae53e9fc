// The depthwise convolution of images in any layout, such as with their channels first.
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/depthwise/columns.hpp"
#include "kernels/dnn/conv/depthwise/kernels.hpp"

namespace gantry::detail {

struct column_problem {
  image_walk walk;
  column_chunks chunks;
  bool is_across_batch;  ///< The problem is then across_batch(), and the walk is that of the images as they were.
  convolution common;
};

template <class T, int Taps>
__global__ void __launch_bounds__(image_walk::most_threads, 4)
    convolve_depthwise_columns(const GANTRY_GRID_CONSTANT column_problem parameter) {
  const column_problem& given = in_place(&parameter);
  const convolution& problem = given.common;
  const filter& weights = problem.weights;
  image_place own = given.walk.own_place();
  if (!own.exists) return;
  if (given.is_across_batch) own.at = {own.at[1], static_cast<int>(std::exchange(own.batch, 0)), own.at[2]};
  own.at[1] *= column_rows;
  wait_and_allow_next_launch();

  fragment<column_rows> sums{};
#pragma unroll 1
  for (int depth = 0; depth < problem.over.kernel[0]; ++depth) {
#pragma unroll 1
    for (int chunk = 0; chunk < given.chunks.count; ++chunk) {
      column_inputs<T, Taps> inputs(problem, given.chunks, own, depth, chunk);
      const auto* taps = static_cast<const code_of_type<T>*>(weights.data) + own.channel * weights.group_stride +
                         weights.offset_of({depth, chunk, 0});
#pragma unroll 1
      for (int column = 0; column < problem.over.kernel[2];
           ++column, inputs.move_right(1), taps += weights.tap_strides[2]) {
        const auto loaded = inputs.load();
        const run_values factors =
            widen_working(data_type_of<T>, load_present(taps, given.chunks.spacing() * weights.tap_strides[1],
                                                        ((1u << inputs.taps()) - 1) & ((1u << Taps) - 1)));
        inputs.for_each(loaded, [&](int t, int row, float input) { sums[row] += input * factors[t]; });
      }
    }
  }

  // An infinite weight turns the padding's zeros into NaN. It spoils every row, so testing the first is enough.
  if (!std::isfinite(sums[0])) [[unlikely]]
    return convolve_one_by_one(problem, own, column_rows);
  const float bias = biases_of<1>(problem, own)[0];
  sums = activated(problem.activation, run_of<float, column_rows>([&](int row) { return sums[row] + bias; }));
  const column_outputs<T> outputs(problem.output, own);
#pragma unroll
  for (int i = 0; i < 2; ++i)
    outputs.store(i, run_of<float, run_size>([&](int e) { return sums[min(i * run_size + e, column_rows - 1)]; }));
}

namespace {

constexpr int short_chunk = 2 * run_size - column_rows + 1;

/// In a low image, most of a column would be rows that do not exist. So the batch becomes the height of one deep image.
convolution across_batch(convolution shape) {
  for (image* each : {&shape.input, &shape.output}) {
    each->extents = {each->extents[1], static_cast<int>(std::exchange(each->batches, 1)), each->extents[2]};
    each->strides = {each->strides[1], each->batch_stride, each->strides[2]};
  }
  windows& over = shape.over;
  for (point* each : {&over.kernel, &over.strides, &over.dilations}) *each = {(*each)[1], 1, (*each)[2]};
  over.pads_begin = {over.pads_begin[1], 0, over.pads_begin[2]};
  over.counts = shape.output.extents;
  shape.weights.tap_strides[0] = shape.weights.tap_strides[1];
  return shape;
}

/// The figures are an H100's.
double clocks_of(const convolution& shape) {
  constexpr double thread_clocks = 2, short_round = 1.5, long_round = 2.8;
  if (shape.input.type != shape.weights.type || shape.input.type != shape.output.type || shape.taps() == 0 ||
      shape.input.is_empty() || longest_chunk(shape.over) > run_size)
    return HUGE_VAL;
  const image& output = shape.output;
  const std::int64_t threads = output.size() / output.extents[1] * divide_up(output.extents[1], column_rows),
                     rounds = shape.taps() / shape.over.kernel[1] * column_chunks(shape.over).count;
  return static_cast<double>(threads) *
         (thread_clocks +
          static_cast<double>(rounds) * (longest_chunk(shape.over) > short_chunk ? long_round : short_round));
}

bool is_faster_across_batch(const convolution& shape) {
  return shape.is_flat_and_numbered() && shape.output.batches <= max_spatial_extent &&
         clocks_of(across_batch(shape)) < clocks_of(shape);
}

}  // namespace

double depthwise_column_clocks(const convolution& shape) {
  return clocks_of(is_faster_across_batch(shape) ? across_batch(shape) : shape);
}

bound_launch<convolution> plan_depthwise_columns(const tensor_checks& require, const convolution& shape) {
  const bool is_across_batch = is_faster_across_batch(shape);
  image walked = shape.output;
  if (is_across_batch) {
    walked.batches = divide_up(walked.batches, column_rows);
  } else {
    walked.extents[1] = static_cast<int>(divide_up(walked.extents[1], column_rows));
  }
  const image_walk walk(require, walked, 1);
  const windows over = is_across_batch ? across_batch(shape).over : shape.over;
  return {walk.options(),
          with_packed_channels(shape.input.type,
                               [&]<class T>(std::type_identity<packed_channels<T>>) {
                                 return longest_chunk(over) > short_chunk ? convolve_depthwise_columns<T, run_size>
                                                                          : convolve_depthwise_columns<T, short_chunk>;
                               }),
          [=, chunks = column_chunks(over)](const convolution& bound) {
            return column_problem{walk, chunks, is_across_batch, is_across_batch ? across_batch(bound) : bound};
          }};
}

}  // namespace gantry::detail
