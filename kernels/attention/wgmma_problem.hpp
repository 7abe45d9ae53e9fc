// The arguments of Hopper's attention kernel, its schedule, and the layout of its shared memory.
#pragma once

#include "kernels/arch/sm90/tma_pipeline.hpp"
#include "kernels/arch/sm90/tma_store.hpp"
#include "kernels/arch/sm90/wgmma.hpp"
#include "kernels/attention/online_softmax.hpp"

namespace gantry::detail::sm90 {

inline constexpr int tile_queries = 2 * operand_box::rows, attending_warps = tile_queries / warp_rows;

struct mapped_heads {
  CUtensorMap map;
  int head_step, batch_step;  ///< The tensor map has one axis for both heads and batches.

  [[nodiscard]] __device__ int coordinate(int batch, int head) const { return batch * batch_step + head * head_step; }
};

struct wgmma_attention {
  mapped_heads query, key, value, output;
  int tiles_per_head;

  /// Blocks stay resident, and their crews share out work items of `item_tiles` tiles. Under a causal mask, an item may
  /// be one tile from each end of a head, so that all items take equally long.
  divisor item_tiles, items_per_head, heads, all_heads;
  int items, all_crews;
  /// If the last round has no more items than there are blocks, a block's two crews take the same one, and each half of
  /// its keys. This is the index of the first such tile.
  int first_halved;
  /// Where this is false, the heads go fastest, and the longest tiles first. The crews take every other round of those
  /// in reverse, which evens out their work.
  bool goes_head_by_head;
  attention common;
  std::optional<mask_bounds> same_bounds;  ///< Those of all batches, unless they depend on the device's data.

  [[nodiscard]] __device__ mask_bounds bounds_of(int batch) const {
    return same_bounds ? *same_bounds : common.bounds_of(batch);
  }

  /// Finds that crew's tile of that index, or returns false if there is none. A middle tile's partner lies past the
  /// last query.
  __device__ bool find_tile(int crew, int index, query_place& first) const {
    const bool is_halved = index >= first_halved, is_reversed = !goes_head_by_head && !is_halved && index % 2 != 0;
    const int rank = crew == 0 || is_halved ? blockIdx.x : all_crews - 1 - blockIdx.x;
    const int item = index / item_tiles * all_crews + (is_reversed ? all_crews - 1 - rank : rank);
    if (item >= items) return false;
    const int head = goes_head_by_head ? item / items_per_head : item % all_heads, batch = head / heads;
    const int early = goes_head_by_head ? item % items_per_head : item / all_heads, late = tiles_per_head - 1 - early;
    if (common.is_packed()) {
      const sequence_tile found = common.mask.query_offsets.tile_in(late, tile_queries);
      first = {found.sequence, head, found.first_row};
      return true;
    }
    const int tile = index % item_tiles == 0 ? late : early < late ? early : tiles_per_head;
    first = {batch, head - batch * common.heads, tile * tile_queries};
    return true;
  }
};

/// A head of that many columns is short if it leaves a quarter of a kernel's as zeros.
constexpr bool is_short_head(int columns, int head_dim) { return columns <= head_dim * 3 / 4; }

/// Starts the products of a warpgroup's 64 rows with `Others` rows, whose boxes lie with those rows fastest.
///
/// With `MayStopShort`, it skips most of the zeros past a short head's `columns`. Each length is a whole group of
/// wgmmas, since ptxas would end the group at any branch within it. The choice costs a whole head up to 6% on an H100.
template <class T, int HeadDim, bool MayStopShort, int Others>
__device__ __forceinline__ void start_scores(accumulator<float, Others>& scores, const attention& problem,
                                             box_address own, box_address others, int columns) {
  const auto start = [&]<int Slices>() GANTRY_INLINE_LAMBDA {
    with_half<T>(problem, [&]<class U>() GANTRY_INLINE_LAMBDA {
      wgmma_fence();
#pragma unroll
      for (int slice = 0; slice < Slices; ++slice) {
        const int box = slice / slices_per_box;
        scores.template multiply_add<Others, data_type_of<U>, data_type_of<U>, true, true>(
            (own + box).describe<true>(slice % slices_per_box),
            (others + box * (Others / operand_box::rows)).template describe<true>(slice % slices_per_box), slice > 0);
      }
      wgmma_commit();
    });
  };
  constexpr int all = HeadDim / 16, most = all * 3 / 4, fewest = all * 5 / 8;
  if (!MayStopShort || !is_short_head(columns, HeadDim)) [[likely]]
    return start.template operator()<all>();
  columns > 16 * fewest ? start.template operator()<most>() : start.template operator()<fewest>();
}

template <class T, class ValueAt>
__device__ __forceinline__ rounded_piece rounded_as(const attention& problem, ValueAt value_at) {
  const auto values = run_of<float, 32>(value_at);
  return with_half<T>(problem,
                      [&]<class U>() GANTRY_INLINE_LAMBDA { return rounded<U>([&](int i) { return values[i]; }); });
}

/// Stores 64 columns of a warp's rows. TMA stops only at the tensor's end, so where another packed sequence begins
/// within those rows, the lanes store the first `rows` themselves.
__device__ __forceinline__ void store_rows(tma_store_buffer& outgoing, const rounded_piece& piece,
                                           const mapped_heads& map, const matrix_view& view, const query_place& first,
                                           int rows, int first_column, int columns) {
  if (rows >= warp_rows) [[likely]]
    return outgoing.send(piece, {first_column, first.position, map.coordinate(first.batch, first.head)});
  const int row = static_cast<int>(threadIdx.x % 32 / 4), column = first_column + static_cast<int>(threadIdx.x % 4) * 2;
  auto* const to =
      static_cast<std::uint32_t*>(view.data) + (start_of_row(view, first) + row * view.row_stride + column) / 2;
#pragma unroll
  for (int i = 0; i < 16; ++i)
    store_if(row + i % 2 * 8 < rows && column + i / 2 * 8 < columns, to + i % 2 * 4 * view.row_stride + i / 2 * 4,
             piece[i]);
}

/// The shared memory of one crew.
template <int HeadDim, score_path Path>
struct attention_storage {
  /// With narrow heads, a step's time goes on the latencies of its softmax, which a second crew fills.
  static constexpr int crews = HeadDim == 64 && Path != score_path::general ? 2 : 1;
  /// The keys in a step. Only heads of 128 leave registers for more, and the general path is long enough with 64.
  static constexpr int keys = HeadDim == 128 && Path != score_path::general ? 128 : 64;
  /// These count the boxes that a step's keys, or its values, take.
  static constexpr int across = HeadDim / 64, down = keys / 64;
  static constexpr int slots = HeadDim > 128 ? 4 : HeadDim > 64 ? 5 : 7;

  operand_box queries[2][across];
  operand_box ring[slots][across * down];  ///< Keys lie with `down` fastest, and values with `across`.
  output_box outgoing[attending_warps][2];
  float4 row_states[crews > 1 ? attending_warps : 1][32];  ///< With `outgoing`, they take a half to the first crew.
  tma_pipeline<1> query_pipeline;
  tma_pipeline<slots> kv_pipeline;
  std::uint32_t spoiled_tiles[attending_warps];  ///< Each warp has a bit for each of its tiles, modulo 32.
};

}  // namespace gantry::detail::sm90
