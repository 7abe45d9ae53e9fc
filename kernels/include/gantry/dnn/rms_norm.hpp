// dst = gamma src / sqrt(mean(src^2) + epsilon), over one axis and all that follow it. dst may be src.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

#include <optional>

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

/// These plan for the stream's device, and run.
void rms_norm(const context& on, const rms_norm_attributes& attributes, const const_tensor_view& src,
              const const_tensor_view& gamma, const tensor_view& dst);
void rms_norm(const context& on, const rms_norm_attributes& attributes, const const_tensor_view& src,
              const tensor_view& dst);

}  // namespace gantry::dnn
