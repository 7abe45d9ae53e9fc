// Forward substitution within one panel of a triangular system, which is what trsv and trsm cannot do as products.
#pragma once

#include "kernels/blas/triangular_system.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/core/primitives/warp_reduce.hpp"

namespace gantry::detail {

/// A block is a square of threads, and walks a panel's squares in patches of that size.
inline constexpr int patch = 16, solver_threads = patch * patch;

constexpr int panel_rows(element_type type) { return 4096 / type.bits; }

/// A thread's place in a patch. Neighbouring threads follow memory.
struct patch_place {
  int row, column;

  __device__ explicit patch_place(const triangular_system& system)
      : row(static_cast<int>(system.transposes ? threadIdx.x / patch : threadIdx.x % patch)),
        column(static_cast<int>(system.transposes ? threadIdx.x % patch : threadIdx.x / patch)) {}
};

/// A panel's triangle in shared memory, packed by columns, with reciprocals on its diagonal.
template <class T>
class panel_triangle {
 public:
  static constexpr int size = 512 / sizeof(T), patches = size / patch;

  /// Of a right-hand side: a lane holds one row in each 32.
  using side = std::array<T, size / 32>;

  /// Every thread does this, and then the block syncs.
  __device__ __forceinline__ void load(const triangular_system& system, std::int64_t first) {
    const patch_place own(system);
#pragma unroll
    for (int down = 0; down < patches; ++down) {
      const int i = down * patch + own.row;
      const auto row = run_of<T, patches>([&](int across) {
        const int j = across * patch + own.column;
        return across <= down && j <= i ? system.at<T>(first + i, first + j) : T{};
      });
#pragma unroll
      for (int across = 0; across < down; ++across) at(i, across * patch + own.column) = row[across];
      if (own.column < own.row) at(i, down * patch + own.column) = row[down];
      if (own.column == own.row) at(i, i) = reciprocal(system.a.meaning_of(row[down], true));
    }
  }

  /// 32 lanes solve for N right-hand sides of `rows` rows, in place.
  template <std::size_t N>
  __device__ __forceinline__ void solve(std::array<side, N>& sides, int rows) {
    const int lane = static_cast<int>(threadIdx.x % 32);
#pragma unroll
    for (int slot = 0; slot < size / 32; ++slot) {
#pragma unroll 4
      for (int holder = 0; holder < min(rows - 32 * slot, 32); ++holder) {
        const int j = 32 * slot + holder;
        const auto column = run_of<T, size / 32>([&](int s) { return s < slot ? T{} : at(32 * s + lane, j); });
#pragma unroll
        for (side& values : sides) {
          const T solved = scaled(at(j, j), broadcast_among_32(values[slot], holder));
          if (lane == holder) values[slot] = solved;
#pragma unroll
          for (int s = slot; s < size / 32; ++s) {
            if (s > slot || lane > holder) values[s] -= column[s] * solved;
          }
        }
      }
    }
  }

 private:
  /// Above the diagonal this is some other column's element.
  __device__ T& at(int i, int j) { return packed_[i + j * size - j * (j + 1) / 2]; }

  T packed_[size * (size + 1) / 2];
};

}  // namespace gantry::detail
