// The slow path of every attention kernel. A warp computes one row in f64, and never reads a key that is hidden from
// it.
//
// The fast paths multiply a hidden value by a weight of 0, and sum in f32. Where that goes wrong, it leaves an infinity
// or a NaN. So a row that ends finite is right. Any other row is called spoiled, and is computed again here.
#pragma once

#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/attention/problem.hpp"
#include "kernels/attention/softmax_state.hpp"
#include "kernels/core/access.hpp"

namespace gantry::detail {

/// Only a cache may have 8 bits.
template <std::size_t N, bool IsCache, class ColumnAt>
__device__ __forceinline__ std::array<float, N> elements_of(const matrix_view& view, std::int64_t row_start,
                                                            ColumnAt column_at) {
  const auto offset_of = [&](int i) { return row_start + column_at(i) * view.column_stride; };
  if (IsCache && view.type.has_bits(8))
    return widen_f8(view.type, load_whole_codes<N>(view.data, data_type::u8, offset_of));
  return load_working<N>(view.data, view.type, offset_of);
}

template <bool IsCache = false>
__device__ __forceinline__ float element_of(const matrix_view& view, std::int64_t row_start, int column) {
  return elements_of<1, IsCache>(view, row_start, [&](int) { return column; })[0];
}

template <std::size_t N>
__device__ __forceinline__ std::array<float, N> addends_of_truths(const code_run<N>& codes) {
  return run_of<float, N>([&](int i) { return codes[i] != 0 ? 0 : no_score; });
}

__device__ __forceinline__ float addend_of(const attention& problem, const query_place& at, int key) {
  const matrix_view& mask = problem.mask.addends;
  if (!mask.exists()) return 0;
  const code_run<1> code =
      load_whole_codes<1>(mask.data, mask.type, [&](int) { return start_of_row(mask, at) + key * mask.column_stride; });
  return (mask.type.has_bits(8) ? addends_of_truths(code) : widen_working(mask.type, code))[0];
}

/// Returns the product of a query's row of one tensor with a key's row of another.
__device__ __forceinline__ double exact_product(const attention& problem, const matrix_view& of_queries,
                                                const query_place& at, const matrix_view& of_keys, int key,
                                                int columns) {
  const std::int64_t query_row = start_of_row(of_queries, at);
  const std::int64_t key_row = problem.kv.row_of(of_keys, at.batch, problem.kv.head_of(at.head), key);
  double product = 0;
#pragma unroll 1
  for (int column = 0; column < columns; ++column)
    product += double{element_of(of_queries, query_row, column)} * element_of<true>(of_keys, key_row, column);
  return product;
}

/// A score in powers of 2, before any addend, and its derivative by the scaled product.
struct varied_score {
  double value, slope;
};

__device__ __forceinline__ varied_score exact_varied_score(const attention& problem, const mask_bounds& bounds,
                                                           const query_place& at, int key) {
  const attention_variant& variant = problem.variant;
  varied_score score{exact_product(problem, problem.query, at, problem.kv.key, key, problem.head_dim) * problem.scale,
                     1};
  if (variant.soft_cap > 0) {
    const double saturation = variant.saturation(static_cast<float>(score.value));
    score = {variant.soft_cap * saturation, 1 - saturation * saturation};
  }
  score.value -= variant.penalty(variant.slope_of(at.batch, at.head), bounds, at.position, key);
  return score;
}

/// Returns the base-2 logarithm of the key's weight, before the row maximum is subtracted.
__device__ __forceinline__ double exact_score(const attention& problem, const mask_bounds& bounds,
                                              const query_place& at, int key) {
  const float addend = addend_of(problem, at, key);
  if (addend == no_score) return no_score;
  if (problem.kv.lacks_page(at.batch, key)) return std::numeric_limits<double>::quiet_NaN();
  return exact_varied_score(problem, bounds, at, key).value + double{addend} * log2_e;
}

/// The query must be one that its batch writes.
__device__ __forceinline__ void store_log_sum_exp(const attention& problem, const query_place& at, float logarithm) {
  if (problem.log_sum_exp.data != nullptr)
    static_cast<float*>(problem.log_sum_exp.data)[start_of_row(problem.log_sum_exp, at)] = logarithm;
}

/// Every lane must call this. Each lane scores one of 32 keys, and then sums all their values in its own columns.
__device__ __forceinline__ void attend_exactly(const attention& problem, const query_place& at) {
  constexpr int own_columns = 4;
  const attention_variant& variant = problem.variant;
  const mask_bounds bounds = problem.bounds_of(at.batch);
  if (at.position >= bounds.stored_queries) return;
  const auto [key_start, key_end] = bounds.seen_by(at.position, at.position);
  const int lane = static_cast<int>(threadIdx.x) % warp_size();
  const std::uint32_t drawn = variant.drops() ? variant.draw_for(at) : 0;

#pragma unroll 1
  for (int first_column = 0; first_column < problem.value_dim; first_column += own_columns * warp_size()) {
    const auto column_of = [&](int i) { return first_column + i * warp_size() + lane; };
    double row_maximum = variant.sinks.exists() ? variant.sink_of(at.head) : no_score;
    double total = row_maximum == no_score ? 0 : 1, sums[own_columns] = {};
#pragma unroll 1
    for (int first_key = key_start; first_key < key_end && !std::isnan(total); first_key += 32) {
      const int own_key = first_key + lane % 32;
      const double score = own_key < key_end ? exact_score(problem, bounds, at, own_key) : no_score;
      const double new_maximum =
          fmax(row_maximum, warp_reduce(score, [](double a, double b) { return fmax(a, b); }, 32));
      const auto weight_of = [&](double of) {
        return of == no_score ? 0 : exp2f(static_cast<float>(of - new_maximum));
      };
      const float kept = weight_of(row_maximum), own_weight = weight_of(score);
      row_maximum = new_maximum;
      total = kept * total + warp_sum(double{own_weight}, 32);
      for (double& sum : sums) sum = kept == 0 ? 0 : kept * sum;
#pragma unroll 1
      for (int key = 0; key < 32; ++key) {
        const double weight = broadcast_among_32(variant.keeps(drawn, own_key) ? own_weight : 0, key);
        if (weight == 0) continue;
        const auto values = elements_of<own_columns, true>(
            problem.kv.value,
            problem.kv.row_of(problem.kv.value, at.batch, problem.kv.head_of(at.head), first_key + key),
            [&](int i) { return min(column_of(i), problem.value_dim - 1); });
#pragma unroll
        for (int i = 0; i < own_columns; ++i) sums[i] += weight * values[i];
      }
    }

    const double logarithm = (row_maximum + log2f(static_cast<float>(total))) * (1 / double{log2_e});
    if (lane == 0) store_log_sum_exp(problem, at, total == 0 ? no_score : static_cast<float>(logarithm));
    const matrix_view& output = problem.output;
    const double factor = variant.output_scale / total;
    const auto values =
        run_of<float, own_columns>([&](int i) { return total == 0 ? 0 : static_cast<float>(sums[i] * factor); });
    store_codes(output.data, output.type, start_of_row(output, at) + column_of(0) * output.column_stride,
                warp_size() * output.column_stride, (problem.value_dim - column_of(0) + warp_size() - 1) / warp_size(),
                narrow_working(output.type, values));
  }
}

/// Returns the bits that any lane of the warp has. Every lane must call it.
template <class Bits>
__device__ __forceinline__ Bits union_across_warp(Bits own) {
  return warp_reduce(own, [](Bits a, Bits b) { return a | b; });
}

/// Computes again each row whose bit is set in any lane. Every lane must call it.
template <class Bits, class PlaceOf>
__device__ __forceinline__ void attend_exactly(const attention& problem, Bits own_rows, PlaceOf place_of) {
  if (__any(own_rows != 0) == 0) [[likely]]
    return;
  Bits rows = union_across_warp(own_rows);
#pragma unroll 1
  for (int row = 0; rows != 0; ++row, rows >>= 1) {
    if ((rows & 1) != 0) attend_exactly(problem, place_of(row));
  }
}

}  // namespace gantry::detail
