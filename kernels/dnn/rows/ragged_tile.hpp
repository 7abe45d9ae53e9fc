// The tile for any rows whose elements are evenly spaced: of any length, alignment and mix of types.
//
// Its runs are cut at the 16-byte boundaries of the row that is written. In a short row that would leave few of them
// whole, so the team's lanes interleave instead: a run's elements lie 2^spacing_bits columns apart.
#pragma once

#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/dnn/rows/row_problem.hpp"

namespace gantry::detail {

struct ragged_row {
  const row_operand& operand;
  std::int64_t start;

  __device__ ragged_row(const row_operand& of, std::int64_t row) : operand(of), start(of.rows.offset(row)) {}

  [[nodiscard]] __device__ bool exists() const { return operand.data != nullptr; }
};

/// Which columns a thread has of each tile, in `Steps` runs.
template <int Steps>
class ragged_share {
 public:
  static constexpr int width = run_size, steps = Steps;

  __device__ ragged_share(const ragged_row& written, int spacing_bits)
      : spacing_bits_(spacing_bits),
        head_(spacing_bits == 0 && written.operand.columns.is_dense() &&
                      written.operand.columns.extents[0] >= shortest_cut_row
                  ? head_before(written.operand.data, written.operand.type, written.start)
                  : 0) {}

  /// Returns how many lanes of one warp belong to the team.
  __device__ static int lanes() { return min(static_cast<int>(blockDim.x), warp_size()); }

  /// Returns the columns from one tile to the next.
  __device__ static int length() { return step() * Steps; }

  [[nodiscard]] __device__ bool is_last(std::int64_t tile_start, std::int64_t columns) const {
    return tile_start + length() - head_ >= columns;
  }

  __device__ __forceinline__ void move_to(std::int64_t tile_start, std::int64_t columns) {
    const auto thread = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    first_ = tile_start - head_ + (spacing_bits_ > 0 ? thread : thread * run_size);
    const auto remaining = static_cast<int>(max(min(columns - first_, std::int64_t{length()}), std::int64_t{0}));
    presence_ = 0;
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      const int count = (max(remaining - i * step(), 0) + (1 << spacing_bits_) - 1) >> spacing_bits_;
      presence_ |= ((1u << min(count, run_size)) - 1) << i * run_size;
    }
    if (first_ < 0) presence_ &= ~0u << head_;
  }

  /// Whether this thread has that column of the row, in the tile that it holds.
  [[nodiscard]] __device__ bool holds(std::int64_t column) const {
    const std::int64_t distance = column - first_;
    if (distance < 0 || distance >= length()) return false;
    const int within = static_cast<int>(distance) % step();
    return within % (1 << spacing_bits_) == 0 && within >> spacing_bits_ < run_size;
  }

  [[nodiscard]] __device__ unsigned present(int i) const { return presence_ >> i * run_size & whole_run; }

  /// It is negative for a head.
  [[nodiscard]] __device__ std::int64_t first_column(int i) const { return first_ + i * step(); }

  [[nodiscard]] __device__ __forceinline__ run_place<> place(const ragged_row& row, int i) const {
    const std::int64_t stride = row.operand.columns.strides[0];
    return {row.operand.data, row.operand.type, row.start + first_column(i) * stride, stride * (1 << spacing_bits_),
            present(i)};
  }

  [[nodiscard]] __device__ __forceinline__ std::array<loaded_run, Steps> load(const ragged_row& row) const {
    return run_of<loaded_run, Steps>([&](int i) { return place(row, i).load(); });
  }

  /// Prefetches the same columns of another row.
  __device__ void prefetch(const ragged_row& row) const {
#pragma unroll
    for (int i = 0; i < Steps && row.exists(); ++i) place(row, i).prefetch();
  }

 private:
  static_assert(Steps * run_size <= 32);

  __device__ static int step() { return static_cast<int>(gridDim.x * blockDim.x) * run_size; }

  int spacing_bits_, head_;
  std::int64_t first_;
  unsigned presence_;
};

/// It offers what aligned_tile does, and holds its values as floats.
template <int Steps>
class ragged_tile : public ragged_share<Steps> {
 public:
  using row_type = ragged_row;
  using affine_type = ragged_row;
  using ragged_share<Steps>::ragged_share, ragged_share<Steps>::present, ragged_share<Steps>::place;
  static constexpr int most_threads = 256, resident_blocks = Steps > 1 ? 3 : 5;
  static constexpr bool may_share_warp = true;

  __device__ __forceinline__ void load(const ragged_row& row, std::int64_t tile_start, std::int64_t columns,
                                       float padding) {
    this->move_to(tile_start, columns);
    const auto loaded = ragged_share<Steps>::load(row);
#pragma unroll
    for (int i = 0; i < Steps; ++i) held_[i] = padded(values_of(row.operand.type, loaded[i]), present(i), padding);
  }

  /// The sums are rounded to `type`, as they would be if they were stored and read again.
  __device__ __forceinline__ void add(const ragged_row& row, element_type type) {
    const auto loaded = ragged_share<Steps>::load(row);
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      const run_values addends = values_of(row.operand.type, loaded[i]);
      const run_values sums = run_of<float, run_size>([&](int e) { return held_[i][e] + addends[e]; });
      held_[i] = values_of(type, rounded_run(type, sums));
    }
  }

  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < Steps * run_size; ++i) visit(held_[i / run_size][i % run_size]);
  }

  template <class Visit>
  __device__ __forceinline__ int for_each_in_row(Visit visit) const {
    int count = 0;
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
#pragma unroll
      for (int e = 0; e < run_size; ++e) {
        if (is_present(present(i), e)) visit(held_[i][e]);
      }
      count += __popc(present(i));
    }
    return count;
  }

  /// A run that lacks its first element is a head, and has its last.
  [[nodiscard]] __device__ float first() const {
    return is_present(present(0), 0) ? held_[0][0] : held_[0][run_size - 1];
  }

  [[nodiscard]] __device__ __forceinline__ float max() const {
    float largest = held_[0][0];
    for_each([&](float value) { largest = fmaxf(largest, value); });
    return largest;
  }

  template <int AffineOperands, class OutputOf>
  __device__ __forceinline__ void store(const ragged_row& row, OutputOf output_of, const ragged_row& weights,
                                        const ragged_row& biases) const {
    const bool has_weights = AffineOperands > 0 && weights.exists(), has_biases = AffineOperands > 1 && biases.exists();
    store_runs(row, [&](int i, const run_values& held) GANTRY_INLINE_LAMBDA {
      const loaded_run factors = has_weights ? place(weights, i).load() : loaded_run{};
      const loaded_run addends = has_biases ? place(biases, i).load() : loaded_run{};
      run_values values = run_of<float, run_size>([&](int e) { return output_of(held[e]); });
      if (has_weights) {
        const run_values by = values_of(weights.operand.type, factors);
        values = run_of<float, run_size>([&](int e) { return values[e] * by[e]; });
      }
      if (has_biases) {
        const run_values plus = values_of(biases.operand.type, addends);
        values = run_of<float, run_size>([&](int e) { return values[e] + plus[e]; });
      }
      return values;
    });
  }

 protected:
  /// Writes `outputs_of(i, values)` for each run. One copy of its code serves all, which move up through the registers.
  template <class OutputsOf>
  __device__ __forceinline__ void store_runs(const ragged_row& row, OutputsOf outputs_of) const {
    std::array<run_values, Steps> waiting = held_;
#pragma unroll 1
    for (int i = 0; i < Steps && present(i) != 0; ++i) {
      place(row, i).store(outputs_of(i, waiting[0]));
#pragma unroll
      for (int later = 1; later < Steps; ++later) waiting[later - 1] = waiting[later];
    }
  }

 private:
  std::array<run_values, Steps> held_;
};

}  // namespace gantry::detail
