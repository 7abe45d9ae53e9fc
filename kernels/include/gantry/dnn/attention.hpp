// dst = softmax(scale query key^T + mask) value, for each head of each batch. The scores are never stored.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/detail/operand_kinds.hpp>
#include <gantry/core/plan.hpp>

namespace gantry::dnn {

/// Where the diagonal starts, past which a query sees no key. From the bottom right, the last query sees every key.
enum class causal_mask { none, top_left, bottom_right };

struct attention_attributes {
  std::optional<float> scale;  ///< By default 1 / sqrt(width).
  causal_mask causal = causal_mask::none;
};

/// The first four have the axes batch, head, position and width, with any strides. Neighbouring heads of the query may
/// share one of the key and the value. A query that sees no key gets zeros.
template <class As>
struct attention_operands {
  typename As::input query, key, value;
  typename As::output dst;

  /// Broadcast to batch, head, query and key. -inf hides a key, whatever it and its value hold.
  typename As::optional_input mask;

  /// An s32 for each batch, clamped to the extent. What lies past it has no effect, and its rows of dst are zeros.
  typename As::optional_input query_lengths, key_lengths;
};

using attention_layouts = attention_operands<detail::as_layouts>;
using attention_pointers = attention_operands<detail::as_pointers>;
using attention_tensors = attention_operands<detail::as_tensors>;

[[nodiscard]] dimensions attention_shape(const dimensions& query, const dimensions& value);

class attention_plan : public plan {
 public:
  attention_plan(const attention_attributes& attributes, const attention_layouts& layouts);

  void run(const context& on, const attention_pointers& pointers) const;
};

void attention(const context& on, const attention_attributes& attributes, const attention_tensors& tensors);

}  // namespace gantry::dnn
