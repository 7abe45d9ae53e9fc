#include "launch/runtime/host_callback.hpp"

#include <gantry/launch/device.hpp>

#include <atomic>
#include <exception>
#include <map>
#include <mutex>

#include "launch/core/message.hpp"
#include "launch/graph/graph_resources.hpp"

namespace gantry {
namespace {

constinit std::atomic<bool> any_has_thrown = false;
constinit std::mutex failures_mutex;

std::multimap<int, std::exception_ptr>& failures_by_device() {
  static auto& failures = *new std::multimap<int, std::exception_ptr>;  // A callback may still run at exit.
  return failures;
}

struct callback {
  std::function<void()> function;
  int device;

  static void call(void* object) noexcept {
    const auto& self = *static_cast<const callback*>(object);
    try {
      self.function();
    } catch (...) {
      const std::scoped_lock lock(failures_mutex);
      failures_by_device().emplace(self.device, std::current_exception());
      any_has_thrown = true;
    }
  }

  static void call_once(void* object) noexcept {
    call(object);
    delete static_cast<callback*>(object);
  }
};

}  // namespace

void detail::rethrow_from_host_callbacks(stream_ref stream) {
  if (!any_has_thrown) return;
  const int device = stream.device();
  const std::scoped_lock lock(failures_mutex);
  auto& failures = failures_by_device();
  if (const auto oldest = failures.lower_bound(device); oldest != failures.upper_bound(device))
    std::rethrow_exception(failures.extract(oldest).mapped());
}

void stream_ref::call_on_host(std::function<void()> function) const {
  if (!function) detail::refuse(errc::invalid_argument, "call_on_host: the function is empty");
  const scoped_device on_device(device());
  auto owned = std::make_unique<callback>(callback{std::move(function), device()});
  if (is_capturing()) {
    callback* const held = owned.get();
    detail::keep_alive_in_capture(*this, std::move(owned));
    return check(hipLaunchHostFunc(handle_, callback::call, held), "call_on_host");
  }
  check(hipLaunchHostFunc(handle_, callback::call_once, owned.get()), "call_on_host");
  static_cast<void>(owned.release());  // NOLINT(bugprone-unused-return-value): call_once deletes it
}

}  // namespace gantry
