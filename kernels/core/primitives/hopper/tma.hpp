// The Tensor Memory Accelerator: one thread asks, and a box of a matrix moves between global and shared memory.
// What lies outside the matrix is read as 0 and not written, except that stores go in whole 16 bytes.
#pragma once

#include <cuda.h>

#include <gantry/launch/error.hpp>

#include "kernels/core/arithmetic.hpp"
#include "kernels/core/primitives/hopper/mbarrier.hpp"
#include "platform/cuda/driver.hpp"

namespace gantry::detail::hopper {

/// In shared memory a box is lines of 128 bytes, with each line's 16-byte chunks permuted so that a column of chunks
/// touches every bank. The pattern repeats after 8 lines, so a box starts on a multiple of 1024 bytes.
inline constexpr int line_bytes = 128, swizzle_period_bytes = 8 * line_bytes;

__device__ constexpr unsigned swizzled(unsigned line, unsigned chunk) {
  return line * line_bytes + (chunk ^ line % 8) * 16;
}

struct map_axis {
  std::int64_t extent, stride;  ///< In elements. The stride does not matter where the extent is 1.
};

inline CUtensorMapDataType map_type(int element_bytes) {
  return element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
         : element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                              : CU_TENSOR_MAP_DATA_TYPE_UINT32;
}

/// Describes batches of lines of `length` contiguous elements, to be moved `box_lines` lines at a time.
inline CUtensorMap make_tensor_map(const void* data, int element_bytes, std::int64_t length, map_axis lines,
                                   map_axis batches, unsigned box_lines) {
  static const auto encode =
      platform::driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled", 12000);
  if (lines.extent == 1) lines.stride = round_up(length, 16);
  if (batches.extent == 1) batches.stride = std::min(lines.stride * lines.extent, std::int64_t{1} << 37);
  const cuuint64_t extents[] = {cuuint64_t(length), cuuint64_t(lines.extent), cuuint64_t(batches.extent)};
  const cuuint64_t stride_bytes[] = {cuuint64_t(lines.stride * element_bytes),
                                     cuuint64_t(batches.stride * element_bytes)};
  const cuuint32_t box[] = {cuuint32_t(line_bytes / element_bytes), box_lines, 1}, element_steps[] = {1, 1, 1};
  CUtensorMap map;
  const bool is_encoded = encode != nullptr &&
                          encode(&map, map_type(element_bytes), 3, const_cast<void*>(data), extents, stride_bytes, box,
                                 element_steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
  check(is_encoded ? hipSuccess : hipErrorInvalidValue, "encoding a tensor map");
  return map;
}

/// Where a box starts: at which element of which line.
struct box_origin {
  int element, line, batch;
};

__device__ __forceinline__ void prefetch(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

__device__ __forceinline__ void load_box(void* to, const CUtensorMap& map, box_origin at, mbarrier& landed) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];" ::
          "r"(shared_address(to)),
      "l"(&map), "r"(at.element), "r"(at.line), "r"(at.batch), "r"(landed.address())
      : "memory");
}

/// One read from L2 lands at the same place in each block of the mask, and counts on each one's barrier.
__device__ __forceinline__ void multicast_box(void* to, const CUtensorMap& map, box_origin at, mbarrier& landed,
                                              std::uint16_t block_mask) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(shared_address(to)),
      "l"(&map), "r"(at.element), "r"(at.line), "r"(at.batch), "r"(landed.address()), "h"(block_mask)
      : "memory");
}

/// Either of those, with a `block_mask` or without, for bytes that will not be read again. They leave L2 first. The
/// others name no policy at all: with evict_normal, small products took an H100 up to a fifth longer.
__device__ __forceinline__ void stream_box(void* to, const CUtensorMap& map, box_origin at, mbarrier& landed,
                                           std::uint16_t block_mask) {
  asm volatile(
      "{ .reg .pred multicasts; .reg .b64 policy; setp.ne.b16 multicasts, %6, 0;\n"
      "createpolicy.fractional.L2::evict_first.b64 policy;\n"
      "@multicasts cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6, policy;\n"
      "@!multicasts cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], policy; }" ::"r"(shared_address(to)),
      "l"(&map), "r"(at.element), "r"(at.line), "r"(at.batch), "r"(landed.address()), "h"(block_mask)
      : "memory");
}

/// Each thread that wrote a box does this before anyone stores it.
__device__ __forceinline__ void fence_for_store() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ __forceinline__ void store_box(const CUtensorMap& map, box_origin at, const void* from) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(at.element), "r"(at.line), "r"(at.batch), "r"(shared_address(from))
      : "memory");
}

/// Waits until all but this thread's latest `Pending` stores are done with their shared memory.
template <int Pending>
__device__ __forceinline__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

/// Waits until this thread's stores have reached memory, so that plain ones may overwrite them.
__device__ __forceinline__ void finish_stores() {
  asm volatile("cp.async.bulk.wait_group 0; fence.proxy.async.global;" ::: "memory");
}

}  // namespace gantry::detail::hopper
