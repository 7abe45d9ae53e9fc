// dst = gamma src / sqrt(mean(src^2) + epsilon), over one axis and all that follow it. dst may be src.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/detail/operand_kinds.hpp>
#include <gantry/core/plan.hpp>

namespace gantry::dnn {

struct rms_norm_attributes {
  std::int64_t begin_norm_axis = -1;  ///< Negative counts from the end.
  float epsilon = 1e-5f;
};

class rms_norm_plan : public plan {
 public:
  /// gamma has the shape of the normalised axes. Without it, it is 1.
  rms_norm_plan(const rms_norm_attributes& attributes, const tensor_layout& src,
                const std::optional<tensor_layout>& gamma, const tensor_layout& dst);

  void run(const context& on, input_pointer src, input_pointer gamma, output_pointer dst) const;
};

/// The norm of src + residual, in one pass. That sum is rounded to src's type. Either output may be src or residual.
template <class As>
struct residual_rms_norm_operands {
  typename As::input src, residual;
  typename As::output dst;
  typename As::optional_input gamma;
  typename As::optional_output sum;
};

using residual_rms_norm_layouts = residual_rms_norm_operands<detail::as_layouts>;
using residual_rms_norm_pointers = residual_rms_norm_operands<detail::as_pointers>;
using residual_rms_norm_tensors = residual_rms_norm_operands<detail::as_tensors>;

class residual_rms_norm_plan : public plan {
 public:
  residual_rms_norm_plan(const rms_norm_attributes& attributes, const residual_rms_norm_layouts& layouts);

  void run(const context& on, const residual_rms_norm_pointers& pointers) const;
};

/// These plan for the stream's device, and run.
void rms_norm(const context& on, const rms_norm_attributes& attributes, const const_tensor_view& src,
              const const_tensor_view& gamma, const tensor_view& dst);
void rms_norm(const context& on, const rms_norm_attributes& attributes, const const_tensor_view& src,
              const tensor_view& dst);
void residual_rms_norm(const context& on, const rms_norm_attributes& attributes,
                       const residual_rms_norm_tensors& tensors);

}  // namespace gantry::dnn
