#include "kernels/attention/checks.hpp"

#include <numbers>

namespace gantry::detail {
namespace {

int extent_of(std::int64_t given) { return static_cast<int>(std::min(given, most_positions)); }

diagonal_band checked_band(const checks& require, const banded_attention_attributes& attributes) {
  const dnn::attention_attributes& given = attributes.given;
  require.choice("causal", given.causal, {"none", "top_left", "bottom_right"});
  const auto bound = [&](const char* field, std::int64_t keys) {
    if (keys < -1) require.refuse(field, " = ", keys, " is negative; use -1 for no bound");
    return keys < 0 || keys > diagonal_band::unbounded ? diagonal_band::unbounded : static_cast<int>(keys);
  };
  const int left = bound("window_left", given.window_left), right = bound("window_right", given.window_right);
  return {-left, given.causal == dnn::causal_mask::none ? right : 0,
          !attributes.is_top_left && given.causal != dnn::causal_mask::top_left};
}

attention_variant checked_variant(const tensor_checks& require, const dnn::attention_attributes& given,
                                  const dnn::attention_op::layouts& of, std::int64_t sequences) {
  if (given.soft_cap != 0 && (std::isnan(given.soft_cap) || given.soft_cap < 1e-30f || given.soft_cap > 1e30f))
    require.refuse("soft_cap = ", given.soft_cap, " must be from 1e-30 to 1e30, or 0 for none");
  if (std::isnan(given.dropout) || given.dropout < 0 || given.dropout >= 1)
    require.refuse("dropout = ", given.dropout, " must be at least 0, and below 1");
  const std::int64_t heads = of.query.shape()[1];
  attention_variant variant{.soft_cap = given.soft_cap * std::numbers::log2e_v<float>,
                            .sinks = of.sinks,
                            .dropped_below = static_cast<std::uint32_t>(given.dropout * 0x1p32),
                            .seed = static_cast<std::uint64_t>(given.seed),
                            .step = require.counter("step", of.step),
                            .output_scale = 1 / (1 - given.dropout)};
  if (given.soft_cap > 0) variant.inverse_cap = 1 / variant.soft_cap;
  if (of.alibi_slopes) {
    require.working_type("alibi_slopes", *of.alibi_slopes);
    variant.slopes = require.broadcast("alibi_slopes", *of.alibi_slopes, {sequences, heads});
  }
  if (of.sinks) {
    require.working_type("sinks", *of.sinks);
    require.shape("sinks", *of.sinks, {heads});
  }
  return variant;
}

}  // namespace

tensor_layout heads_of(const checks& require, const char* field, const tensor_layout& layout, bool is_packed) {
  const dimensions &shape = layout.shape(), &strides = layout.strides();
  if (shape.size() != (is_packed ? 3 : 4)) {
    require.refuse(field, " has shape ", shape, ", and needs the axes ",
                   is_packed ? "token, head" : "batch, head, position", " and head dimension");
  }
  return is_packed
             ? tensor_layout(layout.type(), {1, shape[1], shape[0], shape[2]}, {0, strides[1], strides[0], strides[2]})
             : layout;
}

matrix_view view_of(const tensor_layout& layout) {
  const auto stride = [&](int axis) { return layout.shape()[axis] > 1 ? layout.strides()[axis] : 0; };
  return {nullptr, layout.type(), stride(2), stride(3), {stride(1), stride(0)}};
}

sequence_offsets checked_offsets(const tensor_checks& require, const char* field,
                                 const std::optional<tensor_layout>& layout, std::int64_t tokens) {
  if (!layout) return {};
  constexpr std::int64_t most = 1 << 20;
  require.indices(field, layout, {layout->element_count()});
  if (layout->element_count() == 0 || layout->element_count() > most + 1)
    require.refuse(field, " has ", layout->element_count(),
                   " values, and needs one more than there are sequences, which may be up to 2^20");
  return {layout, static_cast<int>(layout->element_count() - 1), extent_of(tokens)};
}

attention checked_heads(const tensor_checks& require, const banded_attention_attributes& attributes,
                        const dnn::attention_op::layouts& heads, std::int64_t keys, std::int64_t sequences) {
  const dnn::attention_attributes& given = attributes.given;
  const dimensions &query = heads.query.shape(), &key = heads.key.shape(), &value = heads.value.shape();
  require.working_type("query", heads.query);
  require.working_type("dst", heads.dst);
  if (!attributes.repairs && (query[3] > max_head_dim || value[3] > max_value_dim)) {
    require.refuse_unsupported("query has a head dimension of ", query[3], " and value one of ", value[3],
                               ", past the limits of ", max_head_dim, " and ", max_value_dim);
  }
  if (query[1] > 0 && (key[1] == 0 || query[1] % key[1] != 0))
    require.refuse("query has ", query[1], " heads, which is no multiple of key's ", key[1]);
  const std::int64_t all_queries = query[1] * std::max(query[0] * query[2], query[2] > 0 ? sequences : 0);
  if (std::max(all_queries, keys) > most_positions)
    require.refuse("there are ", all_queries, " queries in all, and ", keys,
                   " keys to a head; the limit on each is 2^29");

  const double scale =
      given.scale ? *given.scale : 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(query[3], 1)));
  if (!std::isfinite(static_cast<float>(scale * std::numbers::log2e)))
    require.refuse("scale = ", scale, " is too large, or not a number");
  const attention_variant variant = checked_variant(require, given, heads, sequences);
  return {.batches = extent_of(query[0]),
          .heads = extent_of(query[1]),
          .queries = extent_of(query[2]),
          .keys = extent_of(keys),
          .head_dim = extent_of(query[3]),
          .value_dim = extent_of(value[3]),
          .scale = static_cast<float>(scale * std::numbers::log2e),
          .scales_first = heads.mask.has_value() || variant.changes_scores() || scale <= 0,
          .query = view_of(heads.query),
          .output = view_of(heads.dst),
          .kv = {view_of(heads.key), view_of(heads.value),
                 extent_of(std::max<std::int64_t>(query[1] / std::max<std::int64_t>(key[1], 1), 1))},
          .mask = {checked_band(require, attributes)},
          .variant = variant};
}

matrix_view checked_log_sum_exp(const tensor_checks& require, const std::optional<tensor_layout>& layout,
                                const tensor_layout& dst, bool is_packed) {
  if (!layout) return {};
  require.exactly("log_sum_exp", layout, data_type::f32, std::span(dst.shape().begin(), dst.shape().end() - 1));
  return view_of(heads_of(require, "log_sum_exp", widened(*layout, dst.rank(), 1), is_packed));
}

attention checked_attention(const tensor_checks& require, const banded_attention_attributes& attributes,
                            const dnn::attention_op::layouts& layouts) {
  const bool is_packed = layouts.query_offsets || layouts.key_offsets;
  if (layouts.query_offsets.has_value() != layouts.key_offsets.has_value())
    require.refuse("packed sequences need both query_offsets and key_offsets");
  if (is_packed && (layouts.mask || layouts.query_lengths || layouts.key_lengths))
    require.refuse_unsupported("packed sequences take no mask and no lengths");

  dnn::attention_op::layouts heads = layouts;
  for (const auto& [field, layout] :
       {std::pair{"query", &heads.query}, {"key", &heads.key}, {"value", &heads.value}, {"dst", &heads.dst}}) {
    require.working_type(field, *layout);
    *layout = heads_of(require, field, *layout, is_packed);
  }
  const dimensions &query = heads.query.shape(), &key = heads.key.shape(), &value = heads.value.shape();
  const auto as_given = [&](const dimensions& shape) {
    return is_packed ? dimensions{shape[2], shape[1], shape[3]} : shape;
  };
  require.shape("key", layouts.key, as_given({query[0], key[1], key[2], query[3]}));
  require.shape("value", layouts.value, as_given({key[0], key[1], key[2], value[3]}));
  require.shape("dst", layouts.dst, as_given({query[0], query[1], query[2], value[3]}));

  const sequence_offsets query_offsets = checked_offsets(require, "query_offsets", layouts.query_offsets, query[2]);
  attention shape = checked_heads(require, attributes, heads, key[2], is_packed ? query_offsets.count : query[0]);
  shape.log_sum_exp = checked_log_sum_exp(require, layouts.log_sum_exp, layouts.dst, is_packed);
  attention_mask& mask = shape.mask;
  mask.query_offsets = query_offsets;
  mask.key_offsets = checked_offsets(require, "key_offsets", layouts.key_offsets, key[2]);
  if (layouts.key_offsets) require.shape("key_offsets", *layouts.key_offsets, {query_offsets.count + 1});
  mask.query_lengths = require.indices("query_lengths", layouts.query_lengths, {query[0]});
  mask.key_lengths = require.indices("key_lengths", layouts.key_lengths, {query[0]});
  if (layouts.mask) {
    require.type_of("mask", layouts.mask->type(),
                    std::array{data_type::f32, data_type::f16, data_type::bf16, data_type::u8});
    mask.addends = view_of(require.broadcast("mask", *layouts.mask, {query[0], query[1], query[2], key[2]}));
  }
  return shape;
}

void bind_operands(attention& shape, const dnn::attention_op::addresses& at) {
  shape.query.data = at.query;
  shape.kv.key.data = at.key;
  shape.kv.value.data = at.value;
  shape.output.data = at.dst;
  shape.log_sum_exp.data = at.log_sum_exp;
  shape.mask.query_lengths.data = at.query_lengths;
  shape.mask.key_lengths.data = at.key_lengths;
  shape.mask.query_offsets.offsets.data = at.query_offsets;
  shape.mask.key_offsets.offsets.data = at.key_offsets;
  shape.variant.slopes.data = at.alibi_slopes;
  shape.variant.sinks.data = at.sinks;
  shape.variant.step.data = at.step;

  shape.mask.addends.data = at.mask;
  shape.mask.has_whole_runs = shape.has_runs_of_addends() &&
                              reinterpret_cast<std::uintptr_t>(at.mask) % bytes_of(shape.mask.addends.type, 8) == 0;
}

}  // namespace gantry::detail
