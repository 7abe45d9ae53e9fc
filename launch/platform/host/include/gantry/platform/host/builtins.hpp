// HIP's qualifiers, indices, barriers and warp functions.
#pragma once

#include <gantry/platform/host/types.hpp>

#include <atomic>
#include <cstdint>
#include <cstring>

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// Each resident block has an OS thread to itself, and its threads are fibers on that one.
#define __shared__ thread_local

inline constinit thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;
inline constinit thread_local int warpSize = 0;

namespace gantry::detail::host {

inline constexpr std::uint64_t all_lanes = ~std::uint64_t{0};

struct block_tally {
  int threads;  ///< Those that have not returned.
  int votes;
};

struct warp_exchange {
  std::uint64_t value;    ///< The source lane's.
  std::uint64_t nonzero;  ///< A bit for each lane that offered a value other than 0.
};

block_tally block_barrier(bool vote);
warp_exchange warp_barrier(std::uint64_t lanes, std::uint64_t value, int source_lane);
int lane();

/// Lets the block's other threads run, so that a spin-wait on one of them can end.
void yield();

/// `pick` maps this lane's index within its group of `width` to the index that it reads; outside, it reads itself.
template <class T, class Pick>
T shuffle(std::uint64_t lanes, T value, int width, Pick pick) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t), "a shuffle moves at most 8 bytes");
  const int index = lane() % width;
  const int picked = pick(index);
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = warp_barrier(lanes, bits, picked >= 0 && picked < width ? lane() - index + picked : lane()).value;
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

}  // namespace gantry::detail::host

inline void __syncthreads() { gantry::detail::host::block_barrier(false); }
inline int __syncthreads_count(int predicate) { return gantry::detail::host::block_barrier(predicate != 0).votes; }
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
inline int __syncthreads_and(int predicate) { return __syncthreads_count(predicate == 0) == 0; }

inline void __threadfence_block() { std::atomic_signal_fence(std::memory_order_seq_cst); }
inline void __threadfence() { __sync_synchronize(); }
inline void __threadfence_system() { __threadfence(); }

inline void __syncwarp(std::uint64_t lanes = gantry::detail::host::all_lanes) {
  gantry::detail::host::warp_barrier(lanes, 0, 0);
}

inline unsigned long long __ballot_sync(std::uint64_t lanes, int predicate) {
  return gantry::detail::host::warp_barrier(lanes, predicate != 0, 0).nonzero;
}

inline int __any_sync(std::uint64_t lanes, int predicate) { return __ballot_sync(lanes, predicate) != 0; }
inline int __all_sync(std::uint64_t lanes, int predicate) { return __ballot_sync(lanes, predicate == 0) == 0; }

template <class T>
T __shfl_sync(std::uint64_t lanes, T value, int source, int width = warpSize) {
  return gantry::detail::host::shuffle(lanes, value, width, [=](int) { return source & (width - 1); });
}

template <class T>
T __shfl_up_sync(std::uint64_t lanes, T value, unsigned delta, int width = warpSize) {
  return gantry::detail::host::shuffle(lanes, value, width, [=](int own) { return own - static_cast<int>(delta); });
}

template <class T>
T __shfl_down_sync(std::uint64_t lanes, T value, unsigned delta, int width = warpSize) {
  return gantry::detail::host::shuffle(lanes, value, width, [=](int own) { return own + static_cast<int>(delta); });
}

template <class T>
T __shfl_xor_sync(std::uint64_t lanes, T value, int flip, int width = warpSize) {
  return gantry::detail::host::shuffle(lanes, value, width, [=](int own) { return own ^ flip; });
}

#define __shfl(...) __shfl_sync(::gantry::detail::host::all_lanes, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(::gantry::detail::host::all_lanes, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(::gantry::detail::host::all_lanes, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(::gantry::detail::host::all_lanes, __VA_ARGS__)
#define __ballot(predicate) __ballot_sync(::gantry::detail::host::all_lanes, predicate)
#define __any(predicate) __any_sync(::gantry::detail::host::all_lanes, predicate)
#define __all(predicate) __all_sync(::gantry::detail::host::all_lanes, predicate)
