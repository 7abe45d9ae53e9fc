#pragma once

#include <gantry/launch/detail/kernel_ref.hpp>
#include <gantry/launch/device.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "launch/core/subject.hpp"
#include "platform/services.hpp"

namespace gantry::detail {

/// One kernel on one device: its limits, and the opt-ins made so far.
class kernel_record final : public subject {
 public:
  /// The device must be current. Once the record exists, finding it allocates nothing, and takes no lock unless the
  /// kernel is in a shared library that could have been unloaded.
  /// A compiled-in kernel's record lives as long as the process, and a module function's as long as its module.
  static kernel_record& of(const kernel_ref& kernel, int device);

  /// With a symbol, the address is a function of that module.
  [[gnu::cold, gnu::noinline]] kernel_record(const kernel_ref& kernel, int device, std::string module_symbol = {},
                                             std::weak_ptr<const void> module = {});

  [[nodiscard]] const void* address() const noexcept { return address_; }
  [[nodiscard]] bool is_from_module() const noexcept { return !module_symbol_.empty(); }
  [[nodiscard]] std::shared_ptr<const void> module() const noexcept { return module_.lock(); }
  [[nodiscard]] const platform::kernel_limits& limits() const noexcept { return limits_; }

  [[nodiscard]] bool predates_hopper() const noexcept override { return limits_.predates_hopper(); }

  /// Demangled, without its parameters.
  [[nodiscard]] std::string name() const override;

  // Each opt-in goes to the maximum, so that no launch can lower what another thread's launch relies on.
  void allow_large_shared_memory() { opt_in(large_shared_memory); }
  void allow_large_clusters() { opt_in(large_clusters); }

  /// Makes the opt-ins again if hipDeviceReset has undone them. The device must be current.
  void renew_opt_ins() {
    if (opt_ins_.load(std::memory_order_acquire) != 0) opt_in(0);
  }

 private:
  static constexpr unsigned large_shared_memory = 1, large_clusters = 2;

  [[gnu::noinline]] void opt_in(unsigned wanted);

  /// Whether this still describes the kernel at its address.
  [[gnu::noinline]] bool survives_unloads(const kernel_ref& kernel);

  const void* address_;
  std::string module_symbol_;
  std::weak_ptr<const void> module_;
  platform::kernel_limits limits_;
  std::atomic<unsigned> opt_ins_ = 0;
  std::atomic<std::uint64_t> context_of_opt_ins_ = 0;
  bool may_be_unloaded_ = false;
  std::atomic<std::uint64_t> unloads_seen_ = 0;
  kernel_record* next_in_bucket_ = nullptr;
};

/// If the status says that there is no code for the device, throws an error that names both sides' architectures.
void check_has_code(const subject& owner, hipError_t status, std::string_view built_for);

}  // namespace gantry::detail
