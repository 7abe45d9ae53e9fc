
#include <numbers>

#include "kernels/arch/cdna/traits.hpp"
#include "kernels/arch/sm90/traits.hpp"
#include "kernels/attention/problem.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

constexpr tensor_checks require{"attention"};

/// The limit on a head's keys, and on the queries of all heads and batches together. The sum of two such counts still
/// fits an int.
constexpr std::int64_t most_positions = std::int64_t{1} << 29;

/// With fewer queries, most of wgmma's 128 rows would be idle.
constexpr int fewest_wgmma_queries = 33;

/// With more keys, the rounding of running sums in f32 would show in a 32-bit result, or in a 16-bit one.
constexpr int most_fma_keys = 1 << 18, most_matrix_core_keys = 1 << 21;

void check_axes(const char* field, const dimensions& shape, std::int64_t most_head_dim = max_head_dim) {
  if (shape.size() != 4)
    require.refuse(field, " has shape ", shape, ", and needs the axes batch, head, position and head dimension");
  if (shape[3] > most_head_dim)
    require.refuse_unsupported(field, " has shape ", shape, ", past the limit of ", most_head_dim,
                               " on the head dimension");
}

matrix_view view_of(const tensor_layout& layout) {
  const auto stride = [&](int axis) { return layout.shape()[axis] > 1 ? layout.strides()[axis] : 0; };
  return {nullptr, layout.type(), stride(2), stride(3), {stride(1), stride(0)}};
}

matrix_view checked_lengths(const char* field, const std::optional<tensor_layout>& layout, std::int64_t batches) {
  if (!layout) return {};
  require.type(concatenate("the type of ", field).c_str(), layout->type(), std::array{data_type::s32});
  require.shape(field, *layout, {batches});
  return {nullptr, data_type::s32, layout->strides()[0]};
}

attention checked_attention(const banded_attention_attributes& given, const dnn::attention_op::layouts& layouts,
                            std::int64_t most_head_dim) {
  for (const auto& [field, layout] :
       named_layouts{{"query", layouts.query}, {"key", layouts.key}, {"value", layouts.value}, {"dst", layouts.dst}}) {
    require.working_type(field, layout);
    check_axes(field, layout.shape(), most_head_dim);
  }
  const dimensions &query = layouts.query.shape(), &key = layouts.key.shape(), &value = layouts.value.shape();
  require.shape("key", layouts.key, {query[0], key[1], key[2], query[3]});
  require.shape("value", layouts.value, {key[0], key[1], key[2], value[3]});
  require.output("dst", layouts.dst, {query[0], query[1], query[2], value[3]});
  if (query[1] > 0 && (key[1] == 0 || query[1] % key[1] != 0))
    require.refuse("query has ", query[1], " heads, which is no multiple of key's ", key[1]);
  const std::int64_t all_queries = query[0] * query[1] * query[2];
  if (std::max(all_queries, key[2]) > most_positions)
    require.refuse("there are ", all_queries, " queries in all, and ", key[2],
                   " keys to a head; the limit on each is 2^29");

  const double scale =
      given.scale ? *given.scale : 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(query[3], 1)));
  if (!std::isfinite(static_cast<float>(scale * std::numbers::log2e)))
    require.refuse("scale = ", scale, " is too large, or not a number");

  matrix_view mask;
  if (layouts.mask) {
    require.working_type("mask", *layouts.mask);
    mask = view_of(require.broadcast("mask", *layouts.mask, {query[0], query[1], query[2], key[2]}));
  }

  const auto extent = [&](std::int64_t given_extent) { return all_queries > 0 ? static_cast<int>(given_extent) : 0; };
  return {extent(query[0]),
          extent(query[1]),

          extent(query[2]),
          extent(key[2]),
          extent(query[3]),
          extent(value[3]),
          static_cast<float>(scale * std::numbers::log2e),
          mask.exists() || given.band.has_lower() || scale <= 0,
          view_of(layouts.query),
          view_of(layouts.dst),
          {view_of(layouts.key), view_of(layouts.value), extent(query[1] / std::max<std::int64_t>(key[1], 1))},
          {given.band, mask, checked_lengths("query_lengths", layouts.query_lengths, query[0]),
           checked_lengths("key_lengths", layouts.key_lengths, query[0])}};
}

std::optional<attention_launches> plan_on_tensor_cores(planner& plan, const attention& shape) {
  const arch_traits arch = plan.arch();
  if (!shape.is_vectorizable() || shape.keys > most_matrix_core_keys || !arch.has_mma(shape.query.type))
    return std::nullopt;
  plan.notes.uses_tensor_cores = true;
  if constexpr (sm90::is_built) {
    if (arch.has_wgmma && shape.queries >= fewest_wgmma_queries) {
      if (auto planned = plan_wgmma_attention(shape)) return attention_launches{*planned};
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
  const attention shape = checked_attention(given, of, given.repairs ? most_positions : max_head_dim);
  kernel_choice<attention_launches> kernels;
  if (shape.value_dim > 0) {
    const bool is_exact = given.repairs || shape.keys > most_fma_keys;
    kernels.general = {is_exact ? plan_exact_attention(shape, given.repairs) : plan_fma_attention(shape)};
    if (!given.repairs) kernels.tuned = plan_on_tensor_cores(plan, shape);
  }
  return {kernels, [shape](const auto& planned, const context& on, const addresses& at) {
            attention bound = shape;
            bound.query.data = at.query;
            bound.kv.key.data = at.key;
            bound.kv.value.data = at.value;
            bound.output.data = at.dst;
            bound.mask.addends.data = at.mask;
            bound.mask.query_lengths.data = at.query_lengths;
            bound.mask.key_lengths.data = at.key_lengths;
            const auto& [attend, merge, state_bytes] =
                planned.pick(are_pack_aligned(at.query, at.key, at.value, at.dst));
            const run_workspace states(require, on, state_bytes);
            bound.workspace = states.as<void>();
            attend.run(on, bound);
            if (merge) merge->run(chained(on), bound);
          }};
}

template <>
auto builder<dnn::attention_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.choice("causal", given.causal, {"none", "top_left", "bottom_right"});
  diagonal_band band{.is_bottom_right = given.causal == dnn::causal_mask::bottom_right};
  if (given.causal != dnn::causal_mask::none) band.upper = 0;
  return builder<banded_attention_op>::build(plan, {given.scale, band}, of);
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions attention_shape(const dimensions& query, const dimensions& value) {
  detail::check_axes("query", query);
  detail::check_axes("value", value);
  return {query[0], query[1], query[2], value[3]};
}

}  // namespace gantry::dnn
