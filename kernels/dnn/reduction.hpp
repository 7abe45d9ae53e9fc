#pragma once

#include <gantry/dnn/reduce.hpp>

#include "kernels/core/index_map.hpp"
#include "kernels/dnn/tensor_checks.hpp"

namespace gantry::detail {

/// One launch of a reduction. Its maps lead from an output's number, or a term's, to an offset.
struct reduction_pass {
  dnn::reduce_function function;
  bool is_first, is_last;  ///< Of one pass or two, with parts in f32 between them.
  const void* src;
  void* dst;
  data_type src_type, dst_type;
  std::int64_t outputs, terms;
  index_map src_of_output, src_of_term, dst_of_output;
  std::int64_t parts, terms_per_part;
  float all_terms;  ///< For the mean.
  bool skips_nan;   ///< For max and min.
};

class reduction_state final : public plan_state {
 public:
  /// dst has src's rank, and 1 on each axis that is reduced.
  reduction_state(tensor_checks require, dnn::reduce_function function, const named_layout& src,
                  const named_layout& dst, bool propagate_nan = true);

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

}  // namespace gantry::detail
