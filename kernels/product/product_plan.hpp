#pragma once

#include "kernels/core/checks.hpp"
#include "kernels/product/main_loops.hpp"
#include "kernels/product/parts.hpp"

namespace gantry::detail {

/// The launches of one method: its passes, its main loop, and any repair.
class method_launch {
 public:
  method_launch(const product& shape, const product_method& method);

  [[nodiscard]] std::int64_t workspace_bytes() const noexcept { return workspace_bytes_; }
  void run(const context& on, const product& problem, std::byte* workspace) const;
  [[nodiscard]] std::vector<launch_report> launches() const;

 private:
  method_launch(const prepared_product& shape, const product_method& method);

  product_method method_;
  std::int64_t workspace_bytes_;
  std::vector<bound_launch<operand_pass>> passes_;
  bound_launch<product> loop_;
  std::optional<bound_launch<product>> repair_;
};

/// The cheapest method for operands that start on 16 bytes, and beside it the cheapest for those that turn out not to.
class method_pair {
 public:
  method_pair(const checks& require, const product& shape, const std::optional<product_method>& forced);

  [[nodiscard]] std::int64_t workspace_bytes() const noexcept { return aligned_.workspace_bytes(); }
  void run(const context& on, const product& problem, std::byte* workspace) const;
  [[nodiscard]] std::vector<launch_report> launches() const { return aligned_.launches(); }

 private:
  method_launch aligned_, misaligned_;
};

/// Any product: in one go, or in parts.
class product_plan {
 public:
  /// The output must not be empty. `forced` takes the place of the cost model's first choice.
  product_plan(const checks& require, const product& shape, const std::optional<product_method>& forced = {});

  [[nodiscard]] std::size_t workspace_bytes() const noexcept;
  void run(const context& on, const product& problem) const;

  /// For an operation that has the workspace already.
  void run(const context& on, const product& problem, std::byte* workspace) const;

  [[nodiscard]] std::vector<launch_report> launches() const;

 private:
  checks require_;
  std::optional<product_parts> parts_;
  std::optional<method_pair> for_whole_, for_parts_, for_rest_;
  std::optional<bound_launch<part_sums>> add_parts_;
};

}  // namespace gantry::detail
