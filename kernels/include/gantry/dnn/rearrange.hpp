// StaticReshape, StaticTranspose and Concat. They take any type, and copy its bits.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

namespace gantry::dnn {

struct reshape_attributes {
  dimensions shape;           ///< One extent may be -1, and is inferred.
  bool special_zero = false;  ///< Whether a 0 stands for src's extent on that axis.
};

dimensions reshape_shape(const reshape_attributes& attributes, const dimensions& src);

/// Where neither src nor dst is dense, its workspace holds a copy.
class reshape_plan : public plan {
 public:
  reshape_plan(const reshape_attributes& attributes, const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, input_pointer src, output_pointer dst) const;
};

void reshape(const context& on, const reshape_attributes& attributes, const const_tensor_view& src,
             const tensor_view& dst);

struct transpose_attributes {
  dimensions order;  ///< Axis i of dst is axis order[i] of src. Negative ones count from the end.
};

dimensions transpose_shape(const transpose_attributes& attributes, const dimensions& src);

class transpose_plan : public plan {
 public:
  transpose_plan(const transpose_attributes& attributes, const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, input_pointer src, output_pointer dst) const;
};

void transpose(const context& on, const transpose_attributes& attributes, const const_tensor_view& src,
               const tensor_view& dst);

struct concat_attributes {
  std::int64_t axis = 0;  ///< Negative counts from the end.
};

dimensions concat_shape(const concat_attributes& attributes, const std::vector<dimensions>& srcs);

/// For types of 8 bits or more.
class concat_plan : public plan {
 public:
  concat_plan(const concat_attributes& attributes, const std::vector<tensor_layout>& srcs, const tensor_layout& dst);

  void run(const context& on, const std::vector<input_pointer>& srcs, output_pointer dst) const;
};

void concat(const context& on, const concat_attributes& attributes, const std::vector<const_tensor_view>& srcs,
            const tensor_view& dst);

}  // namespace gantry::dnn
