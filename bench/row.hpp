// A row of the benchmark, built and checked, and ready to be timed.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "bench/stopwatch.hpp"

namespace gantry::bench {

/// Runs something once, and returns the seconds that it took.
using trial = std::function<double()>;

struct row {
  struct rival {
    std::string counter;  ///< Which reports its time over ours.
    trial run;
  };

  trial ours;
  std::vector<rival> rivals;
  int operations_per_trial = 1;

  double flops = 0;  ///< Of one trial, for TFLOP/s.
  double bytes = 0;  ///< Each input read once and each output written once, for GB/s and of_copy.
  std::map<std::string, double> counters;
  std::string label;
};

}  // namespace gantry::bench
