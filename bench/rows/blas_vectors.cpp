// The rows of level 1.
#include <gantry/blas.hpp>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"

namespace gantry::bench {

row make_dot_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const blas::dot_attributes shape{spec.type, spec.shape[0]};
  const random_array x(stream, spec.type, shape.n, 1), y(stream, spec.type, shape.n, 2),
      result(stream, spec.type, 1, 3);
  const host_array host_x = x.to_host(), host_y = y.to_host();
  const std::vector expected{sum_of_products(0, shape.n, [&](std::int64_t i) { return host_x[i] * host_y[i]; })};

  const work ours = run_of(stream, blas::dot_plan(shape), x.data(), y.data(), result.data());
  row made = make_kernel_row(
      {ours, dot_peers(stream, shape, x.data(), y.data(), result.data()), result, expected, shape.n, {x, y}}, clock);
  made.bytes = bytes_of({x, y, result});
  return made;
}

row make_axpy_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t n = spec.shape[0];
  const random_array x(stream, spec.type, n, 1), y(stream, spec.type, n, 2), first_y(stream, spec.type, n, 2);
  std::vector<sample> expected;
  for (const std::int64_t i : sample_indices(n, 512)) expected.push_back({i, x.fetch(i) + y.fetch(i), 1});

  const auto ours = [=] { blas::axpy(stream, n, 1, x.data(), 1, y.typed(), 1); };
  const blas_call theirs{.routine = blas_routine::axpy, .type = spec.type, .m = n, .x = x.data(), .output = y.data()};
  row made = make_kernel_row({.ours = ours,
                              .peers = blas_peers(stream, theirs),
                              .output = y,
                              .expected = expected,
                              .terms = 1,
                              .first_output = first_y},
                             clock);
  made.bytes = bytes_of({x, y, y});
  return made;
}

row make_nrm2_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t n = spec.shape[0];
  const random_array x(stream, spec.type, n, 1), result(stream, spec.type, 1, 2);
  const host_array host_x = x.to_host();
  const double squares = sum_of_products(0, n, [&](std::int64_t i) { return std::pow(host_x[i], 2); }).value;

  const work ours = run_of(stream, blas::magnitude_plan({spec.type, blas::measure::nrm2, n}), x.data(), result.data());
  const blas_call theirs{
      .routine = blas_routine::nrm2, .type = spec.type, .m = n, .x = x.data(), .output = result.data()};
  row made = make_kernel_row({ours, blas_peers(stream, theirs), result, {{0, std::sqrt(squares), 0}}, n, {x}}, clock);
  made.bytes = bytes_of({x, result});
  return made;
}

row make_iamax_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t n = spec.shape[0];
  const random_array x(stream, spec.type, n, 1), result(stream, data_type::s32, 1, 2);
  const host_array host_x = x.to_host();
  double largest = -1, position = 0;
  for (std::int64_t i = 0; i < n; ++i) {
    if (const double size = std::abs(host_x[i]); size > largest) largest = size, position = static_cast<double>(i + 1);
  }

  const blas::magnitude_plan plan({spec.type, blas::measure::iamax, n});
  const auto workspace = std::make_shared<buffer<std::byte>>(plan.workspace_bytes());
  const auto ours = [=] { plan.find({stream, *workspace}, x.data(), static_cast<std::int32_t*>(result.data())); };
  const blas_call theirs{
      .routine = blas_routine::iamax, .type = spec.type, .m = n, .x = x.data(), .output = result.data()};
  row made = make_kernel_row({ours, blas_peers(stream, theirs), result, {{0, position, 0}}, 0}, clock);
  made.bytes = bytes_of({x, result});
  return made;
}

}  // namespace gantry::bench
