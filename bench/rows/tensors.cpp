// Operations that pass over a tensor once, and so are measured against a copy.
#include <gantry/dnn.hpp>

#include <cmath>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"
#include "bench/rows/images.hpp"

namespace gantry::bench {
namespace {

/// `output_at(inputs, index)` works one output out, as a sum of `terms` terms.
template <class Plan, class Attributes, class Reference>
row make_pass_row(const bench_case& spec, stopwatch& clock, const Attributes& attributes, const dimensions& src_shape,
                  const dimensions& dst_shape, std::int64_t terms, const Reference& output_at) {
  const tensor_layout from(spec.type, src_shape), to(spec.type, dst_shape);
  const random_array src(clock.stream(), spec.type, from.element_count(), 1);
  const random_array dst(clock.stream(), spec.type, to.element_count(), 2);
  const host_array inputs = src.to_host();
  std::vector<sample> expected;
  for (const std::int64_t index : sample_indices(to.element_count(), terms > 64 ? 64 : 4096))
    expected.push_back(output_at(inputs, index));

  const work ours = run_of(clock.stream(), Plan(attributes, from, to), src.data(), dst.data());
  row made = make_kernel_row({ours, copy_only, dst, expected, terms, {src}}, clock);
  made.bytes = bytes_of({src, dst});
  return made;
}

}  // namespace

row make_reduce_sum_row(const bench_case& spec, stopwatch& clock) {
  const std::int64_t axis = spec.variant == "axis0" ? 0 : 1, terms = spec.shape[axis], columns = spec.shape[1];
  const auto sum_at = [&](const host_array& src, std::int64_t index) {
    return sum_of_products(index, terms,
                           [&](std::int64_t i) { return src[axis == 0 ? i * columns + index : index * columns + i]; });
  };
  return make_pass_row<dnn::reduce_plan>(spec, clock, dnn::reduce_attributes{.axes = {axis}}, spec.shape,
                                         {spec.shape[1 - axis]}, terms, sum_at);
}

row make_transpose_row(const bench_case& spec, stopwatch& clock) {
  const std::int64_t rows = spec.shape[0], columns = spec.shape[1];
  const auto element_at = [&](const host_array& src, std::int64_t index) {
    return sample{index, src[index % rows * columns + index / rows], 0};
  };
  return make_pass_row<dnn::transpose_plan>(spec, clock, dnn::transpose_attributes{{1, 0}}, spec.shape, {columns, rows},
                                            0, element_at);
}

row make_max_pool_row(const bench_case& spec, stopwatch& clock) {
  const std::int64_t side = spec.number("k", 3), stride = spec.number("s", 1), pad = (side - 1) / 2;
  const dnn::pool_attributes attributes{
      .kernel = {side, side}, .strides = {stride, stride}, .pads_begin = {pad, pad}, .pads_end = {pad, pad}};
  const images from{spec.shape[0], spec.shape[1], spec.shape[2], spec.shape[3]};
  const dimensions pooled = dnn::pool_shape(attributes, from.shape());
  const images to{from.count, from.channels, pooled[1], pooled[2]};
  const auto maximum_at = [&](const host_array& src, std::int64_t index) {
    const auto [image, row, column, channel] = to.place_of(index);
    double most = -HUGE_VAL;
    for (std::int64_t tap = 0; tap < side * side; ++tap) {
      const images::place at{image, row * stride - pad + tap / side, column * stride - pad + tap % side, channel};
      most = std::max(most, src[from.index_of(at)]);
    }
    return sample{index, most, 0};
  };
  return make_pass_row<dnn::pool_plan>(spec, clock, attributes, from.shape(), pooled, 0, maximum_at);
}

row make_interpolate_row(const bench_case& spec, stopwatch& clock) {
  const std::int64_t scale = spec.variant[1] - '0';
  const images from{spec.shape[0], spec.shape[1], spec.shape[2], spec.shape[3]};
  const images to{from.count, from.channels, from.height * scale, from.width * scale};
  const auto blend_at = [&](const host_array& src, std::int64_t index) {
    const images::place at = to.place_of(index);
    const auto in_src = [&](std::int64_t o) {
      return (static_cast<double>(o) + 0.5) / static_cast<double>(scale) - 0.5;
    };
    return sum_of_products(index, 4, [&, y = in_src(at.row), x = in_src(at.column)](std::int64_t corner) {
      const double row = std::floor(y) + (corner < 2 ? 0 : 1), column = std::floor(x) + (corner % 2 == 0 ? 0 : 1);
      return (1 - std::abs(row - y)) * (1 - std::abs(column - x)) *
             src[from.index_of({at.image, std::llround(row), std::llround(column), at.channel})];
    });
  };
  const dnn::interpolate_attributes attributes{dnn::interpolation::bilinear, {to.height, to.width}};
  return make_pass_row<dnn::interpolate_plan>(spec, clock, attributes, from.shape(), to.shape(), 4, blend_at);
}

}  // namespace gantry::bench
