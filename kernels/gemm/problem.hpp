// A batch of GEMMs, as every scheduler, loader, main loop and epilogue sees it:
//
//   output[row, column] = alpha (the sum over k of left[row, k] right[column, k]) + beta output[row, column]
//
// So the left operand is M by K and the right one is N by K, whichever way they lie in memory. What only some parts
// need, such as scales or the windows of a convolution, is in description.hpp.
#pragma once

#include <gantry/core/tensor.hpp>

#include "kernels/core/coefficient.hpp"
#include "kernels/core/pointer_list.hpp"

namespace gantry::detail {

inline constexpr int max_batch_rank = max_rank - 2;

/// The limit on the batches, and on the tiles of all batches together.
inline constexpr std::int64_t max_tiles = std::int64_t{1} << 30;

struct batch_shape {
  int rank = 0;
  std::uint32_t extents[max_batch_rank] = {};  ///< The fastest axis comes first.

  [[nodiscard]] constexpr std::int64_t count() const {
    std::int64_t all = 1;
    for (int axis = 0; axis < rank; ++axis) all *= extents[axis];
    return all;
  }
};

/// A matrix for each batch. Strides count elements, and a stride of 0 broadcasts. If it has no type, the operand is
/// absent.
struct matrix_view {
  void* data = nullptr;
  element_type type;
  std::int64_t row_stride = 0, column_stride = 0;
  std::int64_t batch_strides[max_batch_rank] = {};
  /// An array of pointers can replace those strides, for the values and the output of a single batch axis.
  pointer_list list;

  [[nodiscard]] constexpr bool exists() const { return type.bits != 0; }

  /// Moves the start forward. For a 4-bit type, the count must be even.
  void skip(std::int64_t elements) {
    if (data != nullptr) data = static_cast<std::byte*>(data) + elements * type.bits / 8;
  }

  [[nodiscard]] __device__ std::int64_t offset_of(const batch_shape& batches, std::uint32_t batch) const {
    std::int64_t offset = 0;
#pragma unroll 1
    for (int axis = 0; axis < batches.rank; ++axis) {
      const std::uint32_t outer = axis + 1 < batches.rank ? batch / batches.extents[axis] : 0;
      offset += (batch - outer * batches.extents[axis]) * batch_strides[axis];
      batch = outer;
    }
    return offset;
  }

#if GANTRY_COMPILES_KERNELS
  /// Returns the batch's offset for a view that may have a list.
  [[nodiscard]] __device__ std::int64_t first_of(const batch_shape& batches, std::uint32_t batch) const {
    return list.exists() ? list.offset_of(batch, type) : offset_of(batches, batch);
  }
#endif
};

struct gemm_operand {
  std::int64_t rows = 0;
  matrix_view values;

  /// Its values should leave L2 as soon as they have been read, so that they do not evict anything useful.
  bool is_streamed = false;

  bool conjugates = false;

  /// Its values are weights of 4 or 8 bits beside 16-bit activations, and take that type before they are multiplied.
  bool is_dequantised = false;
};

struct gemm_problem {
  batch_shape batches;
  std::int64_t k = 0;

  /// If this is set, the first batch axis counts parts of K, each with an output of its own. It is a multiple of 128,
  /// or of 16 for types of more than 32 bits.
  std::int64_t part_depth = 0;

  gemm_operand left, right;  ///< Only the right one can be dequantised.
  matrix_view output;
  coefficient alpha{1}, beta{0};
  bool allows_tf32 = false, accumulates_fast = false;

  [[nodiscard]] constexpr std::int64_t m() const { return left.rows; }
  [[nodiscard]] constexpr std::int64_t n() const { return right.rows; }

  /// The length of K that one output sums.
  [[nodiscard]] constexpr std::int64_t depth() const { return part_depth > 0 ? part_depth : k; }

  [[nodiscard]] constexpr int part_of(std::uint32_t batch) const {
    return part_depth > 0 ? static_cast<int>(batch % batches.extents[0]) : 0;
  }

  [[nodiscard]] constexpr bool sums_integers() const { return is_integer(left.values.type); }
};

/// How an operand's values lie, for a loop that moves 16 aligned bytes at a time.
enum class arrangement { along_k, across_k, scattered };

/// A null pointer counts as aligned, which is how a plan sees it. The pointers in a list do not, because the host
/// cannot see them.
inline arrangement arrangement_of(const gemm_operand& operand) {
  const matrix_view& values = operand.values;
  const auto is_aligned = [&](std::int64_t stride) { return stride >= 0 && stride % values.type.per_pack() == 0; };
  bool starts_aligned = !values.list.exists() && reinterpret_cast<std::uintptr_t>(values.data) % 16 == 0;
  for (const std::int64_t stride : values.batch_strides) starts_aligned &= is_aligned(stride);
  if (!starts_aligned) return arrangement::scattered;

  const bool are_rows_aligned = operand.rows == 1 || (values.row_stride > 0 && is_aligned(values.row_stride));
  if (values.column_stride == 1 && are_rows_aligned) return arrangement::along_k;
  const bool is_across = values.row_stride == 1 && values.column_stride > 0 && is_aligned(values.column_stride);
  return is_across ? arrangement::across_k : arrangement::scattered;
}

/// Whether neighbouring threads should read along k, however the operand is aligned.
inline bool follows_k(const gemm_operand& operand) {
  const arrangement found = arrangement_of(operand);
  return found == arrangement::scattered ? operand.values.column_stride == 1 : found == arrangement::along_k;
}

}  // namespace gantry::detail
