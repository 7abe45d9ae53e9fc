#pragma once

#include "kernels/core/numbers.hpp"
#include "kernels/core/types.hpp"

namespace gantry::detail {

/// A scalar that a kernel is given, or reads when it runs.
struct coefficient {
  double real = 0, imaginary = 0;
  const void* on_device = nullptr;
  /// The type of a value on the device. It is T, T's real type or, where T is float, a 16-bit float.
  data_type type = data_type::undef;
  bool conjugates = false;

  template <class T = float>
  [[nodiscard]] __device__ T get() const {
    using part = real_of<T>;
    const T value = number<T>(static_cast<part>(real), static_cast<part>(imaginary));
    if (on_device == nullptr) return conjugate_if(conjugates, value);
    if constexpr (std::is_same_v<T, float>) {
      if (type == data_type::f16) return float(*static_cast<const f16*>(on_device));
      if (type == data_type::bf16) return float(*static_cast<const bf16*>(on_device));
    }
    const auto* parts = static_cast<const part*>(on_device);
    return conjugate_if(conjugates, number<T>(parts[0], is_complex_number<T> && is_complex(type) ? parts[1] : 0));
  }

  /// Whether the host can tell that it has this value.
  [[nodiscard]] bool is_known_to_be(double value) const {
    return on_device == nullptr && real == value && imaginary == 0;
  }
};

}  // namespace gantry::detail
