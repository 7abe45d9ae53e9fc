
#include "kernels/arch/cdna/traits.hpp"
#include "kernels/arch/sm90/traits.hpp"
#include "kernels/attention/checks.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

/// With fewer queries, most of wgmma's 128 rows would be idle.
constexpr int fewest_wgmma_queries = 33;

/// With more keys, the rounding of running sums in f32 would show in a 32-bit result, or in a 16-bit one.
constexpr int most_fma_keys = 1 << 18, most_matrix_core_keys = 1 << 21;

std::optional<attention_launches> plan_on_tensor_cores(planner& plan, attention& shape) {
  const arch_traits arch = plan.arch();
  if (shape.keys > most_matrix_core_keys || !arch.has_mma(data_type::f16)) return std::nullopt;
  if (!shape.is_vectorizable()) {
    plan.rule_out(
        "the tensor cores need one 16-bit type for query, key, value and dst, and rows that are whole packs of 16 "
        "bytes");
    return std::nullopt;
  }
  plan.notes.uses_tensor_cores = true;
  if constexpr (sm90::is_built) {
    // That kernel does not split the keys, so few queries over many would leave most of the device idle.
    const std::int64_t tiles = std::int64_t{shape.batches} * shape.heads * divide_up(shape.queries, 128);
    const bool wants_splits = 3 * tiles <= capabilities().multiprocessors && shape.keys >= 2048;
    if (arch.has_wgmma && shape.queries >= fewest_wgmma_queries && !wants_splits) {
      if (auto planned = plan_wgmma_attention(shape)) {
        attention_launches launches{*planned, {}, plan_spans(plan, shape)};
        if (launches.state_bytes > 0) launches.find_spans = plan_mask_spans(shape);
        return launches;
      }
    }
  }
  if constexpr (cdna::is_built) {
    if (arch.matrix == matrix_instructions::mfma) {
      if (auto planned = plan_mfma_attention(shape)) return attention_launches{*planned};
    }
  }
  return plan_mma_attention(plan, shape);
}

}  // namespace

template <>
auto builder<banded_attention_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  attention shape = checked_attention(plan, given, of, given.repairs ? most_positions : max_head_dim);
  plan.output("dst", of.dst, of.dst.shape());
  if (of.log_sum_exp) plan.output("log_sum_exp", *of.log_sum_exp, of.log_sum_exp->shape());
  if (of.log_sum_exp && of.log_sum_exp->element_count() > 0 && shape.value_dim == 0)
    plan.refuse_unsupported("log_sum_exp is given, and value has no columns; give it one or more");
  kernel_choice<attention_launches> kernels;
  if (of.dst.element_count() > 0) {
    const bool is_exact = given.repairs || shape.keys > most_fma_keys;
    kernels.general = {is_exact ? plan_exact_attention(shape, given.repairs) : plan_fma_attention(shape)};
    if (!given.repairs) kernels.tuned = plan_on_tensor_cores(plan, shape);
  }
  return {kernels, [shape](const auto& planned, const context& on, const addresses& at) {
            attention bound = shape;
            bind_operands(bound, at);
            const auto& [attend, merge, state_bytes, find_spans] =
                planned.pick(are_pack_aligned(at.query, at.key, at.value, at.dst));
            const run_workspace states({dnn::attention_op::name}, on, state_bytes);
            bound.workspace = states.as<void>();
            if (find_spans) {
              bound.mask.spans.data = states.as<mask_span>();
              find_spans->run(on, bound);
            }
            attend.run(find_spans ? chained(on) : on, bound);
            if (merge) merge->run(chained(on), bound);
          }};
}

template <>
auto builder<dnn::attention_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  return builder<banded_attention_op>::build(plan, {given.scale, checked_band(plan, given)}, of);
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions attention_shape(const dimensions& query, const dimensions& value) {
  detail::check_axes({attention_op::name}, "query", query);
  detail::check_axes({attention_op::name}, "value", value);
  return {query[0], query[1], query[2], value[3]};
}

}  // namespace gantry::dnn
