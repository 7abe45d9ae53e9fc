// How a warp sends its 16 rows of an accumulator out by TMA. It takes turns with two boxes of its own, and waits for no
// other warp.
#pragma once

#include "kernels/core/primitives/hopper/wgmma.hpp"

namespace gantry::detail::hopper {

inline constexpr int warp_rows = 16;

/// 16 rows of 128 bytes.
struct alignas(swizzle_period_bytes) output_box {
  std::byte bytes[warp_rows * line_bytes];
};

class outgoing_boxes {
 public:
  __device__ outgoing_boxes(const CUtensorMap& map, output_box (&boxes)[2]) : map_(map), boxes_(boxes) {}

  /// The box that was not the last one sent, once TMA is done with it.
  __device__ __forceinline__ output_box& free_box() const {
    if (lane() == 0) wait_for_stores<1>();
    __syncwarp();
    return boxes_[next_box_];
  }

  __device__ __forceinline__ void send_box(box_origin to) {
    fence_for_store();
    __syncwarp();
    if (lane() == 0) store_box(map_, to, &boxes_[next_box_]);
    next_box_ ^= 1;
  }

  /// 64 columns, of which a lane holds 32 values as in an accumulator.
  template <class T, class ValueAt>
  __device__ __forceinline__ static void stage_16_bits(ValueAt value_at, output_box& in) {
    const std::uint32_t box = shared_address(&in);
#pragma unroll
    for (int chunk = 0; chunk < 8; chunk += 2) {
      std::uint32_t pairs[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        pairs[i] = narrow_pair<T>(value_at(4 * chunk + 2 * i), value_at(4 * chunk + 2 * i + 1));
      store_matrices(box + swizzled(lane() % 16, chunk + lane() / 16), pairs);
    }
  }

  template <class T, class ValueAt>
  __device__ __forceinline__ void send_16_bits(ValueAt value_at, box_origin to) {
    stage_16_bits<T>(value_at, free_box());
    send_box(to);
  }

  /// Before the block returns.
  __device__ void drain() const {
    if (lane() == 0) wait_for_stores<0>();
  }

 protected:
  __device__ static int lane() { return static_cast<int>(threadIdx.x % 32); }

 private:
  const CUtensorMap& map_;
  output_box (&boxes_)[2];
  int next_box_ = 0;
};

}  // namespace gantry::detail::hopper
