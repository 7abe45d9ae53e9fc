#pragma once

#include <gantry/launch/detail/route.hpp>
#include <gantry/launch/report.hpp>

#include "launch/core/subject.hpp"

namespace gantry::detail {

/// Worked out on demand, so that a launch carries no text.
launch_report make_report(const config& options, const route& taken);

std::vector<launch_report::entry> report_options(const config& options, const subject& owner);

/// "grid=8 block=32 priority=highest". It holds no address, and so is the same from run to run.
std::string describe(const config& options);

/// Refuses any option but these, and strict.
void require_only(const subject& owner, const config& options, std::initializer_list<std::string_view> allowed);

/// Whether the environment variable is set to anything but nothing or 0.
bool is_switched_on(const char* variable);

/// GANTRY_TRACE's line, on stderr.
void trace(const launch_report& report);

}  // namespace gantry::detail
