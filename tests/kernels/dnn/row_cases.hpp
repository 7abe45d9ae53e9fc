// Holds an operation on the row skeleton to its reference, on every route that the skeleton has.
#pragma once

#include <gantry/dnn.hpp>

#include <functional>

#include "tests/support/guarded_array.hpp"

namespace gantry::test {

struct row_case {
  data_type type;
  std::int64_t rows, columns;
  std::int64_t gap = 0;  ///< Between rows. It holds NaN, and must go on doing so.
  int offset = 0;
  bool is_in_place = false;
  int dst_shift = 0;  ///< Added to the offset of a separate dst.

  [[nodiscard]] std::int64_t stride() const { return columns + gap; }
  [[nodiscard]] tensor_layout layout() const { return {type, {rows, columns}, {stride(), 1}}; }
};

/// Part of a warp, a warp, a block, each size of cluster, and rows that nothing holds: whole and ragged, packed and
/// not.
inline std::vector<row_case> row_cases() {
  std::vector<row_case> cases;
  for (const data_type type : float_types) {
    const std::int64_t pack = 128 / bits_of(type);
    for (const std::int64_t packs : {1, 3, 8, 13, 16, 32}) cases.push_back({type, 37, packs * pack, pack});
    for (const std::int64_t packs : {33, 127, 512, 1031, 2049, 4100, 9000})
      cases.push_back({type, packs < 200 ? 7 : 2, packs * pack, pack});
    for (const std::int64_t columns : {1, 31, 65, 1025, 5003}) cases.push_back({type, 5, columns, 3});
    for (const std::int64_t columns : {64, 71, 126, 301, 9001}) cases.push_back({type, 9, columns, 1, 1, false, 3});
    cases.push_back({type, 3, 64 * pack, 0, 1});
    cases.push_back({type, 9, 197, 0, 1, true});
    cases.push_back({type, 3, 600 * pack, 0, 0, true});
  }
  cases.push_back({data_type::bf16, 7, 516});
  cases.push_back({data_type::f16, 3, 2200, 4});
  cases.push_back({data_type::bf16, 2, 200'000});
  cases.push_back({data_type::f32, 1, 600'004, 0, 0, true});
  cases.push_back({data_type::f16, 2, 70'001});
  cases.push_back({data_type::bf16, 9, 20'011, 0, 0, false, 2});
  return cases;
}

/// `reference` rewrites a row in f64. `slack` is relative to each output.
inline void expect_rows(const row_case& shape, double scale, double slack,
                        const std::function<void(const const_tensor_view&, const tensor_view&)>& run,
                        const std::function<void(std::vector<double>&)>& reference) {
  SCOPED_TRACE(testing::Message() << shape.rows << 'x' << shape.columns << " offset " << shape.offset);
  const std::int64_t size = shape.rows * shape.stride() - shape.gap;
  std::vector<double> values = random_values(size, 1, scale);
  for (std::int64_t i = 0; i < size; ++i) {
    if (i % shape.stride() >= shape.columns) values[i] = nan;
  }
  const guarded_array src(shape.type, values, shape.offset),
      separate = guarded_array::poisoned(shape.type, size, shape.offset + shape.dst_shift);
  const guarded_array& dst = shape.is_in_place ? src : separate;
  run({src.data(), shape.layout()}, {dst.data(), shape.layout()});

  auto expected = dst.unchanged();
  std::vector<double> row(shape.columns);
  for (std::int64_t first = 0; first < size; first += shape.stride()) {
    for (std::int64_t i = 0; i < shape.columns; ++i) row[i] = src[first + i];
    reference(row);
    for (std::int64_t i = 0; i < shape.columns; ++i) expected[first + i] = {row[i], std::abs(row[i]) * slack};
  }
  EXPECT_TRUE(dst.matches(expected));
}

}  // namespace gantry::test
