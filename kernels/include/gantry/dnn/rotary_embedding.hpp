// Turns pairs of each head's elements by their position's angles: (x, y) becomes (x cos - y sin, x sin + y cos).
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/detail/operand_kinds.hpp>
#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct rotary_embedding_attributes {
  /// Of n pairs, pair i is elements 2 i and 2 i + 1. Otherwise it is elements i and n + i.
  bool interleaved = false;
};

template <class As>
struct rotary_embedding_operands {
  typename As::input src;   ///< Batch, head, position and width, with any strides.
  typename As::output dst;  ///< It may be src.

  /// Their last axis counts the pairs, and elements past those are copied. They are broadcast to batch, position and
  /// pair or, with `positions`, are tables with a row for each.
  typename As::input cos, sin;

  /// s32, broadcast to batch and position. One that is not in the tables gives NaN.
  typename As::optional_input positions;
};

using rotary_embedding_layouts = rotary_embedding_operands<detail::as_layouts>;
using rotary_embedding_pointers = rotary_embedding_operands<detail::as_pointers>;
using rotary_embedding_tensors = rotary_embedding_operands<detail::as_tensors>;

class rotary_embedding_plan : public plan {
 public:
  rotary_embedding_plan(const rotary_embedding_attributes& attributes, const rotary_embedding_layouts& layouts);

  void run(const context& on, const rotary_embedding_pointers& pointers) const;
};

void rotary_embedding(const context& on, const rotary_embedding_attributes& attributes,
                      const rotary_embedding_tensors& tensors);

}  // namespace gantry::dnn
