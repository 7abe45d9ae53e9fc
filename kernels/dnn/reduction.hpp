#pragma once

#include <gantry/dnn/reduce.hpp>

#include <memory>
#include <span>

#include "kernels/core/index_map.hpp"
#include "kernels/dnn/tensor_checks.hpp"

namespace gantry::detail {

struct reduction_options {
  bool propagates_nan = true;  ///< Through max and min.
  /// For the sums behind a variance. Every operation is then in f64, dst may be f64 too, and l2 takes no root.
  bool gives_moments = false;
  bool adds_to_dst = false;
};

/// One launch of a reduction. Its maps lead from an output's number, or a term's, to an offset.
struct reduction_pass {
  dnn::reduce_function function;
  reduction_options options;
  bool is_last;  ///< Of one pass or two. The first leaves its rule's states for the second.
  const void* src;
  void* dst;
  data_type src_type, dst_type;
  std::int64_t outputs, terms;
  index_map src_of_output, src_of_term, dst_of_output;
  std::int64_t parts, terms_per_part;
  double all_terms;  ///< For the mean.
};

class reduction_state final : public plan_state {
 public:
  /// dst has src's rank, and 1 on each axis that is reduced.
  reduction_state(tensor_checks require, dnn::reduce_function function, const named_layout& src,
                  const named_layout& dst, const reduction_options& options = {});

  /// Checks the pointers, and enqueues nothing.
  [[nodiscard]] reduction_pass bind(input_pointer src, output_pointer dst) const;

  void launch(const context& on, reduction_pass bound, void* workspace) const;
  void run(const context& on, input_pointer src, output_pointer dst) const;

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override;
  [[nodiscard]] std::vector<launch_report> launches() const override;

 private:
  tensor_checks require_;
  const char *src_field_, *dst_field_;
  reduction_pass first_{}, second_{};
  kernel_choice<planned_launch<reduction_pass>> first_kernels_;
  std::optional<planned_launch<reduction_pass>> second_kernel_;
};

/// The outputs of a norm that have elements when its input has none. As in `reduce`, a sum is then 0 and a mean NaN.
class empty_statistics {
 public:
  void add(tensor_checks require, dnn::reduce_function function, const char* field,
           const std::optional<tensor_layout>& layout);

  /// With a pointer for each call of `add`.
  void run(const context& on, std::span<const output_pointer> outputs) const;

  [[nodiscard]] std::vector<launch_report> launches() const;

 private:
  std::vector<std::unique_ptr<reduction_state>> reductions_;  ///< Null for an output that is absent.
};

}  // namespace gantry::detail
