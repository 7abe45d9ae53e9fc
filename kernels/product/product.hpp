// A batch of matrix products, as every main loop takes it. GEMM, MatMul and convolution come down to this:
//
//   output[row, column] = finish(the sum over k of left[row, k] right[column, k])
//
// Both operands are thus lines along k, whichever way they lie in memory. epilogue.hpp has `finish`.
#pragma once

#include <gantry/core/tensor.hpp>
#include <gantry/dnn/activation.hpp>

#include "kernels/core/coefficient.hpp"
#include "kernels/core/pointer_list.hpp"
#include "kernels/product/window_view.hpp"

namespace gantry::detail {

inline constexpr int max_batch_rank = max_rank - 2;

/// Of batches, and of tiles over all batches.
inline constexpr std::int64_t max_tiles = std::int64_t{1} << 30;

struct batch_shape {
  int rank = 0;
  std::uint32_t extents[max_batch_rank] = {};  ///< Fastest first.

  [[nodiscard]] constexpr std::int64_t count() const {
    std::int64_t product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= extents[axis];
    return product;
  }
};

/// A matrix for each batch. Strides count elements, and 0 broadcasts. Without a type, there is no such operand.
struct matrix_view {
  void* data = nullptr;
  element_type type;
  std::int64_t row_stride = 0, column_stride = 0;
  std::int64_t batch_strides[max_batch_rank] = {};
  pointer_list list;  ///< In place of those strides, for the values and the output of one axis of batches.

  [[nodiscard]] constexpr bool exists() const { return type.bits != 0; }

  /// Moves the start on. Of a 4-bit type, the count must be even.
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
  /// The same, for a view that may have a list.
  [[nodiscard]] __device__ std::int64_t first_of(const batch_shape& batches, std::uint32_t batch) const {
    return list.exists() ? list.offset_of(batch, type) : offset_of(batches, batch);
  }
#endif
};

/// A part of a matrix, with its diagonal. In the upper one, no column is less than its row.
enum class triangle : std::uint8_t { both, upper, lower };

/// In each of its views a row is a line, and a column is a place along k.
struct product_operand {
  std::int64_t lines = 0;
  matrix_view values;

  // Those of 4-bit values have a column for each block of k, and are applied as the values are read. The others have
  // one column, and are applied to the sums.
  matrix_view scales, zero_points;
  std::int64_t block_size = 32;

  /// Of each line's values. Where it exists, the other operand's zero points have yet to be subtracted.
  matrix_view line_sums;

  /// Its values are then the images of the product's `windows`, and their strides only say which way those lie: along
  /// k, each window is a line, and across k, a place along k.
  bool is_windowed = false;

  /// Its values should leave L2 first once they are read, and not push out what could be of use.
  bool is_streamed = false;

  bool conjugates = false;
  triangle nonzero = triangle::both;  ///< A loop may pass over the rest, which must be stored all the same.

  [[nodiscard]] constexpr bool is_packed() const { return values.type.bits == 4; }
};

struct product {
  batch_shape batches;
  std::int64_t k = 0;

  /// With this, the first batch axis counts parts of k, each with an output of its own. It is a multiple of 128.
  std::int64_t part_depth = 0;

  product_operand left, right;  ///< Only the right one can have 4 bits.
  matrix_view output, bias;

  coefficient alpha{1}, beta{0};
  dnn::activation_function activation = dnn::activation_function::none;
  float output_scale = 1, output_zero_point = 0;

  bool allows_tf32 = false, accumulates_fast = false;
  bool blends_integers = false;       ///< alpha and beta are s32, like the output. The result is exact, or saturates.
  triangle written = triangle::both;  ///< Of the output.
  bool is_hermitian = false;          ///< The output's diagonal is read and written as real.

  window_view windows;

  [[nodiscard]] constexpr bool has_windows() const { return left.is_windowed || right.is_windowed; }

  /// The most of k that one output sums.
  [[nodiscard]] constexpr std::int64_t depth() const { return part_depth > 0 ? part_depth : k; }

  [[nodiscard]] constexpr int part_of(std::uint32_t batch) const {
    return part_depth > 0 ? static_cast<int>(batch % batches.extents[0]) : 0;
  }

  [[nodiscard]] constexpr bool sums_integers() const { return is_integer(left.values.type); }

  /// Whether `finish` comes to no more than alpha and beta.
  [[nodiscard]] constexpr bool is_plain() const {
    const bool has_scales = left.scales.exists() || (right.scales.exists() && !right.is_packed());
    return !has_scales && !bias.exists() && activation == dnn::activation_function::none && output_scale == 1 &&
           output_zero_point == 0;
  }
};

/// How an operand's values lie, for a loop that moves 16 aligned bytes at a time.
enum class arrangement { along_k, across_k, scattered };

/// A null pointer counts as aligned, which is how a plan sees it. Those of a list, which the host cannot see, do not.
inline arrangement arrangement_of(const product_operand& operand) {
  const matrix_view& values = operand.values;
  const auto is_aligned = [&](std::int64_t stride) { return stride >= 0 && stride % values.type.per_pack() == 0; };
  bool starts_aligned = !values.list.exists() && reinterpret_cast<std::uintptr_t>(values.data) % 16 == 0;
  for (const std::int64_t stride : values.batch_strides) starts_aligned &= is_aligned(stride);
  if (!starts_aligned) return arrangement::scattered;

  const bool are_lines_aligned = operand.lines == 1 || (values.row_stride > 0 && is_aligned(values.row_stride));
  if (values.column_stride == 1 && are_lines_aligned) return arrangement::along_k;
  const bool is_across = values.row_stride == 1 && values.column_stride > 0 && is_aligned(values.column_stride);
  return is_across ? arrangement::across_k : arrangement::scattered;
}

/// Whether neighbouring threads should read along k, however the operand is aligned.
inline bool follows_k(const product_operand& operand) {
  const arrangement found = arrangement_of(operand);
  return found == arrangement::scattered ? operand.values.column_stride == 1 : found == arrangement::along_k;
}

}  // namespace gantry::detail
