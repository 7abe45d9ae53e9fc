#include <gantry/dnn/pool.hpp>

#include "kernels/dnn/pool/pool_kernels.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

windows checked_windows(const tensor_checks& require, const dnn::pool_attributes& given, const image& src) {
  windows over(require, given.kernel, given, src.rank);
  over.slide_over(require, src, given.auto_pad, given.rounding_type);
  return over;
}

pool_rule checked_rule(const tensor_checks& require, const dnn::pool_attributes& given, const image& src) {
  require.choice("function", given.function, {"max", "average"});
  const bool averages = given.function == dnn::pool_function::average;
  if (averages != given.exclude_pad.has_value())
    require.refuse(averages ? "average needs exclude_pad" : "exclude_pad is given, and max takes none");
  pool_rule rule{checked_windows(require, given, src), averages, averages && !given.exclude_pad.value_or(true),
                 !averages && !given.propagate_nan, 0};
  const windows& over = rule.over;
  rule.has_long_sums = static_cast<double>(over.kernel[0]) * over.kernel[1] * over.kernel[2] > 1024;
  for (int axis = 0; axis < 3; ++axis) {
    rule.by_stride[axis] = divisor(over.strides.at(axis));
    rule.by_dilation[axis] = divisor(over.dilations.at(axis));
  }
  const bool has_pads = over.pads_begin != point{} || over.pads_end != point{};
  if (given.rounding_type == dnn::window_rounding::floor && (rule.counts_pads || !has_pads))
    rule.share = static_cast<float>(1 / (static_cast<double>(over.kernel[0]) * over.kernel[1] * over.kernel[2]));
  return rule;
}

/// MaxPool's backward first finds each window's winner, if the workspace may hold those.
class planned_pool_backward {
 public:
  planned_pool_backward(planner& plan, pool_problem shape) : require_(plan) {
    const image src = shape.choices;
    const point& kernel = shape.rule.over.kernel;
    const double taps = static_cast<double>(kernel[0]) * kernel[1] * kernel[2];
    if (!shape.rule.averages && !shape.input.is_empty() && taps <= 0x1p16) {
      const image winners = shape.input.dense(taps <= 256 ? src.type.id : data_type::f32, src.are_channels_fastest());
      const auto bytes = static_cast<std::size_t>(bytes_of(winners.type, winners.size()));
      if (bytes <= plan.options.workspace_limit) {
        workspace_bytes_ = bytes;
        shape.choices = winners;
        find_.emplace(plan, pool_problem{.output = winners, .input = src, .rule = shape.rule},
                      []<class Channels>(std::type_identity<Channels>) { return find_winners<Channels>; });
      } else {
        plan.rule_out("every window is searched once for each of its elements; allow a workspace of ", bytes, " bytes");
      }
    }
    if (!shape.rule.averages && !find_) {
      gather_.emplace(plan, shape, gather_pool_gradients<interleaved_channels<>, pool_gradient::searched>);
      return;
    }
    gather_.emplace(plan, shape, [&]<class Channels>(std::type_identity<Channels>) {
      return find_ ? gather_pool_gradients<Channels, pool_gradient::won>
                   : gather_pool_gradients<Channels, pool_gradient::shared>;
    });
  }

  void run(const context& on, const dnn::pool_backward_op::addresses& at) const {
    const run_workspace winners(require_, on, workspace_bytes_);
    if (find_) find_->run(on, at.src, winners.as<void>());
    if (gather_) gather_->run(find_ ? chained(on) : on, at.diff_dst, at.diff_src, find_ ? winners.as<void>() : at.src);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return workspace_bytes_; }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(find_, gather_); }

 private:
  checks require_;
  std::size_t workspace_bytes_ = 0;
  std::optional<image_plan<pool_rule>> find_, gather_;
};

}  // namespace

template <>
auto builder<dnn::pool_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  using enum data_type;
  plan.type_of("src", of.src.type(), std::array{f32, f16, bf16, s8, u8});
  plan.type_of("dst", of.dst.type(), std::array{of.src.type()});
  const image input(plan, given.data_format, "src", of.src);
  pool_rule rule = checked_rule(plan, given, input);
  plan.output("dst", of.dst, input.shape_with(given.data_format, rule.over.counts));
  if (!rule.averages)
    rule.of_nothing = of.src.type() == f16    ? -65504.0f
                      : of.src.type() == bf16 ? -0x1.FEp127f
                                              : std::numeric_limits<float>::lowest();
  const pool_problem shape{.output = {plan, given.data_format, "dst", of.dst}, .input = input, .rule = rule};
  const auto kernel_for = [&]<class Channels>(std::type_identity<Channels>) {
    return rule.averages ? pool_windows<Channels, true> : pool_windows<Channels, false>;
  };
  return {image_plan<pool_rule>(plan, shape, kernel_for, 1, std::type_identity<interleaved_channels<true>>()),
          [](const auto& planned, const context& on, const addresses& at) { planned.run(on, at.src, at.dst); }};
}

template <>
auto builder<dnn::pool_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  for (const auto& [field, layout] :
       named_layouts{{"src", of.src}, {"diff_dst", of.diff_dst}, {"diff_src", of.diff_src}})
    plan.working_type(field, layout);
  const image forward_src(plan, given.data_format, "src", of.src);
  const pool_rule rule = checked_rule(plan, given, forward_src);
  plan.shape("diff_dst", of.diff_dst, forward_src.shape_with(given.data_format, rule.over.counts));
  plan.output("diff_src", of.diff_src, of.src.shape());
  const pool_problem shape{.output = {plan, given.data_format, "diff_src", of.diff_src},
                           .input = {plan, given.data_format, "diff_dst", of.diff_dst},
                           .choices = rule.averages ? image() : forward_src,
                           .rule = rule};
  if (rule.averages || of.diff_dst.element_count() == 0) plan.ignore({"src"});
  return planned_pool_backward(plan, shape);
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions pool_shape(const pool_attributes& attributes, const dimensions& src) {
  constexpr detail::tensor_checks require{"pool"};
  const detail::image input(require, attributes.data_format, "src", {data_type::f32, src});
  return input.shape_with(attributes.data_format, detail::checked_windows(require, attributes, input).counts);
}

}  // namespace gantry::dnn
