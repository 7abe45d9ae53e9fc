#include <gantry/launch/scopes.hpp>

#include <mutex>
#include <utility>

#include "launch/core/hints.hpp"
#include "launch/core/insist.hpp"
#include "launch/core/reporting.hpp"

namespace gantry {
namespace detail {
namespace {

// Both are constant-initialised and need no destructor, so a scope of static lifetime may use them at exit.
constinit std::mutex list_mutex;
constinit stream_override* newest = nullptr;

/// Checks the hints, and calls `take(attribute)` for those that the device takes.
template <class Take>
void route_stream_hints(const char* scope, stream_ref stream, const config& hints, Take take) {
  const named_subject owner(scope, stream.device());
  require_only(owner, hints, {"priority", "access_window", "mem_sync_domain", "mem_sync_domain_map", "sync_policy"});
  if (stream.is_capturing()) {  // On AMD it would spoil the capture.
    owner.refuse(errc::capture, "a stream's attributes cannot change while it is being captured; open the scope first");
  }
  route_hints(owner, hints,
              [&]<class Hint>(const Hint& hint) { take(hint_rule<Hint>::attribute(hint, owner.device())); });
}

}  // namespace

stream_override::stream_override(stream_ref stream, const hipLaunchAttribute& attribute)
    : stream_(stream.get()), device_(stream.device()), wanted_(attribute), original_(attribute) {
  const scoped_device on_device(device_);
  const std::scoped_lock lock(list_mutex);
  if (const stream_override* earlier = latest_alike()) {
    original_ = earlier->original_;
  } else {
    check(platform::get_from_stream(stream_, original_), "reading a stream's attribute");
  }
  check(platform::set_on_stream(stream_, wanted_), "setting a stream's attribute");
  older_ = std::exchange(newest, this);
}

stream_override::~stream_override() {
  const std::scoped_lock lock(list_mutex);
  stream_override** link = &newest;
  while (*link != this) link = &(*link)->older_;
  *link = older_;
  if (!is_stream_alive_) return;

  const stream_override* heir = latest_alike();
  insist_on(device_, [&] { return platform::set_on_stream(stream_, heir != nullptr ? heir->wanted_ : original_); });
}

void stream_override::forget(hipStream_t stream) noexcept {
  const std::scoped_lock lock(list_mutex);
  for (stream_override* each = newest; each != nullptr; each = each->older_) {
    if (each->stream_ == stream) each->is_stream_alive_ = false;
  }
}

const stream_override* stream_override::latest_alike() const {
  for (const stream_override* other = newest; other != nullptr; other = other->older_) {
    const bool has_same_stream = other->is_stream_alive_ && other->stream_ == stream_ && other->device_ == device_;
    if (has_same_stream && other->wanted_.id == wanted_.id) return other;
  }
  return nullptr;
}

}  // namespace detail

scoped_sync_policy::scoped_sync_policy(stream_ref stream, sync_policy policy) {
  detail::route_stream_hints("scoped_sync_policy", stream, config(policy),
                             [&](const hipLaunchAttribute& attribute) { override_.emplace(stream, attribute); });
}

scoped_stream_defaults::scoped_stream_defaults(stream_ref stream, const config& hints)
    : hints_(hints), device_(stream.device()) {
  std::size_t count = 0;
  detail::route_stream_hints("scoped_stream_defaults", stream, hints, [&](const hipLaunchAttribute& attribute) {
    overrides_.at(count++).emplace(stream, attribute);
  });
}

launch_report scoped_stream_defaults::report() const {
  const detail::named_subject owner("scoped_stream_defaults", device_);
  return {owner.name(), "any geometry", device_, detail::report_options(hints_, owner)};
}

}  // namespace gantry
