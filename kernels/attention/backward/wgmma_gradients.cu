#include "kernels/attention/backward/wgmma_gradients.hpp"

#include "kernels/attention/wgmma_maps.hpp"

namespace gantry::detail {

namespace {

using namespace sm90;

template <class T, int HeadDim, gradient_mode Mode>
std::optional<gradient_launches> plan_in_mode(const attention_gradient& shape) {
  using storage = gradient_storage<HeadDim, Mode>;
  const int key_heads = shape.key_heads();
  const std::int64_t key_blocks =
      std::int64_t{shape.batches} * key_heads * shape.key_tiles(tile_queries) * storage::key_passes;
  const std::int64_t blocks =
      key_blocks +
      (storage::has_atomics ? 0 : std::int64_t{shape.batches} * shape.heads * shape.query_tiles(tile_queries));
  if (blocks > max_tiles) return std::nullopt;
  const bool are_heads_fastest = shape.mask.band.has_upper() && key_blocks <= 4 * capabilities().multiprocessors;
  const bool are_queries_first = shape.most_keys_seen() > std::int64_t{2} * shape.queries * shape.kv.group;
  gradient_launches planned{
      {blocks_along_yz(blocks, block(3 * warpgroup_threads)).with(dynamic_shared(sizeof(storage))),
       differentiate_attention_wgmma<T, HeadDim, Mode>, [=](const attention_gradient& bound) {
         const auto of_queries = [&](const matrix_view& view, int columns, int box_rows) {
           return map_of(bound, view, bound.heads, bound.queries, columns, box_rows);
         };
         const auto of_keys = [&](const matrix_view& view, int columns, int box_rows) {
           return map_of(bound, view, key_heads, bound.keys, columns, box_rows);
         };
         constexpr int rows = operand_box::rows;
         return wgmma_gradient{
             {of_queries(bound.query, bound.head_dim, rows), of_queries(bound.diff_output, bound.value_dim, rows)},
             {of_keys(bound.kv.key, bound.head_dim, rows), of_keys(bound.kv.value, bound.value_dim, rows)},
             of_queries(bound.diff_query, bound.head_dim, warp_rows),
             of_keys(bound.diff_key, bound.head_dim, warp_rows),
             of_keys(bound.diff_value, bound.value_dim, warp_rows),
             blocks,
             are_queries_first ? blocks - key_blocks : 0,
             key_blocks,
             are_queries_first ? 0 : key_blocks,
             are_heads_fastest,
             bound};
       }}};
  if constexpr (storage::has_atomics) {
    planned.round_sums.emplace(blocks_along_yz(shape.all_statistics() / attention_gradient::step, block(4 * HeadDim)),
                               round_query_sums<T, HeadDim>, std::identity());
  }
  return planned;
}

}  // namespace

std::optional<gradient_launches> plan_wgmma_attention_gradient(const attention_gradient& shape, bool may_use_atomics) {
  if (!can_map(shape, {&shape.query, &shape.diff_output, &shape.diff_query},
               {&shape.kv.key, &shape.kv.value, &shape.diff_key, &shape.diff_value}))
    return std::nullopt;
  return with_head_type(shape, [&]<class T, int HeadDim>() {
    if constexpr (HeadDim <= 128) {
      if (shape.path() == score_path::masked) return plan_in_mode<T, HeadDim, gradient_mode::masked>(shape);
      if (shape.path() == score_path::plain) {
        return may_use_atomics ? plan_in_mode<T, HeadDim, gradient_mode::with_atomics>(shape)
                               : plan_in_mode<T, HeadDim, gradient_mode::plain>(shape);
      }
    }
    return plan_in_mode<T, HeadDim, gradient_mode::general>(shape);
  });
}

}  // namespace gantry::detail
