// The operations that only the backend has. They are declared and planned like those of the suite.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::detail::backend {

struct channel_sum_attributes {
  bool squares, accumulates;
};

/// The first step of a batch norm in two steps. dst has src's rank, and 1 on each axis but the channels'.
struct channel_sum_op : tensor_operation<channel_sum_attributes, unary_operands> {
  static constexpr const char* name = "generate statistics";
};

struct statistics_attributes {
  std::int64_t count;  ///< The count of elements in each sum.
  float epsilon;
  float momentum;  ///< The share of the batch in a running statistic.
  bool unbiased_running_variance;
};

template <class As>
struct statistics_operands {
  typename As::optional_input sum, square_sum, scale, bias;
  typename As::optional_output running_mean, running_variance, mean, variance, equivalent_scale, equivalent_bias;
  static constexpr std::array names{
      "SUM",      "SQUARE_SUM",       "SCALE",          "BIAS", "RUNNING_MEAN", "RUNNING_VARIANCE", "MEAN",
      "VARIANCE", "EQUIVALENT_SCALE", "EQUIVALENT_BIAS"};
};

/// The second step goes from those sums, or else from the running statistics, to a scale and a bias for x.
struct statistics_op : tensor_operation<statistics_attributes, statistics_operands> {
  static constexpr const char* name = "finalize statistics";
};

struct generate_attributes {
  /// `index` is each element's index along `axis`. `band` is for a matrix: it is 0 where the column minus the row lies
  /// from `lowest` to `highest`, and -inf elsewhere. The others are random.
  enum class pattern { index, band, bernoulli, uniform, normal };

  pattern makes;
  std::int64_t axis = -1, lowest = 0, highest = 0;

  /// Element i takes word i % 4 of Philox4x32-10, whose key is the seed. The counter's low half is offset + i / 4, and
  /// its high half is the subsequence plus the step.
  std::uint64_t seed = 0, offset = 0, subsequence = 0;
  double probability = 0;
  float scale = 1, shift = 0;  ///< These are applied to the standard distribution.
};

template <class As>
struct generate_operands {
  typename As::output dst;
  typename As::optional_input step;
  static constexpr std::array names{"dst", "step"};
};

/// Fills a tensor with what follows from each element's place in row-major order.
struct generate_op : tensor_operation<generate_attributes, generate_operands> {
  static constexpr const char* name = "generate";
};

struct signal_attributes {
  bool waits;
  std::int32_t value;
};

template <class As>
struct signal_operands {
  typename As::output flag;
  static constexpr std::array names{"flag"};
};

/// Sets a flag in device memory, or holds a stream until the flag has a value.
struct signal_op : tensor_operation<signal_attributes, signal_operands> {
  static constexpr const char* name = "signal";
};

}  // namespace gantry::detail::backend
