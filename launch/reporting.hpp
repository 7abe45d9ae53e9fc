#pragma once

#include <gantry/launch/detail/route.hpp>
#include <gantry/launch/report.hpp>

namespace gantry::detail {

/// Worked out on demand, so that a launch carries no text.
launch_report make_report(const config& options, const route& taken);

/// Whether the environment variable is set to anything but nothing or 0.
bool is_switched_on(const char* variable);

/// GANTRY_TRACE's line, on stderr.
void trace(const launch_report& report);

}  // namespace gantry::detail
