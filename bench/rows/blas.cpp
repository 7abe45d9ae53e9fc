#include <gantry/blas.hpp>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"

namespace gantry::bench {

row make_gemv_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t m = spec.shape[0], n = spec.shape[1];
  const bool transposes = spec.variant == "t";
  const std::int64_t outputs = transposes ? n : m, terms = transposes ? m : n;
  const blas::gemv_attributes shape{spec.type, transposes ? blas::op::transpose : blas::op::none, m, n, m};
  const random_array a(stream, spec.type, m * n, 1), x(stream, spec.type, terms, 2), y(stream, spec.type, outputs, 3);

  std::vector<sample> expected;
  const host_array host_a = a.to_host(), host_x = x.to_host();
  for (const std::int64_t i : sample_indices(outputs, 512)) {
    expected.push_back(sum_of_products(
        i, terms, [&](std::int64_t j) { return host_a[transposes ? i * m + j : j * m + i] * host_x[j]; }));
  }

  const auto ours = [=, plan = blas::gemv_plan(shape)] { plan.run(stream, 1, a.data(), x.data(), 0, y.data()); };
  row made =
      make_kernel_row({ours, gemv_peers(stream, shape, a.data(), x.data(), y.data()), y, expected, terms}, clock);
  made.bytes = bytes_of({a, x, y});
  return made;
}

row make_dot_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const blas::dot_attributes shape{spec.type, spec.shape[0]};
  const random_array x(stream, spec.type, shape.n, 1), y(stream, spec.type, shape.n, 2),
      result(stream, spec.type, 1, 3);
  const host_array host_x = x.to_host(), host_y = y.to_host();
  const std::vector expected{sum_of_products(0, shape.n, [&](std::int64_t i) { return host_x[i] * host_y[i]; })};

  const blas::dot_plan plan(shape);
  const auto workspace = std::make_shared<buffer<std::byte>>(plan.workspace_bytes());
  const auto ours = [=] { plan.run({stream, *workspace}, x.data(), y.data(), result.data()); };
  row made = make_kernel_row(
      {ours, dot_peers(stream, shape, x.data(), y.data(), result.data()), result, expected, shape.n}, clock);
  made.bytes = bytes_of({x, y, result});
  return made;
}

}  // namespace gantry::bench
