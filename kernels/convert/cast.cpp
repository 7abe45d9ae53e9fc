#include <gantry/core/cast.hpp>

#include "kernels/convert/conversion_launch.hpp"
#include "kernels/convert/pack_copy.hpp"
#include "kernels/convert/transposition.hpp"
#include "kernels/dnn/pointwise/pointwise.hpp"

namespace gantry::detail {

template <>
auto builder<cast_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.choice("overflow", given.overflow, {"saturate", "non_finite"});
  plan.choice("rounding", given.rounding, {"toward_zero", "nearest", "up"});
  plan.output("dst", of.dst, of.src.shape());
  plan.allow_in_place({"src", "dst"});
  if (of.src.element_count() == 0) return no_launches();
  if (const auto transposition = transposition_launch::between(of.src, of.dst)) return *transposition;

  // Only the conversion's own kernels know the narrow types, and they are quick only on dense tensors.
  const int bits = bits_of(of.src.type());
  const bool is_copy = of.src.type() == of.dst.type() && bits >= 8 && bits <= 32;
  const bool has_dense_bytes = bits == 8 && element_walk<2>(of.src.shape(), {of.dst, of.src}).axes().size() == 1;
  if (is_copy ? !has_dense_bytes : is_working(of.src.type()) && is_working(of.dst.type())) {
    const planned_pointwise by_runs(plan, {is_copy ? pointwise_kind::copy : pointwise_kind::cast}, {{"src", of.src}},
                                    {"dst", of.dst}, of.src.shape());
    const auto by_packs = is_copy ? pack_copy_launch::between(of.src, of.dst) : std::nullopt;
    if (!by_packs) return by_runs;
    return {*by_packs, [by_runs](const pack_copy_launch& planned, const context& on, const addresses& at) {
              planned.takes(at.src, at.dst) ? planned.run(on, at.src, at.dst) : by_runs.run(on, at.src, at.dst);
            }};
  }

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
