// The tile for rows that are whole, aligned packs of one type, and are evenly spaced. It holds them as they are stored,
// so that a thread holds twice as much of a 16-bit row as ragged_tile does.
#pragma once

#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/access.hpp"
#include "kernels/dnn/rows/row_problem.hpp"

namespace gantry::detail {

/// One row of one operand.
template <class Access>
class row_ref {
 public:
  __device__ row_ref(const row_operand& operand, std::int64_t row)
      : access_{operand.type}, operand_(operand), start_(row * operand.rows.strides[0]) {}

  [[nodiscard]] __device__ bool exists() const { return operand_.data != nullptr; }

  template <class T>
  [[nodiscard]] __device__ T* address_of(std::int64_t column) const {
    return static_cast<T*>(operand_.data) + start_ + column;
  }

  [[nodiscard]] __device__ typename Access::raw load(std::int64_t column) const {
    return access_.load(operand_.data, start_ + column);
  }

  __device__ void prefetch(std::int64_t column) const {
    constexpr int element_bytes = sizeof(typename Access::raw) / Access::width;
    if (exists()) prefetch_to_l2(static_cast<std::byte*>(operand_.data) + (start_ + column) * element_bytes);
  }

  __device__ void store(std::int64_t column, const fragment<Access::width>& values) const {
    access_.store(operand_.data, start_ + column, values);
  }

 private:
  Access access_;
  const row_operand& operand_;
  std::int64_t start_;
};

/// A thread's share of a tile, which is `Steps` loads that are all in flight at once. In each load, the lanes of a warp
/// read side by side. `AffineAccess` reaches gamma and beta.
template <class Access, int Steps, bool SharesWarp = false, class AffineAccess = Access>
class aligned_tile {
 public:
  using row_type = row_ref<Access>;
  using affine_type = row_ref<AffineAccess>;
  static constexpr int most_threads = max_row_threads, resident_blocks = 2, width = Access::width, steps = Steps;
  static constexpr bool may_share_warp = SharesWarp;

  __device__ aligned_tile(const row_type& /*written*/, int /*spacing_bits*/) {}

  /// Returns how many lanes of one warp belong to the team.
  __device__ static auto lanes() {
    if constexpr (SharesWarp) {
      return min(static_cast<int>(blockDim.x), warp_size());
    } else {
      return whole_warp();
    }
  }

  /// Returns the columns from one tile to the next.
  __device__ static int length() { return static_cast<int>(gridDim.x * blockDim.x) * Steps * Access::width; }

  __device__ static bool is_last(std::int64_t tile_start, std::int64_t columns) {
    return tile_start + length() >= columns;
  }

  __device__ void load(const row_type& row, std::int64_t tile_start, std::int64_t columns, float padding) {
    move_to(tile_start, columns);
    load_packs(row, padding);
  }

  /// Prefetches the same columns of another row.
  __device__ void prefetch(const affine_type& row) const {
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      if (is_in_row(i)) row.prefetch(column(i));
    }
  }

  /// The sums are rounded to the tile's type, as they would be if they were stored and read again.
  __device__ __forceinline__ void add(const row_type& row, data_type /*type*/) {
    constexpr int at_once = Steps > 4 ? 4 : Steps;  // More would spill.
#pragma unroll
    for (int first = 0; first < Steps; first += at_once) {
      typename Access::raw addends[at_once];
#pragma unroll
      for (int i = 0; i < at_once; ++i)
        addends[i] = is_in_row(first + i) ? row.load(column(first + i)) : filled_with(0);
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        auto sums = Access::widen(held_[first + i]);
#pragma unroll
        for (int e = 0; e < Access::width; ++e) sums[e] += Access::widen(addends[i])[e];
        held_[first + i] = Access::narrow(sums);
      }
    }
  }

  /// Calls `visit(value)` for every value, padding included.
  template <class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
#pragma unroll
      for (const float value : Access::widen(held_[i])) visit(value);
    }
  }

  /// Visits the values without the padding, and returns how many there were.
  template <class Visit>
  __device__ int for_each_in_row(Visit visit) const {
    int count = 0;
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      if (!is_in_row(i)) continue;
#pragma unroll
      for (const float value : Access::widen(held_[i])) visit(value);
      count += Access::width;
    }
    return count;
  }

  /// Whether this thread has that column of the row, in the tile that it holds.
  [[nodiscard]] __device__ bool holds(std::int64_t column) const {
    const std::int64_t distance = column - first_;
    return distance >= 0 && distance < min(Steps * step(), remaining_) && distance % step() < Access::width;
  }

  [[nodiscard]] __device__ float first() const { return Access::widen(held_[0])[0]; }

  /// It ignores a NaN.
  [[nodiscard]] __device__ float max() const {
    typename Access::raw largest = held_[0];
#pragma unroll
    for (int i = 1; i < Steps; ++i) largest = Access::max(largest, held_[i]);
    const auto values = Access::widen(largest);
    float result = values[0];
#pragma unroll
    for (const float value : values) result = fmaxf(result, value);
    return result;
  }

  /// Writes `output_of(value)`, times the column's weight and plus its bias, where there are any.
  template <int AffineOperands, class OutputOf>
  __device__ void store(const row_type& row, OutputOf output_of, const affine_type& weights,
                        const affine_type& biases) const {
    // They come from L2. Fetching further ahead would spill.
    constexpr int ahead = AffineOperands > 1 && (Steps > 4 || !std::is_same_v<AffineAccess, Access>) ? 1 : 2;
    typename AffineAccess::raw factors[Steps], addends[Steps];
    const auto fetch = [&](int i) {
      if (AffineOperands > 0 && i < Steps)
        factors[i] = weights.exists() && is_in_row(i) ? weights.load(column(i)) : filled_with<AffineAccess>(1);
      if (AffineOperands > 1 && i < Steps)
        addends[i] = biases.exists() && is_in_row(i) ? biases.load(column(i)) : filled_with<AffineAccess>(0);
    };
#pragma unroll
    for (int i = 0; i < ahead; ++i) fetch(i);
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      if (!is_in_row(i)) return;
      auto values = Access::widen(held_[i]);
#pragma unroll
      for (int e = 0; e < Access::width; ++e) {
        values[e] = output_of(values[e]);
        if constexpr (AffineOperands > 0) values[e] *= AffineAccess::widen(factors[i])[e];
        if constexpr (AffineOperands > 1) values[e] += AffineAccess::widen(addends[i])[e];
      }
      row.store(column(i), values);
      fetch(i + ahead);
    }
  }

 protected:
  __device__ __forceinline__ void move_to(std::int64_t tile_start, std::int64_t columns) {
    const unsigned lane = threadIdx.x % warp_size();
    first_ = tile_start + ((blockIdx.x * blockDim.x + threadIdx.x - lane) * Steps + lane) * Access::width;
    remaining_ = static_cast<int>(columns - first_ < length() ? columns - first_ : length());
  }

  __device__ __forceinline__ void load_packs(const row_type& row, float padding) {
#pragma unroll
    for (int i = 0; i < Steps; ++i) held_[i] = is_in_row(i) ? row.load(column(i)) : filled_with(padding);
  }

  template <class As = Access>
  __device__ static typename As::raw filled_with(float value) {
    return As::narrow(run_of<float, As::width>([&](int) { return value; }));
  }

  __device__ static int step() { return lanes() * Access::width; }
  [[nodiscard]] __device__ std::int64_t column(int i) const { return first_ + i * step(); }
  [[nodiscard]] __device__ bool is_in_row(int i) const { return i * step() < remaining_; }

  typename Access::raw held_[Steps];

 private:
  std::int64_t first_;
  int remaining_;
};

}  // namespace gantry::detail
