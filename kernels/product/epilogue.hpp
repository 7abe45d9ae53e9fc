// From sums to outputs, for every main loop but the wide one:
//
//   output = activation(alpha left_scale right_scale sum + beta output + bias) / output_scale + output_zero_point
//
// A thread finishes a run down one column, and neighbouring threads take neighbouring columns, so their accesses
// coalesce at any alignment. Few warps run this at a time, at some 4 clocks an instruction, so whatever can be is
// decided once a tile or once a run.
#pragma once

#include "kernels/core/activation.hpp"
#include "kernels/product/tile_order.hpp"

namespace gantry::detail {

/// Unsigned, since they may wrap around before the zero points are taken off. The plan sees that they then fit an s32.
using integer_sum = std::uint32_t;

constexpr float as_float(float sum) { return sum; }
constexpr float as_float(integer_sum sum) { return static_cast<float>(static_cast<std::int32_t>(sum)); }

constexpr integer_sum saturated(std::int64_t wide) {
  const auto low = static_cast<std::int32_t>(wide), high = static_cast<std::int32_t>(wide >> 32);
  return high == low >> 31 ? low : (high >> 31) ^ INT32_MAX;
}

/// What a row or a column brings to its outputs.
struct line_terms {
  float scale, bias;
  integer_sum zero_point, sum;
};

class epilogue {
 public:
  __device__ epilogue(const product& problem, std::uint32_t batch)
      : problem_(problem),
        batch_(batch),
        first_output_(problem.output.first_of(problem.batches, batch)),
        alpha_(problem.alpha.get()),
        beta_(problem.beta.get()),
        subtracts_zero_points_(problem.left.line_sums.exists() || problem.right.line_sums.exists()),
        is_exact_(problem.output.type == data_type::s32 && problem.is_plain() &&
                  (alpha_ == 1 || problem.blends_integers)),
        has_addends_(beta_ != 0 || problem.bias.row_stride != 0) {}

  [[nodiscard]] __device__ bool has_row_terms() const {
    return subtracts_zero_points_ || problem_.left.scales.exists();
  }

  /// Of N rows, or N columns. One that is past the edge gets the last one's.
  template <std::size_t N, class LineAt>
  [[nodiscard]] __device__ __forceinline__ std::array<line_terms, N> terms_of(bool are_rows, LineAt line_at) const {
    const product_operand& operand = are_rows ? problem_.left : problem_.right;
    const auto load = [&](const matrix_view& view, std::int64_t stride) {
      const std::int64_t first = view.offset_of(problem_.batches, batch_);
      return load_codes<N>(view.data, view.type,
                           [&](int i) { return first + min(line_at(i), operand.lines - 1) * stride; });
    };
    const bool has_scales = operand.scales.exists() && !operand.is_packed();
    const bool has_bias = !are_rows && problem_.bias.exists() && problem_.bias.row_stride == 0;
    const bool has_zero_points = subtracts_zero_points_ && operand.zero_points.exists();

    // Every load is under way before the first is looked at.
    code_run<N> scale_codes{}, bias_codes{}, zero_point_codes{}, sums{};
    if (has_scales) scale_codes = load(operand.scales, operand.scales.row_stride);
    if (has_bias) bias_codes = load(problem_.bias, problem_.bias.column_stride);
    if (has_zero_points) zero_point_codes = load(operand.zero_points, operand.zero_points.row_stride);
    if (operand.line_sums.exists()) sums = load(operand.line_sums, 1);

    auto scales = run_of<float, N>([](int) { return 1.0f; }), biases = run_of<float, N>([](int) { return -0.0f; });
    if (has_scales) scales = widen_scales(operand.scales.type, scale_codes);
    if (has_bias) biases = widen_scales(problem_.bias.type, bias_codes);
    return run_of<line_terms, N>([&](int i) -> line_terms {
      const integer_sum zero_point = has_zero_points ? integer_of(operand.zero_points.type, zero_point_codes[i]) : 0;
      if (are_rows) return {scales[i], 0, zero_point, sums[i]};
      return {alpha_ * scales[i], biases[i], zero_point, sums[i] - static_cast<integer_sum>(problem_.k) * zero_point};
    });
  }

  /// The sums of N rows from `row` on, of which only those inside the output are stored. `of_row(i)` gives a row's
  /// terms.
  template <class Sum, std::size_t N, class RowTerms>
  __device__ __forceinline__ void finish(std::array<Sum, N> sums, std::int64_t row, std::int64_t column,
                                         const line_terms& of_column, RowTerms of_row) const {
    const matrix_view& output = problem_.output;
    const int count =
        column < problem_.right.lines ? static_cast<int>(min(problem_.left.lines - row, std::int64_t{N})) : 0;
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
      if (problem_.blends_integers) {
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
    if (alpha_ == 0) values = {};  // Even of a NaN.
    if (problem_.left.scales.exists()) values = run_of<float, N>([&](int i) { return values[i] * of_row(i).scale; });
    values = run_of<float, N>([&](int i) { return values[i] * of_column.scale + of_column.bias; });
    if (has_addends_ && count > 0) add_matrices(values, row, column, count);
    values = activated(problem_.activation, values);
    if (problem_.output_scale != 1) values = divided(values, problem_.output_scale);
    if (problem_.output_zero_point != 0)
      values = run_of<float, N>([&](int i) { return values[i] + problem_.output_zero_point; });
    store(narrow(output.type, values));
  }

 private:
  /// The old output, and a bias that differs from row to row. The loop stays rolled, for the size of the code.
  template <std::size_t N>
  __device__ __forceinline__ void add_matrices(std::array<float, N>& values, std::int64_t row, std::int64_t column,
                                               int count) const {
#pragma unroll 1
    for (int term = 0; term < 2; ++term) {
      const matrix_view& view = term == 0 ? problem_.output : problem_.bias;
      const float weight = term == 0 ? beta_ : view.row_stride != 0 ? 1.0f : 0.0f;
      if (weight == 0) continue;
      const std::int64_t first = (term == 0 ? first_output_ : view.offset_of(problem_.batches, batch_)) +
                                 row * view.row_stride + column * view.column_stride;
      const auto codes =
          load_codes<N>(view.data, view.type, [&](int i) { return first + min(i, count - 1) * view.row_stride; });
      const auto addends = widen_scales(view.type, codes);
      values = run_of<float, N>([&](int i) { return values[i] + weight * addends[i]; });
    }
  }

  const product& problem_;
  std::uint32_t batch_;
  std::int64_t first_output_;
  float alpha_, beta_;
  bool subtracts_zero_points_, is_exact_, has_addends_;
};

}  // namespace gantry::detail
