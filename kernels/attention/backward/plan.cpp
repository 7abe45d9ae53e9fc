#include "kernels/arch/sm90/traits.hpp"
#include "kernels/attention/backward/problem.hpp"
#include "kernels/attention/checks.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

/// Its workspace holds the statistics, the flag of a spoiled run, and then any spans.
class planned_attention_gradient {
 public:
  planned_attention_gradient(planner& plan, const attention_gradient& shape)
      : shape_(shape),
        statistics_bytes_(shape.statistics_of(shape.batches, 0) * sizeof(query_statistics)),
        gather_(plan_query_statistics(shape)),
        repair_(plan_gradient_repair()) {
    kernels_.general = plan_fma_attention_gradient(shape);
    if constexpr (sm90::is_built) {
      const bool is_vectorizable = shape.is_vectorizable() && shape.queries > 0 &&
                                   shape.suits(shape.diff_output, shape.queries) &&
                                   shape.suits(shape.diff_query, shape.queries) &&
                                   shape.suits(shape.diff_key, shape.keys) && shape.suits(shape.diff_value, shape.keys);
      if (plan.arch().has_wgmma && is_vectorizable) kernels_.tuned = plan_wgmma_attention_gradient(shape);
    }
    if (!kernels_.tuned) {
      plan.rule_out(plan.arch().has_wgmma
                        ? "the tensor cores need one 16-bit type throughout, and rows that are whole packs of 16 bytes"
                        : "the backward uses the tensor cores only on Hopper");
      return;
    }
    plan.notes.uses_tensor_cores = true;
    span_bytes_ = plan_spans(plan, shape_, workspace_bytes());
    if (span_bytes_ > 0) find_spans_ = plan_mask_spans(shape_);
  }

  void run(const context& on, const dnn::attention_backward_op::addresses& at) const {
    const run_workspace workspace({dnn::attention_backward_op::name}, on, workspace_bytes());
    attention_gradient bound = shape_;
    bind_operands(bound,
                  {at.query, at.key, at.value, at.dst, at.mask, at.query_lengths, at.key_lengths, at.log_sum_exp});
    bound.diff_output.data = at.diff_dst;
    bound.diff_query.data = at.diff_query;
    bound.diff_key.data = at.diff_key;
    bound.diff_value.data = at.diff_value;
    bound.statistics = workspace.as<query_statistics>();
    bound.is_spoiled = reinterpret_cast<int*>(workspace.as<std::byte>() + statistics_bytes_);
    if (find_spans_)
      bound.mask.spans.data = reinterpret_cast<mask_span*>(workspace.as<std::byte>() + statistics_bytes_ + flag_bytes);

    const context following = chained(on);
    gather_.run(on, bound);
    if (find_spans_) find_spans_->run(following, bound);
    kernels_.pick(are_pack_aligned(at.query, at.key, at.value, at.diff_dst, at.diff_query, at.diff_key, at.diff_value))
        .run(following, bound);
    repair_.run(following, bound);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return statistics_bytes_ + flag_bytes + span_bytes_; }
  [[nodiscard]] std::vector<launch_report> launches() const {
    return reports_of(gather_, find_spans_, kernels_, repair_);
  }

 private:
  static constexpr std::size_t flag_bytes = 16;

  attention_gradient shape_;
  std::size_t statistics_bytes_, span_bytes_ = 0;
  bound_launch<attention_gradient> gather_, repair_;
  std::optional<bound_launch<attention>> find_spans_;
  kernel_choice<bound_launch<attention_gradient>> kernels_;
};

}  // namespace

template <>
auto builder<dnn::attention_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  attention_gradient shape{checked_attention(
      plan, {given.scale, checked_band(plan, given)},
      {of.query, of.key, of.value, of.dst, of.mask, of.query_lengths, of.key_lengths, of.log_sum_exp})};
  plan.working_type("diff_dst", of.diff_dst);
  plan.shape("diff_dst", of.diff_dst, of.dst.shape());
  shape.diff_output = view_of(of.diff_dst);
  for (const auto& [field, layout, like, view] : {std::tuple{"diff_query", of.diff_query, of.query, &shape.diff_query},
                                                  {"diff_key", of.diff_key, of.key, &shape.diff_key},
                                                  {"diff_value", of.diff_value, of.value, &shape.diff_value}}) {
    plan.working_type(field, layout);
    plan.output(field, layout, like.shape());
    *view = view_of(layout);
  }
  if (of.diff_query.element_count() + of.diff_key.element_count() + of.diff_value.element_count() == 0)
    return no_launches();
  if (shape.heads == 0) {  // The keys then get the gradients of no queries, which are zeros.
    shape.heads = static_cast<int>(of.key.shape()[1]);
    shape.queries = 0;
  }
  return planned_attention_gradient(plan, shape);
}

}  // namespace gantry::detail
