// The rows that show what each attribute buys. In each, "ours" has it on, and `gain` is the time with it off over that.
#pragma once

#include <chrono>

#include "bench/cases.hpp"
#include "launch/core/message.hpp"

namespace gantry::bench {

row make_cluster_row(stopwatch& clock);
row make_cluster_scheduling_row(stopwatch& clock);
row make_cooperative_row(stopwatch& clock);
row make_dependent_launch_row(stopwatch& clock);
row make_priority_row(stopwatch& clock);
row make_sync_policy_row(stopwatch& clock);
row make_mem_sync_domain_row(stopwatch& clock);
row make_access_window_row(stopwatch& clock);
row make_partition_row(stopwatch& clock);
row make_device_loop_row(stopwatch& clock);
row make_task_graph_row(stopwatch& clock);

template <class Run>
double wall_seconds(const Run& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline void skip_unless(bool is_supported, const char* feature) {
  if (!is_supported) detail::refuse(errc::unsupported, capabilities().name, " has no ", feature);
}

inline void require_right(bool is_right, const char* what) {
  if (!is_right) throw std::runtime_error(std::string("wrong result: ") + what);
}

}  // namespace gantry::bench
