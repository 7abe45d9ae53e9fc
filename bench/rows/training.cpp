// The passes of a training step that are bound by memory.
#include <gantry/dnn.hpp>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"

namespace gantry::bench {

row make_rms_norm_backward_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t rows = spec.shape[0], columns = spec.shape[1];
  const tensor_layout layout(spec.type, spec.shape), of_gamma(spec.type, {columns});
  const random_array src(stream, spec.type, rows * columns, 1), diff_dst(stream, spec.type, rows * columns, 2),
      diff_src(stream, spec.type, rows * columns, 3), gamma(stream, spec.type, columns, 4),
      diff_gamma(stream, spec.type, columns, 5);
  const dnn::rms_norm_attributes attributes;

  std::vector<sample> expected;
  const host_array x = src.to_host(), diffs = diff_dst.to_host(), weights = gamma.to_host();
  for (const std::int64_t index : sample_indices(rows, 16)) {
    const std::int64_t first = index * columns;
    const auto mean_of = [&](const auto& term) {
      return sum_of_products(0, columns, term).value / static_cast<double>(columns);
    };
    const double square = mean_of([&](auto i) { return x[first + i] * x[first + i]; }) + attributes.epsilon,
                 along = mean_of([&](auto i) { return x[first + i] * diffs[first + i] * weights[i]; });
    for (const std::int64_t i : sample_indices(columns, 1024))
      expected.push_back(
          {first + i, (diffs[first + i] * weights[i] - x[first + i] * along / square) / std::sqrt(square), 0});
  }
  const dnn::rms_norm_backward_plan plan(attributes, {layout, layout, layout, of_gamma, of_gamma});
  const work ours = run_of(stream, plan,
                           dnn::rms_norm_backward_op::pointers{src.data(), diff_dst.data(), diff_src.data(),
                                                               gamma.data(), diff_gamma.data()});
  row made = make_kernel_row({ours, copy_only, diff_src, expected, columns, {src, diff_dst, gamma, diff_gamma}}, clock);
  made.bytes = bytes_of({src, diff_dst, diff_src, gamma, diff_gamma});
  return made;
}

/// It computes the loss and the gradient, and checks the gradient.
row make_cross_entropy_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t rows = spec.shape[0], classes = spec.shape[1];
  const tensor_layout layout(spec.type, spec.shape);
  const random_array logits(stream, spec.type, rows * classes, 1), gradient(stream, spec.type, rows * classes, 2),
      labels(stream, data_type::s32, rows, 3), loss(stream, data_type::f32, 1, 4);
  std::vector<int> chosen(rows);
  for (std::int64_t i = 0; i < rows; ++i) chosen[i] = static_cast<int>(i * 7919 % classes);
  stream.wait();
  labels.bytes().copy_from(std::as_bytes(std::span(chosen)));

  std::vector<sample> expected;
  const host_array x = logits.to_host();
  for (const std::int64_t index : sample_indices(rows, 16)) {
    const auto weight = [&](std::int64_t i) { return std::exp(x[index * classes + i]); };
    const double total = sum_of_products(0, classes, weight).value;
    for (const std::int64_t i : sample_indices(classes, 1024))
      expected.push_back({index * classes + i, weight(i) / total - (i == chosen[index] ? 1 : 0), 0});
  }
  for (sample& each : expected) each.value /= static_cast<double>(rows);
  const dnn::cross_entropy_plan plan({}, {layout, {data_type::s32, {rows}}, {data_type::f32, {1}}, layout});
  const work ours =
      run_of(stream, plan, dnn::cross_entropy_op::pointers{logits.data(), labels.data(), loss.data(), gradient.data()});
  row made = make_kernel_row({ours, copy_only, gradient, expected, classes, {logits, labels, loss}}, clock);
  made.bytes = bytes_of({logits, gradient, labels});
  return made;
}

/// N elements lie in 300 tensors, of which every third is small. The row checks the first step's parameters.
row make_adamw_row(const bench_case& spec, stopwatch& clock) {
  constexpr std::int64_t tensors = 300, granule = 128;  // An allocator starts each on 512 bytes.
  const stream_ref stream = clock.stream();
  const std::int64_t n = spec.shape[0];
  const auto array_of = [&](int seed) { return random_array(stream, spec.type, n, seed); };
  const random_array parameters = array_of(1), before = array_of(2), gradients = array_of(3), first = array_of(4),
                     second = array_of(5), step(stream, data_type::s32, 1, 6);
  for (const random_array& each : {first, second, step})
    check(hipMemsetAsync(each.data(), 0, each.bytes().size(), stream.get()), "clearing AdamW's state");

  dnn::adamw_op::layouts layouts{.step = {data_type::s32, {1}}};
  dnn::adamw_op::pointers pointers{.step = step.data()};
  for (std::int64_t i = 0, start = 0; i < tensors; ++i) {
    const std::int64_t share = std::array<std::int64_t, 3>{1, 200, 799}.at(i % 3);
    const std::int64_t count = i + 1 == tensors ? n - start : n / granule * share / (1000 * tensors / 3) * granule;
    const auto part_of = [&](const random_array& whole) { return static_cast<float*>(whole.data()) + start; };
    layouts.parameters.emplace_back(spec.type, dimensions{count});
    pointers.parameters.emplace_back(part_of(parameters));
    pointers.gradients.emplace_back(part_of(gradients));
    pointers.first_moments.emplace_back(part_of(first));
    pointers.second_moments.emplace_back(part_of(second));
    start += count;
  }
  layouts.gradients = layouts.first_moments = layouts.second_moments = layouts.parameters;

  const dnn::adamw_attributes given{.learning_rate = 0.1};
  std::vector<sample> expected;
  for (const std::int64_t i : sample_indices(n, 512)) {
    const double gradient = gradients.fetch(i), update = gradient / (std::abs(gradient) + given.epsilon);
    expected.push_back(
        {i, before.fetch(i) * (1 - given.learning_rate * given.weight_decay) - given.learning_rate * update, 0});
  }
  const work ours = run_of(stream, dnn::adamw_plan(given, layouts), pointers);
  row made =
      make_kernel_row({ours, copy_only, parameters, expected, 1, {gradients, first, second, step}, before}, clock);
  made.bytes = bytes_of({gradients}) + 2 * bytes_of({parameters, first, second});
  return made;
}

}  // namespace gantry::bench
