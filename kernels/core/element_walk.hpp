// Visits the elements of several tensors of one shape together, in the order of the first one's addresses.
#pragma once

#include <gantry/core/tensor.hpp>

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace gantry::detail {

/// How one tensor follows the walk. A stride of 0 repeats it along an axis.
struct walked_tensor {
  std::array<std::int64_t, max_rank> strides{};
  bool steps_by_block = false;

  walked_tensor() = default;
  walked_tensor(const tensor_layout& layout) { std::ranges::copy(layout.strides(), strides.begin()); }
};

template <int Tensors>
class element_walk {
 public:
  element_walk() = default;

  /// Along `blocked_axis`, a tensor that steps by block moves once in `block_size` elements.
  element_walk(const dimensions& shape, const std::array<walked_tensor, Tensors>& tensors, int blocked_axis = -1,
               std::int64_t block_size = 1) {
    std::array<int, max_rank> order{};
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int axis) { return std::abs(tensors[0].strides.at(axis)); });
    for (int t = 0; t < Tensors; ++t) steps_by_block_[t] = tensors[t].steps_by_block;

    for (const int index : order) {
      if (index >= shape.size() || shape[index] == 1) continue;
      walked_axis next{shape[index], index == blocked_axis ? block_size : 1};
      for (int t = 0; t < Tensors; ++t) next.strides[t] = tensors[t].strides.at(index);
      if (rank_ > 0 && axes_[rank_ - 1].continues_as(next)) {
        axes_[rank_ - 1].extent *= next.extent;
      } else {
        axes_[rank_++] = next;
      }
    }
  }

  [[nodiscard]] __host__ __device__ std::array<std::int64_t, Tensors> offsets(std::int64_t index) const {
    std::array<std::int64_t, Tensors> sums{};
#pragma unroll 1
    for (int i = 0; i < rank_; ++i) {
      const walked_axis& axis = axes_[i];
      const std::int64_t outer = i + 1 < rank_ ? index / axis.extent : 0, step = index - outer * axis.extent;
      const std::int64_t at = axis.strides[0] < 0 ? axis.extent - 1 - step : step;
      const std::int64_t block = axis.block_size > 1 ? at / axis.block_size : at;
#pragma unroll
      for (int t = 0; t < Tensors; ++t) sums[t] += (steps_by_block_[t] ? block : at) * axis.strides[t];
      index = outer;
    }
    return sums;
  }

  /// The length of the fastest axis, together with the axes that continue it in every tensor.
  [[nodiscard]] std::int64_t row_length() const { return rank_ > 0 ? axes_[0].extent : 1; }

  /// Whether tensor t's offset is `index / repeats % period`.
  struct pattern {
    bool holds;
    std::int64_t repeats, period;
  };

  [[nodiscard]] pattern pattern_of(int t) const {
    pattern found{true, 1, 1};
    bool has_ended = false;
    for (const walked_axis& axis : axes()) {
      found.holds &= axis.strides[0] > 0;
      if (axis.strides[t] == 0) {
        has_ended = found.period > 1;
        if (!has_ended) found.repeats *= axis.extent;
        continue;
      }
      const std::int64_t block = steps_by_block_[t] ? axis.block_size : 1;
      found.holds &= !has_ended && axis.strides[t] == found.period && axis.extent % block == 0;
      found.holds &= block == 1 || (found.repeats == 1 && found.period == 1);
      found.repeats *= block;
      found.period *= std::max<std::int64_t>(axis.extent / block, 1);
    }
    return found;
  }

  struct walked_axis {
    std::int64_t extent, block_size;
    std::int64_t strides[Tensors];

    [[nodiscard]] bool continues_as(const walked_axis& outer) const {
      return block_size == 1 && outer.block_size == 1 &&
             std::ranges::equal(strides, outer.strides, [&](auto inner, auto next) { return inner * extent == next; });
    }
  };

  /// The axes that are left after merging, from the fastest.
  [[nodiscard]] std::span<const walked_axis> axes() const { return std::span(axes_).first(rank_); }

 private:
  int rank_ = 0;
  bool steps_by_block_[Tensors] = {};
  walked_axis axes_[max_rank] = {};  ///< The fastest axis comes first.
};

}  // namespace gantry::detail
