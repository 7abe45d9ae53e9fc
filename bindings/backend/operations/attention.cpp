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
diagonal_band band_of(const descriptor& given) {
  const auto bound = [&](attribute_name name) {
    const std::int64_t value = given.integer(name, -1);
    if (value < -1) bad_param(row_of(name).text, " = ", value, " is negative; use -1 for no bound");
    return value < 0 || value > diagonal_band::unbounded ? diagonal_band::unbounded : static_cast<int>(value);
  };
  return {-bound(LEFT_BOUND), bound(RIGHT_BOUND),
          given.integer(DIAGONAL_ALIGNMENT) == GANTRY_DIAGONAL_ALIGNMENT_BOTTOM_RIGHT};
}

/// Adds -inf to the scores outside the band.
void hide_outside(lowering& op, const diagonal_band& band, const operand& scores) {
  if (!band.has_lower() && !band.has_upper()) return;
  const std::int64_t queries = scores.shape()[2], keys = scores.shape()[3];
  const std::int64_t diagonal = band.is_bottom_right ? keys - queries : 0;
  const operand mask = op.temporary(data_type::f32, {queries, keys});
  op.add<plan<generate_op>>({generate_attributes::pattern::band, -1, diagonal + band.lower, diagonal + band.upper},
                            mask);
  op.add<dnn::binary_plan>({}, scores, mask, scores);
}

/// f16 weights that sum to 1 over more keys than this would be subnormal.
constexpr std::int64_t most_f16_weights = 1 << 14;

void lower_composite(lowering& op, const banded_attention_attributes& attributes) {
  if (op.has(QUERY_LENGTHS) || op.has(KEY_LENGTHS))
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED,
              "lengths need GANTRY_ATTENTION_IMPLEMENTATION_UNIFIED, and a head dimension of at most ", max_head_dim);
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
  const float scale = attributes.scale.value_or(1 / std::sqrt(static_cast<float>(std::max<std::int64_t>(head_dim, 1))));

  op.add<dnn::matmul_plan>({.transpose_b = true, .scale = scale}, grouped(q), grouped(k), grouped(scores), mask);
  hide_outside(op, attributes.band, scores);
  op.add<dnn::softmax_plan>({-1, dnn::softmax_mode::inf_as_zero}, scores, weights);
  op.add<dnn::matmul_plan>({}, grouped(weights), grouped(values), grouped(y));
  const auto is_working = [](const operand& each) { return std::ranges::count(working_types, each.layout.type()) > 0; };
  if (is_working(q) && is_working(y))
    op.add<plan<banded_attention_op>>({attributes.scale, attributes.band, true}, q, k, v, y, whole_mask);
}

void lower_attention(lowering& op) {
  const operand q = op.input(Q), k = op.input(K), v = op.input(V);
  for (const operand& each : {q, k, v}) {
    if (each.layout.rank() != 4)
      attention_checks.refuse("the shape ", each.shape(), " needs the axes batch, head, position and head dimension");
  }
  const banded_attention_attributes attributes{op.given.real(ALPHA), band_of(op.given)};
  const std::int64_t way = op.given.integer(ATTENTION_IMPLEMENTATION, GANTRY_ATTENTION_IMPLEMENTATION_AUTO);
  const bool is_too_wide = std::max(q.shape()[3], v.shape()[3]) > max_head_dim;
  if (way == GANTRY_ATTENTION_IMPLEMENTATION_COMPOSITE || (way == GANTRY_ATTENTION_IMPLEMENTATION_AUTO && is_too_wide))
    return lower_composite(op, attributes);
  op.add<plan<banded_attention_op>>(attributes, q, k, v,
                                    op.output(Y, dnn::attention_shape(q.shape(), v.shape()), q.layout.strides()),
                                    op.optional_input(MASK), fitted(op.optional_input(QUERY_LENGTHS), {q.shape()[0]}),
                                    fitted(op.optional_input(KEY_LENGTHS), {q.shape()[0]}));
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
       .reads = {Q, K, V}, .may_read = {MASK, QUERY_LENGTHS, KEY_LENGTHS}, .writes = {Y},
       .takes = {ALPHA, LEFT_BOUND, RIGHT_BOUND, DIAGONAL_ALIGNMENT, ATTENTION_IMPLEMENTATION}},
      {.type = GANTRY_OPERATION_ROTARY_EMBEDDING, .name = "rotary embedding", .lower = lower_rotary_embedding,
       .reads = {X, COS, SIN}, .may_read = {POSITIONS}, .writes = {Y}, .takes = {INTERLEAVED}, .works_in_place = true}};
  // clang-format on
}

}  // namespace gantry::detail::backend
