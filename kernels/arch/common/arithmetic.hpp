#pragma once

#include <gantry/platform/hip.hpp>

#include <array>
#include <cstdint>

namespace gantry::detail {

inline constexpr float log2_e = 1.44269504f;  // NOLINT(modernize-use-std-numbers): one header fewer in each kernel

/// This needs a >= 0 and b > 0.
constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return divide_up(a, multiple) * multiple; }

/// Returns the array of `make(i)`. The loop is unrolled, so that the array can live in registers.
template <class T, std::size_t N, class Make>
__host__ __device__ __forceinline__ std::array<T, N> run_of(Make make) {
  std::array<T, N> run;
#pragma unroll
  for (int i = 0; i < static_cast<int>(N); ++i) run[i] = make(i);
  return run;
}

}  // namespace gantry::detail
