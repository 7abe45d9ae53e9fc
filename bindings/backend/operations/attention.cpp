// Lowers attention, in one kernel or composed of several operations, and the rotary embedding.
#include <gantry/core/cast.hpp>
#include <gantry/dnn.hpp>

#include <cmath>

#include "bindings/backend/kernels/operations.hpp"
#include "bindings/backend/operations/lowering.hpp"
#include "kernels/attention/problem.hpp"
#include "kernels/planning/tensor_checks.hpp"

namespace gantry::detail::backend {
namespace {

using namespace attribute;

constexpr tensor_checks attention_checks{"attention"};

/// Splits the axis of heads in two: the key-value head, and the query head among those that share it.
operand by_key_head(const operand& heads, std::int64_t key_heads) {
  const dimensions &shape = heads.shape(), &strides = heads.layout.strides();
  const std::int64_t group = shape[1] / key_heads;
  return heads.viewed({shape[0], key_heads, group, shape[2], shape[3]},
                      {strides[0], group * strides[1], strides[1], strides[2], strides[3]});
}

/// As in hipDNN, the bounds count diagonals from the one that DIAGONAL_ALIGNMENT names, and -1 is no bound.
banded_attention_attributes attributes_of(const descriptor& given) {
  const auto bound = [&](attribute_name name) {
    const std::int64_t value = given.integer(name, -1);
    if (value < -1) bad_param(row_of(name).text, " = ", value, " is negative; use -1 for no bound");
    return value > diagonal_band::unbounded ? -1 : value;
  };
  return {{.scale = given.real(ALPHA),
           .window_left = bound(LEFT_BOUND),
           .window_right = bound(RIGHT_BOUND),
           .soft_cap = given.real(SOFT_CAP).value_or(0),
           .dropout = given.real(PROBABILITY).value_or(0),
           .seed = given.integer(SEED, 0)},
          given.integer(DIAGONAL_ALIGNMENT) != GANTRY_DIAGONAL_ALIGNMENT_BOTTOM_RIGHT};
}

/// Adds -inf to the scores outside the band.
void hide_outside(lowering& op, const banded_attention_attributes& attributes, const operand& scores) {
  const std::int64_t left = attributes.given.window_left, right = attributes.given.window_right;
  if (left < 0 && right < 0) return;
  const std::int64_t queries = scores.shape()[2], keys = scores.shape()[3];
  const std::int64_t diagonal = attributes.is_top_left ? 0 : keys - queries;
  const operand mask = op.temporary(data_type::f32, {queries, keys});
  op.add<plan<generate_op>>({generate_attributes::pattern::band, -1, left < 0 ? -queries : diagonal - left,
                             right < 0 ? keys : diagonal + right},
                            mask);
  op.add<dnn::binary_plan>({}, scores, mask, scores);
}

/// f16 weights that sum to 1 over more keys than this would be subnormal.
constexpr std::int64_t most_f16_weights = 1 << 14;

bool can_compose(const lowering& op, const dnn::attention_attributes& given) {
  const std::array fused_only{QUERY_LENGTHS, KEY_LENGTHS, LOG_SUM_EXP, QUERY_OFFSETS, KEY_OFFSETS, ALIBI_SLOPES, SINKS};
  return given.soft_cap == 0 && given.dropout == 0 &&
         std::ranges::none_of(fused_only, [&](attribute_name each) { return op.has(each); });
}

void lower_composite(lowering& op, const banded_attention_attributes& attributes) {
  if (!can_compose(op, attributes.given)) {
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED,
              "lengths, offsets, LOG_SUM_EXP, a soft cap, ALiBi, sinks and dropout need "
              "GANTRY_ATTENTION_IMPLEMENTATION_UNIFIED");
  }
  const operand q = op.input(Q), k = op.input(K), v = op.input(V);
  const std::int64_t batches = q.shape()[0], heads = q.shape()[1], queries = q.shape()[2], head_dim = q.shape()[3];
  const std::int64_t key_heads = k.shape()[1], keys = k.shape()[2];
  attention_checks.shape("key", k.layout, {batches, key_heads, keys, head_dim});
  attention_checks.shape("value", v.layout, {batches, key_heads, keys, v.shape()[3]});
  if (key_heads == 0 || heads % key_heads != 0)
    attention_checks.refuse("query has ", heads, " heads, which is no multiple of key's ", key_heads);
  const operand y = op.output(Y, {batches, heads, queries, v.shape()[3]}, q.layout.strides());

  const dimensions shape{batches, heads, queries, keys};
  const auto grouped = [&](const operand& each) { return by_key_head(each, key_heads); };
  operand values = v;
  if (v.layout.type() == data_type::f16 && keys > most_f16_weights) {
    values = op.temporary(data_type::f32, v.shape());
    op.add<cast_plan>({}, v, values);
  }
  const operand scores = op.temporary(data_type::f32, shape), weights = op.temporary(values.layout.type(), shape);
  const optional_operand whole_mask = op.optional_input(MASK);
  optional_operand mask = whole_mask;
  if (mask) mask = grouped({mask->at, attention_checks.broadcast("mask", mask->layout, shape)});
  const float scale =
      attributes.given.scale.value_or(1 / std::sqrt(static_cast<float>(std::max<std::int64_t>(head_dim, 1))));

  op.add<dnn::matmul_plan>({.transpose_b = true, .scale = scale}, grouped(q), grouped(k), grouped(scores), mask);
  hide_outside(op, attributes, scores);
  op.add<dnn::softmax_plan>({-1, dnn::softmax_mode::inf_as_zero}, scores, weights);
  op.add<dnn::matmul_plan>({}, grouped(weights), grouped(values), grouped(y));
  const auto is_working = [](const operand& each) { return std::ranges::count(working_types, each.layout.type()) > 0; };
  if (is_working(q) && is_working(y))
    op.add<plan<banded_attention_op>>({attributes.given, attributes.is_top_left, true}, q, k, v, y, whole_mask);
}

optional_operand lengths(const lowering& op, attribute_name name) {
  return fitted(op.optional_input(name), {op.input(Q).shape()[0]});
}

dimensions row_shape_of(const operand& result) { return std::span(result.shape().begin(), result.shape().end() - 1); }

void lower_attention(lowering& op) {
  const operand q = op.input(Q), k = op.input(K), v = op.input(V);
  for (const operand& each : {q, k, v}) {
    if (each.layout.rank() != 4 && !op.has(QUERY_OFFSETS))
      attention_checks.refuse("the shape ", each.shape(), " needs the axes batch, head, position and head dimension");
  }
  const banded_attention_attributes attributes = attributes_of(op.given);
  const dimensions shape = dnn::attention_shape(q.shape(), v.shape());
  const std::int64_t way = op.given.integer(ATTENTION_IMPLEMENTATION, GANTRY_ATTENTION_IMPLEMENTATION_AUTO);
  const bool prefers_matmuls =
      can_compose(op, attributes.given) && std::max(q.shape()[3], shape[3]) > most_tuned_head_dim;
  if (way == GANTRY_ATTENTION_IMPLEMENTATION_COMPOSITE ||
      (way == GANTRY_ATTENTION_IMPLEMENTATION_AUTO && prefers_matmuls))
    return lower_composite(op, attributes);
  const operand y = op.output(Y, shape, q.layout.strides());
  op.add<plan<banded_attention_op>>(attributes, q, k, v, y, op.optional_input(MASK), lengths(op, QUERY_LENGTHS),
                                    lengths(op, KEY_LENGTHS), op.optional_output(LOG_SUM_EXP, row_shape_of(y)),
                                    op.optional_input(QUERY_OFFSETS), op.optional_input(KEY_OFFSETS),
                                    op.optional_input(ALIBI_SLOPES), op.optional_input(SINKS), op.optional_input(STEP));
}

void lower_attention_backward(lowering& op) {
  const operand q = op.input(Q), k = op.input(K), v = op.input(V), y = op.input(Y);
  if (q.layout.rank() < 3 || y.layout.rank() < 3)
    attention_checks.refuse("Q has shape ", q.shape(), " and Y has ", y.shape(), ", and both need the forward's axes");
  op.add<plan<banded_attention_backward_op>>(
      attributes_of(op.given), q, k, v, y, fitted(op.input(LOG_SUM_EXP), row_shape_of(y)), op.input(DY),
      op.output_like(DQ, q), op.output_like(DK, k), op.output_like(DV, v), op.optional_input(MASK),
      lengths(op, QUERY_LENGTHS), lengths(op, KEY_LENGTHS), op.optional_input(QUERY_OFFSETS),
      op.optional_input(KEY_OFFSETS), op.optional_input(ALIBI_SLOPES), op.optional_input(SINKS),
      op.optional_input(STEP), op.optional_output(DSINKS, {q.shape()[1]}));
}

void lower_rotary_embedding(lowering& op) {
  const operand x = op.input(X);
  op.add<dnn::rotary_embedding_plan>({op.given.flag(INTERLEAVED)}, x, op.output_like(Y, x), op.input(COS),
                                     op.input(SIN), op.optional_input(POSITIONS));
}

}  // namespace

operation_kinds attention_kinds() {
  // clang-format off
  return {
      {.type = GANTRY_OPERATION_SDPA_FORWARD, .name = "attention", .lower = lower_attention,
       .reads = {Q, K, V},
       .may_read = {MASK, QUERY_LENGTHS, KEY_LENGTHS, QUERY_OFFSETS, KEY_OFFSETS, ALIBI_SLOPES, SINKS, STEP},
       .writes = {Y}, .may_write = {LOG_SUM_EXP},
       .takes = {ALPHA, LEFT_BOUND, RIGHT_BOUND, DIAGONAL_ALIGNMENT, ATTENTION_IMPLEMENTATION, SOFT_CAP, PROBABILITY,
                 SEED}},
      {.type = GANTRY_OPERATION_SDPA_BACKWARD, .name = "attention backward", .lower = lower_attention_backward,
       .reads = {Q, K, V, Y, LOG_SUM_EXP, DY},
       .may_read = {MASK, QUERY_LENGTHS, KEY_LENGTHS, QUERY_OFFSETS, KEY_OFFSETS, ALIBI_SLOPES, SINKS, STEP},
       .writes = {DQ, DK, DV}, .may_write = {DSINKS},
       .takes = {ALPHA, LEFT_BOUND, RIGHT_BOUND, DIAGONAL_ALIGNMENT, SOFT_CAP, PROBABILITY, SEED}},
      {.type = GANTRY_OPERATION_ROTARY_EMBEDDING, .name = "rotary embedding", .lower = lower_rotary_embedding,
       .reads = {X, COS, SIN}, .may_read = {POSITIONS}, .writes = {Y}, .takes = {INTERLEAVED}, .works_in_place = true}};
  // clang-format on
}

}  // namespace gantry::detail::backend
