/// \file
/// Looks up rows of a table.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct embedding_attributes {};

template <class As>
struct embedding_operands {
  typename As::input table;    ///< Its shape is [rows, columns].
  typename As::input indices;  ///< These are s32 of any shape. One that is no row gives NaN.
  typename As::output dst;     ///< It has the shape of indices, and then the columns.
  static constexpr std::array names{"table", "indices", "dst"};
};

/// Copies the table's row for each index.
struct embedding_op : tensor_operation<embedding_attributes, embedding_operands> {
  static constexpr const char* name = "embedding";
};
using embedding_plan = plan<embedding_op>;
inline constexpr one_line_call<embedding_op> embedding;

struct embedding_backward_attributes {
  std::int64_t padding_index = -1;  ///< This row gets no gradient. -1 is none.
  bool accumulate = false;          ///< If so, the gradient is added to what diff_table holds, as tied weights need.
};

template <class As>
struct embedding_backward_operands {
  typename As::input diff_dst;
  typename As::input indices;  ///< One that is no row has no effect.
  typename As::output diff_table;
  static constexpr std::array names{"diff_dst", "indices", "diff_table"};
};

/// Computes the gradient of the table, which repeats bit for bit.
struct embedding_backward_op : tensor_operation<embedding_backward_attributes, embedding_backward_operands> {
  static constexpr const char* name = "embedding_backward";
};
using embedding_backward_plan = plan<embedding_backward_op>;
inline constexpr one_line_call<embedding_backward_op> embedding_backward;

}  // namespace gantry::dnn
