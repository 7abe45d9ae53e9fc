#include "tests/kernels/new_operation/l1_normalize.hpp"

#include "kernels/dnn/rows/row_plan.hpp"

namespace gantry::detail {

struct l1_normalize_rule {
  static constexpr float padding = 0;
  static constexpr int affine_operands = 0;
  using summary = float;  ///< The sum of the magnitudes so far.

  float epsilon;

  __device__ static summary empty() { return 0; }
  __device__ static summary fold(summary sum, const auto& tile) {
    tile.for_each([&](float x) { sum += fabsf(x); });
    return sum;
  }
  __device__ static summary across_warp(summary own, auto lanes) { return warp_sum(own, lanes); }
  [[nodiscard]] __device__ auto finish(summary sum, std::int64_t /*row*/, std::int64_t /*columns*/) const {
    return [by = fmaxf(sum, epsilon)](float x) { return x / by; };
  }

  // A row whose sum overflows f32 is done again in f64.
  __device__ static bool is_in_range(summary sum, std::int64_t /*columns*/) { return std::isfinite(sum); }
  __device__ void rewrite_exactly(const auto& row) const {
    const double sum = row.sum_of([](double x) { return fabs(x); });
    row.store([by = sum < epsilon ? epsilon : sum](double x) { return x / by; });
  }
};

template <>
auto builder<dnn::l1_normalize_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  const int axis = plan.axis("axis", given.axis, of.src.rank());
  plan.epsilon(given.epsilon);
  return row_plan(plan, l1_normalize_rule{given.epsilon}, of, axis, axis + 1);
}

}  // namespace gantry::detail
