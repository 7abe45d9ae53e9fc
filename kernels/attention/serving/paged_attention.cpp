#include <gantry/dnn/paged_attention.hpp>

#include "kernels/attention/forward/plan.hpp"
#include "kernels/attention/serving/pages.hpp"

namespace gantry::detail {
namespace {

/// Without offsets, each token is a batch of one position.
tensor_layout as_batches(const tensor_layout& tokens, bool is_packed) {
  const dimensions &shape = tokens.shape(), &strides = tokens.strides();
  if (is_packed) return heads_of({}, "", tokens, true);
  return {tokens.type(), {shape[0], shape[1], 1, shape[2]}, {strides[0], strides[1], 0, strides[2]}};
}

attention checked_paged_attention(const tensor_checks& require, const dnn::paged_attention_attributes& given,
                                  const dnn::paged_attention_op::layouts& of) {
  require.rank("query", of.query, {"tokens", "heads", "head dimension"});
  const tensor_layout keys = checked_pages(require, "key_pages", of.key_pages),
                      values = checked_pages(require, "value_pages", of.value_pages);
  const dimensions &query = of.query.shape(), &cache = of.key_pages.shape();
  const std::int64_t value_dim = values.shape()[3];
  require.shape("key_pages", of.key_pages, {cache[0], cache[1], cache[2], query[2]});
  require.shape("value_pages", of.value_pages, {cache[0], cache[1], cache[2], value_dim});
  require.type("the type of value_pages", values.type(), std::array{keys.type()});
  require.shape("dst", of.dst, {query[0], query[1], value_dim});
  check_cache_scale(require, "key_scale", given.key_scale);
  check_cache_scale(require, "value_scale", given.value_scale);

  const sequence_offsets offsets = checked_offsets(require, "query_offsets", of.query_offsets, query[0]);
  const bool is_packed = offsets.exist();
  const std::int64_t sequences = is_packed ? offsets.count : query[0];
  const page_table table = checked_page_table(require, of.page_table, of.key_pages, sequences);
  const float scale = given.scale.value_or(1 / std::sqrt(static_cast<float>(std::max<std::int64_t>(query[2], 1))));
  attention shape = checked_heads(require,
                                  {{.scale = scale * given.key_scale,
                                    .causal = given.causal ? dnn::causal_mask::bottom_right : dnn::causal_mask::none,
                                    .window_left = given.window_left,
                                    .soft_cap = given.soft_cap}},
                                  {.query = as_batches(of.query, is_packed),
                                   .key = keys,
                                   .value = values,
                                   .dst = as_batches(of.dst, is_packed),
                                   .alibi_slopes = of.alibi_slopes,
                                   .sinks = of.sinks},
                                  table.capacity, sequences);
  shape.kv.table = table;
  shape.variant.output_scale = given.value_scale;
  shape.mask.query_offsets = offsets;
  shape.mask.key_lengths = require.indices("key_lengths", of.key_lengths, {sequences});
  shape.log_sum_exp = checked_log_sum_exp(require, of.log_sum_exp, of.dst, true);
  if (!is_packed) std::swap(shape.log_sum_exp.row_stride, shape.log_sum_exp.batch_strides[1]);
  return shape;
}

}  // namespace

template <>
auto builder<dnn::paged_attention_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return {planned_attention(plan, checked_paged_attention(plan, given, of)),
          [](const planned_attention& planned, const context& on, const addresses& at) {
            planned.run(on,
                        {.query = at.query,
                         .key = at.key_pages,
                         .value = at.value_pages,
                         .dst = at.dst,
                         .key_lengths = at.key_lengths,
                         .log_sum_exp = at.log_sum_exp,
                         .query_offsets = at.query_offsets,
                         .alibi_slopes = at.alibi_slopes,
                         .sinks = at.sinks},
                        at.page_table);
          }};
}

}  // namespace gantry::detail
