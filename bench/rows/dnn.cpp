#include <gantry/dnn.hpp>

#include <cmath>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"

namespace gantry::bench {
namespace {

/// `reference` rewrites one row in place.
template <class Reference>
std::vector<sample> sample_rows(const random_array& src, const row_shape& shape, const Reference& reference) {
  const host_array inputs = src.to_host();
  std::vector<sample> expected;
  std::vector<double> values(shape.columns);
  for (const std::int64_t row : sample_indices(shape.rows, 16)) {
    const std::int64_t first = row * shape.columns;
    for (std::int64_t i = 0; i < shape.columns; ++i) values[i] = inputs[first + i];
    reference(values);
    for (const std::int64_t i : sample_indices(shape.columns, 1024)) expected.push_back({first + i, values[i], 0});
  }
  return expected;
}

void standardise(std::vector<double>& values, double epsilon) {
  const auto count = static_cast<double>(values.size());
  double mean = 0, variance = 0;
  for (const double value : values) mean += value / count;
  for (const double value : values) variance += (value - mean) * (value - mean) / count;
  for (double& value : values) value = (value - mean) / std::sqrt(variance + epsilon);
}

struct row_operands {
  row_shape shape;
  tensor_layout layout;
  random_array src, dst;

  row_operands(const bench_case& spec, stream_ref stream)
      : shape{spec.type, spec.shape[0], spec.shape[1]},
        layout(spec.type, spec.shape),
        src(stream, spec.type, layout.element_count(), 1),
        dst(stream, spec.type, layout.element_count(), 2) {}

  [[nodiscard]] double bytes() const { return 2 * static_cast<double>(src.bytes().size()); }
};

}  // namespace

row make_softmax_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const row_operands data(spec, stream);
  const auto expected = sample_rows(data.src, data.shape, [](std::vector<double>& values) {
    double sum = 0;
    for (double& value : values) sum += value = std::exp(value);
    for (double& value : values) value /= sum;
  });

  const dnn::softmax_plan plan({.axis = -1}, data.layout, data.layout);
  const auto ours = [=] { plan.run(stream, data.src.data(), data.dst.data()); };
  const peer_list peers = softmax_peers(stream, data.shape, data.src.data(), data.dst.data());
  row made = make_kernel_row({ours, peers, data.dst, expected, data.shape.columns}, clock);
  made.bytes = data.bytes();
  return made;
}

row make_rms_norm_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const row_operands data(spec, stream);
  const random_array gamma(stream, spec.type, data.shape.columns, 3);
  const dnn::rms_norm_attributes attributes;
  const auto expected = sample_rows(data.src, data.shape, [&, weights = gamma.to_host()](std::vector<double>& values) {
    double squares = 0;
    for (const double value : values) squares += value * value;
    const double scale = 1 / std::sqrt(squares / static_cast<double>(values.size()) + attributes.epsilon);
    for (std::int64_t i = 0; i < data.shape.columns; ++i) values[i] *= scale * weights[i];
  });

  const dnn::rms_norm_plan plan(attributes, data.layout, tensor_layout(spec.type, {data.shape.columns}), data.layout);
  const auto ours = [=] { plan.run(stream, data.src.data(), gamma.data(), data.dst.data()); };
  const peer_list peers =
      rms_norm_peers(stream, data.shape, attributes.epsilon, data.src.data(), gamma.data(), data.dst.data());
  row made = make_kernel_row({ours, peers, data.dst, expected, data.shape.columns}, clock);
  made.bytes = data.bytes() + static_cast<double>(gamma.bytes().size());
  return made;
}

row make_layer_norm_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const row_operands data(spec, stream);
  const std::int64_t columns = data.shape.columns;
  const random_array gamma(stream, spec.type, columns, 3), beta(stream, spec.type, columns, 4);
  const host_array gains = gamma.to_host(), biases = beta.to_host();
  const dnn::layer_norm_attributes attributes{.keep_stats = false};
  const auto expected = sample_rows(data.src, data.shape, [&](std::vector<double>& values) {
    standardise(values, attributes.epsilon);
    for (std::int64_t i = 0; i < columns; ++i) values[i] = values[i] * gains[i] + biases[i];
  });

  const tensor_layout of_a_row(spec.type, {columns});
  const dnn::layer_norm_plan plan(attributes, {data.layout, data.layout, of_a_row, of_a_row});
  const auto ours = [=] { plan.run(stream, {data.src.data(), data.dst.data(), gamma.data(), beta.data()}); };
  const peer_list peers = layer_norm_peers(
      stream, data.shape, {attributes.epsilon, data.src.data(), gamma.data(), beta.data(), data.dst.data()});
  row made = make_kernel_row({ours, peers, data.dst, expected, columns}, clock);
  made.bytes = data.bytes() + bytes_of({gamma, beta});
  return made;
}

/// With the channels last. gamma, beta and the statistics are f32.
row make_batch_norm_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const image_shape shape{spec.type, spec.shape[0], spec.shape[1], spec.shape[2], spec.shape[3]};
  const std::int64_t channels = shape.channels, positions = shape.count * shape.height * shape.width;
  const tensor_layout layout(spec.type, {shape.count, shape.height, shape.width, channels});
  const random_array src(stream, spec.type, positions * channels, 1), dst(stream, spec.type, positions * channels, 2);
  const random_array gamma(stream, data_type::f32, channels, 3), beta(stream, data_type::f32, channels, 4);
  const random_array statistics(stream, data_type::f32, 2 * channels, 5);
  const dnn::batch_norm_attributes attributes;

  const host_array inputs = src.to_host(), gains = gamma.to_host(), biases = beta.to_host();
  std::vector<sample> expected;
  std::vector<double> values(positions);
  for (const std::int64_t channel : sample_indices(channels, 16)) {
    for (std::int64_t i = 0; i < positions; ++i) values[i] = inputs[i * channels + channel];
    standardise(values, attributes.epsilon);
    for (const std::int64_t i : sample_indices(positions, 256))
      expected.push_back({i * channels + channel, values[i] * gains[channel] + biases[channel], 0});
  }

  const tensor_layout numbers(data_type::f32, {channels});
  auto* const means = static_cast<float*>(statistics.data());
  const work ours =
      run_of(stream, dnn::batch_norm_training_plan(attributes, {layout, layout, numbers, numbers, numbers, numbers}),
             dnn::batch_norm_training_op::pointers{src.data(), dst.data(), gamma.data(), beta.data(), means,
                                                   means + channels});
  const peer_list peers =
      batch_norm_peers(stream, shape, {attributes.epsilon, src.data(), gamma.data(), beta.data(), dst.data(), means});
  row made = make_kernel_row({ours, peers, dst, expected, positions, {src, gamma, beta, statistics}}, clock);
  made.bytes = bytes_of({src, dst});
  return made;
}

}  // namespace gantry::bench
