#include <gantry/launch/detail/route.hpp>

#include <new>

#include "launch/core/geometry.hpp"
#include "launch/core/hints.hpp"

namespace gantry::detail {

route::route(const config& options, kernel_record& target) : kernel(&target) {
  const device_capabilities& device = target.device();
  const footprint size = checked_footprint(target, options);
  const dim3 cluster_extent = checked_cluster(target, options, size);
  grid = checked_grid(target, options, size.block, cluster_extent);
  block = size.block;
  dynamic_shared_bytes = size.dynamic_shared_bytes;

  // Each is built in place. A copy would read 16 bytes at a time of what was just written in 4, and stall on each.
  const auto next = [&] { return &attributes[attribute_count++]; };
  if (volume(cluster_extent) > 1) {  // A cluster of one block is a plain launch.
    new (next()) auto(platform::cluster_attribute(cluster_extent));
    if (!device.capture_keeps_attributes) lost_in_capture = "cluster";
  }
  if (is_on<cooperative>(options)) {  // Off is left out: some AMD runtimes fail a launch that spells it.
    check_cooperative(target, grid, size, cluster_extent);
    new (next()) auto(platform::cooperative_attribute());
    if (!device.capture_keeps_attributes) lost_in_capture = "cooperative";
  }

  if (const auto& policy = options.get<cluster_scheduling>();
      policy && !options.get<cluster>() && !target.limits().cluster) {
    target.refuse(errc::invalid_argument, "cluster_scheduling = ", hint_rule<cluster_scheduling>::value(*policy),
                  " has no cluster to place; add gantry::cluster(...), or leave it out");
  }
  route_hints(target, options, [&]<class Hint>(const Hint& hint) {
    if constexpr (std::is_same_v<Hint, sync_policy>) {
      wait_policy = hint;  // Both vendors fail a launch that carries it.
    } else {
      new (next()) auto(hint_rule<Hint>::attribute(hint, device));
    }
  });
}

}  // namespace gantry::detail
