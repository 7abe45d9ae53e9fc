// Checks a caller's attributes and layouts, and turns them into an attention that has no pointers yet.
#pragma once

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/attention/problem.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

/// The limit on a head's keys, and on the queries of all heads and batches together. The sum of two such counts still
/// fits an int.
inline constexpr std::int64_t most_positions = std::int64_t{1} << 29;

void check_axes(const checks& require, const char* field, const dimensions& shape,
                std::int64_t most_head_dim = max_head_dim);

/// Takes a layout of batch, head, position and column.
matrix_view view_of(const tensor_layout& layout);

diagonal_band checked_band(const checks& require, const dnn::attention_attributes& given);

attention checked_attention(const tensor_checks& require, const banded_attention_attributes& given,
                            const dnn::attention_op::layouts& layouts, std::int64_t most_head_dim = max_head_dim);

/// Returns the bytes of the addends' spans, and notes their extents. It is 0 if there are no addends, or no room.
std::size_t plan_spans(planner& plan, attention& shape, std::size_t other_bytes = 0);

/// Gives it the forward's pointers.
void bind_operands(attention& shape, const dnn::attention_op::addresses& at);

}  // namespace gantry::detail
