#pragma once

#include "bindings/backend/descriptor.hpp"

namespace gantry::detail::backend {

/// Rewrites the attributes of a descriptor in a saved plan of version 1, so that the plan computes what it did then.
/// They have not been checked yet.
void migrate_from_version_1(attribute_map& attributes);

}  // namespace gantry::detail::backend
