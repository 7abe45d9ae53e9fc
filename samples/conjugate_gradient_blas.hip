// Conjugate gradients from BLAS calls. The device decides when the residual is small enough, so the host never waits.
#include <gantry/blas.hpp>

#include <iostream>

#include "conjugate_gradient.hpp"

namespace {

namespace blas = gantry::blas;

struct scalars {
  double limit, old_squares, squares, curvature;  // The limit is on the squares of the residual.
  double step, minus_step, kept;
  int iterations, goes_on;
};

void solve(gantry::stream_ref stream, int n, const double* a, const double* b, double* x, scalars* own,
           double tolerance) {
  const gantry::stream_buffer<double> vectors(stream, 3 * n);
  double *r = vectors.data(), *p = r + n, *q = p + n;
  const gantry::config one_thread(gantry::grid(1), gantry::block(1));
  const auto on_device = [](const double* value) { return blas::scalar::on_device(value); };

  gantry::check(hipMemsetAsync(x, 0, n * sizeof(double), stream.get()), "clearing x");
  blas::copy(stream, n, b, 1, r, 1);
  blas::copy(stream, n, b, 1, p, 1);
  blas::dot(stream, n, r, 1, r, 1, &own->squares);
  gantry::launch(stream, one_thread, [=] __device__ {
    own->limit = tolerance * tolerance * own->squares;
    own->iterations = 0;
    own->goes_on = own->squares > own->limit ? 1 : 0;
  });

  const auto find_step = [=] __device__ {
    own->old_squares = own->squares;
    own->step = own->squares / own->curvature;
    own->minus_step = -own->step;
  };
  const auto test_residual = [=] __device__ {
    own->kept = own->squares / own->old_squares;
    own->goes_on = ++own->iterations < 2 * n && own->squares > own->limit ? 1 : 0;
  };
  const auto loop = gantry::repeat_while(stream, &own->goes_on, [&](gantry::stream_ref body) {
    blas::gemv(body, blas::op::transpose, n, n, 1, a, n, p, 1, 0, q, 1);
    blas::dot(body, n, p, 1, q, 1, &own->curvature);
    gantry::launch(body, one_thread, find_step);
    blas::axpy(body, n, on_device(&own->step), p, 1, x, 1);
    blas::axpy(body, n, on_device(&own->minus_step), q, 1, r, 1);
    blas::dot(body, n, r, 1, r, 1, &own->squares);
    gantry::launch(body, one_thread, test_residual);
    blas::scal(body, n, on_device(&own->kept), p, 1);
    blas::axpy(body, n, 1, r, 1, p, 1);
  });
  std::cout << loop.report();
}

}  // namespace

int main() try {
  const int n = gantry::capabilities().is_emulated ? 24 : 2048;
  const cg::example system(n);
  const gantry::stream stream;
  const gantry::buffer a(system.a), b(system.b);
  const gantry::buffer<double> x(n);
  const gantry::buffer<scalars> state(1);
  solve(stream, n, a.data(), b.data(), x.data(), state.data(), 1e-12);

  const double error = cg::example::error_of(x.to_host(stream));
  const int iterations = state.to_host(stream)[0].iterations;
  std::cout << "it stopped after " << iterations << " iterations, with an error of " << error << '\n';
  return error < 1e-10 && iterations < 2 * n ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
