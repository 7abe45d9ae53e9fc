#include "kernels/arch/sm90/traits.hpp"
#include "kernels/attention/backward/problem.hpp"
#include "kernels/attention/checks.hpp"
#include "kernels/attention/mask_scan.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

template <class Forward, class Backward>
Forward forward_of(const Backward& of) {
  return {of.query,       of.key,           of.value,       of.dst,          of.mask,  of.query_lengths, of.key_lengths,
          of.log_sum_exp, of.query_offsets, of.key_offsets, of.alibi_slopes, of.sinks, of.step};
}

/// Its workspace holds the statistics, the run's progress, and then any scan of the mask, or sums.
class planned_attention_gradient {
 public:
  planned_attention_gradient(planner& plan, const attention_gradient& shape)
      : shape_(shape),
        statistics_bytes_(shape.all_statistics() * sizeof(query_statistics)),
        gather_(plan_query_statistics(shape)),
        repair_(plan_gradient_repair()) {
    if (shape.diff_sinks.exists()) to_sinks_ = plan_sink_gradients(shape);
    const std::size_t sums_bytes = shape.all_statistics() * shape.summed_columns() * sizeof(float);
    if constexpr (sm90::is_built) {
      const bool may_use_atomics =
          plan.options.allow_atomics && workspace_bytes() + sums_bytes <= plan.options.workspace_limit;
      const bool is_vectorizable = shape.is_vectorizable() && shape.queries > 0 && !shape.has_wide_heads() &&
                                   shape.suits(shape.diff_output, shape.queries) &&
                                   shape.suits(shape.diff_query, shape.queries) &&
                                   shape.suits(shape.diff_key, shape.keys) && shape.suits(shape.diff_value, shape.keys);
      if (plan.arch().has_wgmma && is_vectorizable)
        kernels_.tuned = plan_wgmma_attention_gradient(shape, may_use_atomics);
    }
    // Beside a tuned kernel, the general one only takes misaligned pointers, which are not worth a workspace.
    const std::size_t limit = std::max(plan.options.workspace_limit, workspace_bytes());
    kernels_.general = plan_f32_attention_gradient(plan, shape, kernels_.tuned ? 0 : limit - workspace_bytes());
    if (!kernels_.tuned) {
      rest_bytes_ = kernels_.general->parts_bytes;
      plan.rule_out(plan.arch().has_wgmma
                        ? "the products are in f32; 16-bit ones need one type throughout, heads of up to 256, and rows "
                          "that are whole packs of 16 bytes"
                        : "the products are in f32, since the backward has 16-bit ones only on Hopper");
      return;
    }
    plan.notes.uses_tensor_cores = true;
    plan.notes.uses_atomics = kernels_.tuned->round_sums.has_value();
    scan_ = mask_scan::of(plan, shape, workspace_bytes());
    rest_bytes_ = scan_ ? scan_->workspace_bytes() : kernels_.tuned->round_sums ? sums_bytes : 0;
  }

  void run(const context& on, const dnn::attention_backward_op::addresses& at) const {
    const run_workspace workspace({dnn::attention_backward_op::name}, on, workspace_bytes());
    attention_gradient bound = shape_;
    bind_operands(bound, forward_of<dnn::attention_op::addresses>(at));
    bound.diff_sinks.data = at.diff_sinks;
    bound.diff_output.data = at.diff_dst;
    bound.diff_query.data = at.diff_query;
    bound.diff_key.data = at.diff_key;
    bound.diff_value.data = at.diff_value;
    bound.statistics = workspace.as<query_statistics>();
    bound.progress = reinterpret_cast<gradient_progress*>(workspace.as<std::byte>() + statistics_bytes_);
    const auto& [differentiate, round_sums, parts_bytes] = kernels_.pick(
        are_pack_aligned(at.query, at.key, at.value, at.diff_dst, at.diff_query, at.diff_key, at.diff_value));
    void* const rest = workspace.as<std::byte>() + statistics_bytes_ + progress_bytes;
    if (round_sums && parts_bytes == 0) bound.query_sums = static_cast<float4*>(rest);
    bound.workspace = rest;

    const context following = chained(on);
    // The statistics read the caller's mask, since the scan is still copying it. On an H200, a scan that comes second
    // takes twice as long.
    const attention_gradient given = bound;
    if (scan_) scan_->run(on, bound.mask, static_cast<std::byte*>(rest));
    gather_.run(scan_ ? beside(on) : on, given);
    if (to_sinks_) to_sinks_->run(following, bound);
    differentiate.run(following, bound);
    if (round_sums) round_sums->run(following, bound);
    repair_.run(following, bound);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return statistics_bytes_ + progress_bytes + rest_bytes_;
  }
  [[nodiscard]] std::vector<launch_report> launches() const {
    return reports_of(scan_, gather_, to_sinks_, kernels_, repair_);
  }

 private:
  static constexpr std::size_t progress_bytes = 128;

  attention_gradient shape_;
  std::size_t statistics_bytes_, rest_bytes_ = 0;
  bound_launch<attention_gradient> gather_, repair_;
  std::optional<mask_scan> scan_;
  std::optional<bound_launch<attention_gradient>> to_sinks_;
  kernel_choice<gradient_launches> kernels_;
};

}  // namespace

template <>
auto builder<banded_attention_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  attention_gradient shape{checked_attention(plan, given, forward_of<dnn::attention_op::layouts>(of))};
  plan.working_type("diff_dst", of.diff_dst);
  plan.shape("diff_dst", of.diff_dst, of.dst.shape());
  shape.diff_output = view_of(heads_of(plan, "diff_dst", of.diff_dst, shape.is_packed()));
  for (const auto& [field, layout, like, view] : {std::tuple{"diff_query", of.diff_query, of.query, &shape.diff_query},
                                                  {"diff_key", of.diff_key, of.key, &shape.diff_key},
                                                  {"diff_value", of.diff_value, of.value, &shape.diff_value}}) {
    plan.working_type(field, layout);
    plan.output(field, layout, like.shape());
    *view = view_of(heads_of(plan, field, layout, shape.is_packed()));
  }
  if (of.diff_sinks) {
    if (!of.sinks) plan.refuse("diff_sinks is given, and sinks is not");
    plan.working_type("diff_sinks", *of.diff_sinks);
    plan.output("diff_sinks", *of.diff_sinks, {shape.heads});
    if (shape.heads > 0) shape.diff_sinks = of.diff_sinks;
  }
  if (of.diff_query.element_count() + of.diff_key.element_count() + of.diff_value.element_count() == 0 &&
      !shape.diff_sinks.exists())
    return no_launches();
  if (shape.heads == 0) {  // The keys then get the gradients of no queries, which are zeros.
    shape.heads = static_cast<int>(of.key.shape()[1]);
    shape.queries = 0;
  }
  return planned_attention_gradient(plan, shape);
}

template <>
auto builder<dnn::attention_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return builder<banded_attention_backward_op>::build(plan, {given}, of);
}

}  // namespace gantry::detail
