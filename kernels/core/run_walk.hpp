// Cuts several tensors of one shape into runs of eight neighbours, along the axis that is fastest in the first.
//
// The runs are cut at the first tensor's 16-byte boundaries, wherever its rows begin. So a row has a ragged head and a
// ragged tail, and all that lies between moves in whole packs. So does any other tensor that is laid out alike.
//
// Short, ragged rows would have few whole packs. Their runs are spread out along the slowest axis instead, so that they
// are full, and neighbouring runs have neighbouring elements.
#pragma once

#include "kernels/core/division.hpp"
#include "kernels/core/element_walk.hpp"

namespace gantry::detail {

inline constexpr int run_size = 8;
inline constexpr unsigned whole_run = (1u << run_size) - 1;

/// Returns a bit for each element of the run from `first` on that lies from 0 up to `end`.
constexpr unsigned present_from(std::int64_t first, std::int64_t end) {
  const auto before = [&](std::int64_t limit) {
    return (1u << std::max<std::int64_t>(std::min<std::int64_t>(limit - first, run_size), 0)) - 1;
  };
  return before(end) & ~before(0);
}

/// Returns how many elements lie between this one and the 16-byte boundary before it.
inline __host__ __device__ int head_before(const void* base, element_type type, std::int64_t offset) {
  const auto bytes = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(base) + offset * (type.bits / 8)) % 16;
  return static_cast<int>(type.has_bits(16) ? bytes / 2 : type.has_bits(32) ? bytes / 4 : 0);
}

template <int Tensors>
class run_walk {
 public:
  using offsets = std::array<std::int64_t, Tensors>;
  struct run {
    offsets starts;
    unsigned present;
  };

  run_walk() = default;

  /// `outer_steps` has the bits of the first tensor's strides along any axes that the caller walks by itself. Only rows
  /// that are shorter than `spreads_below` may be spread.
  run_walk(const dimensions& shape, const std::array<walked_tensor, Tensors>& tensors, element_type first_type,
           std::int64_t outer_steps = 0, std::int64_t spreads_below = 3 * run_size)
      : first_type_(first_type) {
    const element_walk<Tensors> merged(shape, tensors);
    const auto axes = merged.axes();
    row_length_ = merged.row_length();
    const bool spreads = axes.size() > 1 && row_length_ < spreads_below && row_length_ % run_size != 0 &&
                         axes.back().extent >= 4 * run_size;
    std::int64_t rows = 1;
    for (int axis = 0; const auto& [extent, block_size, its_strides] : axes) {
      const bool is_outer = spreads || axis++ > 0;
      std::ranges::copy(its_strides, (is_outer ? outer_[outer_rank_].strides : strides_).begin());
      if (!is_outer) continue;
      outer_[outer_rank_++].extent = wide_divisor(extent);
      outer_steps |= its_strides[0];
      rows *= extent;
    }
    if (spreads) {
      const std::int64_t extent = axes.back().extent, spacing = divide_up(extent, run_size);
      std::ranges::transform(outer_[outer_rank_ - 1].strides, strides_.begin(),
                             [&](auto each) { return each * spacing; });
      row_length_ = divide_up(extent, spacing);
      full_rows_ = extent - (row_length_ - 1) * spacing;
      rows = rows / extent * spacing;
    }
    // A head may cost a row one more run. That does not pay in a short row whose pointer alone can misalign it.
    const bool is_ragged = (outer_steps | (outer_rank_ > 0 ? row_length_ : 0)) % first_type.per_pack() != 0;
    has_heads_ = strides_[0] == 1 && row_length_ >= (is_ragged ? 3 : 64) * run_size;
    runs_in_row_ = wide_divisor(divide_up(row_length_ + (has_heads_ ? run_size - 1 : 0), run_size));
    count_ = rows * runs_in_row_.value();
  }

  [[nodiscard]] constexpr std::int64_t count() const { return count_; }
  [[nodiscard]] constexpr std::int64_t runs_in_row() const { return runs_in_row_.value(); }
  [[nodiscard]] constexpr bool has_one_row() const { return outer_rank_ == 0; }
  /// A tensor's stride along the runs.
  [[nodiscard]] constexpr std::int64_t stride(int tensor) const { return strides_[tensor]; }

  /// `starts` are added to the offsets. A run that is not below `end` has no elements.
  [[nodiscard]] __device__ __forceinline__ run at(std::int64_t index, std::int64_t end, const void* first_tensor,
                                                  offsets starts = {}) const {
    if (index >= end) return {starts, 0};
    std::int64_t column = index * run_size, length = row_length_;
    if (outer_rank_ > 0) {
      std::int64_t row = index / runs_in_row_;
      column -= row * runs_in_row_.value() * run_size;
#pragma unroll 1
      for (int axis = 0; axis + 1 < outer_rank_; ++axis) {
        const std::int64_t next = row / outer_[axis].extent;
        advance(starts, outer_[axis].strides, row - next * outer_[axis].extent.value());
        row = next;
      }
      advance(starts, outer_[outer_rank_ - 1].strides, row);
      if (row >= full_rows_) --length;
    }
    if (has_heads_) column -= head_before(first_tensor, first_type_, starts[0]);
    advance(starts, strides_, column);
    return {starts, column >= 0 && column + run_size <= length ? whole_run : present_from(column, length)};
  }

 private:
  __device__ __forceinline__ static void advance(offsets& starts, const offsets& strides, std::int64_t steps) {
#pragma unroll
    for (int t = 0; t < Tensors; ++t) starts[t] += steps * strides[t];
  }

  struct outer_axis {
    wide_divisor extent;
    offsets strides;
  };

  element_type first_type_;
  bool has_heads_ = false;
  int outer_rank_ = 0;
  std::int64_t row_length_ = 0, count_ = 0;
  std::int64_t full_rows_ = std::numeric_limits<std::int64_t>::max();  ///< Later spread runs are one element shorter.
  wide_divisor runs_in_row_;
  offsets strides_{};
  outer_axis outer_[max_rank] = {};
};

}  // namespace gantry::detail
