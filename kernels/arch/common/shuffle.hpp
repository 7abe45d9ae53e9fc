// Moves values of any size between the lanes of a warp.
#pragma once

#include <gantry/launch/in_kernel.hpp>

#include <array>
#include <bit>

namespace gantry::detail {

/// Shuffles move words, and `shuffle` is given each word of a value in turn.
template <class T, class Shuffle>
__device__ __forceinline__ T shuffle_words(T value, Shuffle shuffle) {
  auto words = std::bit_cast<std::array<unsigned, sizeof(T) / 4>>(value);
#pragma unroll
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = shuffle(words[i]);
  return std::bit_cast<T>(words);
}

/// Returns the value of the lane whose number differs from this one's in the bits of `flip`. Every lane must call it.
template <class T>
__device__ __forceinline__ T exchange(T value, int flip) {
#if defined(__CUDACC__)
  return shuffle_words(value, [&](unsigned word) { return __shfl_xor_sync(~0u, word, flip); });
#else
  return shuffle_words(value, [&](unsigned word) { return __shfl_xor(word, flip); });
#endif
}

/// After this, each lane of the warp sees what the others have written to shared memory.
__device__ __forceinline__ void warp_sync() {
#if defined(__HIP__)
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
  __syncwarp();
#endif
}

/// Returns the value of that lane within this thread's group of 32 lanes. Every lane must call it.
template <class T>
__device__ __forceinline__ T broadcast_among_32(T value, int lane) {
#if defined(__CUDACC__)
  return shuffle_words(value, [&](unsigned word) { return __shfl_sync(~0u, word, lane); });
#else
  return shuffle_words(value, [&](unsigned word) { return __shfl(word, lane, 32); });
#endif
}

}  // namespace gantry::detail
