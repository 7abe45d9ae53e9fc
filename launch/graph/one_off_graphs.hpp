#pragma once

#include "launch/graph/open_capture.hpp"

namespace gantry::detail {

/// Launches a graph that will not be launched again, and does not wait. The stream's device must be current.
void launch_once(captured_graph work, stream_ref stream);

}  // namespace gantry::detail
