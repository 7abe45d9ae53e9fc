#include "kernels/attention/checks.hpp"

#include <numbers>

namespace gantry::detail {
namespace {

matrix_view checked_lengths(const tensor_checks& require, const char* field, const std::optional<tensor_layout>& layout,
                            std::int64_t batches) {
  if (!layout) return {};
  require.type(concatenate("the type of ", field).c_str(), layout->type(), std::array{data_type::s32});
  require.shape(field, *layout, {batches});
  return {nullptr, data_type::s32, layout->strides()[0]};
}

}  // namespace

void check_axes(const checks& require, const char* field, const dimensions& shape, std::int64_t most_head_dim) {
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

attention checked_attention(const tensor_checks& require, const banded_attention_attributes& given,
                            const dnn::attention_op::layouts& layouts, std::int64_t most_head_dim) {
  for (const auto& [field, layout] :
       named_layouts{{"query", layouts.query}, {"key", layouts.key}, {"value", layouts.value}, {"dst", layouts.dst}}) {
    require.working_type(field, layout);
    check_axes(require, field, layout.shape(), most_head_dim);
  }
  const dimensions &query = layouts.query.shape(), &key = layouts.key.shape(), &value = layouts.value.shape();
  require.shape("key", layouts.key, {query[0], key[1], key[2], query[3]});
  require.shape("value", layouts.value, {key[0], key[1], key[2], value[3]});
  require.shape("dst", layouts.dst, {query[0], query[1], query[2], value[3]});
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
    require.type("mask's type", layouts.mask->type(),
                 std::array{data_type::f32, data_type::f16, data_type::bf16, data_type::u8});
    mask = view_of(require.broadcast("mask", *layouts.mask, {query[0], query[1], query[2], key[2]}));
  }

  matrix_view log_sum_exp;
  if (layouts.log_sum_exp) {
    require.type("log_sum_exp's type", layouts.log_sum_exp->type(), std::array{data_type::f32});
    require.shape("log_sum_exp", *layouts.log_sum_exp, {query[0], query[1], query[2]});
    log_sum_exp = view_of(widened(*layouts.log_sum_exp, 4, 1));
  }

  const auto extent = [&](std::int64_t given_extent) {
    return static_cast<int>(std::min(given_extent, most_positions));
  };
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
          {view_of(layouts.key), view_of(layouts.value),
           extent(std::max<std::int64_t>(query[1] / std::max<std::int64_t>(key[1], 1), 1))},
          {given.band, mask, checked_lengths(require, "query_lengths", layouts.query_lengths, query[0]),
           checked_lengths(require, "key_lengths", layouts.key_lengths, query[0])},
          log_sum_exp};
}

diagonal_band checked_band(const checks& require, const dnn::attention_attributes& given) {
  require.choice("causal", given.causal, {"none", "top_left", "bottom_right"});
  diagonal_band band{.is_bottom_right = given.causal == dnn::causal_mask::bottom_right};
  if (given.causal != dnn::causal_mask::none) band.upper = 0;
  return band;
}

std::size_t plan_spans(planner& plan, attention& shape, std::size_t other_bytes) {
  const matrix_view& mask = shape.mask.addends;
  if (!mask.exists()) return 0;
  shape.mask.spans = {nullptr, mask.batch_strides[1] != 0 ? shape.batches : 1,
                      mask.batch_strides[0] != 0 ? shape.heads : 1,
                      mask.row_stride != 0 ? static_cast<int>(divide_up(shape.queries, mask_span::rows)) : 1};
  const std::size_t bytes = shape.mask.spans.count() * sizeof(mask_span);
  if (other_bytes + bytes <= plan.options.workspace_limit) return bytes;
  plan.rule_out("all of the mask is read for every head; raise workspace_limit to ", other_bytes + bytes, " bytes");
  return 0;
}

void bind_operands(attention& shape, const dnn::attention_op::addresses& at) {
  shape.query.data = at.query;
  shape.kv.key.data = at.key;
  shape.kv.value.data = at.value;
  shape.output.data = at.dst;
  shape.log_sum_exp.data = at.log_sum_exp;
  shape.mask.query_lengths.data = at.query_lengths;
  shape.mask.key_lengths.data = at.key_lengths;

  matrix_view& mask = shape.mask.addends;
  mask.data = at.mask;
  const std::int64_t steps = shape.keys | mask.row_stride | mask.batch_strides[0] | mask.batch_strides[1];
  shape.mask.has_pairs = mask.exists() && mask.type.bits <= 16 && mask.column_stride == 1 && steps % 2 == 0 &&
                         reinterpret_cast<std::uintptr_t>(mask.data) % (mask.type.bits / 4) == 0;
}

}  // namespace gantry::detail
