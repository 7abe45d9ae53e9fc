// Attention's products on the tensor cores, as accurate as f32: each is three products of tf32, known as 3xTF32.
//
// A warp owns 16 rows, which stay in shared memory as f32. A step's rows have no second buffer, since the other blocks
// of the multiprocessor keep its tensor cores busy meanwhile.
#pragma once

#include "kernels/arch/common/chained_mma.hpp"
#include "kernels/arch/sm80/cp_async.hpp"
#include "kernels/attention/problem.hpp"
#include "kernels/core/run_place.hpp"

namespace gantry::detail {

template <class Core, int Columns, int Step>
class tf32_tiles : public chained_mma<Core> {
  static constexpr int strip = 32;  ///< The columns that are loaded, summed and stored together.

 public:
  using chained_mma<Core>::rows, chained_mma<Core>::value_at;
  static constexpr int threads = 128, side = 64, step = Step, lanes = 4, most_columns = Columns;
  static constexpr int resident_forward = Columns <= 128 ? 3 : 2, resident_backward = Columns <= 64 ? 3 : 2;
  using scores = float[step / 2];
  using sums = float[Columns / 2];

  struct held_rows {
    const pack* first;
    int columns;
  };

  constexpr explicit tf32_tiles(const attention& problem)
      : pitch_((std::max(problem.head_dim, problem.value_dim) + strip - 1) / strip * strip / 4 + 1) {}
  [[nodiscard]] constexpr std::int64_t shared_bytes(int slots) const {
    return std::int64_t{sizeof(pack)} * (2 * step + slots * side) * pitch_;
  }

  __device__ static int lane() { return Core::chunk(); }
  __device__ static int row_of(int held) { return first_of_warp() + Core::row_of(held); }

  template <class Rows>
  __device__ __forceinline__ held_rows hold(int slot, const Rows& own) const {
    return {start_copy(2 * step + slot * side, side, own) + first_of_warp() * pitch_, own.columns};
  }

  template <class Rows>
  __device__ __forceinline__ std::array<held_rows, 2> meet(const Rows& first, const Rows& second) const {
    block_sync();
    const std::array met{held_rows{start_copy(0, step, first), first.columns},
                         held_rows{start_copy(step, step, second), second.columns}};
    finish_copies();
    block_sync();
    return met;
  }
  /// A block that has met no rows must not end while its own are under way.
  __device__ __forceinline__ static void finish_copies() {
    cp_async_commit();
    cp_async_wait(0);
  }

  __device__ __forceinline__ void multiply(scores& products, const held_rows& own, const held_rows& other) const {
    std::array<typename Core::split_sums, step / 16> parts{};
#pragma unroll 1
    for (int first = 0; 4 * first < own.columns; first += 4) {
      const auto packs_of = [&](const pack* top) {
        return [=, this](int row, int chunk) { return top + row * pitch_ + first + chunk; };
      };
      const auto left = Core::split(Core::template load_along_k<true>(packs_of(own.first)));
#pragma unroll
      for (int i = 0; i < step / 16; ++i)
        parts[i].add(left, Core::split(Core::template load_along_k<false>(packs_of(other.first + 16 * i * pitch_))));
    }
#pragma unroll
    for (int i = 0; i < step / 2; ++i) products[i] = parts[i / 8][i % 8];
  }

  /// The order along K is free, so the weights stay in their lanes. So is that of the columns: a strip's four
  /// instructions take every fourth, which lets a lane load whole packs, and leaves it with runs of 8 sums.
  __device__ __forceinline__ void accumulate(sums& totals, const scores& weights, const held_rows& other,
                                             int first_column) const {
    const auto lefts = run_of<typename Core::split_slab, step / 16>([&](int slab) {
      return Core::split(run_of<pack, rows>([&](int row) {
        return std::bit_cast<pack>(run_of<float, 4>([&](int w) { return weights[value_at(row, 4 * slab + w)]; }));
      }));
    });
    const pack* const own = other.first + 2 * lane() * pitch_ + first_column / 4 + Core::row_of(0);
#pragma unroll
    for (int column = 0; column < Columns; column += strip) {
      if (first_column + column >= other.columns) break;
      // The instruction rounds towards 0, so it never sees the long sums.
      std::array<typename Core::split_sums, 2> parts{};
#pragma unroll
      for (int slab = 0; slab < step / 16; ++slab) {
        const auto loaded = run_of<pack, 4>(
            [&](int w) { return load_pack(own + (16 * slab + w / 2 * 8 + w % 2) * pitch_ + column / 4); });
        const auto every_fourth = [&](int from) {
          return pack{{loaded[0].words[from], loaded[1].words[from], loaded[2].words[from], loaded[3].words[from]}};
        };
#pragma unroll
        for (int i = 0; i < 2; ++i)
          parts[i].add(lefts[slab], Core::split({every_fourth(2 * i), every_fourth(2 * i + 1)}));
      }
#pragma unroll
      for (int i = 0; i < strip / 2; ++i) totals[column / 2 + i] += parts[i / 8][i % 8];
    }
  }

  template <class OutputOf>
  __device__ __forceinline__ static void store(const sums& totals, int row, const matrix_view& to, std::int64_t start,
                                               int first_column, int columns, OutputOf output_of) {
#pragma unroll
    for (int first = 0; first < Columns; first += strip) {
      const int column = first_column + first + run_size * lane();
      if (column >= columns) break;
      run_place(to.data, to.type, start + column * to.column_stride, to.column_stride, present_from(column, columns))
          .store(run_of<float, run_size>(
              [&](int e) { return output_of(totals[value_at(row, first / 4 + e % 4 * 2 + e / 4)]); }));
    }
  }

 private:
  __device__ static int first_of_warp() { return static_cast<int>(threadIdx.x / Core::lanes * 16); }

  /// Fills whole strips of `count` rows. Eight lanes share a row.
  template <class Rows>
  __device__ __forceinline__ const pack* start_copy(int first_row, int count, const Rows& from) const {
    const matrix_view& view = from.view;
    pack* const top = shared_memory<pack>() + first_row * pitch_;
    const bool has_packs = view.type.has_bits(32) && view.column_stride == 1;
#pragma unroll 1
    for (int row = static_cast<int>(threadIdx.x / 8); row < count; row += threads / 8) {
      const int present = row < from.count ? from.columns : 0;
      const std::int64_t start = present > 0 ? from.start_of(row) : 0;
      const std::byte* const bytes = static_cast<const std::byte*>(view.data) + (has_packs ? 4 * start : 0);
      const int whole = has_packs && reinterpret_cast<std::uintptr_t>(bytes) % sizeof(pack) == 0 ? present / 4 : 0;
      int chunk = static_cast<int>(threadIdx.x % 8);
#pragma unroll 1
      for (; chunk < whole; chunk += 8) start_copy_if(true, top + row * pitch_ + chunk, bytes + sizeof(pack) * chunk);
#pragma unroll 1
      for (; chunk / 8 * strip < from.columns; chunk += 8) {
        fragment<4> values{};
        if (4 * chunk < present) {
          values = load_working<4>(view.data, view.type,
                                   [&](int e) { return start + min(4 * chunk + e, present - 1) * view.column_stride; });
        }
        top[row * pitch_ + chunk] =
            std::bit_cast<pack>(run_of<float, 4>([&](int e) { return 4 * chunk + e < present ? values[e] : 0; }));
      }
    }
    return top;
  }

  int pitch_;  ///< In packs. It is odd, so that neither product has a bank conflict.
};

}  // namespace gantry::detail
