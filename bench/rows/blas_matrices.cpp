// The rows of levels 2 and 3, but for GEMM's.
#include <gantry/blas.hpp>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"

namespace gantry::bench {
namespace {

/// A variant ends with the letters of its triangle and of its transpose, and trsm's starts with that of its side.
blas_call call_of(blas_routine routine, const bench_case& spec) {
  const std::string& letters = spec.variant;
  return {.routine = routine,
          .type = spec.type,
          .side = letters[0] == 'r' ? blas::side::right : blas::side::left,
          .uplo = letters.find('u') != std::string::npos ? blas::fill::upper : blas::fill::lower,
          .transpose = letters.back() == 't' ? blas::op::transpose : blas::op::none,
          .m = spec.shape[0],
          .n = spec.shape.size() > 1 ? spec.shape[1] : 1};
}

/// `ours` is given the call, once that has its operands.
template <class Ours>
row make_solver_row(blas_call call, stopwatch& clock, Ours ours) {
  const stream_ref stream = clock.stream();
  const bool is_left = call.side == blas::side::left;
  const std::int64_t size = call.lda = is_left ? call.m : call.n, sides = is_left ? call.n : call.m;
  const random_array a(stream, call.type, size * size, 1), b(stream, call.type, size * sides, 2),
      first_b(stream, call.type, size * sides, 2);
  call.a = a.data();
  call.output = b.data();

  // A diagonal that outweighs the rest keeps the system well conditioned.
  const double diagonal = std::ceil(4 * std::sqrt(size));
  const buffer<std::byte> one_element(host_array::of(call.type, diagonal).bytes);
  blas::copy(stream, size, one_element.data(), 0, a.typed(), size + 1);

  // On the right, each row of B is solved by the transpose.
  const host_array host_a = a.to_host(), host_b = b.to_host();
  const bool transposes = (call.transpose != blas::op::none) == is_left;
  const bool runs_backwards = (call.uplo == blas::fill::upper) != transposes;
  const auto nth = [&](std::int64_t step) { return runs_backwards ? size - 1 - step : step; };
  std::vector<sample> expected;
  for (const std::int64_t side : sample_indices(sides, 3)) {
    std::vector<long double> x(size);
    for (std::int64_t step = 0; step < size; ++step) {
      const std::int64_t i = nth(step), index = is_left ? side * size + i : i * sides + side;
      x[i] = host_b[index];
      for (std::int64_t j = 0; j < step; ++j)
        x[i] -= host_a[transposes ? i * size + nth(j) : nth(j) * size + i] * x[nth(j)];
      x[i] /= diagonal;
      expected.push_back({index, static_cast<double>(x[i]), 1 / diagonal});
    }
  }
  return make_kernel_row({ours(call), blas_peers(stream, call), b, expected, size, {a}, first_b}, clock);
}

}  // namespace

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

  const work ours = run_of(stream, blas::gemv_plan(shape), 1.0, a.data(), x.data(), 0.0, y.data());
  peer_list peers = gemm_peers(stream, as_gemm(shape), a.data(), x.data(), y.data());
  if (bits_of(spec.type) > 16) {
    const blas_call call{.routine = blas_routine::gemv,
                         .type = spec.type,
                         .transpose = shape.transpose,
                         .m = m,
                         .n = n,
                         .lda = m,
                         .a = a.data(),
                         .x = x.data(),
                         .output = y.data()};
    for (const peer& each : blas_peers(stream, call).candidates) peers.candidates.push_back(each);
  }
  row made = make_kernel_row({ours, peers, y, expected, terms, {a, x}}, clock);
  made.bytes = bytes_of({a, x, y});
  return made;
}

row make_symv_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  blas_call call = call_of(blas_routine::symv, spec);
  const std::int64_t n = call.lda = call.m;
  const random_array a(stream, spec.type, n * n, 1), x(stream, spec.type, n, 2), y(stream, spec.type, n, 3);
  std::tie(call.a, call.x, call.output) = std::tuple{a.data(), x.data(), y.data()};

  std::vector<sample> expected;
  const host_array host_a = a.to_host(), host_x = x.to_host();
  for (const std::int64_t i : sample_indices(n, 256)) {
    expected.push_back(sum_of_products(i, n, [&](std::int64_t j) {
      return host_a[(i < j) == (call.uplo == blas::fill::upper) ? j * n + i : i * n + j] * host_x[j];
    }));
  }

  const work ours =
      run_of(stream, blas::symv_plan({spec.type, call.uplo, n, n}), 1.0, call.a, call.x, 0.0, call.output);
  row made = make_kernel_row({ours, blas_peers(stream, call), y, expected, n, {a, x}}, clock);
  made.bytes = bytes_of({a}) / 2 + bytes_of({x, y});
  return made;
}

row make_syrk_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  blas_call call = call_of(blas_routine::syrk, spec);
  const bool transposes = call.transpose != blas::op::none;
  const std::int64_t n = call.m, k = call.n, lda = call.lda = transposes ? k : n;
  const random_array a(stream, spec.type, n * k, 1), c(stream, spec.type, n * n, 2);
  call.a = a.data();
  call.output = c.data();

  std::vector<sample> expected;
  const host_array host_a = a.to_host();
  for (const std::int64_t index : sample_indices(n * n, 512)) {
    const std::int64_t low = std::min(index % n, index / n), high = std::max(index % n, index / n);
    const auto at = [&](std::int64_t i, std::int64_t l) { return host_a[transposes ? i * k + l : l * n + i]; };
    expected.push_back(sum_of_products(call.uplo == blas::fill::upper ? high * n + low : low * n + high, k,
                                       [&](std::int64_t l) { return at(low, l) * at(high, l); }));
  }

  const blas::syrk_plan plan({spec.type, call.uplo, call.transpose, n, k, lda, 0, n});
  const auto ours = [=] { plan.run(stream, 1, a.data(), nullptr, 0, c.data()); };
  row made = make_kernel_row({.ours = ours,
                              .peers = blas_peers(stream, call),
                              .output = c,
                              .expected = expected,
                              .terms = k,
                              .unwritten = n * (n - 1) / 2},
                             clock);
  made.flops = static_cast<double>(n * (n + 1)) * static_cast<double>(k);
  return made;
}

row make_trsv_row(const bench_case& spec, stopwatch& clock) {
  row made = make_solver_row(call_of(blas_routine::trsv, spec), clock, [&](const blas_call& call) {
    const blas::trsv_plan plan({call.type, call.uplo, call.transpose, blas::diagonal::non_unit, call.m, call.lda});
    return run_of(clock.stream(), plan, call.a, call.output);
  });
  made.bytes = static_cast<double>(spec.shape[0] * (spec.shape[0] + 5)) * bits_of(spec.type) / 16;
  return made;
}

row make_trsm_row(const bench_case& spec, stopwatch& clock) {
  double flops = 0;
  row made = make_solver_row(call_of(blas_routine::trsm, spec), clock, [&](const blas_call& call) {
    const blas::trsm_plan plan(
        {call.type, call.side, call.uplo, call.transpose, blas::diagonal::non_unit, call.m, call.n, call.lda, call.m});
    flops = static_cast<double>(call.m * call.n) * static_cast<double>(call.lda);
    return run_of(clock.stream(), plan, 1.0, call.a, call.output);
  });
  made.flops = flops;
  return made;
}

}  // namespace gantry::bench
