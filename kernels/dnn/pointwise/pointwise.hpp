// The element-wise skeleton: dst = f(up to three inputs), in any layouts and with any of them broadcast.
#pragma once

#include <gantry/dnn/binary.hpp>
#include <gantry/dnn/unary.hpp>

#include "kernels/core/run_walk.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

enum class pointwise_kind {
  copy,  ///< It keeps every bit, of any one type of 8 to 32 bits.
  cast,
  unary,
  gradient_from_src,  ///< The inputs are src or dst, and diff_dst.
  gradient_from_dst,
  binary,
  select,
  prelu,           ///< The inputs are src and slope.
  prelu_gradient,  ///< The inputs are src, slope and diff_dst.
  slope_gradient,  ///< The inputs are src and diff_dst.
};

/// Returns whether the function's derivative follows from its own value.
constexpr bool can_use_dst(dnn::unary_function function) {
  using enum dnn::unary_function;
  return function == clamp || function == elu || function == relu || function == sigmoid || function == sqrt ||
         function == tanh;
}

struct pointwise_function {
  pointwise_kind kind;
  dnn::unary_function unary{};
  dnn::binary_function binary{};
  float alpha = 0, beta = 0;  ///< For clamp and bounded_relu, these are min and max.
  float slope = 0;            ///< bounded_relu's alpha.

  /// Returns whether it is among those that the dense kernel has.
  [[nodiscard]] constexpr bool is_common() const {
    using enum dnn::unary_function;
    if (kind == pointwise_kind::binary) return true;
    return kind >= pointwise_kind::unary && kind <= pointwise_kind::gradient_from_dst &&
           (unary == clamp || unary == gelu_erf || unary == gelu_tanh || unary == hard_swish || unary == leaky_relu ||
            unary == relu || unary == sigmoid || unary == tanh || (unary == swish && alpha == 1));
  }

  /// Returns whether an operand holds booleans. Operand 0 is dst.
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
  };

  pointwise_function function;
  int thread_runs;
  operand operands[4];  ///< dst comes first, and then the inputs.
  std::int64_t dense_count;
  run_walk<4> walk;
  bool runs_beside_previous;
};

class planned_pointwise {
 public:
  /// The inputs broadcast to dst, which must have that shape. Truth values are u8, and all else is a working type.
  planned_pointwise(const checks& require, const pointwise_function& function, const named_layouts& inputs,
                    const named_layout& dst, const dimensions& shape);

  void run(const context& on, std::same_as<void*> auto... inputs_then_dst) const {
    pointwise_problem problem = problem_;
    for (int i = 1; void* data : {inputs_then_dst...}) problem.operands[i++ % sizeof...(inputs_then_dst)].data = data;
    if (kernels_.has_work()) kernels_.pick(are_pack_aligned(problem.operands[0].data))(on, problem);
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  pointwise_problem problem_{};
  kernel_choice<planned_launch<pointwise_problem>> kernels_;
};

}  // namespace gantry::detail
