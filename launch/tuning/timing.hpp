#pragma once

#include <gantry/launch/tune.hpp>

namespace gantry::detail {

/// How the tuner times one candidate: `what.repeats` runs after one to warm up. It waits for each.
double median_microseconds(stream_ref stream, const tuning& what, const config& candidate,
                           const std::function<void(const config&)>& run);

}  // namespace gantry::detail
