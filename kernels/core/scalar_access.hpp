// One element of a working type at a time. Unlike the other accesses, it compiles in host code too.
#pragma once

#include <gantry/platform/hip.hpp>

#include <array>

#include "kernels/core/numbers.hpp"

namespace gantry::detail {

template <int Width, class Value = float>
using fragment = std::array<Value, Width>;

/// What a float becomes if it is stored as one of the working types, and read again.
__device__ __forceinline__ float rounded_to(data_type type, float value) {
  return type == data_type::f16 ? float(f16(value)) : type == data_type::bf16 ? float(bf16(value)) : value;
}

struct scalar_access {
  static constexpr int width = 1;
  using value_type = float;
  using raw = float;  ///< One step's values, as they are held in registers.

  data_type type;

  [[nodiscard]] __device__ float load_element(const void* base, std::int64_t offset) const {
    switch (type) {
      case data_type::f16: return float(static_cast<const f16*>(base)[offset]);
      case data_type::bf16: return float(static_cast<const bf16*>(base)[offset]);
      default: return static_cast<const float*>(base)[offset];
    }
  }

  __device__ void store_element(void* base, std::int64_t offset, float value) const {
    switch (type) {
      case data_type::f16: static_cast<f16*>(base)[offset] = f16(value); break;
      case data_type::bf16: static_cast<bf16*>(base)[offset] = bf16(value); break;
      default: static_cast<float*>(base)[offset] = value;
    }
  }

  [[nodiscard]] __device__ raw load(const void* base, std::int64_t offset) const { return load_element(base, offset); }

  __device__ void store(void* base, std::int64_t offset, const fragment<1>& values) const {
    store_element(base, offset, values[0]);
  }

  __device__ static fragment<1> widen(raw value) { return {value}; }
  __device__ static raw narrow(const fragment<1>& values) { return values[0]; }
  __device__ static raw max(raw a, raw b) { return fmaxf(a, b); }
};

}  // namespace gantry::detail
