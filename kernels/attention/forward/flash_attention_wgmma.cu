#include "kernels/attention/forward/flash_attention_wgmma.hpp"

#include "kernels/attention/wgmma_maps.hpp"

namespace gantry::detail {

template <class T, int HeadDim, score_path Path>
auto kernel_with_storage() {
  return std::pair{&sm90::flash_attention_wgmma<T, HeadDim, Path>, sizeof(sm90::attention_storage<HeadDim, Path>)};
}

std::optional<bound_launch<attention>> plan_wgmma_attention(const attention& shape) {
  using namespace sm90;
  const device_capabilities& device = capabilities();
  const int key_heads = shape.key_heads(), all_heads = shape.batches * shape.heads;
  if (!can_map(shape, {&shape.query, &shape.output}, {&shape.kv.key, &shape.kv.value})) return std::nullopt;

  const int tiles_per_head = shape.is_packed() ? shape.mask.query_offsets.slots(tile_queries)
                                               : static_cast<int>(divide_up(shape.queries, tile_queries));
  const bool is_triangle = shape.mask.band.has_upper() && 2 * shape.most_keys_seen() > shape.keys && !shape.is_packed();
  const bool pairs_tiles = is_triangle && tiles_per_head * all_heads > device.multiprocessors;
  const int item_tiles = pairs_tiles ? 2 : 1, items_per_head = static_cast<int>(divide_up(tiles_per_head, item_tiles));
  const int items = items_per_head * all_heads;
  const bool has_lengths = shape.is_packed() || shape.mask.query_lengths.exists() || shape.mask.key_lengths.exists();

  const auto [kernel, shared_bytes] = with_head_type(shape, [&]<class T, int HeadDim>() {
    using enum score_path;
    return shape.path() == plain    ? kernel_with_storage<T, HeadDim, plain>()
           : shape.path() == masked ? kernel_with_storage<T, HeadDim, masked>()
                                    : kernel_with_storage<either_half, HeadDim, general>();
  });
  const config options(grid(std::min<std::int64_t>(items, device.multiprocessors)), block(3 * warpgroup_threads),
                       dynamic_shared(shared_bytes));
  return bound_launch<attention>(options, kernel, [=](const attention& bound) {
    return wgmma_attention{map_of(bound, bound.query, bound.heads, bound.queries, bound.head_dim, operand_box::rows),
                           map_of(bound, bound.kv.key, key_heads, bound.keys, bound.head_dim, operand_box::rows),
                           map_of(bound, bound.kv.value, key_heads, bound.keys, bound.value_dim, operand_box::rows),
                           map_of(bound, bound.output, bound.heads, bound.queries, bound.value_dim, warp_rows),
                           tiles_per_head,
                           divisor(item_tiles),
                           divisor(items_per_head),
                           divisor(bound.heads),
                           items,
                           bound,
                           has_lengths ? std::nullopt : std::optional(bound.bounds_of(0))};
  });
}

}  // namespace gantry::detail
