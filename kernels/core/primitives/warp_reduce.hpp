// Reduction across a warp: CUB on CUDA, rocPRIM on ROCm, shuffles on the host platform.
#pragma once

#include <gantry/launch/in_kernel.hpp>

#include <array>
#include <bit>

#if defined(__CUDACC__)
#include <cub/warp/warp_reduce.cuh>
#elif defined(__HIP__)
#include <rocprim/warp/warp_reduce.hpp>
#endif

namespace gantry::detail {

/// Shuffles move words, and `shuffle` is given each word of a value in turn.
template <class T, class Shuffle>
__device__ __forceinline__ T shuffle_words(T value, Shuffle shuffle) {
  auto words = std::bit_cast<std::array<unsigned, sizeof(T) / 4>>(value);
#pragma unroll
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = shuffle(words[i]);
  return std::bit_cast<T>(words);
}

/// The value of the lane whose number differs from this one's in the bits of `flip`. Every lane takes part.
template <class T>
__device__ __forceinline__ T exchange(T value, int flip) {
#if defined(__CUDACC__)
  return shuffle_words(value, [&](unsigned word) { return __shfl_xor_sync(~0u, word, flip); });
#else
  return shuffle_words(value, [&](unsigned word) { return __shfl_xor(word, flip); });
#endif
}

/// The value of that lane among the 32 of which this is one. Every lane takes part.
template <class T>
__device__ __forceinline__ T broadcast_among_32(T value, int lane) {
#if defined(__CUDACC__)
  return shuffle_words(value, [&](unsigned word) { return __shfl_sync(~0u, word, lane); });
#else
  return shuffle_words(value, [&](unsigned word) { return __shfl(word, lane, 32); });
#endif
}

/// Every lane takes part, and every lane gets the same bits. The order of the merges is fixed.
template <class T, class Merge>
__device__ __forceinline__ T warp_reduce(T value, Merge merge) {
#if defined(__CUDACC__)
  typename cub::WarpReduce<T>::TempStorage unused;  // Empty, for a whole warp.
  return broadcast_among_32(cub::WarpReduce<T>(unused).Reduce(value, merge), 0);
#elif defined(__HIP__)
  using reducer = rocprim::warp_reduce<T, rocprim::arch::wavefront::min_size(), /*UseAllReduce=*/true>;
  typename reducer::storage_type unused;  // Empty, for a whole wavefront.
  T result;
  reducer().reduce(value, result, unused, merge);
  return result;
#else
  for (int distance = 1; distance < warp_size(); distance *= 2) value = merge(value, exchange(value, distance));
  return value;
#endif
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
  return warp_reduce(value, [](T a, T b) { return a + b; });
}

/// A NaN loses.
__device__ __forceinline__ float warp_max(float value) {
  return warp_reduce(value, [](float a, float b) { return fmaxf(a, b); });
}

}  // namespace gantry::detail
