#include "kernels/attention/flash_attention_wgmma.hpp"

#include "kernels/gemm/loaders/tma_limits.hpp"

namespace gantry::detail {
namespace {

using namespace sm90;

batch_axis heads_axis(const attention& shape, const matrix_view& view, int heads) {
  return {{2, {static_cast<std::uint32_t>(heads), static_cast<std::uint32_t>(shape.batches)}}, view};
}

mapped_heads map_of(const attention& shape, const matrix_view& view, int heads, int rows, int head_dim, int box_rows) {
  const batch_axis axis = heads_axis(shape, view, heads);
  return {make_tensor_map(view.data, 2, head_dim, {rows, view.row_stride}, {axis.extent, axis.stride}, box_rows, map_type(2)),
          static_cast<int>(axis.coordinates.batch_strides[0]), static_cast<int>(axis.coordinates.batch_strides[1])};
}

}  // namespace

std::optional<bound_launch<attention>> plan_wgmma_attention(const attention& shape) {
  const device_capabilities& device = capabilities();
  const int key_heads = shape.heads / shape.kv.group, all_heads = shape.batches * shape.heads;
  const auto fits = [&](const matrix_view& view, int heads) {
    return view.row_stride < std::int64_t{1} << 37 && heads_axis(shape, view, heads).fits();
  };
  if (!fits(shape.query, shape.heads) || !fits(shape.kv.key, key_heads) || !fits(shape.kv.value, key_heads) ||
      !fits(shape.output, shape.heads)) {
    return std::nullopt;
  }

  const auto tiles_per_head = static_cast<int>(divide_up(shape.queries, tile_queries));
  const bool pairs_tiles = shape.mask.band.has_upper() && tiles_per_head * all_heads > device.multiprocessors;
  const int item_tiles = pairs_tiles ? 2 : 1, items_per_head = static_cast<int>(divide_up(tiles_per_head, item_tiles));
  const int items = items_per_head * all_heads;

  return with_head_type(shape, [&]<class T, int HeadDim>() {
    const config options(grid(std::min<std::int64_t>(items, device.multiprocessors)), block(3 * warpgroup_threads),
                         dynamic_shared(sizeof(attention_storage<HeadDim>)));
    return bound_launch<attention>(options, flash_attention_wgmma<T, HeadDim>, [=](const attention& bound) {
      return wgmma_attention{map_of(bound, bound.query, bound.heads, bound.queries, bound.head_dim, operand_box::rows),
                             map_of(bound, bound.kv.key, key_heads, bound.keys, bound.head_dim, operand_box::rows),
                             map_of(bound, bound.kv.value, key_heads, bound.keys, bound.value_dim, operand_box::rows),
                             map_of(bound, bound.output, bound.heads, bound.queries, bound.value_dim, warp_rows),
                             tiles_per_head,
                             item_tiles,
                             items_per_head,
                             items,
                             bound};
    });
  });
}

}  // namespace gantry::detail
