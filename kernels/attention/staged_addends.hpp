// A warp's addends for one step, on their way through shared memory. Loading them as the lanes hold their scores would
// take a sector for every two, and leave the warp waiting for L2. So it copies whole packs, one step ahead.
#pragma once

#include "kernels/arch/common/chained_mma.hpp"
#include "kernels/arch/sm80/cp_async.hpp"
#include "kernels/arch/sm90/wgmma.hpp"
#include "kernels/attention/online_softmax.hpp"

namespace gantry::detail {

/// The addends are booleans or T. The warp's 16 own rows are queries or keys, and meet `Others` of the other kind.
template <class T, bool OwnsKeys, int Others>
class staged_addends {
 public:
  static constexpr int queries = OwnsKeys ? Others : 16, chunks = (OwnsKeys ? 16 : Others) / 8;
  using storage = pack[queries * chunks];  ///< A slot has 8 keys. Booleans take its first half.

  __device__ staged_addends(const attention& problem, pack* slots) : problem_(problem), slots_(slots) {}

  /// `first_key` may be negative.
  __device__ __forceinline__ void fetch(const query_place& first, int first_key) const {
    __syncwarp();
    if (problem_.mask.has_packs && first_key % 8 == 0) [[likely]] {
      are_booleans() ? start_copies<std::uint64_t>(first, first_key) : start_copies<pack>(first, first_key);
    } else {
      are_booleans() ? gather<std::uint8_t>(first, first_key) : gather<std::uint16_t>(first, first_key);
    }
    cp_async_commit();
  }

  /// The scores are scaled, and lie as in an accumulator. `is_inside` says that the band and the lengths hide none.
  __device__ __forceinline__ void add_to(float (&scores)[Others / 2], bool is_inside) const {
    cp_async_wait(0);
    __syncwarp();
    are_booleans() ? hide(scores) : add(scores, is_inside);
  }

 private:
  using layout = chained_mma<mma_sync_core>;

  [[nodiscard]] __device__ bool are_booleans() const { return problem_.mask.addends.type.has_bits(8); }

  /// The swizzle puts a chunk of 8 neighbouring queries into different banks.
  [[nodiscard]] __device__ pack* slot(unsigned query, unsigned chunk) const {
    constexpr unsigned spread = chunks < 8 ? chunks : 8;
    return slots_ + query * chunks + (chunk ^ query * spread / 8 % spread);
  }

  template <class Chunk>
  __device__ __forceinline__ void start_copies(const query_place& first, int first_key) const {
    constexpr int rows_at_once = 32 / chunks;
    const matrix_view& mask = problem_.mask.addends;
    const int row = mma_sync_core::lane() / chunks, chunk = mma_sync_core::lane() % chunks, key = first_key + 8 * chunk;
    const int rows = key >= 0 && key < problem_.keys ? problem_.queries - first.position : 0;
    const Chunk* from =
        static_cast<const Chunk*>(mask.data) + ((start_of_row(mask, first) + row * mask.row_stride + key) >> 3);
#pragma unroll
    for (int down = 0; down < queries; down += rows_at_once, from += rows_at_once * (mask.row_stride >> 3))
      start_element_copy(reinterpret_cast<Chunk*>(slot(row + down, chunk)), from, row + down < rows);
  }

  /// Takes addends at any strides and alignment, and waits for them.
  template <class Code>
  __device__ __forceinline__ void gather(const query_place& first, int first_key) const {
    constexpr int keys = 8 * chunks, at_once = 16;
    const matrix_view& mask = problem_.mask.addends;
    const Code* const corner = static_cast<const Code*>(mask.data) + start_of_row(mask, first);
#pragma unroll 1
    for (int done = 0; done < queries * keys; done += 32 * at_once) {
      const auto row_of = [&](int i) { return done / keys + (32 * i + mma_sync_core::lane()) / keys; };
      const auto column_of = [&](int i) { return (32 * i + mma_sync_core::lane()) % keys; };
      const auto codes = run_of<std::uint32_t, at_once>([&](int i) {
        const int key = first_key + column_of(i);
        return load_code_if(key >= 0 && key < problem_.keys && first.position + row_of(i) < problem_.queries,
                            corner + row_of(i) * mask.row_stride + key * mask.column_stride);
      });
#pragma unroll
      for (int i = 0; i < at_once; ++i)
        reinterpret_cast<Code*>(slot(row_of(i), column_of(i) / 8))[column_of(i) % 8] = static_cast<Code>(codes[i]);
    }
  }

  /// Whether no addend of these hides its key, or is so low that with_addend() must keep it from overflowing.
  __device__ __forceinline__ static bool are_moderate(const mma_sync_core::slab& rows) {
    constexpr unsigned least_code = std::is_same_v<T, bf16> ? 0xFE00 : 0xFC00;
    unsigned highest = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) highest = __vimax3_u16x2(highest, rows[0].words[i], rows[1].words[i]);
    return __all_sync(~0u, max(highest >> 16, highest & 0xFFFF) < least_code) != 0;
  }

  /// Moderate addends take under half the instructions. If all of a query's scores have overflowed, then so has the
  /// first of a lane's row, and with_addend() notices that one.
  __device__ __forceinline__ void add(float (&scores)[Others / 2], bool is_inside) const {
#pragma unroll
    for (int first = 0; first < Others; first += 32) {
      const auto rows =
          OwnsKeys
              ? mma_sync_core::load_across_k<true>([&](int query, int chunk) { return slot(first + query, chunk); })
              : mma_sync_core::load_along_k<true>([&](int query, int i) { return slot(query, first / 8 + i); });
      const auto add_each = [&](bool is_moderate) GANTRY_INLINE_LAMBDA {
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          float& score = scores[first / 2 + layout::value_at(i / 8, i % 8)];
          const float addend = vectorized_access<T>::widen(rows[i / 8])[i % 8];
          score = is_moderate && first + i % 8 > 0 ? fmaf(addend, log2_e, score) : with_addend(score, addend);
        }
        sm90::pin(scores);
      };
      if (is_inside && are_moderate(rows)) [[likely]] {
        add_each(true);
      } else {
        add_each(false);
      }
    }
  }

  __device__ __forceinline__ void hide(float (&scores)[Others / 2]) const {
#pragma unroll
    for (int i = 0; i < Others / 2; ++i) {
      const unsigned own = mma_sync_core::row_of(layout::held_row(i)), other = layout::column_of(i);
      const unsigned query = OwnsKeys ? other : own, key = OwnsKeys ? own : other;
      const bool is_seen = reinterpret_cast<const std::uint8_t*>(slot(query, key / 8))[key % 8] != 0;
      scores[i] = is_seen ? fmaf(scores[i], 0, scores[i]) : no_score;
    }
    sm90::pin(scores);
  }

  const attention& problem_;
  pack* slots_;
};

}  // namespace gantry::detail
