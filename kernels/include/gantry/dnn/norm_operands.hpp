// A norm has many operands, and so takes them in a struct: of layouts to plan, of pointers to run, or of tensors to do
// both. One that is optional is left out, or null.
#pragma once

#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

#include <optional>

namespace gantry::detail {

struct as_layouts {
  using input = tensor_layout;
  using output = tensor_layout;
  using optional_input = std::optional<tensor_layout>;
  using optional_output = std::optional<tensor_layout>;
};

struct as_pointers {
  using input = input_pointer;
  using output = output_pointer;
  using optional_input = input_pointer;
  using optional_output = output_pointer;
};

struct as_tensors {
  using input = const_tensor_view;
  using output = tensor_view;
  using optional_input = std::optional<const_tensor_view>;
  using optional_output = std::optional<tensor_view>;
};

}  // namespace gantry::detail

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
