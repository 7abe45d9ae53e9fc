// Many shapes of four families, to find where the speed falls off.
#pragma once

#include <map>
#include <ostream>
#include <string>
#include <vector>

namespace gantry::bench {

struct sweep_family {
  std::string name;
  std::vector<std::string> cases;
};

/// The same on every run. Where a CPU plays the device, a few small ones.
std::vector<sweep_family> sweep_families(bool is_emulated);

/// Each family's geometric mean, and its five worst. `ratios` has the `vs_peer` of each case that has a peer.
void print_summary(std::ostream& out, const std::vector<sweep_family>& families,
                   const std::map<std::string, double>& ratios);

}  // namespace gantry::bench
