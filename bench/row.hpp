// A row of the benchmark, built and checked, and ready to be timed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/contest.hpp"
#include "bench/stopwatch.hpp"

namespace gantry::bench {

struct row {
  struct rival {
    std::string counter;  ///< Which reports its time over ours.
    trial run;
  };

  trial ours;
  std::vector<rival> rivals;
  int operations_per_trial = 1;

  double flops = 0;           ///< Of one trial, for TFLOP/s.
  double bytes = 0;           ///< Each input read once and each output written once, for GB/s and of_copy.
  bool reports_tail = false;  ///< The 99th percentile of our time, and of the first rival's.
  std::map<std::string, double> counters;
  std::string label;
};

}  // namespace gantry::bench
