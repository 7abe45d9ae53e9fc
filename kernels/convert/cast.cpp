#include <gantry/core/cast.hpp>

#include "kernels/convert/conversion_launch.hpp"
#include "kernels/convert/transposition.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

template <>
auto builder<cast_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.choice("overflow", given.overflow, {"saturate", "non_finite"});
  plan.choice("rounding", given.rounding, {"toward_zero", "nearest", "up"});
  plan.output("dst", of.dst, of.src.shape());
  plan.allow_in_place({"src", "dst"});
  if (of.src.element_count() == 0) return no_launches();
  if (const auto transposition = transposition_launch::between(of.src, of.dst)) return *transposition;

  conversion shape{.dst = {.type = of.dst.type()},
                   .src = {.type = of.src.type()},
                   .rounding = {given.overflow, given.rounding},
                   .count = of.src.element_count()};
  lay_out(shape, of.src.shape(), {of.dst, of.src});
  return {conversion_launch(shape), [shape](const auto& launch, const context& on, const addresses& at) {
            launch(on, shape.between(at.src, at.dst));
          }};
}

}  // namespace gantry::detail
