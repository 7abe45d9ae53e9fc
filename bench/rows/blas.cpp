#include <gantry/blas.hpp>

#include <cmath>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"

namespace gantry::bench {
namespace {

constexpr std::int64_t sample_count = 512;

struct strided {
  const host_array& values;
  std::int64_t first, stride;
};

sample sum_of_products(std::int64_t index, strided x, strided y, std::int64_t n) {
  double sum = 0, squares = 0;
  for (std::int64_t i = 0; i < n; ++i) {
    const double product = x.values[x.first + i * x.stride] * y.values[y.first + i * y.stride];
    sum += product;
    squares += product * product;
  }
  return {index, sum, std::sqrt(squares)};
}

blas::op op_named(char letter) { return letter == 't' ? blas::op::transpose : blas::op::none; }

double bytes_of(std::initializer_list<random_array> arrays) {
  double bytes = 0;
  for (const random_array& array : arrays) bytes += static_cast<double>(array.bytes().size());
  return bytes;
}

}  // namespace

row make_gemm_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t m = spec.shape[0], n = spec.shape[1], k = spec.shape[2];
  const bool transposes_a = spec.variant[0] == 't', transposes_b = spec.variant[1] == 't';
  const blas::gemm_attributes shape{spec.type, op_named(spec.variant[0]), op_named(spec.variant[1]), m, n,
                                    k,         transposes_a ? k : m,      transposes_b ? n : k,      m};
  const random_array a(stream, spec.type, m * k, 1), b(stream, spec.type, k * n, 2), c(stream, spec.type, m * n, 3);

  std::vector<sample> expected;
  const host_array host_a = a.to_host(), host_b = b.to_host();
  for (const std::int64_t index : sample_indices(m * n, sample_count)) {
    const std::int64_t i = index % m, j = index / m;
    expected.push_back(sum_of_products(index, transposes_a ? strided{host_a, i * k, 1} : strided{host_a, i, m},
                                       transposes_b ? strided{host_b, j, n} : strided{host_b, j * k, 1}, k));
  }

  const auto ours = [=, plan = blas::gemm_plan(shape)] { plan.run(stream, 1, a.data(), b.data(), 0, c.data()); };
  row made = make_kernel_row({ours, gemm_peers(stream, shape, a.data(), b.data(), c.data()), c, expected, k}, clock);
  made.flops = 2 * static_cast<double>(m * n * k);
  return made;
}

row make_gemv_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t m = spec.shape[0], n = spec.shape[1];
  const bool transposes = spec.variant == "t";
  const std::int64_t outputs = transposes ? n : m, terms = transposes ? m : n;
  const blas::gemv_attributes shape{spec.type, op_named(spec.variant[0]), m, n, m};
  const random_array a(stream, spec.type, m * n, 1), x(stream, spec.type, terms, 2), y(stream, spec.type, outputs, 3);

  std::vector<sample> expected;
  const host_array host_a = a.to_host(), host_x = x.to_host();
  for (const std::int64_t i : sample_indices(outputs, sample_count)) {
    expected.push_back(
        sum_of_products(i, transposes ? strided{host_a, i * m, 1} : strided{host_a, i, m}, {host_x, 0, 1}, terms));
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
  const std::vector expected{sum_of_products(0, {x.to_host(), 0, 1}, {y.to_host(), 0, 1}, shape.n)};

  const blas::dot_plan plan(shape);
  const auto workspace = std::make_shared<buffer<std::byte>>(plan.workspace_bytes());
  const auto ours = [=] { plan.run({stream, *workspace}, x.data(), y.data(), result.data()); };
  row made = make_kernel_row(
      {ours, dot_peers(stream, shape, x.data(), y.data(), result.data()), result, expected, shape.n}, clock);
  made.bytes = bytes_of({x, y, result});
  return made;
}

}  // namespace gantry::bench
