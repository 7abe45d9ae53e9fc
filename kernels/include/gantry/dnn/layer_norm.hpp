// dst = gamma (src - mean) / sqrt(variance + epsilon) + beta, over one axis and all that follow it. dst may be src.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/dnn/norm_operands.hpp>

namespace gantry::dnn {

struct layer_norm_attributes {
  std::int64_t begin_norm_axis = -1;  ///< Negative counts from the end.
  float epsilon = 1e-5f;
  bool use_affine = true;  ///< Whether there are gamma and beta, in the shape of the normalised axes.
  bool keep_stats = true;  ///< Whether the forward stores mean and variance, in the shape of the other axes.
};

class layer_norm_plan : public plan {
 public:
  layer_norm_plan(const layer_norm_attributes& attributes, const norm_layouts& layouts);

  void run(const context& on, const norm_pointers& pointers) const;
};

/// With use_affine, its workspace holds a float for each element of src.
class layer_norm_backward_plan : public plan {
 public:
  layer_norm_backward_plan(const layer_norm_attributes& attributes, const norm_backward_layouts& layouts);

  void run(const context& on, const norm_backward_pointers& pointers) const;
};

void layer_norm(const context& on, const layer_norm_attributes& attributes, const norm_tensors& tensors);

void layer_norm_backward(const context& on, const layer_norm_attributes& attributes,
                         const norm_backward_tensors& tensors);

}  // namespace gantry::dnn
