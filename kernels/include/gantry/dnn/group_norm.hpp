// dst = gamma (src - mean) / sqrt(variance + epsilon) + beta, over each group of a sample's channels. dst may be src.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/dnn/data_format.hpp>
#include <gantry/dnn/norm_operands.hpp>

namespace gantry::dnn {

struct group_norm_attributes {
  std::int64_t groups = 1;  ///< It must divide the channels.
  float epsilon = 1e-5f;
  bool use_affine = true;  ///< Whether there are gamma and beta, of the shape [C].
  bool keep_stats = true;  ///< Whether mean and variance are stored, in the shape [N, groups].
  dnn::data_format data_format = data_format::nxc;
};

class group_norm_plan : public plan {
 public:
  group_norm_plan(const group_norm_attributes& attributes, const norm_layouts& layouts);

  void run(const context& on, const norm_pointers& pointers) const;
};

void group_norm(const context& on, const group_norm_attributes& attributes, const norm_tensors& tensors);

}  // namespace gantry::dnn
