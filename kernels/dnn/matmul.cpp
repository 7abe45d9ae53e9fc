#include <gantry/dnn/matmul.hpp>

#include <gantry/launch/scopes.hpp>

#include "kernels/core/arithmetic.hpp"
#include "kernels/dnn/matmul_product.hpp"
#include "kernels/dnn/tensor_checks.hpp"
#include "kernels/product/product_plan.hpp"

namespace gantry::detail {
namespace {

class matmul_state final : public plan_state {
 public:
  matmul_state(const dnn::matmul_attributes& attributes, const dnn::matmul_layouts& layouts)
      : shape_(checked_product(attributes, layouts)) {
    const auto& [src, weights, dst, bias, src_scales, src_zps, weight_scales, weight_zps] = layouts;
    const std::optional<tensor_layout> addend =
        bias ? std::optional(matmul_checks.broadcast("bias", *bias, dst.shape())) : std::nullopt;
    operands_ = {{"src", src},
                 {"weights", weights},
                 operand_memory("dst", dst).written().in_place(),
                 operand_memory("bias", addend).in_place(),
                 {"src_scales", src_scales},
                 {"src_zps", src_zps},
                 {"weight_scales", weight_scales},
                 {"weight_zps", weight_zps}};
    if (layouts.dst.element_count() > 0) plan_.emplace(matmul_checks, shape_);
  }

  void run(const context& on, const dnn::matmul_pointers& pointers) const {
    if (!plan_) return;
    const product bound = with_pointers(shape_, pointers);
    check_overlaps(
        matmul_checks, on,
        {bound.left.values.data, bound.right.values.data, bound.output.data, bound.bias.data, bound.left.scales.data,
         bound.left.zero_points.data, bound.right.scales.data, bound.right.zero_points.data});
    plan_->run(on, bound);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override { return plan_ ? plan_->workspace_bytes() : 0; }

  [[nodiscard]] std::vector<launch_report> launches() const override { return reports_of(plan_); }

 private:
  product shape_;
  std::optional<product_plan> plan_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::dnn {

dimensions matmul_shape(const matmul_attributes& attributes, const dimensions& src, const dimensions& weights) {
  return detail::checked_matmul_shape(attributes, src, weights);
}

tensor_layout prepacked_layout(const matmul_attributes& attributes, const tensor_layout& weights) {
  if (weights.rank() == 0) detail::matmul_checks.refuse("weights has rank 0; give it a shape");
  const int k_axis = detail::k_axis_of_weights(attributes, weights.rank());
  std::vector<std::int64_t> strides(weights.rank(), 1);
  std::int64_t step = detail::round_up(weights.shape()[k_axis], detail::element_type(weights.type()).per_pack());
  for (int axis = weights.rank() - 1; axis >= 0; --axis) {
    if (axis != k_axis) strides[axis] = std::exchange(step, step * weights.shape()[axis]);
  }
  return {weights.type(), weights.shape(), strides};
}

matmul_plan::matmul_plan(const matmul_attributes& attributes, const matmul_layouts& layouts)
    : plan(std::make_shared<detail::matmul_state>(attributes, layouts)) {}

void matmul_plan::run(const context& on, const matmul_pointers& pointers) const {
  state<detail::matmul_state>().run(on, pointers);
}

void matmul(const context& on, const matmul_attributes& attributes, const matmul_tensors& tensors) {
  const auto& [src, weights, dst, bias, src_scales, src_zps, weight_scales, weight_zps] = tensors;
  detail::plan_and_run_members<matmul_plan>(on, attributes, src, weights, dst, bias, src_scales, src_zps, weight_scales,
                                            weight_zps);
}

}  // namespace gantry::dnn
