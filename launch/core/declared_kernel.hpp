#pragma once

#include <gantry/launch/config.hpp>

#include "launch/core/subject.hpp"

namespace gantry::detail {

/// Returns a launch's options together with those that its kernel declares, if it declares any. It refuses a conflict.
config with_declared(const subject& kernel, const config* declared, const config& options);

}  // namespace gantry::detail
