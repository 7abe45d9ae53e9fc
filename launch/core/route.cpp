#include <gantry/launch/detail/route.hpp>

#include <new>

#include "launch/core/geometry.hpp"
#include "launch/core/hints.hpp"

namespace gantry::detail {

namespace {

template <class Hint>
hipEvent_t event_if_dropped(const subject& owner, const config& options) {
  const std::optional<Hint>& hint = options.get<Hint>();
  return hint && why_dropped<hint_rule<Hint>>(owner, options) != nullptr ? hint->handle : nullptr;
}

}  // namespace

route::route(const config& options, kernel_record& target)
    : kernel(&target), is_cooperative(is_on<cooperative>(options)) {
  const device_capabilities& device = target.device();
  const footprint size = checked_footprint(target, options);
  cluster = checked_cluster(target, options, size);
  grid = checked_grid(target, options, size.block, cluster);
  block = size.block;
  dynamic_shared_bytes = size.dynamic_shared_bytes;

  // Each is built in place. A copy would read 16 bytes at a time of what was just written in 4, and stall on each.
  const auto next = [&] { return &attributes[attribute_count++]; };
  if (volume(cluster) > 1) {  // A cluster of one block is a plain launch.
    new (next()) auto(platform::cluster_attribute(cluster));
    if (!device.capture_keeps_attributes) lost_in_capture = "cluster";
  }
  if (is_cooperative) {  // Off is left out: some AMD runtimes fail a launch that spells it.
    check_cooperative(target, grid, size, cluster);
    new (next()) auto(platform::cooperative_attribute());
    if (!device.capture_keeps_attributes) lost_in_capture = "cooperative";
  }

  if (const auto& policy = options.get<cluster_scheduling>();
      policy && !options.get<gantry::cluster>() && !target.limits().cluster) {
    target.refuse(errc::invalid_argument, "cluster_scheduling = ", hint_rule<cluster_scheduling>::value(*policy),
                  " has no cluster to place; add gantry::cluster(...), or leave it out");
  }
  if (const auto& preferred = options.get<preferred_cluster>())
    check_preferred_cluster(target, *preferred, grid, cluster);
  recorded_after = {event_if_dropped<completion_event>(target, options),
                    event_if_dropped<programmatic_event>(target, options)};
  route_hints(target, options, [&]<class Hint>(const Hint& hint) {
    if constexpr (std::is_same_v<Hint, sync_policy>) {
      wait_policy = hint;  // Both vendors fail a launch that carries it.
    } else {
      new (next()) auto(hint_rule<Hint>::attribute(hint, device));
    }
  });
}

}  // namespace gantry::detail
