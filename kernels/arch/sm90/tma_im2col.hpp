// TMA's im2col mode, in which each row of a box is 128 bytes of one pixel's channels.
//
// It walks a region of each image in row-major order, and goes on into the next image. The region may reach past the
// image, and an offset is added to every pixel. With windows' corners for the walk and a tap for the offset, that is a
// box of a convolution's operand.
#pragma once

#include "kernels/arch/sm90/tma.hpp"

namespace gantry::detail::sm90 {

struct pixel_walk {
  struct axis : map_axis {
    int first, last;  ///< These are counted from the image's first pixel and from its last pixel.
    int step;
  };

  int channels;
  axis axes[3];  ///< Depth, height and width.
  map_axis images;
  bool has_depth;
};

inline CUtensorMap make_im2col_map(const void* data, int element_bytes, const pixel_walk& walk, unsigned box_rows,
                                   CUtensorMapDataType type) {
  static const auto encode =
      platform::driver_function<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col", 12000);
  const int rank = walk.has_depth ? 3 : 2;
  cuuint64_t extents[5] = {cuuint64_t(walk.channels)}, stride_bytes[4];
  cuuint32_t steps[5] = {1, 1, 1, 1, 1};
  int firsts[3], lasts[3];
  for (int i = 0; i <= rank; ++i) {  // TMA takes the innermost axis first, for the corners too.
    const map_axis& axis = i < rank ? walk.axes[2 - i] : walk.images;
    extents[1 + i] = axis.extent;
    stride_bytes[i] = axis.extent > 1 ? axis.stride * element_bytes : 16;
    if (i == rank) break;
    firsts[i] = walk.axes[2 - i].first;
    lasts[i] = walk.axes[2 - i].last;
    steps[1 + i] = walk.axes[2 - i].step;
  }
  CUtensorMap map;
  const bool is_encoded =
      encode != nullptr &&
      encode(&map, type, rank + 2, const_cast<void*>(data), extents, stride_bytes, firsts, lasts,
             box_row_bytes / element_bytes, box_rows, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
  check(is_encoded ? hipSuccess : hipErrorInvalidValue, "encoding a tensor map of pixels");
  return map;
}

struct pixels_origin {
  int channel;
  std::array<int, 3> pixel;
  int image;
  std::array<int, 3> offset;
};

/// A `block_mask` multicasts the box, as in tma_load.
__device__ __forceinline__ void tma_load_im2col(void* to, const CUtensorMap& map, bool has_depth,
                                                const pixels_origin& at, mbarrier& landed, std::uint16_t block_mask) {
  // clang-format off
#define GANTRY_LOAD_PIXELS(rank, multicast, place, mask)                                                               \
  asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes" multicast    \
               " [%0], " place mask ";"                                                                                \
               :: "r"(shared_address(to)), "l"(&map), "r"(at.channel), "r"(at.pixel[2]), "r"(at.pixel[1]),             \
                  "r"(at.pixel[0]), "r"(at.image), "r"(landed.address()), "h"(std::uint16_t(at.offset[2])),            \
                  "h"(std::uint16_t(at.offset[1])), "h"(std::uint16_t(at.offset[0])), "h"(block_mask)                  \
               : "memory")
#define GANTRY_LOAD_PIXELS_OF(rank, place)                                                                             \
  if (block_mask != 0) GANTRY_LOAD_PIXELS(rank, ".multicast::cluster", place, ", %11");                                \
  else GANTRY_LOAD_PIXELS(rank, "", place, "")
  // clang-format on
  if (has_depth) {
    GANTRY_LOAD_PIXELS_OF("5d", "[%1, {%2, %3, %4, %5, %6}], [%7], {%8, %9, %10}");
  } else {
    GANTRY_LOAD_PIXELS_OF("4d", "[%1, {%2, %3, %4, %6}], [%7], {%8, %9}");
  }
#undef GANTRY_LOAD_PIXELS_OF
#undef GANTRY_LOAD_PIXELS
}

/// Stores a box's rows to the pixels from that one on, in images that have no depth.
__device__ __forceinline__ void tma_store_im2col(const CUtensorMap& map, const pixels_origin& at, const void* from) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.im2col_no_offs.bulk_group [%0, {%1, %2, %3, %4}], [%5];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(at.channel), "r"(at.pixel[2]), "r"(at.pixel[1]), "r"(at.image), "r"(shared_address(from))
      : "memory");
}

}  // namespace gantry::detail::sm90
