// A triangular solve with many right-hand sides, for trsm itself and for the solvers that are built on it.
#pragma once

#include <map>

#include "kernels/blas/level3/blas_gemm.hpp"
#include "kernels/blas/triangular_system.hpp"

namespace gantry::detail {

/// A system on the right is solved as its transpose, so B's columns here are always the right-hand sides.
struct trsm_problem {
  triangular_system system;
  matrix_view b;
  std::int64_t sides, batch_count;
  coefficient alpha{1};
  std::int64_t first_row = 0;  ///< The panel's first row. Later panels have been scaled by alpha in their first update.
};

class planned_substitution {
 public:
  /// B must not be empty.
  planned_substitution(planner& plan, const trsm_problem& shape);

  void run(const context& on, trsm_problem problem, std::byte* workspace) const;

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return workspace_bytes_; }
  [[nodiscard]] std::vector<launch_report> launches() const;

 private:
  [[nodiscard]] const planned_gemm& plan_of(const blas_gemm& update) const { return updates_.at({update.m, update.k}); }

  trsm_problem shape_;
  planned_launch<trsm_problem> solve_;
  std::map<std::pair<std::int64_t, std::int64_t>, planned_gemm> updates_;  ///< The key is an update's rows and its K.
  std::size_t workspace_bytes_ = 0;
};

}  // namespace gantry::detail
