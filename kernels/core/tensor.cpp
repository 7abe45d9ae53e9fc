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

std::ptrdiff_t tensor_layout::lowest_byte() const noexcept {
  std::int64_t lowest = 0;
  for (int axis = 0; axis < rank() && element_count_ > 0; ++axis)
    lowest += std::min<std::int64_t>(strides_[axis], 0) * (shape_[axis] - 1);
  return bits_of(type_) == 4 ? lowest >> 1 : lowest * (bits_of(type_) / 8);
}

std::size_t tensor_layout::size_bytes() const noexcept {
  if (element_count_ == 0) return 0;
  std::int64_t highest = 0;
  for (int axis = 0; axis < rank(); ++axis) highest += std::max<std::int64_t>(strides_[axis], 0) * (shape_[axis] - 1);
  const std::size_t end =
      bits_of(type_) == 4 ? highest / 2 + 1 : static_cast<std::size_t>(highest + 1) * (bits_of(type_) / 8);
  return end - lowest_byte();
}

}  // namespace gantry
