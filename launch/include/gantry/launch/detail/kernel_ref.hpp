#pragma once

#include <gantry/platform/hip.hpp>

// gantry_kernel_sources defines it for each target.
#ifndef GANTRY_KERNEL_ARCHITECTURES
#define GANTRY_KERNEL_ARCHITECTURES ""
#endif

namespace gantry::detail {

/// A kernel with its type erased.
struct kernel_ref {
  const void* address;
  const platform::kernel_signature* signature;
  const char* architectures;  ///< For the message about a missing image, and nothing else.

  template <class... Parameters>
  kernel_ref(void (*kernel)(Parameters...), const char* built_for = GANTRY_KERNEL_ARCHITECTURES) noexcept
      : address(reinterpret_cast<const void*>(kernel)),
        signature(platform::signature_of<Parameters...>()),
        architectures(built_for) {}
};

/// What is known of one kernel on one device.
class kernel_record;

}  // namespace gantry::detail
