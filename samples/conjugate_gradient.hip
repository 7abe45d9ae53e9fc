// Conjugate gradients in f64. Alone, it is one cooperative launch. Under mpirun, the ranks share out the matrix's rows.
#include "conjugate_gradient.hpp"

#include <cstdlib>
#include <iostream>
#include <memory>

#ifdef WITH_MPI
#include <mpi.h>
#endif

namespace {

std::vector<double> solve_alone(const cg::example& system, int n, int iterations) {
  const gantry::stream stream;
  const gantry::buffer a(system.a), b(system.b);
  const gantry::buffer<double> x(n);
  const cg::solver solver(a, n);
  const float time = gantry::time_milliseconds(stream, [&] { solver.enqueue(stream, b.data(), x.data(), iterations); });
  std::cout << solver.report() << 1000 * time / iterations << " us an iteration\n";
  return x.to_host();
}

#ifdef WITH_MPI
__global__ void multiply_rows(const double* rows, int count, int n, const double* p, double* q) {
  cg::multiply(rows, count, n, p, q);
}

__global__ void advance_vectors(int n, const double* q, double* r, double* p, double* x) {
  cg::advance(n, q, cg::dot(r, r, n), r, p, x);
}

/// Each rank has some rows, and all of every vector. Its part of A p goes straight to pinned host memory, where MPI
/// gathers the rest. Those writes are slow, so they are in the remote domain, where no other kernel's fence waits for
/// them.
std::vector<double> solve_together(const cg::example& system, int n, int iterations) {
  int rank = 0, ranks = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  std::vector<int> firsts(ranks), counts(ranks);
  for (int each = 0; each < ranks; ++each) {
    firsts[each] = each * n / ranks;
    counts[each] = (each + 1) * n / ranks - firsts[each];
  }

  const gantry::scoped_device own_device(rank % gantry::device_count());
  const gantry::stream stream;
  const gantry::buffer rows(std::span(system.a).subspan(firsts[rank] * n, counts[rank] * n));
  const gantry::buffer r(system.b), p(system.b), x(std::vector(n, 0.0));
  double* q = nullptr;
  gantry::check(hipHostMalloc(&q, n * sizeof(double)), "pinning host memory");
  const std::shared_ptr<void> pinned(q, hipHostFree);

  const gantry::config one_block(gantry::grid(1), gantry::block(cg::threads));
  const auto send = gantry::prepare(
      one_block.with(gantry::grid(gantry::capabilities().multiprocessors), gantry::mem_sync_domain::remote),
      multiply_rows);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    send(stream, rows.data(), counts[rank], n, p.data(), q + firsts[rank]).wait();
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, q, counts.data(), firsts.data(), MPI_DOUBLE, MPI_COMM_WORLD);
    gantry::launch(stream, one_block, advance_vectors, n, q, r.data(), p.data(), x.data());
  }
  if (rank == 0) std::cout << send.report() << ranks << " ranks\n";
  return x.to_host();
}
#endif

std::vector<double> solve(const cg::example& system, int n, int iterations) {
#ifdef WITH_MPI
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMI_SIZE") != nullptr) {
    MPI_Init(nullptr, nullptr);
    std::vector<double> x = solve_together(system, n, iterations);
    MPI_Finalize();
    return x;
  }
#endif
  return solve_alone(system, n, iterations);
}

}  // namespace

int main() try {
  const bool is_emulated = gantry::capabilities().is_emulated;
  const int n = is_emulated ? 101 : 2048;
  const double error = cg::example::error_of(solve(cg::example(n), n, is_emulated ? 60 : 200));
  std::cout << "the error is " << error << '\n';
  return error < 1e-10 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
