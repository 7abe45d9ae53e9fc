// A norm takes its operands in a struct. One that is optional is left out, or null.
#pragma once

#include <gantry/core/detail/operand_kinds.hpp>

namespace gantry::dnn {

/// For a norm that finds its own mean and biased variance.
template <class As>
struct norm_operands {
  typename As::input src;
  typename As::output dst;
  typename As::optional_input gamma, beta;
  typename As::optional_output mean, variance;
};

using norm_layouts = norm_operands<detail::as_layouts>;
using norm_pointers = norm_operands<detail::as_pointers>;
using norm_tensors = norm_operands<detail::as_tensors>;

/// mean and variance are those that the forward stored. diff_src may be diff_dst.
template <class As>
struct norm_backward_operands {
  typename As::input src, diff_dst, mean, variance;
  typename As::output diff_src;
  typename As::optional_input gamma;
  typename As::optional_output diff_gamma, diff_beta;
};

using norm_backward_layouts = norm_backward_operands<detail::as_layouts>;
using norm_backward_pointers = norm_backward_operands<detail::as_pointers>;
using norm_backward_tensors = norm_backward_operands<detail::as_tensors>;

}  // namespace gantry::dnn
