/// \file
/// Attention over a paged cache of keys and values. A cache has the shape [pages, positions in a page, heads, head
/// dimension], with any strides. It may have the query's type, or hold 8-bit floats.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct paged_attention_attributes {
  std::optional<float> scale;            ///< The default is 1 / sqrt(head dimension).
  bool causal = true;                    ///< A sequence's queries are its last tokens. If so, none sees a later one.
  std::int64_t window_left = -1;         ///< A query sees at most this many keys before its own. -1 is no bound.
  float soft_cap = 0;                    ///< Above 0, a scaled score becomes soft_cap tanh(score / soft_cap).
  float key_scale = 1, value_scale = 1;  ///< What the cache holds is multiplied by these.
};

template <class As>
struct paged_attention_operands {
  typename As::input query;                   ///< Its shape is [tokens, heads, head dimension].
  typename As::input key_pages, value_pages;  ///< For latent attention, the values may be the keys' first columns.

  /// It has a row of s32 page numbers for each sequence. A query that sees a number which is no page gets NaN.
  typename As::input page_table;
  typename As::input key_lengths;  ///< An s32 for each sequence, which counts its new tokens too.
  typename As::output dst;

  /// These s32 say where each sequence's queries start, and where the last one's end. Without them, each has one.
  typename As::optional_input query_offsets;
  typename As::optional_input alibi_slopes, sinks;  ///< They are as in attention.
  typename As::optional_output log_sum_exp;         ///< It is f32, in the shape [tokens, heads].
  static constexpr std::array names{"query", "key_pages",     "value_pages",  "page_table", "key_lengths",
                                    "dst",   "query_offsets", "alibi_slopes", "sinks",      "log_sum_exp"};
};

/// Computes attention for a batch in which any sequence may be prefilled, extended or decoded. All that varies is on
/// the device, so one captured graph serves any lengths.
struct paged_attention_op : tensor_operation<paged_attention_attributes, paged_attention_operands> {
  static constexpr const char* name = "paged_attention";
};
using paged_attention_plan = plan<paged_attention_op>;
inline constexpr one_line_call<paged_attention_op> paged_attention;

struct paged_append_attributes {
  float key_scale = 1, value_scale = 1;  ///< The new tokens are divided by these.
};

template <class As>
struct paged_append_operands {
  typename As::input key;                      ///< The new tokens, in the shape [tokens, heads, head dimension].
  typename As::input page_table, key_lengths;  ///< They are as paged_attention will take them.
  typename As::output key_cache;
  typename As::optional_input value;  ///< Latent attention has none.
  typename As::optional_output value_cache;
  typename As::optional_input query_offsets;  ///< They say whose tokens these are. Without them, each sequence has one.
  static constexpr std::array names{"key",   "page_table",  "key_lengths",  "key_cache",
                                    "value", "value_cache", "query_offsets"};
};

/// Stores new tokens as the last of their sequences. One whose position is outside the table, or whose page is outside
/// the cache, is not stored.
struct paged_append_op : tensor_operation<paged_append_attributes, paged_append_operands> {
  static constexpr const char* name = "paged_append";
};
using paged_append_plan = plan<paged_append_op>;
inline constexpr one_line_call<paged_append_op> paged_append;

}  // namespace gantry::dnn
