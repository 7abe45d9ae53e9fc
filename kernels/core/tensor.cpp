#include <gantry/core/tensor.hpp>

#include <algorithm>

#include "kernels/core/checks.hpp"

namespace gantry {
namespace {
constexpr detail::checks require{"tensor"};
}

dimensions::dimensions(std::span<const std::int64_t> values) : size_(static_cast<int>(values.size())) {
  if (values.size() > max_rank) require.refuse("rank = ", values.size(), " exceeds the limit of ", max_rank);
  std::ranges::copy(values, values_.begin());
}

tensor_layout::tensor_layout(data_type type, const dimensions& shape, const dimensions& strides)
    : type_(type), shape_(shape), strides_(strides) {
  require.type("type", type, detail::all_types);
  std::array<std::int64_t, max_rank> dense{};
  std::int64_t step = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] < 0) require.refuse("shape = ", shape, " has a negative extent");
    dense.at(axis) = step;
    if (__builtin_mul_overflow(step, std::max<std::int64_t>(shape[axis], 1), &step) || step > detail::max_elements) {
      require.refuse("shape = ", shape, " exceeds the limit of 2^58 elements");
    }
    element_count_ *= shape[axis];
  }

  if (strides.size() == 0) strides_ = std::span<const std::int64_t>(dense).first(rank());
  if (strides_.size() != rank())
    require.refuse("strides = ", strides, " do not match shape = ", shape, "; give one an axis");
  for (int axis = 0; axis < rank(); ++axis)
    require.reach("a stride", strides_[axis], std::max<std::int64_t>(shape[axis], 1));
}

std::size_t tensor_layout::size_bytes() const noexcept {
  if (element_count_ == 0) return 0;
  std::int64_t lowest = 0, highest = 0;
  for (int axis = 0; axis < rank(); ++axis)
    (strides_[axis] < 0 ? lowest : highest) += strides_[axis] * (shape_[axis] - 1);
  if (bits_of(type_) == 4) return (highest >> 1) - (lowest >> 1) + 1;
  return static_cast<std::size_t>(highest - lowest + 1) * (bits_of(type_) / 8);
}

}  // namespace gantry
