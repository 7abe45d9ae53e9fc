// Times the likeliest configs of a GEMM beside their estimates. The cost model is fitted to what this prints.
#include <iomanip>
#include <iostream>

#include "bench/random_array.hpp"
#include "bench/rows/gemm.hpp"
#include "kernels/blas/level3/blas_gemm.hpp"

namespace {

using namespace gantry;

constexpr int rounds = 11;
constexpr double most_over_the_cheapest = 1.6;

detail::gemm_description bound_gemm(const bench::gemm_shape& gemm, void* a, void* b, void* c) {
  detail::blas_gemm given = detail::gemm_of(gemm, gemm.output_type);
  given.a.values.data = a;
  given.b.values.data = b;
  given.c.data = c;
  detail::gemm_description problem = given.oriented();
  problem.accumulates_fast = gemm.accumulates_fast;
  problem.fusion.blends_integers = false;  // The rows of 8-bit types are MatMul's.
  return problem;
}

void time_configs(const bench::bench_case& row, bench::stopwatch& clock) {
  const bench::gemm_shape gemm = bench::gemm_shape_of(row);
  const blas::batches& batches = gemm.batches;
  const bench::random_array a(clock.stream(), gemm.type, batches.count * batches.stride_a, 1),
      b(clock.stream(), gemm.type, batches.count * batches.stride_b, 2),
      c(clock.stream(), gemm.output_type, batches.count * batches.stride_c, 3);
  const detail::gemm_description problem = bound_gemm(gemm, a.data(), b.data(), c.data());

  detail::planner planner("gemm");
  const auto configs = detail::gemm_configs_for(planner, problem, detail::bytes_of(problem));
  for (const detail::gemm_config& config : configs) {
    if (config.clocks > most_over_the_cheapest * configs[0].clocks) break;
    const detail::planned_gemm plan(planner, problem, config);
    const buffer<std::byte> workspace(plan.workspace_bytes());
    std::vector<double> times(rounds);
    for (double& time : times) time = clock.cold_seconds([&] { plan.run(clock.stream(), problem, workspace.data()); });
    std::cout << row.name << '\t' << config << '\t' << std::llround(config.clocks) << '\t' << std::fixed
              << std::setprecision(2) << 1e6 * bench::median(times) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<bench::bench_case> cases;
  for (const std::string name : std::span(argv + 1, argc - 1)) {
    if (!name.starts_with("gemm")) throw std::invalid_argument("'" + name + "' is not a row of gemm or gemm_batched");
    cases.push_back(bench::parse_case(name));
  }
  if (cases.empty()) throw std::invalid_argument("name one row or more, such as gemm/bf16/512x512x8192");

  bench::stopwatch clock;
  std::cout << "row\tconfig\testimated clocks\tmicroseconds\n";
  for (const bench::bench_case& row : cases) time_configs(row, clock);
  return 0;
} catch (const std::exception& failure) {
  std::cerr << "gantry-bench-configs: " << failure.what() << '\n';
  return 1;
}
