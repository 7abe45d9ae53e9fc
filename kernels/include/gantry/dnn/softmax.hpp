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

/// It takes the forward's dst. diff_src may be diff_dst.
class softmax_backward_plan : public plan {
 public:
  softmax_backward_plan(const softmax_attributes& attributes, const tensor_layout& dst, const tensor_layout& diff_dst,
                        const tensor_layout& diff_src);

  void run(const context& on, input_pointer dst, input_pointer diff_dst, output_pointer diff_src) const;
};

void softmax_backward(const context& on, const softmax_attributes& attributes, const const_tensor_view& dst,
                      const const_tensor_view& diff_dst, const tensor_view& diff_src);

/// The logarithm of the softmax, which is accurate even where the softmax itself would be 0.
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

/// It takes the forward's dst. diff_src may be diff_dst.
class log_softmax_backward_plan : public plan {
 public:
  log_softmax_backward_plan(const log_softmax_attributes& attributes, const tensor_layout& dst,
                            const tensor_layout& diff_dst, const tensor_layout& diff_src);

  void run(const context& on, input_pointer dst, input_pointer diff_dst, output_pointer diff_src) const;
};

void log_softmax_backward(const context& on, const log_softmax_attributes& attributes, const const_tensor_view& dst,
                          const const_tensor_view& diff_dst, const tensor_view& diff_src);

}  // namespace gantry::dnn
