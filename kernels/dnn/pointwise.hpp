// The element-wise skeleton: dst = f(up to three inputs), in any layouts and with any of them broadcast.
#pragma once

#include <gantry/dnn/binary.hpp>
#include <gantry/dnn/unary.hpp>

#include "kernels/core/element_walk.hpp"
#include "kernels/dnn/tensor_checks.hpp"

namespace gantry::detail {

enum class pointwise_kind {
  unary,
  gradient_from_src,  ///< The inputs are src or dst, and diff_dst.
  gradient_from_dst,
  binary,
  select,
  prelu,           ///< src and slope.
  prelu_gradient,  ///< src, slope and diff_dst.
  slope_gradient,  ///< src and diff_dst.
};

/// Those whose derivative follows from their own value.
constexpr bool can_use_dst(dnn::unary_function function) {
  using enum dnn::unary_function;
  return function == clamp || function == elu || function == relu || function == sigmoid || function == sqrt ||
         function == tanh;
}

struct pointwise_function {
  pointwise_kind kind;
  dnn::unary_function unary{};
  dnn::binary_function binary{};
  float alpha = 0, beta = 0;  ///< For clamp and bounded_relu, min and max.
  float slope = 0;            ///< bounded_relu's alpha.

  /// Operand 0 is dst.
  [[nodiscard]] constexpr bool holds_truths(int operand) const {
    using enum dnn::binary_function;
    if (kind == pointwise_kind::binary) return binary >= (operand == 0 ? equal : logical_and);
    return kind == pointwise_kind::select ? operand == 1 : unary == dnn::unary_function::logical_not;
  }
};

struct pointwise_problem {
  struct operand {
    void* data;
    element_type type;
    std::int64_t stride;  ///< Along the walk's fastest axis.
  };

  pointwise_function function;
  int inputs;
  operand operands[4];  ///< dst, and then the inputs.
  std::int64_t row_length, runs_per_row, runs;
  element_walk<4> walk;
};

class pointwise_state final : public plan_state {
 public:
  /// The inputs broadcast to dst, which must have that shape. Truth values are u8, and all else is a working type.
  pointwise_state(checks require, const pointwise_function& function, const named_layouts& inputs,
                  const named_layout& dst, const dimensions& shape);

  /// Checks the pointers, and enqueues nothing.
  [[nodiscard]] pointwise_problem bind(std::initializer_list<input_pointer> inputs, output_pointer dst) const;

  void launch(const context& on, const pointwise_problem& problem) const;

  void run(const context& on, std::initializer_list<input_pointer> inputs, output_pointer dst) const {
    const pointwise_problem problem = bind(inputs, dst);
    const auto& [of_dst, a, b, c] = problem.operands;
    check_overlaps(require_, on, {of_dst.data, a.data, b.data, c.data});
    launch(on, problem);
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return reports_of(launch_); }

 private:
  checks require_;
  const char* fields_[4] = {};
  pointwise_problem problem_{};
  std::optional<planned_launch<pointwise_problem>> launch_;
};

}  // namespace gantry::detail
