// The work that a stream or a graph can hold.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <variant>

#include "platform/host/execution/kernel_call.hpp"
#include "platform/host/observer.hpp"
#include "platform/services.hpp"

namespace gantry::detail::host {

class queue;
struct graph;

/// The point at which a queue has run `count` commands. With no queue, it has always been reached.
struct milestone {
  std::shared_ptr<queue> on;
  std::uint64_t count = 0;
  std::shared_ptr<const history> past{};  ///< Only an observer has it made. It is complete once the point is reached.

  [[nodiscard]] bool is_reached() const;
  void wait(hipSynchronizationPolicy policy = hipSyncPolicyAuto) const;

  /// The same two for the host, which may then count on all that came before the point.
  [[nodiscard]] bool query() const;
  void synchronize(hipSynchronizationPolicy policy = hipSyncPolicyAuto) const;
};

struct pitched_rows {
  std::byte* first;
  std::size_t pitch;

  std::byte* operator[](std::size_t row) const { return first + row * pitch; }
};

struct copy_bytes {
  pitched_rows to, from;
  std::size_t width, height;
  bool is_awaited = false;  ///< The host does nothing until it has ended.
};

struct fill_bytes {
  pitched_rows to;
  std::uint32_t value;
  std::size_t value_bytes;
  std::size_t width, height;  ///< The width is in bytes.
};

struct free_bytes {
  void* memory;
  std::size_t bytes;
};

struct host_call {
  void (*function)(void*);
  void* argument;
};

struct value_wait {
  platform::stream_value wanted;
  bool accepts_more;
};

struct conditional_run {
  const int* flag;
  bool repeats;
  std::shared_ptr<const graph> body;
};

using timestamp = std::atomic<std::chrono::steady_clock::time_point>;

using any_work = std::variant<milestone,  // Waits for it.
                              kernel_call, copy_bytes, fill_bytes, free_bytes, host_call, value_wait, conditional_run,
                              platform::stream_value,      // Writes it.
                              std::shared_ptr<timestamp>,  // Sets it.
                              std::shared_ptr<const graph>>;

struct command : any_work {
  using any_work::any_work;
};

/// Refuses work that would leave an allocation. It must not be empty.
hipError_t check_work(const copy_bytes& copy);
hipError_t check_work(const fill_bytes& fill);

/// Checks a launch as the runtime that is being played would, and copies its arguments.
hipError_t prepare_call(const hipLaunchConfig_t& launch, const void* kernel, void** arguments, kernel_call& call);

/// Returns whether an allocation began there.
bool release_allocation(void* memory);

/// Runs it on this thread, unless the device has faulted. `past` is what came before it, and then includes it.
void execute(const command& work, int device, history& past);

}  // namespace gantry::detail::host
