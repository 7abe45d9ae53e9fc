/// \file
/// The operands that the norms share.
#pragma once

#include <gantry/core/operands.hpp>

namespace gantry::dnn {

/// The operands of a norm that computes its own mean and biased variance.
template <class As>
struct norm_operands {
  typename As::input src;
  typename As::output dst;
  typename As::optional_input gamma, beta;
  typename As::optional_output mean, variance;
  static constexpr std::array names{"src", "dst", "gamma", "beta", "mean", "variance"};
};

/// mean and variance are those that the forward stored. diff_src may be diff_dst.
template <class As>
struct norm_backward_operands {
  typename As::input src, diff_dst, mean, variance;
  typename As::output diff_src;
  typename As::optional_input gamma;
  typename As::optional_output diff_gamma, diff_beta;
  static constexpr std::array names{"src",      "diff_dst", "mean",       "variance",
                                    "diff_src", "gamma",    "diff_gamma", "diff_beta"};
};

}  // namespace gantry::dnn
