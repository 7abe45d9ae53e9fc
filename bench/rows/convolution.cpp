// Images and weights are stored with the channels last, and padded by half a window.
#include <gantry/dnn.hpp>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"
#include "bench/rows/images.hpp"

namespace gantry::bench {
namespace {

using enum convolution_pass;

struct convolution_shape {
  std::int64_t side, stride, pad = side / 2;
  bool is_depthwise;
  images src, weights, dst;  ///< The weights are an image for each output.

  convolution_shape(const bench_case& spec, bool depthwise)
      : side(spec.number("k", 3)),
        stride(spec.number("s", 1)),
        is_depthwise(depthwise),
        src{spec.shape[0], spec.shape[1], spec.shape[2], spec.shape[3]},
        weights{spec.number("o", src.channels), depthwise ? 1 : src.channels, side, side},
        dst{src.count, weights.count, (src.height + 2 * pad - side) / stride + 1,
            (src.width + 2 * pad - side) / stride + 1} {}

  /// The element of src that a weight meets in an output's window.
  [[nodiscard]] images::place source_of(const images::place& output, const images::place& weight) const {
    return {output.image, output.row * stride - pad + weight.row, output.column * stride - pad + weight.column,
            is_depthwise ? output.channel : weight.channel};
  }

  [[nodiscard]] std::int64_t terms(convolution_pass pass) const {
    return pass == backward_weights ? dst.size() / dst.channels
                                    : weights.size() / (pass == forward ? weights.count : src.channels);
  }

  /// `values` are those of src, the weights and dst, but for the one that the pass writes.
  [[nodiscard]] sample result_at(convolution_pass pass, std::int64_t index,
                                 const std::array<host_array, 3>& values) const {
    const auto in_src = [&](const images::place& at) { return src.holds(at) ? values[0][src.index_of(at)] : 0; };
    return sum_of_products(index, terms(pass), [&](std::int64_t i) -> double {
      if (pass == forward) {
        const std::int64_t weight = index % dst.channels * terms(pass) + i;
        return values[1][weight] * in_src(source_of(dst.place_of(index), weights.place_of(weight)));
      }
      if (pass == backward_weights) {
        const std::int64_t output = i * dst.channels + weights.place_of(index).image;
        return values[2][output] * in_src(source_of(dst.place_of(output), weights.place_of(index)));
      }
      const std::int64_t weight = i * src.channels + index % src.channels;
      const images::place at = src.place_of(index), tap = weights.place_of(weight);
      const std::int64_t row = at.row + pad - tap.row, column = at.column + pad - tap.column;
      const images::place output{at.image, row / stride, column / stride, tap.image};
      return row % stride == 0 && column % stride == 0 && dst.holds(output)
                 ? values[1][weight] * values[2][dst.index_of(output)]
                 : 0;
    });
  }
};

row make_row(const bench_case& spec, stopwatch& clock, convolution_pass pass, bool is_depthwise = false) {
  const stream_ref stream = clock.stream();
  const convolution_shape shape(spec, is_depthwise);
  const dnn::convolution_attributes attributes{.strides = {shape.stride, shape.stride},
                                               .pads_begin = {shape.pad, shape.pad},
                                               .pads_end = {shape.pad, shape.pad},
                                               .groups = is_depthwise ? shape.src.channels : 1,
                                               .weights_format = dnn::weights_format::oix};
  const std::int64_t inputs = shape.weights.channels, side = shape.side;
  const tensor_layout of_src(spec.type, shape.src.shape()), of_dst(spec.type, shape.dst.shape());
  const tensor_layout of_weights(spec.type, {shape.weights.count, inputs, side, side},
                                 {side * side * inputs, 1, side * inputs, inputs});
  const random_array src(stream, spec.type, shape.src.size(), 1), weights(stream, spec.type, shape.weights.size(), 2),
      dst(stream, spec.type, shape.dst.size(), 3);

  const work ours = pass == forward ? run_of(stream, dnn::convolution_plan(attributes, {of_src, of_weights, of_dst}),
                                             dnn::convolution_op::pointers{src.data(), weights.data(), dst.data()})
                    : pass == backward_data
                        ? run_of(stream, dnn::convolution_backward_data_plan(attributes, of_dst, of_weights, of_src),
                                 dst.data(), weights.data(), src.data())
                        : run_of(stream, dnn::convolution_backward_weights_plan(attributes, of_src, of_dst, of_weights),
                                 src.data(), dst.data(), weights.data());
  const random_array& output = pass == forward ? dst : pass == backward_data ? src : weights;
  const std::array values{src.to_host(), weights.to_host(), dst.to_host()};
  std::vector<sample> expected;
  for (const std::int64_t index :
       sample_indices(static_cast<std::int64_t>(output.bytes().size()) * 8 / bits_of(spec.type),
                      pass == backward_weights ? 48 : 1024))
    expected.push_back(shape.result_at(pass, index, values));

  const auto typed = [&](const images& of) {
    return image_shape{spec.type, of.count, of.channels, of.height, of.width};
  };
  const peer_list peers = convolution_peers(stream, {pass, typed(shape.src), typed(shape.weights), typed(shape.dst),
                                                     shape.stride, shape.pad, src.data(), weights.data(), dst.data()});
  row made = make_kernel_row({ours, peers, output, expected, shape.terms(pass), {src, weights, dst}}, clock);
  if (is_depthwise) {
    made.bytes = bytes_of({src, weights, dst});
  } else {
    made.flops = 2 * static_cast<double>(shape.dst.size()) * static_cast<double>(shape.terms(forward));
  }
  return made;
}

}  // namespace

row make_conv_row(const bench_case& spec, stopwatch& clock) { return make_row(spec, clock, forward); }
row make_conv_backward_data_row(const bench_case& spec, stopwatch& clock) {
  return make_row(spec, clock, backward_data);
}
row make_conv_backward_weights_row(const bench_case& spec, stopwatch& clock) {
  return make_row(spec, clock, backward_weights);
}
row make_conv_depthwise_row(const bench_case& spec, stopwatch& clock) { return make_row(spec, clock, forward, true); }

}  // namespace gantry::bench
