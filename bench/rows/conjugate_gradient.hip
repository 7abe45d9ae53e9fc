#include "samples/conjugate_gradient.hpp"

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"

namespace gantry::bench {
namespace {

constexpr int iterations = 200;

struct scalars {
  double squares, old_squares, curvature, step, minus_step, kept;
};

// A BLAS cannot divide.
__global__ void find_step(scalars* of) {
  of->old_squares = of->squares;
  of->step = of->curvature > 0 ? of->squares / of->curvature : 0;
  of->minus_step = -of->step;
}

__global__ void find_kept(scalars* of) { of->kept = of->old_squares > 0 ? of->squares / of->old_squares : 0; }

struct problem {
  int n;
  cg::example given{n};
  buffer<double> a{given.a}, b{given.b}, x{n}, r{n}, p{n}, q{n};
  buffer<scalars> on_device{1};
};

/// The same loop on the vendor's BLAS. The matrix is symmetric, so either transpose will do.
work peer_loop(stream_ref stream, const problem& of, blas::op transpose) {
  scalars* const at = of.on_device.data();
  const auto routine = [&](blas_routine which, const double* alpha, const double* x, double* output) {
    return blas_peers(stream, {.routine = which,
                               .type = data_type::f64,
                               .transpose = transpose,
                               .m = of.n,
                               .n = of.n,
                               .lda = of.n,
                               .a = of.a.data(),
                               .x = x,
                               .output = output,
                               .device_alpha = alpha})
        .candidates.at(0)
        .run;
  };
  const auto dot = [&](const double* x, const double* y, double* result) {
    return dot_peers(stream, {.type = data_type::f64, .n = of.n}, x, y, result).candidates.at(0).run;
  };
  const auto divide = [=](void (*kernel)(scalars*)) {
    return [=] { launch(stream, {grid(1), block(1)}, kernel, at); };
  };
  const work squares = dot(of.r.data(), of.r.data(), &at->squares);
  const std::vector<work> iteration{routine(blas_routine::gemv, nullptr, of.p.data(), of.q.data()),
                                    dot(of.p.data(), of.q.data(), &at->curvature),
                                    divide(find_step),
                                    routine(blas_routine::axpy, &at->step, of.p.data(), of.x.data()),
                                    routine(blas_routine::axpy, &at->minus_step, of.q.data(), of.r.data()),
                                    squares,
                                    divide(find_kept),
                                    routine(blas_routine::scal, &at->kept, nullptr, of.p.data()),
                                    routine(blas_routine::axpy, nullptr, of.r.data(), of.p.data())};
  return as_graph(stream, [=, &of] {
    check(hipMemsetAsync(of.x.data(), 0, of.x.size_bytes(), stream.get()), "clearing x");
    for (double* copy : {of.r.data(), of.p.data()})
      check(hipMemcpyAsync(copy, of.b.data(), of.b.size_bytes(), hipMemcpyDeviceToDevice, stream.get()), "copying b");
    squares();
    for (int i = 0; i < iterations; ++i) {
      for (const work& step : iteration) step();
    }
  });
}

}  // namespace

row make_conjugate_gradient_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  if (2 * spec.shape[0] * std::int64_t{sizeof(double)} >= capabilities().max_shared_bytes - 1024)
    throw error(errc::unsupported, "two vectors of that length do not fit in shared memory");
  const auto of = std::make_shared<const problem>(problem{static_cast<int>(spec.shape[0])});
  const auto checked_error = [&](const trial& solve) {
    check(hipMemset(of->x.data(), 0xFF, of->x.size_bytes()), "poisoning x");
    solve();
    const double found = cg::example::error_of(of->x.to_host());
    if (found < 1e-10) return found;
    throw std::runtime_error("wrong result: the error is " + std::to_string(found));
  };
  const auto warm_seconds = [=](const work& enqueue) {
    enqueue();
    return time_milliseconds(stream, enqueue) / 1e3;
  };

  // The reservation ends with each of our trials, so that the peer has all of L2.
  row made{.ours =
               [=] {
                 const cg::solver solver(of->a, of->n);
                 return warm_seconds([&] { solver.enqueue(stream, of->b.data(), of->x.data(), iterations); });
               },
           .label = "warm; 200 iterations; "};
  made.counters["error"] = checked_error(made.ours);
  if (const peer_list any = dot_peers(stream, {}, nullptr, nullptr, nullptr); any.candidates.empty()) {
    made.label += "no peer: " + any.why_none;
    return made;
  }

  const auto peer_trial = [&](blas::op transpose) -> trial {
    return [of, warm_seconds, loop = peer_loop(stream, *of, transpose)] { return warm_seconds(loop); };
  };
  const trial by_columns = peer_trial(blas::op::none), by_rows = peer_trial(blas::op::transpose);
  made.rivals.push_back({"vs_peer", by_columns() < by_rows() ? by_columns : by_rows});
  made.counters["peer_error"] = checked_error(made.rivals[0].run);
  made.label += "peer: the same loop on " + blas_peer_version() + ", in a graph";
  return made;
}

}  // namespace gantry::bench
