// Times the likeliest configs of a GEMM beside their estimates. The cost model is fitted to what this prints.
#include <iomanip>
#include <iostream>

#include "bench/random_array.hpp"
#include "bench/rows/gemm.hpp"
#include "kernels/blas/level3/blas_gemm.hpp"
#include "kernels/dnn/matmul/matmul.hpp"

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

void time_configs(const bench::bench_case& row, bench::stopwatch& clock, const detail::gemm_description& problem) {
  detail::planner planner("gemm");
  const auto configs = detail::gemm_configs_for(planner, problem, detail::max_elements);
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

void time_gemm(const bench::bench_case& row, bench::stopwatch& clock) {
  const bench::gemm_shape gemm = bench::gemm_shape_of(row);
  const blas::batches& batches = gemm.batches;
  const bench::random_array a(clock.stream(), gemm.type, batches.count * batches.stride_a, 1),
      b(clock.stream(), gemm.type, batches.count * batches.stride_b, 2),
      c(clock.stream(), gemm.output_type, batches.count * batches.stride_c, 3);
  time_configs(row, clock, bound_gemm(gemm, a.data(), b.data(), c.data()));
}

/// The weights have a bf16 scale for each 128.
void time_matmul(const bench::bench_case& row, bench::stopwatch& clock) {
  const std::int64_t m = row.shape[0], n = row.shape[1], k = row.shape[2], blocks = detail::divide_up(k, 128);
  constexpr data_type wide = data_type::bf16;
  const bench::random_array src(clock.stream(), wide, m * k, 1), weights(clock.stream(), row.type, n * k, 2),
      dst(clock.stream(), wide, m * n, 3), scales(clock.stream(), wide, n * blocks, 4);
  const detail::gemm_description shape =
      detail::checked_gemm({.transpose_b = true, .block_size = 128}, {.src = {wide, {m, k}},
                                                                      .weights = {row.type, {n, k}},
                                                                      .dst = {wide, {m, n}},
                                                                      .weight_scales = {{wide, {n, blocks}}}});
  time_configs(
      row, clock,
      detail::with_addresses(
          shape, {.src = src.data(), .weights = weights.data(), .dst = dst.data(), .weight_scales = scales.data()}));
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<bench::bench_case> cases;
  for (const std::string name : std::span(argv + 1, argc - 1)) {
    if (!name.starts_with("gemm") && !name.starts_with("matmul"))
      throw std::invalid_argument("'" + name + "' is not a row of gemm, gemm_batched or matmul");
    cases.push_back(bench::parse_case(name));
  }
  if (cases.empty()) throw std::invalid_argument("name one row or more, such as gemm/bf16/512x512x8192");

  bench::stopwatch clock;
  std::cout << "row\tconfig\testimated clocks\tmicroseconds\n";
  for (const bench::bench_case& row : cases)
    row.name.starts_with("gemm") ? time_gemm(row, clock) : time_matmul(row, clock);
  return 0;
} catch (const std::exception& failure) {
  std::cerr << "gantry-bench-configs: " << failure.what() << '\n';
  return 1;
}
