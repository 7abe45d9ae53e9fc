#include "bench/rows/attributes.hpp"

#include <algorithm>

namespace gantry::bench {
namespace {

struct attribute_row {
  const char* name;
  row (*make)(stopwatch&);
};

constexpr std::array attribute_rows{attribute_row{"cluster", make_cluster_row},
                                    attribute_row{"cooperative", make_cooperative_row},
                                    attribute_row{"priority", make_priority_row},
                                    attribute_row{"access_window", make_access_window_row},
                                    attribute_row{"dependent_launch", make_dependent_launch_row},
                                    attribute_row{"sync_policy", make_sync_policy_row},
                                    attribute_row{"mem_sync_domain", make_mem_sync_domain_row},
                                    attribute_row{"cluster_scheduling", make_cluster_scheduling_row},
                                    attribute_row{"partition", make_partition_row},
                                    attribute_row{"device_loop", make_device_loop_row},
                                    attribute_row{"task_graph", make_task_graph_row}};

}  // namespace

std::vector<std::string> attribute_names() {
  std::vector<std::string> names(attribute_rows.size());
  std::ranges::transform(attribute_rows, names.begin(), &attribute_row::name);
  return names;
}

row make_attribute_row(const bench_case& spec, stopwatch& clock) {
  return std::ranges::find(attribute_rows, spec.variant, &attribute_row::name)->make(clock);
}

}  // namespace gantry::bench
