// Rows of queries, keys or values in shared memory, and the copies that bring them there.
#pragma once

#include "kernels/arch/sm80/cp_async.hpp"
#include "kernels/attention/problem.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/codes.hpp"

namespace gantry::detail {

/// Rows of `HeadDim` elements of 16 bits. They are swizzled in groups of 8, so that reading a column has no bank
/// conflict.
template <int HeadDim>
struct head_rows {
  static constexpr int row_packs = HeadDim / 8;

  pack* first;

  [[nodiscard]] __device__ pack* at(unsigned row, unsigned chunk) const {
    return first + row * row_packs + (chunk ^ row % 8);
  }

  /// Copies `rows` rows. Those from `present` on become zeros, and so do the columns from `head_dim` on. Eight
  /// elements of 8 bits take the first half of their pack, until widen() is called.
  template <class StartOf>
  __device__ __forceinline__ void start_copy(const matrix_view& view, int rows, int present, int head_dim,
                                             StartOf start_of) const {
    const auto copy_as = [&]<class Eight>(Eight) GANTRY_INLINE_LAMBDA {
      std::int64_t found = 0;  // Each of the lanes that share rows finds one of their next eight.
#pragma unroll 1
      for (int turn = 0; turn * row_step() < rows; ++turn) {
        const int row = first_own_row() + turn * row_step();
        if (turn % 8 == 0) {
          const int later = row + static_cast<int>(threadIdx.x % 8) * row_step();
          found = later < min(present, rows) ? start_of(later) >> 3 : 0;
        }
        const auto* const from = static_cast<const Eight*>(view.data) + __shfl(found, turn % 8, 8);
        if (row >= rows) continue;
#pragma unroll
        for (int chunk = 0; chunk < row_packs; chunk += 8) {
          const int own = chunk + static_cast<int>(threadIdx.x % 8);
          const bool exists = row < present && 8 * own < head_dim;
          const Eight* const source = from + (8 * own < head_dim ? own : 0);
          if constexpr (sizeof(Eight) == sizeof(pack)) {
            start_partial_copy(at(row, own), reinterpret_cast<const std::byte*>(source), exists ? 16 : 0);
          } else {
            start_element_copy(reinterpret_cast<Eight*>(at(row, own)), source, exists);
          }
        }
      }
    };
    view.type.has_bits(8) ? copy_as(half_pack()) : copy_as(pack());
  }

  [[nodiscard]] __device__ static bool are_whole(const matrix_view& view, int rows, int present, int head_dim) {
    return view.type.has_bits(16) && head_dim == HeadDim && present >= rows && row_step() % 8 == 0 &&
           (rows == 4 * row_step() || rows == 8 * row_step());
  }

  /// Does what start_copy() does for rows that are_whole(), in a third of the instructions.
  template <class StartOf>
  __device__ __forceinline__ void start_whole_copy(const matrix_view& view, int rows, StartOf start_of) const {
    const int lane = static_cast<int>(threadIdx.x % 8);
    const std::int64_t found = 2 * start_of((first_own_row() + lane * row_step()) & (rows - 1));
    const std::byte* const own = static_cast<const std::byte*>(view.data) + 16 * lane;
    pack* to = at(first_own_row(), lane);
#pragma unroll 1
    for (int turn = 0; turn * row_step() < rows; turn += 4) {
      const auto starts = run_of<std::int64_t, 4>([&](int i) { return __shfl(found, turn + i, 8); });
#pragma unroll
      for (int i = 0; i < 4; ++i, to += row_step() * row_packs) {
#pragma unroll
        for (int chunk = 0; chunk < row_packs; chunk += 8)
          start_copy_if(true, to + chunk, own + starts[i] + 16 * chunk);
      }
    }
  }

  /// Converts the 8-bit floats that this thread has copied, once they have landed.
  template <class T>
  __device__ __forceinline__ void widen(const attention& problem, int rows) const {
#pragma unroll 1
    for (int row = first_own_row(); row < rows; row += row_step()) {
#pragma unroll 2
      for (int chunk = static_cast<int>(threadIdx.x % 8); chunk < row_packs; chunk += 8) {
        const half_pack bytes = *reinterpret_cast<const half_pack*>(at(row, chunk));
        const auto codes = run_of<std::uint32_t, 8>([&](int i) { return bytes.words[i / 4] >> i % 4 * 8 & 0xFF; });
        const auto values = widen_f8(problem.kv.key.type, codes);
        store_pack_for_reuse(at(row, chunk),
                             with_half<T>(problem, [&]<class U>() { return vectorized_access<U>::narrow(values); }));
      }
    }
  }

  /// This copies 16-bit rows that lie evenly from `start` on. Decoding has one warp to a scheduler, so each instruction
  /// here counts: a thread takes rows that have one swizzle, and then both of its addresses only step on.
  __device__ __forceinline__ void start_strided_copy(const matrix_view& view, int rows, int present, int head_dim,
                                                     std::int64_t start) const {
    const int chunk = static_cast<int>(threadIdx.x % row_packs), limit = 8 * chunk < head_dim ? min(present, rows) : 0;
    const int at_once = static_cast<int>(blockDim.x / row_packs), step = max(at_once, 8);
#pragma unroll 1
    for (int first_row = static_cast<int>(threadIdx.x / row_packs); first_row < step; first_row += at_once) {
      const std::byte* from =
          static_cast<const std::byte*>(view.data) + 2 * (start + first_row * view.row_stride) + 16 * chunk;
      pack* to = at(first_row, chunk);
      int row = first_row;
#pragma unroll 1
      for (; row + 3 * step < limit; row += 4 * step) {
#pragma unroll
        for (int i = 0; i < 4; ++i, to += step * row_packs, from += 2 * step * view.row_stride)
          start_copy_if(true, to, from);
      }
#pragma unroll 1
      for (; row < rows; row += step, to += step * row_packs, from += 2 * step * view.row_stride) {
        start_copy_if(row < limit, to, from);
        if (row >= limit) *to = {};
      }
    }
  }

 private:
  // Eight lanes share a row.
  __device__ static int first_own_row() { return static_cast<int>(threadIdx.x / 8); }
  __device__ static int row_step() { return static_cast<int>(blockDim.x / 8); }
};

}  // namespace gantry::detail
