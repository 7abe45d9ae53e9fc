#include "kernels/attention/backward/wgmma_gradients.hpp"

#include "kernels/attention/wgmma_maps.hpp"

namespace gantry::detail {

namespace {

using namespace sm90;

struct gradient_kernels {
  void (*differentiate)(wgmma_gradient);
  std::size_t shared_bytes;
  int key_passes;
  bool is_persistent;
  void (*round_sums)(attention_gradient);  ///< It is null without atomics.
};

template <class T, int HeadDim, score_path Path, bool HasAtomics = false, bool MayStopShort = false>
gradient_kernels gradient_kernels_of() {
  using storage = gradient_storage<HeadDim, Path, HasAtomics>;
  gradient_kernels kernels{differentiate_attention_wgmma<T, HeadDim, Path, HasAtomics, MayStopShort>, sizeof(storage),
                           storage::key_passes, storage::is_persistent};
  if constexpr (HasAtomics) kernels.round_sums = round_query_sums<T, HeadDim>;
  return kernels;
}

gradient_kernels gradient_kernels_for(const attention_gradient& shape, bool may_use_atomics) {
  const int widest = std::max(shape.head_dim, shape.value_dim);
  if (widest > 128 && widest <= 192 && shape.path() != score_path::general)
    return gradient_kernels_of<either_half, 192, score_path::masked>();
  return with_head_type(shape, [&]<class T, int HeadDim>() {
    using enum score_path;
    if constexpr (HeadDim <= 128) {
      if (shape.path() == masked) return gradient_kernels_of<T, HeadDim, masked, false, /*MayStopShort=*/true>();
      if (shape.path() == plain) {
        if (may_use_atomics) return gradient_kernels_of<T, HeadDim, plain, /*HasAtomics=*/true>();
        return is_short_head(widest, HeadDim) ? gradient_kernels_of<T, HeadDim, plain, false, /*MayStopShort=*/true>()
                                              : gradient_kernels_of<T, HeadDim, plain>();
      }
    }
    return gradient_kernels_of<either_half, HeadDim, general>();
  });
}

}  // namespace

std::optional<gradient_launches> plan_wgmma_attention_gradient(const attention_gradient& shape, bool may_use_atomics) {
  if (!can_map(shape, {&shape.query, &shape.diff_output, &shape.diff_query},
               {&shape.kv.key, &shape.kv.value, &shape.diff_key, &shape.diff_value}))
    return std::nullopt;
  const gradient_kernels kernels = gradient_kernels_for(shape, may_use_atomics);
  const bool has_atomics = kernels.round_sums != nullptr;
  const int key_heads = shape.key_heads();
  const std::int64_t key_tiles =
      std::int64_t{shape.batches} * key_heads * shape.key_tiles(tile_queries) * kernels.key_passes;
  const std::int64_t tiles =
      key_tiles + (has_atomics ? 0 : std::int64_t{shape.batches} * shape.heads * shape.query_tiles(tile_queries));
  if (tiles > max_tiles) return std::nullopt;
  // A resident block takes its next tile early, which shares out a few tiles less evenly than the hardware does.
  const int multiprocessors = capabilities().multiprocessors;
  const std::int64_t blocks = kernels.is_persistent && tiles > 4 * multiprocessors ? multiprocessors : tiles;
  const bool are_heads_fastest = key_tiles <= (shape.mask.band.has_upper() ? 4 : 2) * multiprocessors;
  const bool are_queries_first = shape.most_keys_seen() > std::int64_t{2} * shape.queries * shape.kv.group;
  gradient_launches planned{
      {blocks_along_yz(blocks, block(3 * warpgroup_threads)).with(dynamic_shared(kernels.shared_bytes)),
       kernels.differentiate, [=](const attention_gradient& bound) {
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
             static_cast<int>(blocks),
             static_cast<int>(tiles),
             static_cast<int>(are_queries_first ? tiles - key_tiles : 0),
             static_cast<int>(key_tiles),
             are_heads_fastest,
             bound};
       }}};
  if (has_atomics) {
    planned.round_sums.emplace(
        blocks_along_yz(shape.all_statistics() / attention_gradient::step, block(4 * shape.summed_columns())),
        kernels.round_sums, std::identity());
  }
  return planned;
}

}  // namespace gantry::detail
