#pragma once

#include <benchmark/benchmark.h>

#include <optional>

#include "bench/cases.hpp"

namespace gantry::bench {

/// Times rows for Google Benchmark.
class runner {
 public:
  void run(benchmark::State& state, const bench_case& spec);

  [[nodiscard]] bool has_failed() const { return has_failed_; }

  /// The `vs_peer` of each row that had a peer, by name.
  [[nodiscard]] const std::map<std::string, double>& ratios() const { return ratios_; }

 private:
  void measure(benchmark::State& state, const row& timed);

  stopwatch clock_;

  // Google Benchmark calls a row several times over while it settles on a count of iterations.
  const bench_case* built_for_ = nullptr;
  std::optional<row> built_;

  bool has_failed_ = false;
  std::map<std::string, double> ratios_;
};

}  // namespace gantry::bench
