/// \file
/// A transformer's projection, together with the norm before it and the gate or the residual add after it.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct linear_attributes {
  float epsilon = 1e-5f;        ///< That of the RMS norm.
  bool swiglu = false;          ///< If so, weights has 2 N rows, and dst is swish(the first N sums) times the last N.
  std::int64_t block_size = 0;  ///< How many 4-bit weights along K share a scale: a multiple of 32, or 0 for all.

  /// Promises that no work which may still be running writes weights, weight_scales or gamma. A dependent launch then
  /// starts to read them before the previous kernel has ended.
  bool constant_weights = false;
};

template <class As>
struct linear_operands {
  typename As::input src;      ///< Its shape is [M, K].
  typename As::input weights;  ///< Its shape is [N, K], as in PyTorch. It has src's type, or 4 bits.
  typename As::output dst;     ///< Its shape is [M, N].

  /// Its shape is [K]. If it is given, each row of src goes through an RMS norm first, and is rounded to src's type.
  typename As::optional_input gamma{};
  typename As::optional_input residual{};       ///< This is added to the result. It has dst's shape, and may be dst.
  typename As::optional_input weight_scales{};  ///< It has a row for each row of weights, and a column for each block.
  static constexpr std::array names{"src", "weights", "dst", "gamma", "residual", "weight_scales"};
};

/// Computes dst = rms_norm(src, gamma) weights^T + residual, or SwiGLU of that product. With the few rows of a decoding
/// step, it is one launch that runs at the speed of memory.
struct linear_op : tensor_operation<linear_attributes, linear_operands> {
  static constexpr const char* name = "linear";
};
using linear_plan = plan<linear_op>;
inline constexpr one_line_call<linear_op> linear;

}  // namespace gantry::dnn
