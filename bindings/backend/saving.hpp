// Saves an engine config, with all the descriptors that it is made of, as bytes. saved_plan.fbs defines the format.
#pragma once

#include "bindings/backend/descriptor.hpp"

namespace gantry::detail::backend {

/// Whether this build has FlatBuffers. Without it, the other three refuse.
extern const bool can_save;

inline void require_saving() {
  if (!can_save) {
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED,
              "this Gantry was built without FlatBuffers, so it cannot save or load a plan; ",
              "install libflatbuffers-dev and flatbuffers-compiler, and build it again");
  }
}

std::string save(const descriptor& config);

/// Sets and finalizes each descriptor as a caller would, so that it meets the same checks.
std::shared_ptr<descriptor> load(const std::string& bytes, const attribute_value& handle);

/// Rewrites the attributes of a descriptor in a saved plan of version 1, so that the plan computes what it did then.
/// They have not been checked yet.
void migrate_from_version_1(attribute_map& attributes);

}  // namespace gantry::detail::backend
