// One accessor for full, banded and packed storage, and for symmetric, Hermitian and triangular matrices in them.
//
// In each of Netlib's storages, a column's elements are contiguous and the stored diagonals form a range. The storages
// differ only in where a column starts.
#pragma once

#include <cstdint>

#include "kernels/blas/operands.hpp"
#include "kernels/core/numbers.hpp"

namespace gantry::detail {

/// What stands where nothing is stored, and what the stored diagonal means.
enum class structure : std::uint8_t { plain, unit_diagonal, symmetric, hermitian };

struct stored_matrix {
  void* data = nullptr;
  std::int64_t rows = 0, columns = 0;
  std::int64_t below = 0, above = 0;  ///< These count the stored diagonals on each side of the main one.

  // Row 0 of column j would lie at origin + j stride + growth j (j + 1) / 2.
  std::int64_t origin = 0, stride = 0;
  int growth = 0;

  structure kind = structure::plain;
  batch_steps batches{};

#if GANTRY_COMPILES_KERNELS
  [[nodiscard]] __device__ stored_matrix in_batch(std::int64_t batch, element_type type) const {
    stored_matrix own = *this;
    if (data != nullptr) own.origin += batches.at(batch, type);
    return own;
  }
#endif

  [[nodiscard]] constexpr bool is_mirrored() const { return kind >= structure::symmetric; }

  [[nodiscard]] constexpr bool holds(std::int64_t i, std::int64_t j) const {
    return i < rows && j < columns && i - j <= below && j - i <= above;
  }

  [[nodiscard]] constexpr std::int64_t start_of(std::int64_t j) const {
    return origin + j * stride + (growth * j * (j + 1) >> 1);
  }

  template <class T>
  [[nodiscard]] constexpr T& place(std::int64_t i, std::int64_t j) const {
    return static_cast<T*>(data)[start_of(j) + i];
  }

  /// Returns the value that a stored element stands for.
  template <class T>
  [[nodiscard]] constexpr T meaning_of(T stored, bool is_on_diagonal) const {
    if (is_on_diagonal && kind == structure::unit_diagonal) return number<T>(1);
    return is_on_diagonal && kind == structure::hermitian ? number<T>(real_part(stored)) : stored;
  }

  /// Returns any element. Past the edges it is 0, except on a unit diagonal.
  template <class T>
  [[nodiscard]] constexpr T at(std::int64_t i, std::int64_t j) const {
    const bool is_reflected = is_mirrored() && !holds(i, j);
    const std::int64_t row = is_reflected ? j : i, column = is_reflected ? i : j;
    const T stored = holds(row, column) ? place<T>(row, column) : T{};
    return conjugate_if(is_reflected && kind == structure::hermitian, meaning_of(stored, i == j));
  }
};

}  // namespace gantry::detail
