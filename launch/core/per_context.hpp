#pragma once

#include <gantry/launch/device.hpp>

#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

#include "platform/outside_capture.hpp"
#include "platform/services.hpp"

namespace gantry::detail {

/// A handle that the library makes once for the current device, and again after hipDeviceReset has destroyed it. Each
/// call site has handles of its own. They are never destroyed, so that a static object's destructor may still use them.
template <class Make>
auto once_per_context(Make make) {
  static auto& mutex = *new std::mutex;
  static auto& handles = *new std::map<std::pair<int, std::uint64_t>, decltype(make())>;

  const std::pair key(current_device(), platform::context_id());
  const std::scoped_lock lock(mutex);
  if (const auto found = handles.find(key); found != handles.end()) return found->second;
  const outside_capture allowed;
  return handles.emplace(key, make()).first->second;
}

}  // namespace gantry::detail
