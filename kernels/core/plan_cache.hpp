#pragma once

#include <gantry/launch/device.hpp>

#include <algorithm>
#include <mutex>
#include <vector>

#include "kernels/core/plan_state.hpp"

namespace gantry::detail {

/// The plan of a one-line call, for the stream's device. Solvers repeat a few shapes, and planning takes longer than a
/// launch, so the latest plans of each kind are kept.
template <class Plan, class Attributes = typename Plan::attributes_type>
Plan plan_for(const context& on, const Attributes& attributes) {
  struct entry {
    int device;
    Attributes attributes;
    Plan plan;
  };
  constexpr std::size_t capacity = 64;
  static auto& mutex = *new std::mutex;  // Never destroyed, so that a static object's destructor may still call.
  static auto& entries = *new std::vector<entry>;
  static std::size_t oldest = 0;

  const int device = on.stream().device();
  const std::scoped_lock lock(mutex);
  for (const entry& kept : entries) {
    if (kept.device == device && kept.attributes == attributes) return kept.plan;
  }
  const scoped_device on_device(device);
  const entry made{device, attributes, Plan(attributes)};
  if (entries.size() < capacity) {
    entries.push_back(made);
  } else {
    entries[oldest++ % capacity] = made;
  }
  return made.plan;
}

}  // namespace gantry::detail
