#include "kernels/core/most_splits.hpp"

#include "kernels/core/primitives/built_for.hpp"

namespace gantry::detail {

int most_splits(const device_capabilities& device) {
  return std::min(usable_cluster_size(device), 8);  // Larger clusters do not fit every kernel.
}

}  // namespace gantry::detail
