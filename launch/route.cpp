#include <gantry/launch/detail/route.hpp>

#include "launch/geometry.hpp"
#include "launch/hints.hpp"

namespace gantry::detail {

route::route(const config& options, kernel_record& target) : kernel(&target) {
  const device_capabilities& device = target.device();
  const footprint size = checked_footprint(target, options);
  const dim3 cluster_extent = checked_cluster(target, options, size);
  grid = checked_grid(target, options, size.block, cluster_extent);
  block = size.block;
  dynamic_shared_bytes = size.dynamic_shared_bytes;

  if (volume(cluster_extent) > 1) {  // A cluster of one block is a plain launch.
    add(platform::cluster_attribute(cluster_extent));
    if (!device.capture_keeps_attributes) lost_in_capture = "cluster";
  }
  if (is_on<cooperative>(options)) {  // Off is left out: some AMD runtimes fail a launch that spells it.
    check_cooperative(target, grid, size, cluster_extent);
    add(platform::cooperative_attribute());
    if (!device.capture_keeps_attributes) lost_in_capture = "cooperative";
  }

  for_each_hint(options, [&]<class Rule>(Rule, const auto& hint) {
    Rule::validate(target, hint, options);
    const char* reason = Rule::why_dropped(device);
    if (reason == nullptr) {
      Rule::apply(hint, *this);
    } else if (is_on<strict>(options)) {
      target.refuse(errc::unsupported, Rule::name, " = ", Rule::value(hint),
                    " would be dropped, which strict() forbids: ", reason);
    }
  });
}

}  // namespace gantry::detail
