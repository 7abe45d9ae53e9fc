#include <gantry/dnn/pool.hpp>

#include "kernels/dnn/pool/gradient_kernels.hpp"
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

/// Whether it clearly pays to search each row of a window once, for all of the windows that hold it.
bool shares_many_rows(const max_pool_gradient& shape) {
  constexpr double taps_for_a_record = 3, margin = 1.3;
  const auto taps = [&](int axis) {
    return std::min<double>(shape.rule.over.kernel.at(axis), shape.src.extents.at(axis));
  };
  const point &of_src = shape.src.extents, &counts = shape.diff_dst.extents;
  const double rows = static_cast<double>(of_src[0]) * of_src[1], visits = taps(0) * taps(1) * counts[0] * counts[1];
  return margin * (rows * (taps(2) + taps_for_a_record) + visits) < visits * taps(2);
}

/// MaxPool's backward first finds each window's winner, if the workspace may hold those.
class planned_max_pool_gradient {
 public:
  planned_max_pool_gradient(planner& plan, const max_pool_gradient& shape) : require_(plan), shape_(shape) {
    if (shape.diff_src.is_empty()) return;
    const point& kernel = shape.rule.over.kernel;
    const double taps = static_cast<double>(kernel[0]) * kernel[1] * kernel[2];
    const element_type type = shape.src.type;
    const auto walking = [&]<class Channels>(std::type_identity<Channels>, const image& output, auto* its_kernel) {
      const image_walk walk(plan, output, Channels::width, Channels::is_interleaved);
      return walking_launch<max_pool_gradient>{{walk.options(), its_kernel}, walk};
    };
    const auto through = [&]<class Channels>(std::type_identity<Channels> channels, const image& winners,
                                             std::size_t element_bytes) -> std::optional<passes> {
      if (winners.is_empty() || taps > window_record::most_taps) return std::nullopt;
      if (const std::size_t bytes = element_bytes * winners.size(); bytes <= plan.options.workspace_limit) {
        return passes{walking(channels, shape.diff_src, gather_winnings<Channels>),
                      walking(channels, shape.diff_dst, find_winners<Channels>), winners, bytes};
      }
      if (!kernels_.tuned) {
        plan.rule_out("every window is searched once for each of its elements; allow a workspace of ",
                      element_bytes * winners.size(), " bytes");
      }
      return std::nullopt;
    };

    // A 16-bit float holds every number up to 256.
    if (shape.src.is_vectorizable(type) && shape.diff_dst.is_vectorizable(type) &&
        shape.diff_src.is_vectorizable(type) && taps <= 256) {
      kernels_.tuned = with_packed_channels(
          type, [&](auto channels) { return through(channels, shape.diff_dst.dense(type), type.bits / 8); });
    } else {
      note_single_elements(plan);
    }
    const std::type_identity<interleaved_channels<>> any;
    const auto records_of = [&](image pixels) {
      pixels.channels = divide_up(pixels.channels, run_size);
      return pixels.dense(type, shape.diff_src.are_channels_fastest());
    };
    kernels_.general = through(any, records_of(shape.diff_dst), sizeof(window_record));
    if (!kernels_.general)
      kernels_.general = {walking(any, shape.diff_src, gather_winnings<interleaved_channels<>, true>)};

    passes& general = *kernels_.general;
    image rows = shape.src;
    rows.extents[2] = shape.diff_dst.extents[2];
    const std::size_t with_rows = general.bytes + sizeof(window_record) * records_of(rows).size();
    if (general.find && !kernels_.tuned && shares_many_rows(shape) && with_rows <= plan.options.workspace_limit) {
      general.find_in_rows.emplace(walking(any, rows, find_row_winners<interleaved_channels<>>));
      general.find.emplace(walking(any, shape.diff_dst, find_winners<interleaved_channels<>, true>));
      general.bytes = with_rows;
      shape_.row_winners = records_of(rows);
    }
  }

  void run(const context& on, const dnn::pool_backward_op::addresses& at) const {
    if (!kernels_.has_work()) return;
    const auto& [gather, find, winners, bytes, find_in_rows] =
        kernels_.pick(are_pack_aligned(at.src, at.diff_dst, at.diff_src));
    const run_workspace workspace(require_, on, bytes);
    max_pool_gradient bound = shape_;
    bound.src.data = at.src;
    bound.diff_dst.data = at.diff_dst;
    bound.diff_src.data = at.diff_src;
    bound.winners = winners;
    bound.winners.data = workspace.as<void>();
    if (find_in_rows) {
      bound.row_winners.data = workspace.as<window_record>() + winners.size();
      find_in_rows->run(on, bound);
    }
    if (find) find->run(find_in_rows ? chained(on) : on, bound);
    gather.run(find ? chained(on) : on, bound);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return kernels_.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  struct passes {
    walking_launch<max_pool_gradient> gather;
    std::optional<walking_launch<max_pool_gradient>> find{};
    image winners{};
    std::size_t bytes = 0;
    std::optional<walking_launch<max_pool_gradient>> find_in_rows{};

    [[nodiscard]] std::size_t workspace_bytes() const noexcept { return bytes; }
    [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(find_in_rows, find, gather); }
  };

  checks require_;
  max_pool_gradient shape_;
  kernel_choice<passes> kernels_;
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
  const image diff_dst(plan, given.data_format, "diff_dst", of.diff_dst),
      diff_src(plan, given.data_format, "diff_src", of.diff_src);
  if (rule.averages || diff_dst.is_empty()) plan.ignore({"src"});
  if (!rule.averages)
    return planned_max_pool_gradient(plan,
                                     {.src = forward_src, .diff_dst = diff_dst, .diff_src = diff_src, .rule = rule});
  return {
      image_plan<pool_rule>(plan, {.output = diff_src, .input = diff_dst, .rule = rule},
                            []<class Channels>(std::type_identity<Channels>) { return gather_shares<Channels>; }),
      [](const auto& planned, const context& on, const addresses& at) { planned.run(on, at.diff_dst, at.diff_src); }};
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions pool_shape(const pool_attributes& attributes, const dimensions& src) {
  constexpr detail::tensor_checks require{"pool"};
  const detail::image input(require, attributes.data_format, "src", {data_type::f32, src});
  return input.shape_with(attributes.data_format, detail::checked_windows(require, attributes, input).counts);
}

}  // namespace gantry::dnn
