// Batch norm in two steps. The first finds each channel's sums. The second goes from those, or else from the running
// statistics, to a scale and a bias for x.
#pragma once

#include <gantry/core/plan.hpp>

#include "bindings/backend/kernels/one_launch.hpp"
#include "kernels/core/checks.hpp"

namespace gantry::detail::backend {

struct channel_sum_attributes {
  bool squares, accumulates;
};

/// dst has src's rank, and 1 on each axis but the channels'.
struct channel_sum_op : tensor_operation<channel_sum_attributes, unary_operands> {
  static constexpr const char* name = "generate statistics";
};

struct batch_statistics_attributes {
  std::int64_t count;  ///< The count of elements in each sum.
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
