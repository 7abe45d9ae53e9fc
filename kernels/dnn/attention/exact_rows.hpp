// The slow path of every attention kernel: a warp works out one row in f64, and never reads what is hidden from it.
//
// The kernels multiply a hidden value by a weight of 0, and sum in f32. Where that goes wrong it leaves an infinity or
// a NaN, so a row that ends finite is right, and any other is done again here.
#pragma once

#include "kernels/core/access.hpp"
#include "kernels/core/primitives/warp_reduce.hpp"
#include "kernels/dnn/attention/problem.hpp"

namespace gantry::detail {

inline constexpr float no_score = -std::numeric_limits<float>::infinity();

__device__ __forceinline__ float element_of(const matrix_view& view, std::int64_t row_start, int column) {
  return scalar_access{view.type}.load(view.data, row_start + column * view.column_stride);
}

/// The power of 2 that is the key's weight, before the row's largest is taken off.
__device__ __forceinline__ double exact_score(const attention& problem, const query_place& at, int key) {
  const auto own_row = [&](const matrix_view& view) { return start_of_row(view, at.batch, at.head, at.position); };
  const float addend = problem.mask.exists() ? element_of(problem.mask, own_row(problem.mask), key) : 0;
  if (addend == no_score) return no_score;

  const std::int64_t query_row = own_row(problem.query);
  const std::int64_t key_row = start_of_row(problem.key, at.batch, at.head / problem.group, key);
  double score = 0;
#pragma unroll 2
  for (int column = 0; column < problem.width; ++column)
    score += double{element_of(problem.query, query_row, column)} * element_of(problem.key, key_row, column);
  return score * problem.scale + double{addend} * log2_e;
}

/// Every lane takes part. Of 32 keys a lane scores one, and then it weighs their values in columns of its own.
__device__ __forceinline__ void attend_exactly(const attention& problem, const query_place& at) {
  constexpr int own_columns = 4;
  if (at.position >= problem.queries) return;
  const sight seen = problem.sight_of(at.batch);
  const int key_end = seen.end_for(at.position, at.position), lane = static_cast<int>(threadIdx.x) % warp_size();

#pragma unroll 1
  for (int first_column = 0; first_column < problem.value_width; first_column += own_columns * warp_size()) {
    const auto column_of = [&](int i) { return first_column + i * warp_size() + lane; };
    double top = no_score, total = 0, sums[own_columns] = {};
#pragma unroll 1
    for (int first_key = 0; first_key < key_end && !std::isnan(total); first_key += 32) {
      const int own_key = first_key + lane % 32;
      const double score = own_key < key_end ? exact_score(problem, at, own_key) : no_score;
      const double new_top = fmax(top, warp_reduce(score, [](double a, double b) { return fmax(a, b); }, 32));
      const auto weight_of = [&](double of) { return of == no_score ? 0 : exp2f(static_cast<float>(of - new_top)); };
      const float kept = weight_of(top), own_weight = weight_of(score);
      top = new_top;
      total = kept * total + warp_sum(double{own_weight}, 32);
      for (double& sum : sums) sum = kept == 0 ? 0 : kept * sum;
#pragma unroll 1
      for (int key = 0; key < 32; ++key) {
        const double weight = broadcast_among_32(own_weight, key);
        const std::int64_t row = start_of_row(problem.value, at.batch, at.head / problem.group, first_key + key);
#pragma unroll
        for (int i = 0; i < own_columns; ++i) {
          if (weight != 0 && column_of(i) < problem.value_width)
            sums[i] += weight * element_of(problem.value, row, column_of(i));
        }
      }
    }

    const matrix_view& output = problem.output;
    const std::int64_t row = start_of_row(output, at.batch, at.head, at.position);
#pragma unroll
    for (int i = 0; i < own_columns; ++i) {
      if (column_of(i) >= problem.value_width) break;
      scalar_access{output.type}.store_element(output.data, row + column_of(i) * output.column_stride,
                                               total == 0 ? 0 : static_cast<float>(sums[i] / total));
    }
  }
}

/// The bits that any lane of the warp has. Every lane takes part.
template <class Bits>
__device__ __forceinline__ Bits union_across_warp(Bits own) {
  return warp_reduce(own, [](Bits a, Bits b) { return a | b; });
}

/// For each row whose bit any lane has. Every lane takes part.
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
