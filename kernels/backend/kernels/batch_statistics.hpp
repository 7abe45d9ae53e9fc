// Batch norm's second step: from each channel's sums, or else its running statistics, to a scale and a bias for x.
#pragma once

#include "kernels/backend/kernels/one_launch.hpp"
#include "kernels/core/checks.hpp"

namespace gantry::detail::backend {

struct batch_statistics_attributes {
  std::int64_t count;  ///< Of the elements behind each sum.
  float epsilon, momentum;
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
