// Splits K through the workspace. The parts of K become a batch of GEMMs, and a last launch adds their sums in f64, in
// a fixed order, and applies the epilogue.
//
// That fills a device which a few tiles would not. It also serves a K that is too long for one running sum, in which
// f32 would lose its last digits and s32 would wrap around.
#pragma once

#include "kernels/core/checks.hpp"
#include "kernels/gemm/description.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

/// The type of an operand's values, and of its zero points if it has any.
struct factor_types {
  element_type values, zero_points;
};

/// How many products one running sum may take. An s32 zero point is taken to be one of the values' own type.
std::int64_t most_depth(factor_types left, factor_types right, data_type output);

/// Checks an output that is promised exactly in s32. `what` is the caller's name for K.
void check_sums_fit_s32(const checks& require, const char* what, std::int64_t depth, factor_types left,
                        factor_types right);
void check_sums_fit_s32(const checks& require, const char* what, const gemm_description& shape);

class planner;

/// Estimates the launch that adds the sums of the parts.
double merging_clocks(const planner& plan, std::int64_t sums_bytes);

class k_parts {
 public:
  /// Returns nothing if one running sum will do, and is about as fast.
  static std::optional<k_parts> of(const planner& plan, const gemm_description& shape);

  /// A single part is used only by a run whose bias is its output, because a repair would find that bias overwritten.
  [[nodiscard]] bool is_only_in_place() const { return count_ == 1; }

  /// The whole parts take this many GEMMs, often just one. What is left of K takes one more.
  [[nodiscard]] std::int64_t runs() const { return whole_parts_ / parts_in_run_; }
  [[nodiscard]] bool has_rest() const { return count() > whole_parts_; }

  /// Returns one of those GEMMs, where number `runs()` is the rest of K. With null pointers, this gives only the shape.
  [[nodiscard]] gemm_description run_of(const gemm_description& whole, std::int64_t run, std::byte* sums) const;

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::int64_t sums_bytes() const;

 private:
  k_parts(const gemm_description& shape, std::int64_t depth);

  static std::optional<k_parts> for_accuracy(const gemm_description& shape);
  [[nodiscard]] double estimated_clocks(const planner& plan, const gemm_description& whole) const;

  data_type sum_type_;
  std::int64_t outputs_, depth_, count_;
  bool is_ragged_;  ///< One GEMM takes all the parts, and so the last counts as whole.
  std::int64_t whole_parts_, parts_in_run_;
};

/// The sums lie part by part, then batch by batch, then row by row.
struct part_sums {
  const void* sums;
  std::int64_t parts;
  gemm_description common;
};

bound_launch<part_sums> plan_part_sums(const gemm_description& shape, std::int64_t parts);

/// f16 cannot hold every scale of dequantised weights, nor every weight once it is scaled.
constexpr bool may_lose_scales(const gemm_description& shape) {
  const gemm_operand& weights = shape.right;
  return weights.is_dequantised && shape.left.values.type == data_type::f16 && shape.k > 0 &&
         (shape.quantization.right.scales.exists() || shape.quantization.right.zero_points.exists());
}

/// Plans the kernel that follows such a GEMM, and computes the affected columns again. A loop that dequantises needs
/// none.
bound_launch<gemm_description> plan_scale_repair(const gemm_description& shape);

}  // namespace gantry::detail
