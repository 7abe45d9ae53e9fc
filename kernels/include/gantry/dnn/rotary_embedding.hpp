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

template <class As>
struct rotary_embedding_backward_operands {
  typename As::input diff_dst;
  typename As::output diff_src;  ///< It may be diff_dst.
  typename As::input cos, sin;
  typename As::optional_input positions;
  static constexpr std::array names{"diff_dst", "diff_src", "cos", "sin", "positions"};
};

/// Computes the gradient of rotary_embedding's src, which is diff_dst rotated back.
struct rotary_embedding_backward_op
    : tensor_operation<rotary_embedding_attributes, rotary_embedding_backward_operands> {
  static constexpr const char* name = "rotary_embedding_backward";
};
using rotary_embedding_backward_plan = plan<rotary_embedding_backward_op>;
inline constexpr one_line_call<rotary_embedding_backward_op> rotary_embedding_backward;

template <class As>
struct rotary_append_operands {
  /// These are the new tokens, with the shape [batch, heads, positions, head dimension] and any strides. The key and
  /// the value have one shape, and may have fewer heads than the query.
  typename As::input query, key, value;
  typename As::input cos, sin;    ///< They are tables with a row for each position, and a column for each pair.
  typename As::input positions;   ///< These are s32, broadcast to [batch, positions]. Those of a batch must differ.
  typename As::output query_dst;  ///< It may be query.
  typename As::output key_cache, value_cache;  ///< Their shape is [batch, heads, capacity, head dimension].

  /// If this is given, the caches are pages, and it lists each batch's, as paged_attention takes them.
  typename As::optional_input page_table;
  static constexpr std::array names{"query",     "key",       "value",     "cos",         "sin",
                                    "positions", "query_dst", "key_cache", "value_cache", "page_table"};
};

/// Rotates queries and keys as rotary_embedding does, and stores each key and value at its position in a cache. A
/// position that is outside the tables or the cache stores nothing there, and its query's pairs become NaN.
struct rotary_append_op : tensor_operation<rotary_embedding_attributes, rotary_append_operands> {
  static constexpr const char* name = "rotary_append";
};
using rotary_append_plan = plan<rotary_append_op>;
inline constexpr one_line_call<rotary_append_op> rotary_append;

}  // namespace gantry::dnn
