/// \file
/// Rotary position embedding (RoPE).
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct rotary_embedding_attributes {
  /// If so, pair i is elements 2 i and 2 i + 1. Otherwise it is elements i and n + i, where n counts the pairs.
  bool interleaved = false;
};

template <class As>
struct rotary_embedding_operands {
  typename As::input src;   ///< Its shape is [batch, heads, positions, head dimension], with any strides.
  typename As::output dst;  ///< It may be src.

  /// Their last axis counts the pairs, and elements past those pairs are copied. They are broadcast to [batch,
  /// positions, pairs] or, if `positions` is given, they are tables with a row for each position.
  typename As::input cos, sin;

  /// These are s32, broadcast to [batch, positions]. A position that is not in the tables gives NaN.
  typename As::optional_input positions;
  static constexpr std::array names{"src", "dst", "cos", "sin", "positions"};
};

/// Rotates pairs of each head's elements by their position's angles: (x, y) becomes (x cos - y sin, x sin + y cos).
struct rotary_embedding_op : tensor_operation<rotary_embedding_attributes, rotary_embedding_operands> {
  static constexpr const char* name = "rotary_embedding";
};
using rotary_embedding_plan = plan<rotary_embedding_op>;
inline constexpr one_line_call<rotary_embedding_op> rotary_embedding;

}  // namespace gantry::dnn
