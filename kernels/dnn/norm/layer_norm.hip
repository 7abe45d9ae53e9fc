#include <gantry/dnn/layer_norm.hpp>

#include "kernels/dnn/norm/layer_norm_rule.hpp"
#include "kernels/dnn/reduce/reduction.hpp"
#include "kernels/dnn/rows/row_plan.hpp"

namespace gantry::detail {

template <>
auto builder<dnn::layer_norm_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  const dimensions& shape = of.src.shape();
  const int first = plan.axis("begin_norm_axis", given.begin_norm_axis, shape.size());
  plan.epsilon(given.epsilon);
  const auto check = [&](const char* field, const std::optional<tensor_layout>& layout, const char* attribute,
                         bool is_wanted, const dimensions& wanted) {
    plan.presence(field, layout, attribute, is_wanted);
    if (layout) plan.shape(field, *layout, wanted);
  };
  const dimensions outer(std::span(shape.begin(), first)), normalised(std::span(shape.begin() + first, shape.end()));
  check("gamma", of.gamma, "use_affine", given.use_affine, normalised);
  check("beta", of.beta, "use_affine", given.use_affine, normalised);

  layer_norm_rule rule{given.epsilon, given.variance_as_inverse_deviation};
  empty_statistics of_empty_rows;
  for (const auto& [field, layout, operand] :
       {std::tuple{"mean", of.mean, &rule.mean}, {"variance", of.variance, &rule.variance}}) {
    check(field, layout, "keep_stats", given.keep_stats, outer);
    if (!layout) continue;
    plan.working_type(field, *layout);
    plan.output(field, *layout, outer);
    *operand = {*layout, first, first};
    if (of.src.element_count() == 0) of_empty_rows.add(plan, dnn::reduce_function::mean, field, layout);
  }
  row_plan rows(plan, rule, of, first, shape.size());
  if (of.src.element_count() > 0) return rows;
  return {std::move(of_empty_rows), [](const auto& planned, const context& on, const addresses& at) {
            planned.run(on, std::array{at.mean, at.variance});
          }};
}

}  // namespace gantry::detail
