// Times the likeliest methods of a product beside their estimates. The cost model is fitted to what this prints.
#include <iomanip>
#include <iostream>

#include "bench/cases.hpp"
#include "bench/random_array.hpp"
#include "kernels/dnn/matmul_product.hpp"
#include "kernels/product/product_plan.hpp"

namespace {

using namespace gantry;

constexpr int rounds = 11;
constexpr double most_over_the_cheapest = 1.6;

/// To MatMul, column-major matrices are their own transposes.
detail::product product_of(const bench::bench_case& gemm) {
  const std::int64_t m = gemm.shape[0], n = gemm.shape[1], k = gemm.shape[2];
  const bool transposes_a = gemm.variant[0] == 't', transposes_b = gemm.variant[1] == 't';
  return detail::checked_product({.transpose_a = transposes_b, .transpose_b = transposes_a},
                                 {{gemm.type, transposes_b ? dimensions{k, n} : dimensions{n, k}},
                                  {gemm.type, transposes_a ? dimensions{m, k} : dimensions{k, m}},
                                  {gemm.type, {n, m}}});
}

void time_methods(const bench::bench_case& gemm, bench::stopwatch& clock) {
  const detail::product shape = product_of(gemm);
  const bench::random_array left(clock.stream(), gemm.type, shape.left.lines * shape.k, 1),
      right(clock.stream(), gemm.type, shape.right.lines * shape.k, 2),
      output(clock.stream(), gemm.type, shape.left.lines * shape.right.lines, 3);
  const detail::product problem = detail::with_pointers(shape, {left.data(), right.data(), output.data()});

  const auto methods = detail::methods_for(capabilities(), shape, detail::bytes_of(shape));
  for (const detail::product_method& method : methods) {
    if (method.clocks > most_over_the_cheapest * methods[0].clocks) break;
    const detail::product_plan plan(detail::matmul_checks, shape, method);
    const buffer<std::byte> workspace(plan.workspace_bytes());
    std::vector<double> times(rounds);
    for (double& time : times) time = clock.cold_seconds([&] { plan.run({clock.stream(), workspace}, problem); });
    std::cout << gemm.name << '\t' << method << '\t' << std::llround(method.clocks) << '\t' << std::fixed
              << std::setprecision(2) << 1e6 * bench::median(times) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<bench::bench_case> cases;
  for (const std::string name : std::span(argv + 1, argc - 1)) {
    if (!name.starts_with("gemm/")) throw std::invalid_argument("'" + name + "' is not a row of gemm/");
    cases.push_back(bench::parse_case(name));
  }
  if (cases.empty()) throw std::invalid_argument("name one row or more, such as gemm/bf16/512x512x8192");

  bench::stopwatch clock;
  std::cout << "row\tmethod\testimated clocks\tmicroseconds\n";
  for (const bench::bench_case& gemm : cases) time_methods(gemm, clock);
  return 0;
} catch (const std::exception& failure) {
  std::cerr << "gantry-bench-methods: " << failure.what() << '\n';
  return 1;
}
