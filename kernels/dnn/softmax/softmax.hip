#include <gantry/dnn/softmax.hpp>

#include "kernels/dnn/rows/row_plan.hpp"
#include "kernels/dnn/softmax/softmax_rule.hpp"

namespace gantry::detail {

template <>
auto builder<dnn::softmax_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  const int axis = plan.axis("axis", given.axis, of.src.rank());
  plan.choice("mode", given.mode, {"none", "inf_as_zero"});
  return row_plan(plan, softmax_rule{given.mode == dnn::softmax_mode::inf_as_zero}, of, axis, axis + 1);
}

template <>
auto builder<dnn::log_softmax_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  const int axis = plan.axis("axis", given.axis, of.src.rank());
  return row_plan(plan, softmax_rule{.is_logarithm = true}, of, axis, axis + 1);
}

}  // namespace gantry::detail
