#pragma once

#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/long_k.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

/// Notes it in the plan if tf32 would have taken this GEMM to the tensor cores.
void note_exact_f32(planner& plan, const gemm_description& shape);

/// The launches of one kernel config: its passes, its main loop, and any repair.
class config_launch {
 public:
  config_launch(plan_notes& notes, const gemm_description& shape, const gemm_config& config);

  [[nodiscard]] std::int64_t workspace_bytes() const noexcept { return workspace_bytes_; }
  [[nodiscard]] const gemm_config& config() const noexcept { return config_; }
  void run(const context& on, const gemm_description& problem, std::byte* workspace) const;
  [[nodiscard]] std::vector<launch_report> launches() const;

 private:
  config_launch(plan_notes& notes, const prepared_gemm& shape, const gemm_config& config);

  gemm_config config_;
  std::int64_t workspace_bytes_;
  std::vector<bound_launch<operand_pass>> passes_;
  bound_launch<gemm_description> loop_;
  std::optional<bound_launch<gemm_description>> repair_;
};

/// The cheapest config for operands that start on 16 bytes, and beside it the cheapest for operands that turn out not
/// to. If that one needs more workspace, a run borrows it.
class config_pair {
 public:
  config_pair(planner& plan, const gemm_description& shape, const std::optional<gemm_config>& forced);

  [[nodiscard]] std::int64_t workspace_bytes() const noexcept { return aligned_.workspace_bytes(); }
  void run(const context& on, const gemm_description& problem, std::byte* workspace) const;
  [[nodiscard]] std::vector<launch_report> launches() const { return aligned_.launches(); }

 private:
  config_launch aligned_, misaligned_;
  /// It spares a much larger operand its copy, if only the smaller one is misaligned.
  std::optional<config_launch> smaller_misaligned_;
  bool is_left_larger_ = false;
};

/// The launches of any GEMM, whether it takes K whole or in parts.
class planned_gemm {
 public:
  /// The output must not be empty. `forced` takes the place of the cost model's first choice.
  planned_gemm(planner& plan, const gemm_description& shape, const std::optional<gemm_config>& forced = {});

  [[nodiscard]] std::size_t workspace_bytes() const noexcept;

  void run(const context& on, const gemm_description& problem, std::byte* workspace) const;

  [[nodiscard]] std::vector<launch_report> launches() const;

 private:
  std::optional<k_parts> parts_;
  std::optional<config_pair> for_whole_, for_parts_, for_rest_;
  std::optional<bound_launch<part_sums>> add_parts_;
};

}  // namespace gantry::detail
