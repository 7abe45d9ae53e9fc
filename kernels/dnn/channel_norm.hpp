// The skeleton under batch norm and group norm: statistics over the positions of each group of channels, and then a
// rewrite. For batch norm the whole tensor is one sample, and each channel a group.
#pragma once

#include "kernels/dnn/reduction.hpp"
#include "kernels/dnn/row_problem.hpp"
#include "kernels/dnn/tensor_checks.hpp"

namespace gantry::detail {

enum class channel_norm_kind { inference, training, backward };

/// Of some values. For the backward, the mean is diff_dst's, and the sum is of diff_dst (src - src's mean).
struct moments {
  float count, mean;
  float sum;  ///< Of the squared differences from the mean.
};

/// What the rewrite and the report need of a whole group.
struct group_statistics {
  float mean;      ///< For the backward, diff_dst's.
  float variance;  ///< For the backward, the mean of diff_dst times the normalised src.

  /// The normalised src is (prescale src - centre) inverse. The prescale is a power of two that keeps all of that in
  /// the range of f32, and is 1 for any ordinary group.
  float prescale, centre, inverse;
};

/// A running statistic becomes `kept` times itself, plus `taken` times the batch's.
struct running_update {
  float kept = 0, taken = 0;
  bool is_unbiased = false;
};

/// Its rows are the positions, and its columns the channels.
struct channel_tensor : row_operand {
  std::int64_t sample_stride = 0;
};

struct channel_norm_problem {
  channel_norm_kind kind;
  float epsilon;
  running_update running;
  std::int64_t samples, positions, channels, group_size;
  channel_tensor src, diff_dst, output;

  /// Each is one row, of a number for each channel or for each group of each sample; or null.
  row_operand gamma, beta, mean, variance, running_mean, running_variance, diff_gamma, diff_beta;

  /// A block takes `beside` threads' channels at a time: a strip. A strip's positions are cut into slices.
  int beside;
  std::int64_t strips, slices;
  int stages;  ///< Of the ring.
  int first_phase, last_phase;
  moments* of_slices;
  group_statistics* of_groups;
};

class channel_norm_state final : public plan_state {
 public:
  struct numbers {
    using place = row_operand channel_norm_problem::*;

    const char* field;
    place member;
    std::optional<tensor_layout> layout;
    bool is_output = false;
  };

  /// With `groups`, each sample has statistics of its own. `others` may leave out what the kind does not need.
  channel_norm_state(tensor_checks require, channel_norm_kind kind, float epsilon, running_update running,
                     dnn::data_format format, std::optional<std::int64_t> groups, const tensor_layout& src,
                     const std::optional<tensor_layout>& diff_dst, const tensor_layout& output,
                     std::vector<numbers> others);

  /// `others` are in the order that they were planned in.
  void run(const context& on, input_pointer src, input_pointer diff_dst, output_pointer output,
           std::initializer_list<input_pointer> others) const;

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override;
  [[nodiscard]] std::vector<launch_report> launches() const override {
    return kernels_.has_work() ? kernels_.launches() : of_empty_src_.launches();
  }

 private:
  class launch {
   public:
    launch(channel_norm_problem problem, void (*kernel)(channel_norm_problem), int width);

    void operator()(const context& on, channel_norm_problem problem, void* workspace) const;
    [[nodiscard]] std::size_t workspace_bytes() const noexcept;
    [[nodiscard]] launch_report report() const { return (whole_ ? *whole_ : by_phase_).report(); }

   private:
    channel_norm_problem shape_;
    std::int64_t blocks_;
    planned_launch<channel_norm_problem> by_phase_;
    std::optional<planned_launch<channel_norm_problem>> whole_;
  };

  [[nodiscard]] const char* output_field() const {
    return problem_.kind == channel_norm_kind::backward ? "diff_src" : "dst";
  }

  tensor_checks require_;
  std::vector<numbers> others_;
  channel_norm_problem problem_;
  kernel_choice<launch> kernels_;
  empty_statistics of_empty_src_;
};

}  // namespace gantry::detail
