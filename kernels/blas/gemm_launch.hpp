// What GEMM's plan and its main loops say to one another.
#pragma once

#include <functional>

#include "kernels/blas/operands.hpp"
#include "kernels/core/plan_state.hpp"

namespace gantry::detail {

/// A or B, after its transpose: `extent` (m or n) by k.
struct gemm_operand {
  const void* data;
  std::int64_t extent;
  std::int64_t stride;  ///< Between its runs of contiguous elements.
  bool is_k_contiguous;
};

struct gemm_problem {
  data_type type;
  std::int64_t k;
  gemm_operand a, b;
  void* c;
  std::int64_t ldc;
  coefficient alpha, beta;
};

/// A main loop, planned for one shape.
struct gemm_launch {
  std::function<void(const context&, const gemm_problem&)> run;
  std::function<launch_report()> report;

  /// `translate` makes the kernel's own problem from the common one.
  template <class Problem, class Translate>
  gemm_launch(const config& options, void (*kernel)(Problem), Translate translate) {
    const auto launch = std::make_shared<const planned_launch<Problem>>(options, kernel);
    run = [=](const context& on, const gemm_problem& problem) { (*launch)(on, translate(problem)); };
    report = [=] { return launch->report(); };
  }
};

// Each reads the shape alone. All but the first need pointers and strides that are aligned to 16 bytes.

gemm_launch plan_general_gemm(const gemm_problem& shape);

gemm_launch plan_packed_fma_gemm(const gemm_problem& shape);

/// Nothing where the device, the build or the shape does not suit it.
std::optional<gemm_launch> plan_wgmma_gemm(const gemm_problem& shape);

}  // namespace gantry::detail
