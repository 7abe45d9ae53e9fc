// How a finding is worded, and when it is made known.
#pragma once

#include <cstdint>
#include <string>

#include "platform/host/checker/access.hpp"
#include "platform/host/execution/kernel_call.hpp"

namespace gantry::detail::host {

struct described_access {
  access record;
  bool is_write;
};

/// A line of a finding, such as "write by thread (1, 0, 0) of block (0, 0, 0) of kernel scale at scale.hip:12".
std::string describe(described_access made);

std::string describe_race(const std::string& place, described_access earlier, described_access later,
                          const std::string& advice);

/// Faults the device, from outside a kernel.
void report(int device, const std::string& finding);

/// A read of what was never written is often the first half of a race, which says more. So it is held back until the
/// host next waits.
bool is_holding_back();
void hold_back(int device, const std::string& finding);
void report_held_back();

}  // namespace gantry::detail::host
