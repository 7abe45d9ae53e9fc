#include "tests/support/guarded_tensor.hpp"

#include <algorithm>

#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::test {
namespace {

/// How far the axes that run in that direction reach.
std::int64_t reach(const tensor_layout& layout, int direction) {
  std::int64_t sum = 0;
  for (int axis = 0; axis < layout.rank() && layout.element_count() > 0; ++axis) {
    sum += std::max<std::int64_t>(direction * layout.strides()[axis], 0) * (layout.shape()[axis] - 1);
  }
  return sum;
}

}  // namespace

void for_each_index(const dimensions& shape, const std::function<void(const indices&)>& visit) {
  if (std::ranges::count(shape, 0) > 0) return;
  indices at(shape.size());
  for (int axis = 0; axis >= 0;) {
    visit(at);
    for (axis = shape.size() - 1; axis >= 0 && ++at[axis] == shape[axis]; --axis) at[axis] = 0;
  }
}

guarded_tensor::guarded_tensor(const tensor_layout& layout, const std::vector<double>& values, int offset)
    : layout_(layout),
      origin_(detail::round_up(reach(layout, -1), 32)),
      array_(layout.type(), scattered(values), offset) {}

guarded_tensor guarded_tensor::random(const tensor_layout& layout, double low, double high, unsigned seed, int offset) {
  std::vector<double> values = random_values(layout.element_count(), seed, (high - low) / 2);
  for (double& value : values) value += (low + high) / 2;
  return guarded_tensor(layout, values, offset);
}

void* guarded_tensor::data() const {
  return static_cast<std::byte*>(array_.data()) + origin_ * bits_of(layout_.type()) / 8;
}

std::vector<double> guarded_tensor::read() const {
  const std::vector<double> all = array_.read();
  std::vector<double> values;
  for_each_index(layout_.shape(), [&](const indices& at) { values.push_back(all[position_of(at)]); });
  return values;
}

testing::AssertionResult guarded_tensor::matches(const std::vector<expectation>& expected) const {
  if (std::ssize(expected) != layout_.element_count()) return testing::AssertionFailure() << "the sizes differ";
  std::vector<expectation> all = array_.unchanged();
  auto next = expected.begin();
  for_each_index(layout_.shape(), [&](const indices& at) { all[position_of(at)] = *next++; });
  return array_.matches(all);
}

std::int64_t guarded_tensor::position_of(const indices& at) const {
  std::int64_t position = origin_;
  for (int axis = 0; axis < layout_.rank(); ++axis) {
    if (layout_.shape()[axis] != 1) position += at[at.size() - layout_.rank() + axis] * layout_.strides()[axis];
  }
  return position;
}

std::vector<double> guarded_tensor::scattered(const std::vector<double>& values) const {
  std::vector<double> all(origin_ + reach(layout_, 1) + 1, nan);
  auto next = values.begin();
  if (!values.empty()) for_each_index(layout_.shape(), [&](const indices& at) { all[position_of(at)] = *next++; });
  return all;
}

}  // namespace gantry::test
