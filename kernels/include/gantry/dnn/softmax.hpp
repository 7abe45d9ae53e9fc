// dst = exp(src - max) / sum(exp(src - max)), along one axis. dst may be src.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

namespace gantry::dnn {

/// What a row of nothing but -inf gives: NaN, or zeros.
enum class softmax_mode { none, inf_as_zero };

struct softmax_attributes {
  std::int64_t axis = 1;  ///< Negative counts from the end.
  softmax_mode mode = softmax_mode::none;
};

class softmax_plan : public plan {
 public:
  softmax_plan(const softmax_attributes& attributes, const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, input_pointer src, output_pointer dst) const;
};

/// Plans for the stream's device, and runs.
void softmax(const context& on, const softmax_attributes& attributes, const const_tensor_view& src,
             const tensor_view& dst);

/// The logarithm of that, which is accurate even where the softmax itself would be 0.
struct log_softmax_attributes {
  std::int64_t axis = -1;
};

class log_softmax_plan : public plan {
 public:
  log_softmax_plan(const log_softmax_attributes& attributes, const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, input_pointer src, output_pointer dst) const;
};

void log_softmax(const context& on, const log_softmax_attributes& attributes, const const_tensor_view& src,
                 const tensor_view& dst);

}  // namespace gantry::dnn
