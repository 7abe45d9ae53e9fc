// Attention, in one kernel or composed, and the rotary embedding.
#include <gantry/core/cast.hpp>
#include <gantry/dnn.hpp>

#include <cmath>

#include "kernels/backend/kernels/generate.hpp"
#include "kernels/backend/operations/lowering.hpp"
#include "kernels/dnn/attention/problem.hpp"
#include "kernels/dnn/tensor_checks.hpp"

namespace gantry::detail::backend {
namespace {

using namespace attribute;

constexpr tensor_checks attention_checks{"attention"};

/// Heads become two axes: the key's head, and which of those that share it.
operand by_key_head(const operand& heads, std::int64_t key_heads) {
  const dimensions &shape = heads.shape(), &strides = heads.layout.strides();
  const std::int64_t group = shape[1] / key_heads;
  return heads.viewed({shape[0], key_heads, group, shape[2], shape[3]},
                      {strides[0], group * strides[1], strides[1], strides[2], strides[3]});
}

/// Which keys a query sees, in diagonals from the one that DIAGONAL_ALIGNMENT names. As in hipDNN, -1 is no bound.
struct key_bounds {
  std::int64_t left, right;
  bool is_bottom_right;

  explicit key_bounds(const descriptor& given)
      : left(given.integer(LEFT_BOUND, -1)),
        right(given.integer(RIGHT_BOUND, -1)),
        is_bottom_right(given.integer(DIAGONAL_ALIGNMENT) == GANTRY_DIAGONAL_ALIGNMENT_BOTTOM_RIGHT) {
    for (const attribute_name name : {LEFT_BOUND, RIGHT_BOUND}) {
      if (given.integer(name) < -1)
        bad_param(row_of(name).text, " = ", given.integer(name), " is negative; use -1 for no bound");
    }
  }

  /// Whether they hide anything that `causal` does not.
  [[nodiscard]] bool need_mask() const { return left >= 0 || right > 0; }

  [[nodiscard]] dnn::causal_mask causal() const {
    if (right != 0) return dnn::causal_mask::none;
    return is_bottom_right ? dnn::causal_mask::bottom_right : dnn::causal_mask::top_left;
  }

  /// As a mask of queries by keys.
  [[nodiscard]] operand generate(lowering& op, std::int64_t queries, std::int64_t keys) const {
    const std::int64_t diagonal = is_bottom_right ? keys - queries : 0, all = queries + keys;
    const auto reach = [&](std::int64_t bound) { return bound < 0 ? all : std::min(bound, all); };
    const operand band = op.temporary(data_type::f32, {queries, keys});
    op.add<generator_plan>(band_pattern{diagonal - reach(left), diagonal + reach(right)}, band, optional_operand());
    return band;
  }
};

/// The caller's mask, with the bounds in it where they need that.
optional_operand mask_within(lowering& op, const key_bounds& bounds) {
  const optional_operand given = op.optional_input(MASK);
  if (!bounds.need_mask()) return given;
  if (bounds.is_bottom_right && (op.has(QUERY_LENGTHS) || op.has(KEY_LENGTHS)))
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED,
              "with lengths, BOTTOM_RIGHT takes no LEFT_BOUND, and no RIGHT_BOUND above 0");
  const operand band = bounds.generate(op, op.input(Q).shape()[2], op.input(K).shape()[2]);
  if (!given) return band;
  const operand both = op.temporary(data_type::f32, dnn::broadcast_shape(given->shape(), band.shape()));
  op.add<dnn::binary_plan>(dnn::binary_attributes{}, *given, band, both);
  return both;
}

/// f16 weights that sum to 1 over more keys than this would be subnormal.
constexpr std::int64_t most_f16_weights = 1 << 14;

void lower_composite(lowering& op, const dnn::attention_attributes& attributes, const key_bounds& bounds) {
  if (op.has(QUERY_LENGTHS) || op.has(KEY_LENGTHS))
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED, "lengths need GANTRY_ATTENTION_IMPLEMENTATION_UNIFIED, and heads up to ",
              max_head_width, " wide");
  const operand q = op.input(Q), k = op.input(K), v = op.input(V);
  const std::int64_t batches = q.shape()[0], heads = q.shape()[1], queries = q.shape()[2], width = q.shape()[3];
  const std::int64_t key_heads = k.shape()[1], keys = k.shape()[2];
  attention_checks.shape("key", k.layout, {batches, key_heads, keys, width});
  attention_checks.shape("value", v.layout, {batches, key_heads, keys, v.shape()[3]});
  if (key_heads == 0 || heads % key_heads != 0)
    attention_checks.refuse("query has ", heads, " heads, which is no multiple of key's ", key_heads);
  const operand y = op.output(Y, {batches, heads, queries, v.shape()[3]}, q.layout.strides());

  const dimensions shape{batches, heads, queries, keys};
  const auto grouped = [&](const operand& each) { return by_key_head(each, key_heads); };
  operand values = v;
  if (v.layout.type() == data_type::f16 && keys > most_f16_weights) {
    values = op.temporary(data_type::f32, v.shape());
    op.add<cast_plan>(cast_attributes{}, v, values);
  }
  const operand scores = op.temporary(data_type::f32, shape), weights = op.temporary(values.layout.type(), shape);
  const optional_operand whole_mask = mask_within(op, bounds);
  optional_operand mask = whole_mask;
  if (mask) mask = grouped({mask->at, attention_checks.broadcast("mask", mask->layout, shape)});
  const float scale = attributes.scale.value_or(1 / std::sqrt(static_cast<float>(std::max<std::int64_t>(width, 1))));

  op.add_members<dnn::matmul_plan>(
      dnn::matmul_attributes{.transpose_b = true, .scale = scale, .allow_tf32 = op.allows_fast_math}, grouped(q),
      grouped(k), grouped(scores), mask);
  if (attributes.causal != dnn::causal_mask::none && !bounds.need_mask())
    op.add<dnn::binary_plan>(dnn::binary_attributes{}, scores, bounds.generate(op, queries, keys), scores);
  op.add<dnn::softmax_plan>(dnn::softmax_attributes{-1, dnn::softmax_mode::inf_as_zero}, scores, weights);
  op.add_members<dnn::matmul_plan>(dnn::matmul_attributes{.allow_tf32 = op.allows_fast_math}, grouped(weights),
                                   grouped(values), grouped(y));
  const auto is_working = [](const operand& each) { return std::ranges::count(working_types, each.layout.type()) > 0; };
  if (is_working(q) && is_working(y)) op.add_members<attention_repair_plan>(attributes, q, k, v, y, whole_mask);
}

void lower_attention(lowering& op) {
  const operand q = op.input(Q), k = op.input(K), v = op.input(V);
  for (const operand& each : {q, k, v}) {
    if (each.layout.rank() != 4)
      attention_checks.refuse("the shape ", each.shape(), " needs the axes batch, head, position and width");
  }
  const key_bounds bounds(op.given);
  const dnn::attention_attributes attributes{op.given.real(ALPHA), bounds.causal()};
  const std::int64_t way = op.given.integer(ATTENTION_IMPLEMENTATION, GANTRY_ATTENTION_IMPLEMENTATION_AUTO);
  const bool is_too_wide = std::max(q.shape()[3], v.shape()[3]) > max_head_width;
  if (way == GANTRY_ATTENTION_IMPLEMENTATION_COMPOSITE || (way == GANTRY_ATTENTION_IMPLEMENTATION_AUTO && is_too_wide))
    return lower_composite(op, attributes, bounds);
  op.add_members<dnn::attention_plan>(attributes, q, k, v,
                                      op.output(Y, dnn::attention_shape(q.shape(), v.shape()), q.layout.strides()),
                                      mask_within(op, bounds), fitted(op.optional_input(QUERY_LENGTHS), {q.shape()[0]}),
                                      fitted(op.optional_input(KEY_LENGTHS), {q.shape()[0]}));
}

void lower_rotary_embedding(lowering& op) {
  const operand x = op.input(X);
  op.add_members<dnn::rotary_embedding_plan>(dnn::rotary_embedding_attributes{op.given.flag(INTERLEAVED)}, x,
                                             op.output_like(Y, x), op.input(COS), op.input(SIN),
                                             op.optional_input(POSITIONS));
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
