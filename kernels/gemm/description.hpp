// All that an operation may ask of a GEMM: the common problem, and beside it the arguments of single parts.
#pragma once

#include <gantry/dnn/activation.hpp>

#include "kernels/gemm/grouped/groups.hpp"
#include "kernels/gemm/loaders/im2col.hpp"
#include "kernels/gemm/problem.hpp"

namespace gantry::detail {

/// An operand's stored values stand for (value - zero point) scale.
struct operand_quantization {
  /// For dequantised values these have a column for each block of K, and the main loop applies them. Otherwise they
  /// have one column, and the epilogue applies them to the sums.
  matrix_view scales, zero_points;
  std::int64_t block_size = 32;

  /// The sum of each row's values. Where it exists, the epilogue still has to subtract the other operand's zero points.
  matrix_view row_sums;
};

struct gemm_quantization {
  operand_quantization left, right;
};

/// For the wgmma kernel alone: f32 scales of 8-bit floats, with a column for each block of K. The left operand's have a
/// row for each of its own, and the right one's a row for each block of its rows.
struct gemm_block_scales {
  static constexpr int size = 128;

  matrix_view left, right;

  [[nodiscard]] constexpr bool exist() const { return left.exists(); }
};

/// What the epilogue applies after alpha and beta.
struct gemm_fusion {
  matrix_view bias;
  dnn::activation_function activation = dnn::activation_function::none;
  float output_scale = 1, output_zero_point = 0;
  bool blends_integers = false;  ///< alpha and beta are s32, like the output. The result is exact, or it saturates.
};

/// A part of a matrix, including its diagonal. In the upper triangle, no column's index is less than its row's.
enum class triangle : std::uint8_t { both, upper, lower };

constexpr triangle transposed(triangle part) {
  return part == triangle::both ? part : part == triangle::upper ? triangle::lower : triangle::upper;
}

struct gemm_triangles {
  /// Where each operand is not zero. A scheduler may skip the rest, but the zeros must still be stored.
  triangle left = triangle::both, right = triangle::both;
  triangle written = triangle::both;  ///< The part of the output that is read and written.
  bool is_hermitian = false;          ///< The output's diagonal counts as real.
};

/// Which operand of an implicit GEMM is the windows of a convolution. Its values are then the images, and its strides
/// only say which way the windows lie. If it lies along K, each window is a row. Otherwise each is a place along K.
enum class windowed_side : std::uint8_t { none, left, right };

/// For the wgmma kernel alone: the output's rows are the pixels of these images, which are not evenly spaced.
struct pixel_rows {
  int images = 0;
  divisor by_height, by_width;
  std::int64_t image_stride = 0, height_stride = 0, width_stride = 0;

  [[nodiscard]] constexpr bool exists() const { return images > 0; }
};

/// For the wgmma kernel alone: each batch sums only some of the windows' taps, and each of those meets any tap of the
/// other operand. So all the phases of a strided backward are one launch, and read the weights as they lie.
struct tap_lists {
  static constexpr int most_batches = 16, most_taps = 49, widest = 16;

  struct tap {
    std::uint8_t down : 4, across : 4;  ///< From the window's corner.
    std::uint8_t of_weights;
  };

  std::int64_t weights_stride = 0;  ///< From one tap of the other operand to the next.
  std::uint8_t count = 0, firsts[most_batches + 1] = {};
  tap taps[most_taps] = {};

  [[nodiscard]] constexpr bool exist() const { return count > 0; }
  [[nodiscard]] constexpr int count_in(std::uint32_t batch) const { return firsts[batch + 1] - firsts[batch]; }
};

struct gemm_description : gemm_problem {
  windowed_side windowed = windowed_side::none;
  gemm_triangles triangles;
  gemm_fusion fusion;
  gemm_quantization quantization;
  im2col_view im2col;
  pixel_rows output_pixels;
  bool has_padded_output = false;  ///< Each row may be written up to its next 16 bytes.
  tap_lists taps;
  gemm_block_scales block_scales;
  gemm_groups groups;

  [[nodiscard]] constexpr bool has_windows() const { return windowed != windowed_side::none; }

  // In the next three, `operand` is this object's own `left` or `right`.
  [[nodiscard]] constexpr bool is_windowed(const gemm_operand& operand) const {
    return windowed == (&operand == &left ? windowed_side::left : windowed_side::right);
  }
  [[nodiscard]] constexpr const operand_quantization& quantization_of(const gemm_operand& operand) const {
    return &operand == &left ? quantization.left : quantization.right;
  }
  [[nodiscard]] operand_quantization& quantization_of(const gemm_operand& operand) {
    return &operand == &left ? quantization.left : quantization.right;
  }

  /// Whether the epilogue has only alpha and beta to apply.
  [[nodiscard]] constexpr bool is_plain() const {
    const bool has_scales =
        quantization.left.scales.exists() || (quantization.right.scales.exists() && !right.is_dequantised);
    return !has_scales && !fusion.bias.exists() && fusion.activation == dnn::activation_function::none &&
           fusion.output_scale == 1 && fusion.output_zero_point == 0;
  }

  /// Swaps the operands, so that the GEMM computes the same output as its transpose.
  void transpose() {
    std::swap(left, right);
    std::swap(quantization.left, quantization.right);
    std::swap(triangles.left, triangles.right);
    triangles.written = transposed(triangles.written);
    has_padded_output = false;
    if (has_windows()) windowed = windowed == windowed_side::left ? windowed_side::right : windowed_side::left;
    for (matrix_view* view : {&output, &fusion.bias}) std::swap(view->row_stride, view->column_stride);
  }
};

}  // namespace gantry::detail
