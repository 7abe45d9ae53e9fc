#include <benchmark/benchmark.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "bench/peers/peers.hpp"
#include "bench/runner.hpp"
#include "bench/sweep.hpp"
#include "commit.hpp"
#include "platform/services.hpp"

namespace {

using namespace gantry::bench;

constexpr int failure_status = 1, usage_status = 2;

void print_help() {
  std::cout
      << "gantry-bench [--sweep] [--case NAME]... [Google Benchmark's flags]\n\n"
         "Without either it runs the headline rows. --sweep runs the layers of two models and seeded random shapes,\n"
         "and sums each family up. A NAME is one of:\n"
      << describe_families() << '\n';
  benchmark::PrintDefaultHelp();
}

/// Reads what Google Benchmark has left of the command line.
std::vector<bench_case> parse_cases(std::span<char* const> arguments) {
  std::vector<bench_case> cases;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string argument = arguments[i];
    if (argument == "--sweep") continue;
    const bool is_joined = argument.starts_with("--case=");
    if (!is_joined && argument != "--case") throw std::invalid_argument("'" + argument + "' is not a flag; see --help");
    if (!is_joined && ++i == arguments.size()) throw std::invalid_argument("--case needs a name");
    const std::string name = is_joined ? argument.substr(argument.find('=') + 1) : arguments[i];
    try {
      cases.push_back(parse_case(name));
    } catch (const std::invalid_argument& mistake) {
      throw std::invalid_argument("--case " + name + ": " + mistake.what());
    }
  }
  return cases;
}

/// A sweep's summary goes to `summary`.
int run(std::vector<bench_case> cases, bool sweeps, std::ostream& summary) {
  const gantry::device_capabilities& device = gantry::capabilities();
  const std::vector<sweep_family> swept = sweeps ? sweep_families(device.is_emulated) : std::vector<sweep_family>();
  for (const sweep_family& family : swept) {
    for (const std::string& name : family.cases) cases.push_back(parse_case(name));
  }
  if (cases.empty()) {
    for (const std::string& name : headline_cases(device.is_emulated)) cases.push_back(parse_case(name));
  }
  benchmark::AddCustomContext("gantry_results_version", "1");
  benchmark::AddCustomContext("card", device.name);
  benchmark::AddCustomContext("driver", gantry::detail::platform::describe_driver());
  benchmark::AddCustomContext("peers", blas_peer_version() + ", " + dnn_peer_version());
  benchmark::AddCustomContext("commit", gantry_commit);

  runner rows;
  for (const bench_case& spec : cases) {
    auto* entry =
        benchmark::RegisterBenchmark(spec.name.c_str(), [&](benchmark::State& state) { rows.run(state, spec); });
    entry->UseManualTime()->Unit(benchmark::kMicrosecond);
    if (spec.fixed_rounds > 0) entry->Iterations(spec.fixed_rounds);
  }
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  if (matched > 0) print_summary(summary, swept, rows.ratios());
  return rows.has_failed() || matched == 0 ? failure_status : 0;
}

}  // namespace

int main(int argc, char** argv) try {
  // Only our own time counts towards the minimum, while each round also evicts L2 and runs the peer.
  // A sweep's rows take just the 30 rounds that every row has.
  std::vector<char*> arguments(argv, argv + argc);
  const auto has = [&](std::string_view flag) { return std::ranges::count(arguments, flag) > 0; };
  const bool sweeps = has("--sweep"), prints_data = has("--benchmark_format=json") || has("--benchmark_format=csv");
  std::string shorter_default =
      std::string("--benchmark_min_time=") + (sweeps ? "0.0001" : "0.03") + GANTRY_BENCH_TIME_UNIT;
  arguments.insert(arguments.begin() + 1, shorter_default.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data(), print_help);
  return run(parse_cases(std::span(arguments).subspan(1, count - 1)), sweeps, prints_data ? std::cerr : std::cout);
} catch (const std::invalid_argument& mistake) {
  std::cerr << "gantry-bench: " << mistake.what() << "\n\nThe rows that exist:\n" << describe_families();
  return usage_status;
} catch (const std::exception& failure) {
  std::cerr << "gantry-bench: " << failure.what() << '\n';
  return failure_status;
}
