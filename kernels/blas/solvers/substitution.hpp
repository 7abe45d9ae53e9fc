// Forward substitution within one panel of a triangular system. This is the part of trsv and trsm that cannot be a
// matrix product.
#pragma once

#include "kernels/arch/common/predicated.hpp"
#include "kernels/arch/common/shuffle.hpp"
#include "kernels/blas/triangular_system.hpp"
#include "kernels/core/codes.hpp"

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

/// Returns `offset_of(i)` at N indices that lie a patch apart. In every storage the offset is at most quadratic in i,
/// so three values fix the rest.
template <int N, class OffsetOf>
__device__ __forceinline__ std::array<std::int64_t, N> patch_offsets(std::int64_t first, OffsetOf offset_of) {
  const std::int64_t start = offset_of(first), step = offset_of(first + patch) - start;
  const std::int64_t bend = offset_of(first + 2 * patch) - start - 2 * step;
  return run_of<std::int64_t, N>([&](int i) { return start + i * step + i * (i - 1) / 2 * bend; });
}

/// Loads a thread's element from each patch of the square at that row and column. Elements outside the band, or on or
/// above the diagonal, are 0.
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

/// A panel's triangle in shared memory, packed by columns. Rows past the system's end have 1 on the diagonal.
template <class T>
class panel_triangle {
 public:
  static constexpr int size = 512 / sizeof(T), patches = size / patch;

  /// A lane's part of one right-hand side, which is one row in every 32.
  using side = std::array<T, size / 32>;

  /// Every thread calls this, and then the block syncs.
  __device__ __forceinline__ void load(const triangular_system& system, std::int64_t first) {
    const patch_place own(system);
    const int thread = static_cast<int>(threadIdx.x);
    const T* corner = static_cast<const T*>(system.a.data) + system.offset_of_row(first + thread) +
                      system.offset_of_column(first + thread);
    const bool has_row = thread < size && first + thread < system.size();
    const T stored = load_if(has_row, corner);
    const auto square = load_square<T, patches, true>(system, first, first);
#pragma unroll
    for (int across = 0; across < patches; ++across) {
      T* const column = &at(own.row, across * patch + own.column);
      if (own.row > own.column) column[across * patch] = square[across][across];
#pragma unroll
      for (int down = across + 1; down < patches; ++down) column[down * patch] = square[down][across];
    }
    if (thread >= size) return;
    const T diagonal = has_row ? system.a.meaning_of(conjugate_if(system.conjugates, stored), true) : number<T>(1);
    at(thread, thread) = diagonal;
    if constexpr (!is_complex_number<T>) inverses_[thread] = inverse::of(diagonal);
  }

  /// Each 32 lanes of a warp solve for N right-hand sides of `rows` rows, in place. The rows after those may become
  /// anything.
  template <std::size_t N>
  __device__ __forceinline__ void solve(std::array<side, N>& sides, int rows, std::int64_t diagonals_below) {
    if constexpr (!is_complex_number<T>) {
      if (try_multiplying(sides, rows)) return;
    }
    divide(sides, rows, static_cast<int>(min(diagonals_below, std::int64_t{size})));
  }

 private:
  /// A reciprocal as the sum of two terms. Multiplying by it rounds as dividing does, except at the very closest ties.
  struct inverse {
    T high, low;

    /// Returns NaN if either term would lose digits.
    __device__ static inverse of(T x) {
      constexpr T least = std::numeric_limits<T>::min() * T(0x1p60);
      const T high = std::fabs(x) > least && std::fabs(x) < 1 / least ? 1 / x : std::numeric_limits<T>::quiet_NaN();
      return {high, std::fma(-x, high, T{1}) * high};
    }

    [[nodiscard]] __device__ T times(T value) const { return std::fma(value, high, value * low); }
  };

  __device__ static int lane() { return static_cast<int>(threadIdx.x % 32); }

  /// If any result is not finite, this leaves the sides as they were and returns false.
  template <std::size_t N>
  __device__ __forceinline__ bool try_multiplying(std::array<side, N>& given, int rows) {
    std::array<side, N> sides = given;
    std::array<T, N> solved{};
    // This points to where the column's row 0 would be, which is an earlier column's element.
    const T* column = packed_;
#pragma unroll
    for (int slot = 0; slot < size / 32; ++slot) {
      const inverse own = inverses_[32 * slot + lane()];
#pragma unroll 1
      for (int first = 0; first < min(rows - 32 * slot, 32); first += 4) {
#pragma unroll
        for (int step = 0; step < 4; ++step) {
          const int holder = first + step;
          const auto factors = run_of<T, size / 32>([&](int s) { return s < slot ? T{} : column[32 * s + lane()]; });
#pragma unroll
          for (std::size_t i = 0; i < N; ++i) {
            solved[i] = broadcast_among_32(own.times(sides[i][slot]), holder);
#pragma unroll
            for (int s = 0; s < size / 32; ++s) {
              if (s > slot || (s == slot && lane() > holder)) sides[i][s] -= factors[s] * solved[i];
            }
          }
          column += size - 1 - (32 * slot + holder);
        }
      }
#pragma unroll
      for (side& values : sides) values[slot] = own.times(values[slot]);
    }

    // An infinity or a NaN reaches every later row, and so the last.
    T probe = 0;
#pragma unroll
    for (const T last : solved) probe += last * 0;
    if (warp_size() > 32) probe += exchange(probe, 32);
    if (probe == 0) given = sides;
    return probe == 0;
  }

  /// The zeros outside the band take no part.
  template <std::size_t N>
  __device__ __forceinline__ void divide(std::array<side, N>& sides, int rows, int diagonals_below) {
#pragma unroll
    for (int slot = 0; slot < size / 32; ++slot) {
#pragma unroll 1
      for (int row = 32 * slot; row < min(rows, 32 * slot + 32); ++row) {
#pragma unroll
        for (side& values : sides) {
          const T solved = quotient(broadcast_among_32(values[slot], row % 32), at(row, row));
          if (lane() == row % 32) values[slot] = solved;
#pragma unroll
          for (int s = slot; s < size / 32; ++s) {
            const int below = 32 * s + lane() - row;
            if (below > 0 && below <= diagonals_below) values[s] -= at(row + below, row) * solved;
          }
        }
      }
    }
  }

  __device__ T& at(int i, int j) { return packed_[i + j * size - j * (j + 1) / 2]; }

  T packed_[size * (size + 1) / 2];
  inverse inverses_[is_complex_number<T> ? 1 : size];
};

}  // namespace gantry::detail
