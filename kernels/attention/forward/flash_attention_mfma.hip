// FlashAttention on CDNA's own main loop, for many queries. Each of eight waves has 32 rows.
//
// Two waves share a SIMD and take turns. One runs both products, while the other works out its softmax and moves the
// next keys and values to LDS. So stage i holds the keys of step i, and the values of the step before.
#include "kernels/arch/cdna/chiplets.hpp"
#include "kernels/arch/cdna/tile_copy.hpp"
#include "kernels/arch/common/chained_mma.hpp"
#include "kernels/attention/online_softmax.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {
namespace cdna {

constexpr int wave_rows = 32, tile_rows = waves * wave_rows, step_keys = rows_per_pass;

struct mfma_attention {
  int chiplets;
  attention common;
};

/// The keys lie in tiles of 64 columns. The values are transposed, so that both are read along K.
template <int HeadDim>
struct attention_stage {
  static constexpr int tile_packs = step_keys * row_packs;

  pack keys[HeadDim / 64 * tile_packs];
  pack values[HeadDim * row_packs];
};

/// One step's keys or values. Those outside `first` to `end`, and the columns from `columns` on, read as zeros.
struct step_rows {
  std::uint32_t stride_bytes, length_bytes;
  bounded_buffer buffer;

  __device__ step_rows(const matrix_view& view, const grouped_rows& tile, int columns, int first, int end)
      : stride_bytes(2 * view.row_stride),
        length_bytes(2 * columns),
        buffer(static_cast<const std::byte*>(view.data) +
                   2 * start_of_row(view, tile.batch, tile.key_head, std::clamp(first, 0, end)),
               first >= 0 && first < end ? (min(end - first, step_keys) - 1) * stride_bytes + length_bytes : 0) {}

  [[nodiscard]] __device__ std::uint32_t offset_of(unsigned key, unsigned chunk) const {
    return 16 * chunk < length_bytes ? key * stride_bytes + 16 * chunk : bounded_buffer::most_bytes;
  }
};

/// A thread takes 8 columns of two neighbouring keys, and writes a word to each of 8 rows.
template <int HeadDim>
class transposing_copy {
 public:
  __device__ __forceinline__ void start(const step_rows& from) {
#pragma unroll
    for (int i = 0; i < 2; ++i) held_[i] = from.buffer.load(from.offset_of(key() + i, chunk()));
  }

  __device__ __forceinline__ void land(pack* tile) const {
    if (8 * chunk() >= HeadDim) return;
    const unsigned own = place_of(8 * chunk(), pair() / 4);
#pragma unroll
    for (int i = 0; i < 8; ++i)
      tile[place_after(own, i, 0)].words[pair() % 4] =
          zip_halves(held_[0].words[i / 2], held_[1].words[i / 2], i % 2 != 0);
  }

 private:
  __device__ static unsigned chunk() { return threadIdx.x % 8 + threadIdx.x / 256 * 8; }
  __device__ static unsigned pair() { return threadIdx.x / 8 % 32; }
  __device__ static unsigned key() { return pair() / 16 * 32 + chained_mma<mfma_core>::column_at(pair() % 16 * 2); }

  pack held_[2];
};

template <class T, int HeadDim>
__global__ void __launch_bounds__(threads, 2) flash_attention_mfma(const mfma_attention given) {
  using chain = chained_mma<mfma_core>;
  constexpr int groups = wave_rows / 16, slabs = step_keys / 32;
  const mfma_attention& problem = in_place(&given);
  const attention& common = problem.common;
  const int tiles = grouped_rows::all_tiles(common, tile_rows);
  if (index_along_yz() >= tiles) return;
  const grouped_rows tile(common, tile_of_block(index_along_yz(), tiles, problem.chiplets), tile_rows);
  const int first_row = wave() * wave_rows;
  const auto place_in = [&](int group) { return tile.place_of(common, first_row + 16 * group + mfma_core::row_of(0)); };

  const mask_bounds bounds = common.bounds_of(tile.batch);
  const key_range seen = tile.keys_seen(common, bounds, tile_rows),
                  plain = common.plain_keys(bounds, tile.place_of(common, first_row).position,
                                            tile.place_of(common, first_row + wave_rows - 1).position);
  const int steps = (seen.end - seen.first + step_keys - 1) / step_keys;
  const auto first_key_of = [&](int step) { return step < 0 ? -1 : seen.first + step * step_keys; };

  // 1. The queries stay in registers.
  mfma_core::slab queries[groups][HeadDim / 32] = {};
#pragma unroll
  for (int group = 0; group < groups; ++group) {
    const query_place at = place_in(group);
#pragma unroll
    for (int slab = 0; slab < HeadDim / 32; ++slab) {
      const int column = 32 * slab + 8 * mfma_core::chunk();
      if (at.position >= common.queries || column >= common.head_dim) continue;
      queries[group][slab][0] = load_pack(static_cast<const T*>(common.query.data) +
                                          start_of_row(common.query, at.batch, at.head, at.position) + column);
    }
  }

  // 2. The early waves fill a stage just before they read it. By then the late ones must have done their part, so those
  // work one stage further ahead.
  using stage_type = attention_stage<HeadDim>;
  const auto stage = [](int step) -> stage_type& { return shared_memory<stage_type>()[step & 1]; };
  tile_copy<HeadDim / 64> key_copy;
  transposing_copy<HeadDim> value_copy;
  const auto start_loads = [&](int step) GANTRY_INLINE_LAMBDA {
    const step_rows keys(common.kv.key, tile, common.head_dim, first_key_of(step), seen.end);
    key_copy.start(nullptr, keys.buffer, [&](int pass) {
      return keys.offset_of(tile_copy<1>::row(), pass * row_packs + tile_copy<1>::chunk());
    });
    value_copy.start({common.kv.value, tile, common.value_dim, first_key_of(step - 1), seen.end});
  };
  const auto refill = [&](int step) GANTRY_INLINE_LAMBDA {
    key_copy.land(stage(step).keys);
    value_copy.land(stage(step).values);
    start_loads(step + 1);
  };
  const int ahead = wave_turns::is_late() ? 2 : 1;
  start_loads(0);
#pragma unroll 1
  for (int step = 0; step < ahead; ++step) refill(step);

  // 3. The keys and the values, 64 at a time.
  online_softmax<chain> softmax[groups]{online_softmax<chain>(common), online_softmax<chain>(common)};
  float sums[groups][HeadDim / 4] = {};
  mfma_core::slab weights[groups][slabs] = {};
  const auto add_values = [&](int step) GANTRY_INLINE_LAMBDA {
#pragma unroll
    for (int slab = 0; slab < slabs; ++slab) {
      const auto values = load_slabs<HeadDim / 16>(stage(step).values, 0, slab);
#pragma unroll
      for (int i = 0; i < groups * HeadDim / 16; ++i)
        chain::multiply_add<T>(sums[i % groups], i / groups * 16, weights[i % groups][slab], values[i / groups]);
    }
  };
  wave_turns::begin();
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    float scores[groups][step_keys / 4] = {};
    wave_turns::take([&]() GANTRY_INLINE_LAMBDA {
      add_values(step);
#pragma unroll
      for (int slab = 0; slab < HeadDim / 32; ++slab) {
        const auto keys = load_slabs<step_keys / 16>(stage(step).keys + slab / 2 * stage_type::tile_packs, 0, slab % 2);
#pragma unroll
        for (int i = 0; i < groups * step_keys / 16; ++i)
          chain::multiply_add<T>(scores[i % groups], i / groups * 16, queries[i % groups][slab], keys[i / groups]);
      }
    });
    refill(step + ahead);
#pragma unroll
    for (int group = 0; group < groups; ++group) {
      if (!plain.holds(first_key_of(step), step_keys))
        mask_scores<chain, false>(scores[group], common, bounds, first_key_of(step),
                                  [&](int) { return place_in(group); });
      online_softmax<chain>::shrink(sums[group], softmax[group].fold(scores[group]));
#pragma unroll
      for (int slab = 0; slab < slabs; ++slab) weights[group][slab] = chain::as_slab<T>(scores[group], 32 * slab);
    }
  }
  wave_turns::take([&]() GANTRY_INLINE_LAMBDA { add_values(steps); });
  wave_turns::end();

  // 4. A lane stores 4 neighbouring columns at a time.
  std::uint32_t spoiled_rows = 0;
#pragma unroll
  for (int group = 0; group < groups; ++group) {
    const query_place at = place_in(group);
    const normaliser normalised(softmax[group].total(0, sums[group]), softmax[group].row_maximum(0), common, bounds,
                                at);
    if (normalised.is_spoiled) spoiled_rows |= 1u << (16 * group + mfma_core::row_of(0));
    if (normalised.is_spoiled || at.position >= bounds.stored_queries) continue;
    if (mfma_core::chunk() == 0) normalised.store_log_sum_exp(common, at);
    T* const row = static_cast<T*>(common.output.data) + start_of_row(common.output, at.batch, at.head, at.position);
#pragma unroll
    for (int i = 0; i < HeadDim / 4; i += 4) {
      const auto pair = [&](int first) {
        return narrow_pair<T>(normalised(sums[group][first]), normalised(sums[group][first + 1]));
      };
      if (const int column = chain::column_of(i); column < common.value_dim)
        store_word_pair(reinterpret_cast<std::uint32_t*>(row + column), pair(i), pair(i + 2));
    }
  }
  attend_exactly(common, spoiled_rows, [&](int row) { return tile.place_of(common, first_row + row); });
}

}  // namespace cdna

std::optional<bound_launch<attention>> plan_mfma_attention(const attention& shape) {
  using namespace cdna;
  const device_capabilities& device = capabilities();
  const int tiles = grouped_rows::all_tiles(shape, tile_rows);
  const bool fills_device =
      2 * shape.usual_queries() * shape.kv.group > tile_rows && 4 * std::int64_t{tiles} >= 3 * device.multiprocessors;
  const bool fits_buffers =
      std::max(shape.kv.key.row_stride, shape.kv.value.row_stride) < bounded_buffer::most_bytes / 4 / step_keys;
  if (!fills_device || !fits_buffers || shape.variant.changes_scores() || shape.variant.drops()) return std::nullopt;
  return with_head_type(shape, [&]<class T, int HeadDim>() -> std::optional<bound_launch<attention>> {
    if constexpr (HeadDim > 128) {  // A wave has no registers for 32 such rows.
      return std::nullopt;
    } else {
      return bound_launch<attention>(
          blocks_along_yz(tiles, block(threads)).with(dynamic_shared(2 * sizeof(attention_stage<HeadDim>))),
          flash_attention_mfma<T, HeadDim>,
          [chiplets = device.chiplets](const attention& bound) { return mfma_attention{chiplets, bound}; });
    }
  });
}

}  // namespace gantry::detail
