#pragma once

#include "kernels/arch/sm90/wgmma.hpp"
#include "kernels/dnn/conv/halo/tiles.hpp"

namespace gantry::detail::halo {

/// Describes an image that moves in rectangles of that size, which have one column in every `step`.
inline CUtensorMap map_of(const image& of, unsigned width, unsigned height, unsigned step = 1) {
  return sm90::make_tensor_map<4>(of.data, 2,
                                  {sm90::map_axis{round_up(of.channels, 8), 1},
                                   {of.extents[2], of.strides[2]},
                                   {of.extents[1], of.strides[1]},
                                   {of.batches, of.batch_stride}},
                                  {box_channels, width, height, 1}, sm90::map_type(2), step);
}

/// Loads the inputs of a block's tiles.
struct loader {
  CUtensorMap map;
  tiling tiles;

  loader(const convolution& bound, const tiling& its_tiles)
      : map(map_of(bound.input, its_tiles.width, its_tiles.height, its_tiles.rectangles)), tiles(its_tiles) {}

  __device__ __forceinline__ void start(std::byte* to, const windows& over, tiling::corner at, int channel,
                                        sm90::mbarrier& full) const {
#pragma unroll 1
    for (int i = 0; i < tiles.rectangles; ++i) {
      sm90::tma_load_rectangle(to + tiles.row_of(i) * pixel_bytes, map,
                               {channel, over.coordinate(2, at.column, 0) + i, over.coordinate(1, at.row, 0), at.image},
                               full);
    }
  }
};

}  // namespace gantry::detail::halo
