#pragma once

#include <algorithm>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/core/division.hpp"
#include "kernels/gemm/problem.hpp"

namespace gantry::detail {

struct tile_origin {
  std::uint32_t batch;
  std::int64_t row, column;
};

/// Numbers the tiles of all batches. They go down a band of 8, then across, so those that run together are near a
/// square and share the most in L2. Every other band runs backwards, and so starts on the columns that the one before
/// left there. The last band runs forwards.
class tile_order {
 public:
  tile_order(const gemm_problem& shape, int rows, int columns) : rows_(rows), columns_(columns) {
    const std::int64_t down = divide_up(shape.m(), rows), across = divide_up(shape.n(), columns);
    across_ = static_cast<std::uint32_t>(across);
    last_band_ = static_cast<std::uint32_t>((down - 1) / band_height);
    count_ = static_cast<int>(shape.batches.count() * down * across);
    per_batch_ = divisor(down * across);
    per_band_ = divisor(std::min<std::int64_t>(down, band_height) * across);
    last_height_ = divisor(down - std::int64_t{last_band_} * band_height);
  }

  /// Whether they can be numbered at all.
  static bool fits(const gemm_problem& shape, int rows, int columns) {
    return divide_up(shape.m(), rows) * divide_up(shape.n(), columns) <= max_tiles / shape.batches.count();
  }

  [[nodiscard]] constexpr int count() const { return count_; }
  [[nodiscard]] int across() const { return static_cast<int>(across_); }
  [[nodiscard]] int last_band_height() const { return static_cast<int>(last_height_.value()); }

  [[nodiscard]] constexpr tile_origin origin_of(int tile) const {
    const std::uint32_t in_batch = tile % per_batch_, band = in_batch / per_band_, in_band = in_batch % per_band_;
    const bool is_last = band == last_band_;
    const std::uint32_t step = is_last ? in_band / last_height_ : in_band / band_height;
    const std::uint32_t down = band * band_height + (is_last ? in_band % last_height_ : in_band % band_height);
    return {tile / per_batch_, std::int64_t{down} * rows_,
            std::int64_t{(last_band_ - band) % 2 == 0 ? step : across_ - 1 - step} * columns_};
  }

 private:
  static constexpr std::uint32_t band_height = 8;  // 4 and 16 are 0.5% slower at 4096 cubed on an H100.

  int rows_, columns_, count_;
  std::uint32_t across_, last_band_;
  divisor per_batch_, per_band_, last_height_;
};

}  // namespace gantry::detail
