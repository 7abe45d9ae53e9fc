#include "kernels/attention/forward/flash_attention_wgmma.hpp"

#include "kernels/attention/wgmma_maps.hpp"

namespace gantry::detail {

namespace {

struct wgmma_attention_kernel {
  void (*attend)(sm90::wgmma_attention);
  config options;
  int crews;
};

template <class T, int HeadDim, score_path Path>
wgmma_attention_kernel wgmma_attention_of() {
  using storage = sm90::attention_storage<HeadDim, Path>;
  return {sm90::flash_attention_wgmma<T, HeadDim, Path>,
          {block(sm90::attention_threads<storage>), dynamic_shared(storage::crews * sizeof(storage))},
          storage::crews};
}

wgmma_attention_kernel wgmma_attention_for(const attention& shape) {
  return with_head_type(shape, [&]<class T, int HeadDim>() {
    using enum score_path;
    return shape.path() == plain    ? wgmma_attention_of<T, HeadDim, plain>()
           : shape.path() == masked ? wgmma_attention_of<T, HeadDim, masked>()
                                    : wgmma_attention_of<either_half, HeadDim, general>();
  });
}

}  // namespace

std::optional<bound_launch<attention>> plan_wgmma_attention(const attention& shape) {
  using namespace sm90;
  const device_capabilities& device = capabilities();
  const int key_heads = shape.key_heads(), all_heads = shape.batches * shape.heads;
  if (!can_map(shape, {&shape.query, &shape.output}, {&shape.kv.key, &shape.kv.value})) return std::nullopt;

  const wgmma_attention_kernel kernel = wgmma_attention_for(shape);
  const int tiles_per_head = shape.is_packed() ? shape.mask.query_offsets.slots(tile_queries)
                                               : static_cast<int>(divide_up(shape.queries, tile_queries));
  const bool is_triangle = shape.mask.band.has_upper() && 2 * shape.most_keys_seen() > shape.keys && !shape.is_packed();
  // A few rounds of pairs come out uneven. But if the heads go fastest, L2 must hold the keys and values of all.
  const std::int64_t cached_bytes =
      std::int64_t{2} * shape.batches * key_heads * shape.keys * (shape.head_dim + shape.value_dim);
  const bool goes_head_by_head =
      !shape.is_packed() && (!is_triangle || std::cmp_greater(cached_bytes, device.l2_bytes));
  const bool pairs_tiles =
      is_triangle && goes_head_by_head && tiles_per_head * all_heads > kernel.crews * device.multiprocessors;
  const int item_tiles = pairs_tiles ? 2 : 1, items_per_head = static_cast<int>(divide_up(tiles_per_head, item_tiles));
  const int items = items_per_head * all_heads;
  const bool has_lengths = shape.is_packed() || shape.mask.query_lengths.exists() || shape.mask.key_lengths.exists();

  const int blocks = std::min(items, device.multiprocessors);
  const int all_crews = kernel.crews * blocks, whole_rounds = (items - 1) / all_crews;
  // With few keys, merging the halves takes longer than they save.
  const bool halves = kernel.crews > 1 && items - whole_rounds * all_crews <= blocks && shape.most_keys_seen() > 512;
  const int first_halved = halves ? whole_rounds * item_tiles : std::numeric_limits<int>::max();
  return bound_launch<attention>(kernel.options.with(grid(blocks)), kernel.attend, [=](const attention& bound) {
    return wgmma_attention{map_of(bound, bound.query, bound.heads, bound.queries, bound.head_dim, operand_box::rows),
                           map_of(bound, bound.kv.key, key_heads, bound.keys, bound.head_dim, operand_box::rows),
                           map_of(bound, bound.kv.value, key_heads, bound.keys, bound.value_dim, operand_box::rows),
                           map_of(bound, bound.output, bound.heads, bound.queries, bound.value_dim, warp_rows),
                           tiles_per_head,
                           divisor(item_tiles),
                           divisor(items_per_head),
                           divisor(bound.heads),
                           divisor(all_heads),
                           items,
                           all_crews,
                           first_halved,
                           goes_head_by_head,
                           bound,
                           has_lengths ? std::nullopt : std::optional(bound.bounds_of(0))};
  });
}

}  // namespace gantry::detail
