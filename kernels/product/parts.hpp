// A product whose k is too long for one running sum: f32 would lose its last digits, and s32 would wrap around. Parts
// of k become a batch of products into the workspace, and a last launch adds those in f64 and finishes them.
#pragma once

#include "kernels/core/bound_launch.hpp"
#include "kernels/core/checks.hpp"
#include "kernels/product/product.hpp"

namespace gantry::detail {

/// The type of an operand's values, and of its zero points if it has any.
struct factor_types {
  element_type values, zero_points;
};

/// How many products one running sum may take. An s32 zero point is taken to be one of the values' own type.
std::int64_t most_depth(factor_types left, factor_types right, data_type output);

/// For an output that is promised exactly in s32. `what` is the caller's name for the depth.
void check_sums_fit_s32(const checks& require, const char* what, std::int64_t depth, factor_types left,
                        factor_types right);
void check_sums_fit_s32(const checks& require, const char* what, const product& shape);

class product_parts {
 public:
  /// None where one running sum will do.
  static std::optional<product_parts> of(const product& shape);

  /// One part, which is only for a run whose bias is its output: a repair would find that overwritten.
  [[nodiscard]] bool is_only_in_place() const { return count_ == 1; }

  /// Whole parts go in so many runs, as few as one. What is left of k goes in one more.
  [[nodiscard]] std::int64_t runs() const { return whole_parts_ / parts_in_run_; }
  [[nodiscard]] bool has_rest() const { return count() > whole_parts_; }

  /// Run `runs()` is the rest. With null pointers, this gives the shape alone.
  [[nodiscard]] product run_of(const product& whole, std::int64_t run, std::byte* sums) const;

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::int64_t sums_bytes() const;

 private:
  product_parts(const product& shape, std::int64_t depth);

  data_type sum_type_;
  std::int64_t outputs_, depth_, count_, whole_parts_, parts_in_run_;
};

/// The sums lie part by part, then batch by batch, then row by row.
struct part_sums {
  const void* sums;
  std::int64_t parts;
  product common;
};

bound_launch<part_sums> plan_part_sums(const product& shape);

/// f16 cannot hold every scale of 4-bit weights, nor every weight once it is scaled.
constexpr bool may_lose_scales(const product& shape) {
  const product_operand& weights = shape.right;
  return weights.is_packed() && shape.left.values.type == data_type::f16 && shape.k > 0 &&
         (weights.scales.exists() || weights.zero_points.exists());
}

/// Follows the main loop of such a product, and does the columns again where that happened. The 4-bit loop needs none.
bound_launch<product> plan_scale_repair(const product& shape);

}  // namespace gantry::detail
