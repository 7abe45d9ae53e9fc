// The launches of any attention's forward.
#pragma once

#include "kernels/attention/checks.hpp"
#include "kernels/attention/mask_scan.hpp"

namespace gantry::detail {

class planned_attention {
 public:
  /// `shape` has been checked against the plan's operands, whose outputs are dst and log_sum_exp.
  planned_attention(planner& plan, const attention& shape, bool repairs = false);

  void run(const context& on, const dnn::attention_op::addresses& at, void* page_table = nullptr) const;

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return kernels_.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(scan_, kernels_); }

 private:
  checks require_;
  attention shape_;
  std::optional<mask_scan> scan_;  ///< It goes before the tuned kernel.
  kernel_choice<attention_launches> kernels_;
};

}  // namespace gantry::detail
