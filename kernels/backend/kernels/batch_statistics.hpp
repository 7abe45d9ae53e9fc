// Batch norm in two steps. The first finds each channel's sums. The second goes from those, or else from the running
// statistics, to a scale and a bias for x.
#pragma once

#include "kernels/backend/kernels/one_launch.hpp"
#include "kernels/core/checks.hpp"
#include "kernels/dnn/reduction.hpp"

namespace gantry::detail::backend {

struct channel_sum_attributes {
  bool squares, accumulates;
};

/// dst has src's rank, and 1 on each axis but the channels'.
class channel_sum_plan : public plan {
 public:
  channel_sum_plan(const channel_sum_attributes& attributes, const tensor_layout& src, const tensor_layout& dst)
      : plan(std::make_shared<reduction_state>(
            tensor_checks{"generate statistics"},
            attributes.squares ? dnn::reduce_function::l2 : dnn::reduce_function::sum, named_layout{"X", src},
            named_layout{attributes.squares ? "SQUARE_SUM" : "SUM", dst},
            reduction_options{.gives_moments = true, .adds_to_dst = attributes.accumulates})) {}

  void run(const context& on, input_pointer src, output_pointer dst) const {
    state<reduction_state>().run(on, src, dst);
  }
};

struct batch_statistics_attributes {
  std::int64_t count;  ///< Of the elements behind each sum.
  float epsilon;
  float momentum;  ///< The share of the batch in a running statistic.
  bool unbiased_running_variance;
};

struct batch_statistics_problem {
  enum operand {
    sum,
    square_sum,
    scale,
    bias,
    running_mean,
    running_variance,
    mean,
    variance,
    equivalent_scale,
    equivalent_bias,
    operands
  };

  struct numbers {
    void* data;
    data_type type;
    std::int64_t stride;
  };

  batch_statistics_attributes attributes;
  std::int64_t channels;
  numbers of[operands];
};

class batch_statistics_plan : public one_launch<batch_statistics_problem> {
 public:
  template <class T>
  using each_operand = std::array<T, batch_statistics_problem::operands>;

  batch_statistics_plan(const batch_statistics_attributes& attributes,
                        const each_operand<std::optional<tensor_layout>>& layouts);

  void run(const context& on, const each_operand<void*>& pointers) const;
};

}  // namespace gantry::detail::backend
