/// \file
/// RMS normalisation.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct rms_norm_attributes {
  std::int64_t begin_norm_axis = -1;  ///< A negative axis counts from the end.
  float epsilon = 1e-5f;
};

template <class As>
struct rms_norm_operands {
  typename As::input src;
  typename As::optional_input gamma;
  typename As::output dst;
  static constexpr std::array names{"src", "gamma", "dst"};
};

/// Computes dst = gamma src / sqrt(mean(src^2) + epsilon), over one axis and all that follow it. gamma has the shape of
/// those axes, and is 1 if it is left out. dst may be src.
struct rms_norm_op : tensor_operation<rms_norm_attributes, rms_norm_operands> {
  static constexpr const char* name = "rms_norm";
};
using rms_norm_plan = plan<rms_norm_op>;
inline constexpr one_line_call<rms_norm_op> rms_norm;

template <class As>
struct rms_norm_backward_operands {
  typename As::input src, diff_dst;
  typename As::output diff_src;
  typename As::optional_input gamma;
  typename As::optional_output diff_gamma;
  static constexpr std::array names{"src", "diff_dst", "diff_src", "gamma", "diff_gamma"};
};

/// Computes the gradients of rms_norm, and needs nothing that the forward saved. diff_src may be diff_dst. For
/// residual_rms_norm, give its sum as src: diff_src is then the gradient of both terms.
struct rms_norm_backward_op : tensor_operation<rms_norm_attributes, rms_norm_backward_operands> {
  static constexpr const char* name = "rms_norm_backward";
};
using rms_norm_backward_plan = plan<rms_norm_backward_op>;
inline constexpr one_line_call<rms_norm_backward_op> rms_norm_backward;

template <class As>
struct residual_rms_norm_operands {
  typename As::input src, residual;
  typename As::output dst;
  typename As::optional_input gamma;
  typename As::optional_output sum;
  static constexpr std::array names{"src", "residual", "dst", "gamma", "sum"};
};

/// Computes the RMS norm of src + residual in one pass. That sum is rounded to src's type. Either output may be src or
/// residual.
struct residual_rms_norm_op : tensor_operation<rms_norm_attributes, residual_rms_norm_operands> {
  static constexpr const char* name = "residual_rms_norm";
};
using residual_rms_norm_plan = plan<residual_rms_norm_op>;
inline constexpr one_line_call<residual_rms_norm_op> residual_rms_norm;

}  // namespace gantry::dnn
