#pragma once

namespace gantry::detail::platform {

/// A GPU's runtime learns a kernel's parameters from its code object, so there is nothing to tell it.
struct kernel_signature;

template <class... Parameters>
constexpr const kernel_signature* signature_of() noexcept {
  return nullptr;
}

}  // namespace gantry::detail::platform
