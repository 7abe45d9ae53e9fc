// Solves A x = b by conjugate gradients, where A is dense, symmetric and positive definite.
#pragma once

#include <gantry/launch.hpp>

#include <cmath>
#include <vector>

namespace cg {

inline constexpr int threads = 512;

__device__ inline double warp_sum(double value) {
  for (int lanes = gantry::warp_size() / 2; lanes > 0; lanes /= 2) value += __shfl_xor(value, lanes);
  return value;
}

/// Of a and b, by the whole block. Every thread of every block gets the same bits.
__device__ inline double dot(const double* a, const double* b, int n) {
  __shared__ double of_warps[threads / 32];
  double sum = 0;
  for (int i = threadIdx.x; i < n; i += threads) sum += a[i] * b[i];
  sum = warp_sum(sum);
  __syncthreads();
  if (threadIdx.x % gantry::warp_size() == 0) of_warps[threadIdx.x / gantry::warp_size()] = sum;
  __syncthreads();
  sum = 0;
  for (int warp = 0; warp < threads / gantry::warp_size(); ++warp) sum += of_warps[warp];
  return sum;
}

/// q = rows p, with a warp of the grid for each row.
__device__ inline void multiply(const double* rows, int count, int n, const double* p, double* q) {
  const int lanes = gantry::warp_size(), lane = threadIdx.x % lanes;
  for (int row = threadIdx.x / lanes * gridDim.x + blockIdx.x; row < count; row += threads / lanes * gridDim.x) {
    double sum = 0;
#pragma unroll 16
    for (int i = lane; i < n; i += lanes) sum += rows[std::int64_t{row} * n + i] * p[i];
    sum = warp_sum(sum);
    if (lane == 0) q[row] = sum;
  }
}

/// The rest of an iteration, given q = A p. Each block does it on its own r and p, and on its share of x.
__device__ inline double advance(int n, const double* q, double old_squares, double* r, double* p, double* x) {
  const double curvature = dot(p, q, n), step = curvature > 0 ? old_squares / curvature : 0;
  for (int i = threadIdx.x; i < n; i += threads) {
    r[i] -= step * q[i];
    if (i % gridDim.x == blockIdx.x) x[i] += step * p[i];
  }
  const double squares = dot(r, r, n), kept = old_squares > 0 ? squares / old_squares : 0;
  for (int i = threadIdx.x; i < n; i += threads) p[i] = r[i] + kept * p[i];
  __syncthreads();
  return squares;
}

/// Every iteration, in one launch. The vectors are short, so each block keeps its own copies in shared memory, which
/// leaves one barrier an iteration. `q` has two halves, so that a quick block cannot spoil what a slow one still reads.
static __global__ void __launch_bounds__(threads)
    solve(const double* a, const double* b, double* x, double* q, int n, int iterations) {
  double *r = gantry::shared_memory<double>(), *p = r + n;
  for (int i = threadIdx.x; i < n; i += threads) {
    r[i] = p[i] = b[i];
    if (i % gridDim.x == blockIdx.x) x[i] = 0;
  }
  double squares = dot(r, r, n);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    multiply(a, n, n, p, q + iteration % 2 * n);
    gantry::this_grid().sync();
    squares = advance(n, q + iteration % 2 * n, squares, r, p, x);
  }
}

/// Asks L2 to keep as much of the matrix as it may, since every iteration reads all of it.
class solver {
 public:
  solver(gantry::buffer_view<const double> a, int n)
      : a_(a),
        n_(n),
        q_(2 * n),
        reservation_(window()),
        solve_({gantry::grid(gantry::capabilities().multiprocessors), gantry::block(threads), gantry::cooperative(),
                gantry::dynamic_shared(2 * n * sizeof(double)), reservation_.fit(window())},
               solve) {}

  /// It does not wait.
  void enqueue(gantry::stream_ref stream, const double* b, double* x, int iterations) const {
    solve_(stream, a_.data(), b, x, q_.data(), n_, iterations);
  }

  [[nodiscard]] gantry::launch_report report() const { return solve_.report(); }

 private:
  [[nodiscard]] gantry::access_window window() const {
    return gantry::access_window(a_.span().first(std::min<std::size_t>(a_.size(), 1 << 23)));
  }

  gantry::buffer_view<const double> a_;
  int n_;
  gantry::buffer<double> q_;
  gantry::scoped_l2_reservation reservation_;
  gantry::prepared_launch<const double*, const double*, double*, double*, int, int> solve_;
};

/// A system whose answer is known.
struct example {
  std::vector<double> a, b;

  explicit example(std::int64_t n) : a(n * n), b(n) {
    for (std::int64_t i = 0; i < n * n; ++i) {
      a[i] = 1.0 / static_cast<double>(1 + std::abs(i / n - i % n));
      b[i / n] += a[i] * answer(i % n);
    }
  }

  static double answer(std::int64_t i) { return std::sin(static_cast<double>(i * i)); }

  static double error_of(const std::vector<double>& x) {
    double squares = 0;
    for (std::int64_t i = 0; i < std::ssize(x); ++i) squares += std::pow(x[i] - answer(i), 2);
    return std::sqrt(squares / static_cast<double>(x.size()));
  }
};

}  // namespace cg
