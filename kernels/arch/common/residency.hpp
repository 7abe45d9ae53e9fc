// What a kernel may ask for in its launch bounds.
#pragma once

#include <algorithm>

namespace gantry::detail {

/// How many blocks with 32 to 48 KiB of static shared memory fit on a multiprocessor, up to two. AMD's compiler refuses
/// a bound that its LDS cannot meet.
#if defined(__HIP__)
inline constexpr int resident_large_blocks = 1;
#else
inline constexpr int resident_large_blocks = 2;
#endif

/// The second launch bound, for this many resident blocks. AMD counts it in the waves of one SIMD, which has a quarter,
/// and only for the blocks whose static shared memory fits its LDS.
#if defined(__HIP__)
constexpr int resident_bound(int blocks, int threads, int shared_bytes = 1) {
  return std::min(blocks, 64 * 1024 / shared_bytes) * threads / (4 * 64);
}
#else
constexpr int resident_bound(int blocks, int /*threads*/, int /*shared_bytes*/ = 1) { return blocks; }
#endif

}  // namespace gantry::detail
