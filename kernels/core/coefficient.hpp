#pragma once

#include <gantry/platform/hip.hpp>

namespace gantry::detail {

/// A scalar that a kernel is given, or reads when it runs.
struct coefficient {
  float value;
  const float* on_device;

  [[nodiscard]] __device__ float get() const { return on_device != nullptr ? *on_device : value; }

  /// Whether the host can tell that it is 0, and so that its operands need not exist.
  [[nodiscard]] bool is_known_zero() const { return on_device == nullptr && value == 0; }
};

}  // namespace gantry::detail
