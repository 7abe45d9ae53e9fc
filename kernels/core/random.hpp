// Random numbers that are a function of a key and a counter, so that any thread can draw any of them.
#pragma once

#include <gantry/platform/hip.hpp>

#include <array>
#include <cstdint>

namespace gantry::detail {

using four_words = std::array<std::uint32_t, 4>;

/// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011.
__device__ __forceinline__ four_words philox(std::uint64_t low, std::uint64_t high, std::uint64_t key) {
  const auto word = [](std::uint64_t pair, int half) { return static_cast<std::uint32_t>(pair >> 32 * half); };
  four_words x{word(low, 0), word(low, 1), word(high, 0), word(high, 1)};
#pragma unroll
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD251'1F53} * x[0], second = std::uint64_t{0xCD9E'8D57} * x[2];
    x = {word(second, 1) ^ x[1] ^ (word(key, 0) + round * 0x9E37'79B9), word(second, 0),
         word(first, 1) ^ x[3] ^ (word(key, 1) + round * 0xBB67'AE85), word(first, 0)};
  }
  return x;
}

/// Returns a number from 0 up to, but not including, 1.
__device__ __forceinline__ float unit_interval(std::uint32_t word) { return static_cast<float>(word >> 8) * 0x1p-24f; }

}  // namespace gantry::detail
