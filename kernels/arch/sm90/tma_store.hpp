// Stores a warp's 16 rows of an accumulator by TMA. Each warp alternates between two boxes of its own, and waits for no
// other warp.
#pragma once

#include "kernels/arch/sm90/wgmma.hpp"

namespace gantry::detail::sm90 {

inline constexpr int warp_rows = 16;

/// 16 rows of 128 bytes.
struct alignas(swizzle_period_bytes) output_box {
  std::byte bytes[warp_rows * box_row_bytes];
};

/// 64 columns in 16 bits, of which a lane holds 32 values as in an accumulator.
using rounded_piece = std::array<std::uint32_t, 16>;

template <class T, class ValueAt>
__device__ __forceinline__ rounded_piece rounded(ValueAt value_at) {
  return run_of<std::uint32_t, 16>([&](int i) { return narrow_pair<T>(value_at(2 * i), value_at(2 * i + 1)); });
}

/// Only the elected lane stores, so only its waits have an effect.
class tma_store_buffer {
 public:
  __device__ tma_store_buffer(const CUtensorMap& map, output_box (&boxes)[2]) : map_(&map), boxes_(boxes) {}

  /// Later boxes go to another tensor.
  __device__ void aim_at(const CUtensorMap& map) { map_ = &map; }

  /// Returns the box that was not sent last, once TMA has finished reading it.
  __device__ __forceinline__ output_box& free_box() const {
    tma_store_wait<1>();
    __syncwarp();
    return boxes_[next_box_];
  }

  /// One lane calls `store(map, box)`.
  template <class Store>
  __device__ __forceinline__ void send_box_by(Store store) {
    tma_store_fence();
    __syncwarp();
    if (is_elected()) store(*map_, &boxes_[next_box_]);
    next_box_ ^= 1;
  }

  __device__ __forceinline__ void send_box(box_origin to) {
    send_box_by([&](const CUtensorMap& map, const output_box* box) { tma_store(map, to, box); });
  }

  __device__ __forceinline__ static void stage(const rounded_piece& piece, output_box& in) {
    const std::uint32_t box = shared_address(&in);
#pragma unroll
    for (int i = 0; i < 4; ++i) store_matrices(box + swizzled(lane() % 16, 2 * i + lane() / 16), &piece[4 * i]);
  }

  __device__ __forceinline__ void send(const rounded_piece& piece, box_origin to) {
    stage(piece, free_box());
    send_box(to);
  }

  /// Call this before the block returns.
  __device__ static void drain() { tma_store_wait<0>(); }

 protected:
  __device__ static int lane() { return static_cast<int>(threadIdx.x % 32); }

 private:
  const CUtensorMap* map_;
  output_box (&boxes_)[2];
  int next_box_ = 0;
};

}  // namespace gantry::detail::sm90
