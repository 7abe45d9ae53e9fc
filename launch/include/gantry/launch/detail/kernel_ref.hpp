#pragma once

#include <gantry/platform/hip.hpp>

// gantry_kernel_sources defines it for each target.
#ifndef GANTRY_KERNEL_ARCHITECTURES
#define GANTRY_KERNEL_ARCHITECTURES ""
#endif

namespace gantry {
class config;
}

namespace gantry::detail {

/// What is known of one kernel on one device.
class kernel_record;

/// A kernel with its type erased.
struct kernel_ref {
  const void* address;
  const platform::kernel_signature* signature;
  const char* architectures;  ///< For the message about a missing image, and nothing else.
  kernel_record* module_record = nullptr;
  const config* declared = nullptr;  ///< What a declared_kernel requires of each launch.

  template <class... Parameters>
  kernel_ref(void (*kernel)(Parameters...), const char* built_for = GANTRY_KERNEL_ARCHITECTURES) noexcept
      : address(reinterpret_cast<const void*>(kernel)),
        signature(platform::signature_of<Parameters...>()),
        architectures(built_for) {}

  kernel_ref(const void* function, const char* built_for, kernel_record* record) noexcept
      : address(function), signature(nullptr), architectures(built_for), module_record(record) {}
};

/// A module's function, or a declared kernel. It names the packer of its parameters, and converts to a kernel_ref.
template <class Kernel>
concept kernel_object = requires { typename Kernel::packer; };

}  // namespace gantry::detail
