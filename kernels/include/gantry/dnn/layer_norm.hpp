// dst = gamma (src - mean) / sqrt(variance + epsilon) + beta, over one axis and all that follow it. dst may be src.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

#include <optional>

namespace gantry::dnn {

struct layer_norm_attributes {
  std::int64_t begin_norm_axis = -1;  ///< Negative counts from the end.
  float epsilon = 1e-5f;
  bool use_affine = true;  ///< Whether there are gamma and beta, in the shape of the normalised axes.
  bool keep_stats = true;  ///< Whether the mean and the biased variance are stored, in the shape of the other axes.
};

template <class Input, class Output>
struct layer_norm_operands {
  Input src;
  Output dst;
  std::optional<Input> gamma, beta;
  std::optional<Output> mean, variance;
};

using layer_norm_layouts = layer_norm_operands<tensor_layout, tensor_layout>;
using layer_norm_tensors = layer_norm_operands<const_tensor_view, tensor_view>;

struct layer_norm_pointers {
  input_pointer src;
  output_pointer dst;
  input_pointer gamma, beta;
  output_pointer mean, variance;
};

class layer_norm_plan : public plan {
 public:
  layer_norm_plan(const layer_norm_attributes& attributes, const layer_norm_layouts& layouts);

  void run(const context& on, const layer_norm_pointers& pointers) const;
};

void layer_norm(const context& on, const layer_norm_attributes& attributes, const layer_norm_tensors& tensors);

}  // namespace gantry::dnn
