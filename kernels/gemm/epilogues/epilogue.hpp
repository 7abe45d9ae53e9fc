// Turns sums into outputs, for every main loop except the f64 one:
//   output = activation(alpha left_scale right_scale sum + beta output + bias) / output_scale + output_zero_point
//
// A thread finishes a run of rows in one column, and neighbouring threads take neighbouring columns, so their accesses
// coalesce at any alignment. Few warps run this at a time, at about 4 clocks for each instruction. So every decision is
// made once for a tile or a run, and not for each element.
#pragma once

#include "kernels/core/activation.hpp"
#include "kernels/gemm/description.hpp"
#include "kernels/gemm/schedulers/tile_order.hpp"

namespace gantry::detail {

/// Integer sums are unsigned, because they may wrap around before the zero points are subtracted. The plan ensures that
/// they then fit an s32.
using integer_sum = std::uint32_t;

constexpr float as_float(float sum) { return sum; }
constexpr float as_float(integer_sum sum) { return static_cast<float>(static_cast<std::int32_t>(sum)); }

constexpr integer_sum saturated(std::int64_t wide) {
  const auto low = static_cast<std::int32_t>(wide), high = static_cast<std::int32_t>(wide >> 32);
  return high == low >> 31 ? low : (high >> 31) ^ INT32_MAX;
}

/// The scale, bias, zero point and sum that belong to one row or one column of the output.
struct epilogue_terms {
  float scale, bias;
  integer_sum zero_point, sum;
};

class epilogue {
 public:
  __device__ epilogue(const gemm_description& problem, std::uint32_t batch)
      : problem_(problem),
        batch_(batch),
        first_output_(problem.output.first_of(problem.batches, batch)),
        alpha_(problem.alpha.get()),
        beta_(problem.beta.get()),
        subtracts_zero_points_(problem.quantization.left.row_sums.exists() ||
                               problem.quantization.right.row_sums.exists()),
        is_exact_(problem.output.type == data_type::s32 && problem.is_plain() &&
                  (alpha_ == 1 || problem.fusion.blends_integers)),
        has_addends_(beta_ != 0 || problem.fusion.bias.row_stride != 0) {}

  [[nodiscard]] __device__ bool has_row_terms() const {
    return subtracts_zero_points_ || problem_.quantization.left.scales.exists();
  }

  /// Whether f32 sums only take their column's terms, and are then rounded to 16 bits.
  [[nodiscard]] __device__ bool is_simple() const {
    const gemm_fusion& fusion = problem_.fusion;
    return problem_.output.type.has_bits(16) && !has_row_terms() && !has_addends_ && alpha_ != 0 &&
           fusion.activation == dnn::activation_function::none && fusion.output_scale == 1;
  }

  /// Does what finish() does for such sums, in a third of its instructions. It stores the first `count`.
  template <std::size_t N>
  __device__ __forceinline__ void finish_simply(const std::array<float, N>& sums, int count, std::int64_t row,
                                                std::int64_t column, const epilogue_terms& of_column) const {
    const matrix_view& output = problem_.output;
    const auto values = run_of<float, N>([&](int i) { return sums[i] * of_column.scale + of_column.bias; });
    store_codes(
        output.data, data_type::f16, first_output_ + row * output.row_stride + column * output.column_stride,
        output.row_stride, count,
        output.type == data_type::bf16 ? narrow_each<data_type::bf16>(values) : narrow_each<data_type::f16>(values));
  }

  /// Loads the terms of N rows, or of N columns. One that is past the edge gets the terms of the last.
  template <std::size_t N, class LineAt>
  [[nodiscard]] __device__ __forceinline__ std::array<epilogue_terms, N> terms_of(bool are_rows,
                                                                                  LineAt index_at) const {
    const gemm_operand& operand = are_rows ? problem_.left : problem_.right;
    const operand_quantization& factors = problem_.quantization_of(operand);
    const auto lines = run_of<std::int64_t, N>([&](int i) { return min(index_at(i), operand.rows - 1); });
    const auto offsets_in = [&](const matrix_view& view, std::int64_t stride) {
      return [&lines, stride, first = view.offset_of(problem_.batches, batch_)](int i) {
        return first + lines[i] * stride;
      };
    };
    const auto load = [&](const matrix_view& view, element_type type, std::int64_t stride) {
      return load_whole_codes<N>(view.data, type, offsets_in(view, stride));
    };
    const bool has_scales = factors.scales.exists() && !operand.is_dequantised;
    const bool has_bias = !are_rows && problem_.fusion.bias.exists() && problem_.fusion.bias.row_stride == 0;
    const bool has_zero_points = subtracts_zero_points_ && factors.zero_points.exists();

    // Every load is under way before the first is looked at.
    code_run<N> scale_codes{}, bias_codes{}, zero_point_codes{}, sums{};
    const matrix_view &bias = problem_.fusion.bias, &zero_points = factors.zero_points;
    if (has_scales) scale_codes = load(factors.scales, factors.scales.type, factors.scales.row_stride);
    if (has_bias) bias_codes = load(bias, bias.type, bias.column_stride);
    if (has_zero_points)
      zero_point_codes =
          load_codes<N>(zero_points.data, zero_points.type, offsets_in(zero_points, zero_points.row_stride));
    if (factors.row_sums.exists()) sums = load(factors.row_sums, data_type::s32, 1);

    auto scales = run_of<float, N>([](int) { return 1.0f; }), biases = run_of<float, N>([](int) { return -0.0f; });
    if (has_scales) scales = widen_scales(factors.scales.type, scale_codes);
    if (has_bias) biases = widen_working(bias.type, bias_codes);
    return run_of<epilogue_terms, N>([&](int i) -> epilogue_terms {
      const integer_sum zero_point = has_zero_points ? integer_of(zero_points.type, zero_point_codes[i]) : 0;
      if (are_rows) return {scales[i], 0, zero_point, sums[i]};
      return {alpha_ * scales[i], biases[i], zero_point, sums[i] - static_cast<integer_sum>(problem_.k) * zero_point};
    });
  }

  /// Finishes the sums of N rows from `row` on, and stores those that lie inside the output. `of_row(i)` gives a row's
  /// terms.
  template <class Sum, std::size_t N, class RowTerms>
  __device__ __forceinline__ void finish(std::array<Sum, N> sums, std::int64_t row, std::int64_t column,
                                         const epilogue_terms& of_column, RowTerms of_row) const {
    const matrix_view& output = problem_.output;
    const int count = column < problem_.n() ? static_cast<int>(min(problem_.m() - row, std::int64_t{N})) : 0;
    const std::int64_t first = first_output_ + row * output.row_stride + column * output.column_stride;
    const auto store = [&](const code_run<N>& codes) {
      store_codes(output.data, output.type, first, output.row_stride, count, codes);
    };

    if constexpr (std::is_same_v<Sum, integer_sum>) {
      // The sum of (a - za) (b - zb) is that of a b, less za times that of (b - zb), less zb times that of a.
      if (subtracts_zero_points_) {
        sums = run_of<Sum, N>([&](int i) {
          return sums[i] - of_row(i).zero_point * of_column.sum - of_column.zero_point * of_row(i).sum;
        });
      }
      if (problem_.fusion.blends_integers) {
        const auto alpha = problem_.alpha.get<std::int32_t>(), beta = problem_.beta.get<std::int32_t>();
        const std::int32_t* old = static_cast<const std::int32_t*>(output.data) + first;
        sums = run_of<Sum, N>([&](int i) {
          const std::int32_t kept = beta != 0 && i < count ? old[i * output.row_stride] : 0;
          return saturated(std::int64_t{alpha} * static_cast<std::int32_t>(sums[i]) + std::int64_t{beta} * kept);
        });
      }
      if (is_exact_) return store(sums);
    }

    auto values = run_of<float, N>([&](int i) { return as_float(sums[i]); });
    if (alpha_ == 0) values = {};  // This discards even a NaN.
    if (problem_.quantization.left.scales.exists())
      values = run_of<float, N>([&](int i) { return values[i] * of_row(i).scale; });
    values = run_of<float, N>([&](int i) { return values[i] * of_column.scale + of_column.bias; });
    if (has_addends_ && count > 0) add_matrices(values, row, column, count);
    values = activated(problem_.fusion.activation, values);
    if (problem_.fusion.output_scale != 1) values = divided(values, problem_.fusion.output_scale);
    if (problem_.fusion.output_zero_point != 0)
      values = run_of<float, N>([&](int i) { return values[i] + problem_.fusion.output_zero_point; });
    store(narrow_output(output.type, values));
  }

 private:
  /// Adds the old output, and a bias that differs from row to row. The loop stays rolled to keep the code small.
  template <std::size_t N>
  __device__ __forceinline__ void add_matrices(std::array<float, N>& values, std::int64_t row, std::int64_t column,
                                               int count) const {
#pragma unroll 1
    for (int term = 0; term < 2; ++term) {
      const matrix_view& view = term == 0 ? problem_.output : problem_.fusion.bias;
      const float weight = term == 0 ? beta_ : view.row_stride != 0 ? 1.0f : 0.0f;
      if (weight == 0) continue;
      const std::int64_t first = (term == 0 ? first_output_ : view.offset_of(problem_.batches, batch_)) +
                                 row * view.row_stride + column * view.column_stride;
      const auto addends =
          load_working<N>(view.data, view.type, [&](int i) { return first + min(i, count - 1) * view.row_stride; });
      values = run_of<float, N>([&](int i) { return values[i] + weight * addends[i]; });
    }
  }

  const gemm_description& problem_;
  std::uint32_t batch_;
  std::int64_t first_output_;
  float alpha_, beta_;
  bool subtracts_zero_points_, is_exact_, has_addends_;
};

}  // namespace gantry::detail
