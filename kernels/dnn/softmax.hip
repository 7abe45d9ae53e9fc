#include <gantry/dnn/softmax.hpp>

#include <limits>

#include "kernels/dnn/row_plan.hpp"
#include "launch/device_guard.hpp"

namespace gantry::detail {

struct softmax_rule {
  static constexpr float padding = -std::numeric_limits<float>::infinity();
  static constexpr bool takes_weights = false;

  bool inf_as_zero;

  struct summary {
    float max;
    float sum;  ///< Of exp(x - origin(max)).
  };

  __device__ static summary empty() { return {padding, 0}; }

  /// What is subtracted before exp. While a row has shown only -inf, its maximum would make that -inf + inf.
  __device__ static float origin(float max) { return max == padding ? 0 : max; }

  __device__ static float sum_under(float new_max, summary old) {
    return old.sum * fast_exp(old.max - origin(new_max));
  }

  // A NaN never becomes the maximum. It reaches the outputs through the sum.
  template <class Tile>
  __device__ static summary fold(summary before, const Tile& tile) {
    const float max = fmaxf(before.max, tile.max());
    float sum = sum_under(max, before);
    tile.for_each([&, from = origin(max)](float x) { sum += fast_exp(x - from); });
    return {max, sum};
  }

  __device__ static summary across_warp(summary own) {
    const float max = warp_max(own.max);
    return {max, warp_sum(sum_under(max, own))};
  }

  [[nodiscard]] __device__ auto finish(summary row, std::int64_t /*columns*/) const {
    const float scale = inf_as_zero && row.sum == 0 ? 0 : 1 / row.sum;
    return [scale, from = origin(row.max)](float x) { return fast_exp(x - from) * scale; };
  }
};

}  // namespace gantry::detail

namespace gantry::dnn {
namespace {

using state_type = detail::row_plan<detail::softmax_rule>;

auto plan_softmax(const softmax_attributes& attributes, const tensor_layout& src, const tensor_layout& dst) {
  constexpr detail::checks require{"softmax"};
  const int axis = require.axis("axis", attributes.axis, src.rank());
  if (attributes.mode != softmax_mode::none && attributes.mode != softmax_mode::inf_as_zero) {
    require.refuse("mode = ", static_cast<int>(attributes.mode), " is not a mode; use none or inf_as_zero");
  }
  const detail::softmax_rule rule{attributes.mode == softmax_mode::inf_as_zero};
  return std::make_shared<state_type>(require, rule, src, std::nullopt, dst, axis, axis + 1);
}

}  // namespace

softmax_plan::softmax_plan(const softmax_attributes& attributes, const tensor_layout& src, const tensor_layout& dst)
    : plan(plan_softmax(attributes, src, dst)) {}

void softmax_plan::run(const context& on, input_pointer src, output_pointer dst) const {
  state<state_type>().run(on, src, nullptr, dst);
}

void softmax(const context& on, const softmax_attributes& attributes, const const_tensor_view& src,
             const tensor_view& dst) {
  const detail::device_guard guard(on.stream().device());
  softmax_plan(attributes, src.layout, dst.layout).run(on, src.data, dst.data);
}

}  // namespace gantry::dnn
