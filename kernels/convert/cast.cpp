#include <gantry/core/cast.hpp>

#include <gantry/launch/scopes.hpp>

#include "kernels/convert/conversion_launch.hpp"
#include "kernels/convert/transposition.hpp"

namespace gantry {
namespace detail {
namespace {

constexpr checks cast_checks{"cast"};

class cast_state final : public plan_state {
 public:
  cast_state(const cast_attributes& attributes, const tensor_layout& src, const tensor_layout& dst) {
    cast_checks.choice("overflow", attributes.overflow, {"saturate", "non_finite"});
    cast_checks.choice("rounding", attributes.rounding, {"toward_zero", "nearest", "up"});
    cast_checks.output("dst", dst, src.shape());
    if (src.element_count() == 0) return;

    shape_ = {.dst = {.type = dst.type()},
              .src = {.type = src.type()},
              .rounding = {attributes.overflow, attributes.rounding},
              .count = src.element_count()};
    lay_out(shape_, src.shape(), {dst, src});
    operands_ = {operand_memory("src", src).in_place(), operand_memory("dst", dst).written().in_place()};
    launch_.emplace(shape_);
    transposition_ = transposition_launch::between(src, dst);
  }

  void run(const context& on, input_pointer src, output_pointer dst) const {
    if (!launch_) return;
    conversion problem = shape_;
    problem.src.data = const_cast<void*>(cast_checks.pointer("src", src, problem.src.type));
    problem.dst.data = cast_checks.pointer("dst", dst, problem.dst.type);
    check_overlaps(cast_checks, on, {src.address, dst.address});
    transposition_ ? (*transposition_)(on, problem.src.data, problem.dst.data) : (*launch_)(on, problem);
  }

  [[nodiscard]] std::vector<launch_report> launches() const override {
    return transposition_ ? transposition_->launches() : reports_of(launch_);
  }

 private:
  conversion shape_;
  std::optional<conversion_launch> launch_;
  std::optional<transposition_launch> transposition_;
};

}  // namespace
}  // namespace detail

cast_plan::cast_plan(const cast_attributes& attributes, const tensor_layout& src, const tensor_layout& dst)
    : plan(std::make_shared<detail::cast_state>(attributes, src, dst)) {}

void cast_plan::run(const context& on, input_pointer src, output_pointer dst) const {
  state<detail::cast_state>().run(on, src, dst);
}

void cast(const context& on, const cast_attributes& attributes, const const_tensor_view& src, const tensor_view& dst) {
  const scoped_device on_device(on.stream().device());
  cast_plan(attributes, src.layout, dst.layout).run(on, src.data, dst.data);
}

}  // namespace gantry
