// The Tensor Memory Accelerator (TMA) moves a box of a matrix between global and shared memory, at one thread's
// request. What lies outside the matrix is read as 0 and is not written, except that stores go in whole groups of 16
// bytes.
#pragma once

#include <cuda.h>

#include <gantry/launch/error.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/arch/sm90/mbarrier.hpp"
#include "platform/cuda/driver.hpp"

namespace gantry::detail::sm90 {

/// In shared memory a box is rows of 128 bytes, with each row's 16-byte chunks permuted so that a column of chunks
/// touches every bank. The pattern repeats after 8 rows, so a box starts on a multiple of 1024 bytes.
inline constexpr int box_row_bytes = 128, swizzle_period_bytes = 8 * box_row_bytes;

__device__ constexpr unsigned swizzled(unsigned row, unsigned chunk) {
  return row * box_row_bytes + (chunk ^ row % 8) * 16;
}

struct map_axis {
  std::int64_t extent, stride;  ///< Both count elements. The stride does not matter if the extent is 1.
};

inline CUtensorMapDataType map_type(int element_bytes) {
  return element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
         : element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                              : CU_TENSOR_MAP_DATA_TYPE_UINT32;
}

/// The first axis is contiguous. Of the second, a box takes one element in every `row_step`. In a box whose rows have
/// 64 bytes, each two rows are permuted alike.
template <std::size_t Rank>
CUtensorMap make_tensor_map(const void* data, int element_bytes, const std::array<map_axis, Rank>& axes,
                            std::array<cuuint32_t, Rank> box, CUtensorMapDataType type, unsigned row_step = 1) {
  static const auto encode =
      platform::driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled", 12000);
  std::array<cuuint64_t, Rank> extents, stride_bytes;
  std::array<cuuint32_t, Rank> element_steps;
  std::int64_t dense_stride = 1;
  for (std::size_t i = 0; i < Rank; ++i) {
    const std::int64_t stride = axes[i].extent > 1 ? axes[i].stride : dense_stride;
    extents[i] = axes[i].extent, stride_bytes[i] = stride * element_bytes, element_steps[i] = 1;
    dense_stride = std::min(round_up(stride * axes[i].extent, 16), std::int64_t{1} << 37);
  }
  box[1] *= element_steps[1] = row_step;
  const auto swizzle = box[0] * element_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B : CU_TENSOR_MAP_SWIZZLE_128B;
  CUtensorMap map;
  const bool is_encoded = encode != nullptr &&
                          encode(&map, type, Rank, const_cast<void*>(data), extents.data(), stride_bytes.data() + 1,
                                 box.data(), element_steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
  check(is_encoded ? hipSuccess : hipErrorInvalidValue, "encoding a tensor map");
  return map;
}

/// Describes batches of rows of `length` contiguous elements, to be moved `box_rows` rows at a time.
inline CUtensorMap make_tensor_map(const void* data, int element_bytes, std::int64_t length, map_axis rows,
                                   map_axis batches, unsigned box_rows, CUtensorMapDataType type,
                                   int row_bytes = box_row_bytes) {
  return make_tensor_map<3>(data, element_bytes, {map_axis{length, 1}, rows, batches},
                            {cuuint32_t(row_bytes / element_bytes), box_rows, 1}, type);
}

/// The coordinates at which a box starts.
struct box_origin {
  int element, row, batch;
};

/// Those of a rectangle of pixels, which lands as a row of the box for each.
struct rectangle_origin {
  int channel, column, row, image;
};

__device__ __forceinline__ void prefetch(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// Starts a box on its way to L2.
__device__ __forceinline__ void prefetch_to_l2(const CUtensorMap& map, box_origin at) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(&map), "r"(at.element),
               "r"(at.row), "r"(at.batch));
}

/// Loads a box, and counts its bytes on `full`. With a `block_mask` it is multicast: one read from L2 lands at the same
/// place in each of those blocks, and counts on each one's barrier. With `evict_first` its bytes leave L2 before any
/// others. Other loads name no cache policy at all, because evict_normal slowed small GEMMs by up to a fifth on an
/// H100.
__device__ __forceinline__ void tma_load(void* to, const CUtensorMap& map, box_origin at, mbarrier& full,
                                         int block_mask = 0, bool evict_first = false) {
  // clang-format off
#define GANTRY_TMA_LOAD(policy, modifiers, more)                                                                       \
  asm volatile("{ " policy "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" modifiers     \
               " [%0], [%1, {%2, %3, %4}], [%5]" more "; }"                                                            \
               :: "r"(shared_address(to)), "l"(&map), "r"(at.element), "r"(at.row), "r"(at.batch),                     \
                  "r"(full.address()), "h"(std::uint16_t(block_mask))                                                  \
               : "memory")
#define GANTRY_EVICT_FIRST ".reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy; "
  if (evict_first) {
    if (block_mask != 0) GANTRY_TMA_LOAD(GANTRY_EVICT_FIRST, ".multicast::cluster.L2::cache_hint", ", %6, policy");
    else GANTRY_TMA_LOAD(GANTRY_EVICT_FIRST, ".L2::cache_hint", ", policy");
  } else {
    if (block_mask != 0) GANTRY_TMA_LOAD("", ".multicast::cluster", ", %6");
    else GANTRY_TMA_LOAD("", "", "");
  }
  // clang-format on
#undef GANTRY_EVICT_FIRST
#undef GANTRY_TMA_LOAD
}

__device__ __forceinline__ void tma_load_rectangle(void* to, const CUtensorMap& map, rectangle_origin at,
                                                   mbarrier& full) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], "
      "[%6];" ::"r"(shared_address(to)),
      "l"(&map), "r"(at.channel), "r"(at.column), "r"(at.row), "r"(at.image), "r"(full.address())
      : "memory");
}

/// Loads contiguous bytes, in whole and aligned packs, and counts them on `full`.
__device__ __forceinline__ void bulk_load(void* to, const void* from, int bytes, mbarrier& full) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                   shared_address(to)),
               "l"(from), "r"(bytes), "r"(full.address())
               : "memory");
}

/// Each thread that wrote a box does this before anyone stores it.
__device__ __forceinline__ void tma_store_fence() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ __forceinline__ void tma_store(const CUtensorMap& map, box_origin at, const void* from) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(at.element), "r"(at.row), "r"(at.batch), "r"(shared_address(from))
      : "memory");
}

__device__ __forceinline__ void tma_store_rectangle(const CUtensorMap& map, rectangle_origin at, const void* from) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(at.channel), "r"(at.column), "r"(at.row), "r"(at.image), "r"(shared_address(from))
      : "memory");
}

/// Waits until all but this thread's latest `Pending` stores are done with their shared memory.
template <int Pending>
__device__ __forceinline__ void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

/// Waits until this thread's stores have reached memory, so that plain ones may overwrite them.
__device__ __forceinline__ void tma_store_finish() {
  asm volatile("cp.async.bulk.wait_group 0; fence.proxy.async.global;" ::: "memory");
}

}  // namespace gantry::detail::sm90
