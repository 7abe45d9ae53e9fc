#pragma once

#include <gantry/launch/detail/kernel_ref.hpp>
#include <gantry/launch/device.hpp>

#include <atomic>
#include <string>

#include "launch/message.hpp"
#include "platform/services.hpp"

namespace gantry::detail {

/// One kernel on one device: its limits, and the opt-ins made so far. Records live as long as the process.
class kernel_record {
 public:
  /// The device must be current. Once the record exists, finding it takes no lock and allocates nothing.
  static kernel_record& of(const kernel_ref& kernel, int device);

  [[nodiscard]] const void* address() const noexcept { return address_; }
  [[nodiscard]] const device_capabilities& device() const noexcept { return device_; }
  [[nodiscard]] const platform::kernel_limits& limits() const noexcept { return limits_; }

  /// Demangled, without its parameters. Slow: for messages only.
  [[nodiscard]] std::string name() const;

  // Each opt-in goes to the maximum, so that no launch can lower what another thread's launch relies on.
  void allow_large_shared_memory();
  void allow_large_clusters();

  /// By value, so that a check that passes need not put its operands in memory.
  template <class... Parts>
  [[noreturn, gnu::cold, gnu::noinline]] void refuse(errc code, Parts... parts) const {  // NOLINT(*-value-param)
    detail::refuse(code, name(), ": ", parts...);
  }

  void check(hipError_t status, const char* action) const {
    if (status != hipSuccess) throw_runtime_error(status, concatenate(name(), ": ", action));
  }

 private:
  kernel_record(const kernel_ref& kernel, int device);

  const void* address_;
  const device_capabilities& device_;
  platform::kernel_limits limits_;
  std::atomic<bool> allows_large_shared_memory_ = false;
  std::atomic<bool> allows_large_clusters_ = false;
  kernel_record* next_in_bucket_ = nullptr;
};

}  // namespace gantry::detail
