// Checks a caller's attributes and layouts, and turns them into an attention that has no pointers yet.
#pragma once

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/attention/problem.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

/// The limit on a head's keys, and on the queries of all heads and batches together. The sum of two such counts still
/// fits an int.
inline constexpr std::int64_t most_positions = std::int64_t{1} << 29;

/// Returns a layout of batch, head, position and column. Packed tokens become the positions of a single batch.
tensor_layout heads_of(const checks& require, const char* field, const tensor_layout& layout, bool is_packed);

/// Takes a layout of batch, head, position and column.
matrix_view view_of(const tensor_layout& layout);

sequence_offsets checked_offsets(const tensor_checks& require, const char* field,
                                 const std::optional<tensor_layout>& layout, std::int64_t tokens);

/// Checks what every kind of attention has. The first four layouts have the axes of heads_of, and `keys` counts those
/// that a sequence may have. The result lacks a mask's tensors, and a log-sum-exp.
attention checked_heads(const tensor_checks& require, const banded_attention_attributes& attributes,
                        const dnn::attention_op::layouts& heads, std::int64_t keys, std::int64_t sequences);

matrix_view checked_log_sum_exp(const tensor_checks& require, const std::optional<tensor_layout>& layout,
                                const tensor_layout& dst, bool is_packed);

attention checked_attention(const tensor_checks& require, const banded_attention_attributes& attributes,
                            const dnn::attention_op::layouts& layouts);

/// Gives it the forward's pointers.
void bind_operands(attention& shape, const dnn::attention_op::addresses& at);

}  // namespace gantry::detail
