// Forward substitution within one panel of a triangular system, which is what trsv and trsm cannot do as products.
#pragma once

#include "kernels/blas/triangular_system.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/core/primitives/load_if.hpp"
#include "kernels/core/primitives/shuffle.hpp"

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

/// `offset_of(i)` at N indices that lie a patch apart. In every storage it is at most quadratic, so three fix the rest.
template <int N, class OffsetOf>
__device__ __forceinline__ std::array<std::int64_t, N> patch_offsets(std::int64_t first, OffsetOf offset_of) {
  const std::int64_t start = offset_of(first), step = offset_of(first + patch) - start;
  const std::int64_t bend = offset_of(first + 2 * patch) - start - 2 * step;
  return run_of<std::int64_t, N>([&](int i) { return start + i * step + i * (i - 1) / 2 * bend; });
}

/// A thread's element of each patch of the square at that row and column. Outside the band, and from the
/// diagonal up, they are 0.
template <class T, int Patches, bool IsOnDiagonal>
__device__ __forceinline__ auto load_square(const triangular_system& system, std::int64_t top, std::int64_t left) {
  constexpr std::int64_t side = Patches * patch;
  const patch_place own(system);
  const auto rows = static_cast<int>(min(system.size() - top, side));
  const auto lowest = static_cast<int>(max(min(system.diagonals_below() - (top - left), side), -side));
  const auto of_rows = patch_offsets<Patches>(top + own.row, [&](std::int64_t i) { return system.offset_of_row(i); });
  const auto of_columns =
      patch_offsets<Patches>(left + own.column, [&](std::int64_t j) { return system.offset_of_column(j); });
  return run_of<std::array<T, Patches>, Patches>([&](int down) {
    const int i = down * patch + own.row;
    const T* row = static_cast<const T*>(system.a.data) + of_rows[down];
    return run_of<T, Patches>([&](int across) {
      const int below = i - (across * patch + own.column);
      if (IsOnDiagonal && across > down) return T{};
      const bool exists = i < rows && below <= lowest && (!IsOnDiagonal || across < down || below > 0);
      return conjugate_if(system.conjugates, load_if(exists, row + of_columns[across]));
    });
  });
}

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
    const int thread = static_cast<int>(threadIdx.x);
    const T* corner = static_cast<const T*>(system.a.data) + system.offset_of_row(first + thread) +
                      system.offset_of_column(first + thread);
    const T diagonal = load_if(thread < size && first + thread < system.size(), corner);
    const auto square = load_square<T, patches, true>(system, first, first);
#pragma unroll
    for (int across = 0; across < patches; ++across) {
      T* const column = &at(own.row, across * patch + own.column);
      if (own.row > own.column) column[across * patch] = square[across][across];
#pragma unroll
      for (int down = across + 1; down < patches; ++down) column[down * patch] = square[down][across];
    }
    if (thread < size)
      at(thread, thread) = reciprocal(system.a.meaning_of(conjugate_if(system.conjugates, diagonal), true));
  }

  /// 32 lanes solve for N right-hand sides of `rows` rows, in place. The rows after those may become anything.
  template <std::size_t N>
  __device__ __forceinline__ void solve(std::array<side, N>& sides, int rows) {
    const T* column = packed_;  // At its row 0, which is some earlier column's element.
#pragma unroll
    for (int slot = 0; slot < size / 32; ++slot) {
#pragma unroll 1
      for (int first = 0; first < min(rows - 32 * slot, 32); first += 4) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          eliminate(sides, column, slot, first + i);
          column += size - 1 - (32 * slot + first + i);
        }
      }
    }
  }

 private:
  /// Solves the row that lane `holder` has in that slot, and takes its column from the rows below.
  template <std::size_t N>
  __device__ __forceinline__ static void eliminate(std::array<side, N>& sides, const T* column, int slot, int holder) {
    const int lane = static_cast<int>(threadIdx.x % 32);
    const T inverse = column[32 * slot + holder];
    const auto factors = run_of<T, size / 32>([&](int s) { return s < slot ? T{} : column[32 * s + lane]; });
#pragma unroll
    for (side& values : sides) {
      const T solved = scaled(inverse, broadcast_among_32(values[slot], holder));
      if (lane == holder) values[slot] = solved;
#pragma unroll
      for (int s = 0; s < size / 32; ++s) {
        if (s > slot || (s == slot && lane > holder)) values[s] -= factors[s] * solved;
      }
    }
  }

  __device__ T& at(int i, int j) { return packed_[i + j * size - j * (j + 1) / 2]; }

  T packed_[size * (size + 1) / 2];
};

}  // namespace gantry::detail
