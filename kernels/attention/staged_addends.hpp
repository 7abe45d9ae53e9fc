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
    if (problem_.mask.has_whole_runs && first_key % 8 == 0) [[likely]] {
      are_booleans() ? start_copies<std::uint64_t>(first, first_key) : start_copies<pack>(first, first_key);
    } else {
      gather(first, first_key);
    }
    cp_async_commit();
  }

  /// Waits for them, and returns whether they are moderate: none hides its key, or is below -2^28, from where it may
  /// swallow its score. This needs no scores, so it can run under their GEMM.
  [[nodiscard]] __device__ __forceinline__ bool land() const {
    cp_async_wait(0);
    __syncwarp();
    if (are_booleans()) return false;
    unsigned highest = 0;
#pragma unroll
    for (int first = 0; first < queries * chunks; first += 32) {
      const pack codes = load_pack(slots_ + first + mma_sync_core::lane());
      highest = __vimax3_u16x2(__vimax3_u16x2(codes.words[0], codes.words[1], codes.words[2]), codes.words[3], highest);
    }
    const unsigned least_code =
        with_half<T>(problem_, [&]<class U>() { return std::is_same_v<U, bf16> ? 0xCD80 : 0xFC00; });
    return __all_sync(~0u, max(highest >> 16, highest & 0xFFFF) < least_code) != 0;
  }

  /// The scores lie as in an accumulator, and each becomes `sum(i, score, addend, is_moderate)`. A moderate addend
  /// needs none of with_addend()'s care, which more than doubles the instructions.
  template <class Sum>
  __device__ __forceinline__ void add_to(float (&scores)[Others / 2], bool are_moderate, Sum sum) const {
    if (are_moderate) [[likely]] {
      add<true>(scores, sum);
    } else {
      are_booleans() ? hide(scores, sum) : add<false>(scores, sum);
    }
  }

  /// Simply adds them to scaled scores.
  __device__ __forceinline__ void add_to(float (&scores)[Others / 2], bool are_moderate) const {
    add_to(scores, are_moderate, [](int /*i*/, float score, float addend, bool is_moderate) {
      return is_moderate ? fmaf(addend, log2_e, score) : with_addend(score, addend);
    });
  }

 private:
  using layout = chained_mma<mma_sync_core>;

  [[nodiscard]] __device__ bool are_booleans() const { return problem_.mask.addends.type.has_bits(8); }

  /// The swizzle puts a chunk of 8 neighbouring queries into different banks.
  [[nodiscard]] __device__ pack* slot(unsigned query, unsigned chunk) const {
    constexpr unsigned spread = chunks < 8 ? chunks : 8;
    return slots_ + query * chunks + (chunk ^ query * spread / 8 % spread);
  }

  /// Counts the queries from the first on that have an addend for this key.
  [[nodiscard]] __device__ int rows_with(int key, const query_place& first) const {
    return key >= 0 && key < problem_.keys ? problem_.queries - first.position : 0;
  }

  template <class Chunk>
  __device__ __forceinline__ void start_copies(const query_place& first, int first_key) const {
    constexpr int rows_at_once = 32 / chunks;
    const matrix_view& mask = problem_.mask.addends;
    const int row = mma_sync_core::lane() / chunks, chunk = mma_sync_core::lane() % chunks, key = first_key + 8 * chunk;
    const int rows = rows_with(key, first);
    const Chunk* from =
        static_cast<const Chunk*>(mask.data) + ((start_of_row(mask, first) + row * mask.row_stride + key) >> 3);
#pragma unroll
    for (int down = 0; down < queries; down += rows_at_once, from += rows_at_once * (mask.row_stride >> 3)) {
      pack* const to = slot(row + down, chunk);
      if constexpr (std::is_same_v<Chunk, pack>) {
        start_uncached_copy(to, from, row + down < rows);
      } else {
        start_element_copy(reinterpret_cast<Chunk*>(to), from, row + down < rows);
      }
    }
  }

  /// Takes addends at any strides and alignment, and waits for them. Each lane walks down a column.
  __device__ __forceinline__ void gather(const query_place& first, int first_key) const {
    constexpr int across = 8 * chunks < 32 ? 8 * chunks : 32, rows_at_once = 32 / across, at_once = 16;
    const matrix_view& mask = problem_.mask.addends;
#pragma unroll 1
    for (int pass = 0; pass < queries * 8 * chunks / (32 * at_once); ++pass) {
      constexpr int passes_across = 8 * chunks / across;
      const int column = pass % passes_across * across + mma_sync_core::lane() % across, key = first_key + column;
      const int row = pass / passes_across * at_once * rows_at_once + mma_sync_core::lane() / across;
      const int rows = rows_with(key, first) - row;
      const auto copy_as = [&]<class Code>(Code) GANTRY_INLINE_LAMBDA {
        const Code* from = static_cast<const Code*>(mask.data) + start_of_row(mask, first) + row * mask.row_stride +
                           key * mask.column_stride;
        code_run<at_once> codes;
#pragma unroll
        for (int i = 0; i < at_once; ++i, from += rows_at_once * mask.row_stride)
          codes[i] = load_code_if(i * rows_at_once < rows, from);
#pragma unroll
        for (int i = 0; i < at_once; ++i)
          reinterpret_cast<Code*>(slot(row + i * rows_at_once, column / 8))[column % 8] = static_cast<Code>(codes[i]);
      };
      are_booleans() ? copy_as(std::uint8_t{}) : copy_as(std::uint16_t{});
    }
  }

  /// If all of a query's scores have overflowed, then so has the first of a lane's row. So that one is never moderate,
  /// and with_addend() notices. Where the bounds may hide that one, call spoil_overflows() first.
  template <bool AreModerate, class Sum>
  __device__ __forceinline__ void add(float (&scores)[Others / 2], Sum sum) const {
#pragma unroll
    for (int first = 0; first < Others; first += 32) {
      const auto rows =
          OwnsKeys
              ? mma_sync_core::load_across_k<true>([&](int query, int chunk) { return slot(first + query, chunk); })
              : mma_sync_core::load_along_k<true>([&](int query, int i) { return slot(query, first / 8 + i); });
      const auto addends = with_half<T>(problem_, [&]<class U>() GANTRY_INLINE_LAMBDA {
        return std::array{vectorized_access<U>::widen(rows[0]), vectorized_access<U>::widen(rows[1])};
      });
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const int value = first / 2 + layout::value_at(i / 8, i % 8);
        scores[value] = sum(value, scores[value], addends[i / 8][i % 8], AreModerate && first + i % 8 > 0);
      }
    }
    sm90::pin(scores);
  }

  template <class Sum>
  __device__ __forceinline__ void hide(float (&scores)[Others / 2], Sum sum) const {
#pragma unroll
    for (int i = 0; i < Others / 2; ++i) {
      const unsigned own = mma_sync_core::row_of(layout::held_row(i)), other = layout::column_of(i);
      const unsigned query = OwnsKeys ? other : own, key = OwnsKeys ? own : other;
      const bool is_seen = reinterpret_cast<const std::uint8_t*>(slot(query, key / 8))[key % 8] != 0;
      const float if_seen = sum(i, scores[i], -0.0f, false);  // It may load, and so must not stand in a branch.
      scores[i] = is_seen ? if_seen : no_score;
    }
    sm90::pin(scores);
  }

  const attention& problem_;
  pack* slots_;
};

}  // namespace gantry::detail
