// A block has eight waves, two to a SIMD, and those two take turns. While one runs MFMAs at a raised priority, the
// other loads, or does the vector arithmetic. All waves run the same code, but the last four run one barrier behind.
//
// Registers are split evenly among waves, so a wave that only loaded, as on Hopper, would waste its share.
#pragma once

#include "kernels/arch/cdna/buffer_loads.hpp"

namespace gantry::detail::cdna {

inline constexpr int lanes = 64, waves = 8, threads = waves * lanes;

__device__ __forceinline__ int wave() { return uniform(static_cast<int>(threadIdx.x / lanes)); }

struct wave_turns {
  __device__ static bool is_late() { return wave() >= waves / 2; }

  /// Each of these two is also a barrier for the whole block.
  __device__ __forceinline__ static void begin() {
    pass();
    if (is_late()) pass();
  }

  __device__ __forceinline__ static void end() {
    if (!is_late()) pass();
  }

  /// Waits for this wave's turn on the matrix core, and passes it on afterwards.
  template <class Multiply>
  __device__ __forceinline__ static void take(Multiply multiply) {
    pass();
    set_priority<1>();
    multiply();
    set_priority<0>();
    pass();
  }

 private:
  /// The compiler would otherwise move MFMAs across the barrier, into the other wave's turn.
  __device__ __forceinline__ static void pass() {
    keep_order();
    block_sync();
    keep_order();
  }

  __device__ __forceinline__ static void keep_order() {
#if defined(__GFX9__)
    __builtin_amdgcn_sched_barrier(0);
#endif
  }

  template <int Priority>
  __device__ __forceinline__ static void set_priority() {
#if defined(__GFX9__)
    __builtin_amdgcn_s_setprio(Priority);
#endif
  }
};

}  // namespace gantry::detail::cdna
