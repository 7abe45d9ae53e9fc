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

 private:
  void measure(benchmark::State& state, const row& timed);

  stopwatch clock_;

  // Google Benchmark calls a row several times over while it settles on a count of iterations.
  const bench_case* built_for_ = nullptr;
  std::optional<row> built_;

  bool has_failed_ = false;
};

}  // namespace gantry::bench
