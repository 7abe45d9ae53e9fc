#include <gantry/dnn/matmul.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/dnn/matmul/to_gemm.hpp"
#include "kernels/gemm/plan.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

template <>
auto builder<dnn::matmul_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  const gemm_description shape = checked_gemm(given, of);
  plan.allow_in_place({"dst", "bias"});
  if (shape.k == 0 && shape.right.is_sub_byte()) plan.ignore({"weight_scales", "weight_zps"});
  if (of.dst.element_count() == 0) return no_launches();
  return {planned_gemm(plan, shape), [shape](const planned_gemm& gemm, const context& on, const addresses& at) {
            gemm.run(on, with_addresses(shape, at),
                     run_workspace(matmul_checks, on, gemm.workspace_bytes()).as<std::byte>());
          }};
}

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

}  // namespace gantry::dnn
