#pragma once

#include <gantry/launch/detail/kernel_ref.hpp>
#include <gantry/launch/device.hpp>

#include <atomic>
#include <string>

#include "launch/subject.hpp"
#include "platform/services.hpp"

namespace gantry::detail {

/// One kernel on one device: its limits, and the opt-ins made so far.
class kernel_record final : public subject {
 public:
  /// The device must be current. Once the record exists, finding it takes no lock and allocates nothing.
  /// A compiled-in kernel's record lives as long as the process, and a module function's as long as its module.
  static kernel_record& of(const kernel_ref& kernel, int device);

  /// With a symbol, the address is a module's function.
  [[gnu::cold, gnu::noinline]] kernel_record(const kernel_ref& kernel, int device, std::string module_symbol = {});

  [[nodiscard]] const void* address() const noexcept { return address_; }
  [[nodiscard]] bool is_from_module() const noexcept { return !module_symbol_.empty(); }
  [[nodiscard]] const platform::kernel_limits& limits() const noexcept { return limits_; }

  /// Demangled, without its parameters.
  [[nodiscard]] std::string name() const override;

  // Each opt-in goes to the maximum, so that no launch can lower what another thread's launch relies on.
  void allow_large_shared_memory();
  void allow_large_clusters();

 private:
  const void* address_;
  std::string module_symbol_;
  platform::kernel_limits limits_;
  std::atomic<bool> allows_large_shared_memory_ = false;
  std::atomic<bool> allows_large_clusters_ = false;
  kernel_record* next_in_bucket_ = nullptr;
};

/// If the status says that there is no code for the device, throws an error that names both sides' architectures.
void check_has_code(const subject& owner, hipError_t status, std::string_view built_for);

}  // namespace gantry::detail
