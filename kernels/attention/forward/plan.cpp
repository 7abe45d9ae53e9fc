#include "kernels/attention/forward/plan.hpp"

#include "kernels/arch/cdna/traits.hpp"
#include "kernels/arch/sm90/traits.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

/// With fewer queries, most of wgmma's 128 rows would be idle.
constexpr int fewest_wgmma_queries = 33;

/// With more keys, the rounding of running sums in f32 would show in a 32-bit result, or in a 16-bit one.
constexpr int most_f32_keys = 1 << 18, most_matrix_core_keys = 1 << 21;

std::optional<attention_launches> plan_in_16_bits(planner& plan, const attention& shape,
                                                  std::optional<mask_scan>& scan) {
  const arch_traits arch = plan.arch();
  if (shape.keys > most_matrix_core_keys || !arch.has_mma(data_type::f16)) return std::nullopt;
  if (!shape.is_vectorizable()) {
    plan.rule_out(
        "the products are in f32; 16-bit ones need one type for query, key, value and dst, and rows that are whole "
        "packs of 16 bytes");
    return std::nullopt;
  }
  const bool suits_large_tiles = !shape.has_wide_heads() && !shape.kv.table.exists();
  if constexpr (sm90::is_built) {
    // That kernel does not split the keys, so few queries over many would leave most of the device idle.
    const std::int64_t tiles = std::int64_t{shape.batches} * shape.heads * divide_up(shape.queries, 128);
    const bool wants_splits = 3 * tiles <= capabilities().multiprocessors && shape.most_keys_seen() >= 2048;
    if (arch.has_wgmma && suits_large_tiles && shape.usual_queries() >= fewest_wgmma_queries && !wants_splits) {
      if (auto planned = plan_wgmma_attention(shape)) {
        scan = mask_scan::of(plan, shape);
        return attention_launches{.attend = *planned, .state_bytes = scan ? scan->workspace_bytes() : 0};
      }
    }
  }
  if constexpr (cdna::is_built) {
    if (arch.matrix == matrix_instructions::mfma && suits_large_tiles) {
      if (auto planned = plan_mfma_attention(shape)) return attention_launches{*planned};
    }
  }
  std::optional<attention_launches> planned = plan_mma_attention(plan, shape);
  if (!planned) plan.rule_out("such wide heads do not fit this device's shared memory, and take plain multiply-adds");
  return planned;
}

}  // namespace

planned_attention::planned_attention(planner& plan, const attention& shape, bool repairs)
    : require_(plan), shape_(shape) {
  const tensor_layout &dst = *plan.layout_of("dst"), *const log_sum_exp = plan.layout_of("log_sum_exp");
  plan.output("dst", dst, dst.shape());
  if (log_sum_exp != nullptr) {
    plan.output("log_sum_exp", *log_sum_exp, log_sum_exp->shape());
    if (log_sum_exp->element_count() > 0 && shape.value_dim == 0)
      plan.refuse_unsupported("log_sum_exp is given, and value has no columns; give it one or more");
  }
  if (dst.element_count() == 0) return;
  const bool is_exact = repairs || shape.keys > most_f32_keys || shape.kv.key.type.bits == 8;
  if (!repairs) kernels_.tuned = plan_in_16_bits(plan, shape, scan_);
  plan.notes.uses_tensor_cores = kernels_.tuned.has_value();
  // Beside a tuned kernel, the general one only takes misaligned pointers, which are not worth a workspace.
  kernels_.general = is_exact ? attention_launches{plan_exact_attention(shape, repairs)}
                              : plan_f32_attention(plan, shape, kernels_.tuned ? 0 : plan.options.workspace_limit);
}

void planned_attention::run(const context& on, const dnn::attention_op::addresses& at, void* page_table) const {
  attention bound = shape_;
  bind_operands(bound, at);
  bound.kv.table.numbers.data = page_table;
  const bool is_aligned = are_pack_aligned(at.query, at.key, at.value, at.dst), scans = scan_ && is_aligned;
  const auto& [attend, merge, prepare, state_bytes] = kernels_.pick(is_aligned);
  const run_workspace states(require_, on, state_bytes);
  bound.workspace = states.as<void>();
  if (scans) scan_->run(on, bound.mask, states.as<std::byte>());
  if (prepare) prepare->run(on, bound);
  attend.run(scans || prepare ? chained(on) : on, bound);
  if (merge) merge->run(chained(on), bound);
}

template <>
auto builder<banded_attention_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  return planned_attention(plan, checked_attention(plan, given, of), given.repairs);
}

template <>
auto builder<dnn::attention_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  return builder<banded_attention_op>::build(plan, {given}, of);
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions attention_shape(const dimensions& query, const dimensions& value) {
  const bool is_packed = query.size() == 3;
  detail::heads_of({attention_op::name}, "query", {data_type::f32, query}, is_packed);
  detail::heads_of({attention_op::name}, "value", {data_type::f32, value}, is_packed);
  return is_packed ? dimensions{query[0], query[1], value[2]} : dimensions{query[0], query[1], query[2], value[3]};
}

}  // namespace gantry::dnn
