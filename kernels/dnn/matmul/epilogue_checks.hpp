// Checks the epilogue's attributes, which MatMul and convolution share.
#pragma once

#include <gantry/dnn/activation.hpp>

#include <cmath>
#include <optional>

#include "kernels/core/checks.hpp"

namespace gantry::detail {

inline void check_zero_points(const checks& require, const char* field, const std::optional<tensor_layout>& zps,
                              data_type of) {
  if (!zps) return;
  if (!is_integer(of)) require.refuse(field, " is given, and ", name_of(of), " takes none; only integers do");
  require.type(concatenate(field, "' type").c_str(), zps->type(), integer_types);
}

inline void check_finish(const checks& require, dnn::activation_function activation, float dst_scale,
                         std::int64_t dst_zp, data_type dst) {
  require.choice("activation", activation, {"none", "relu", "gelu_erf", "gelu_tanh", "swish"});
  if (!std::isfinite(dst_scale) || dst_scale == 0)
    require.refuse("dst_scale = ", dst_scale, " cannot be divided by; give a finite value other than 0");
  if (dst_zp == 0) return;
  if (!is_integer(dst)) require.refuse("dst_zp = ", dst_zp, ", and ", name_of(dst), " takes none; only integers do");
  if (const auto [lowest, highest] = range_of(dst); dst_zp < lowest || dst_zp > highest)
    require.refuse("dst_zp = ", dst_zp, " is outside ", name_of(dst), "; use ", lowest, " to ", highest);
}

}  // namespace gantry::detail
