// The GEMM C = alpha A B + beta C in BLAS's terms. All of level 3 is built on it.
#pragma once

#include <gantry/blas/gemm.hpp>

#include "kernels/blas/checks.hpp"
#include "kernels/gemm/plan.hpp"

namespace gantry::detail {

/// Views a column-major matrix, or its transpose, in each batch.
inline matrix_view view_of(data_type type, std::int64_t ld, bool transposes = false, batch_steps batches = {}) {
  return {nullptr, type, transposes ? ld : 1, transposes ? 1 : ld, {batches.stride}, batches.list};
}

constexpr batch_steps steps_of(const matrix_view& view) { return {view.batch_strides[0], view.list}; }

/// Gives a planned view the run's pointer.
inline void bind(const blas_checks& require, const char* field, batched_pointer given, matrix_view& view) {
  batch_steps steps = steps_of(view);
  view.data = require.data(field, given, view.type, steps);
  view.list = steps.list;
}

/// The view whose first element is that one.
inline matrix_view part_of(matrix_view view, std::int64_t row, std::int64_t column) {
  view.skip(row * view.row_stride + column * view.column_stride);
  return view;
}

inline matrix_view transposed(matrix_view view) {
  std::swap(view.row_stride, view.column_stride);
  return view;
}

/// For a view that is column-major, or the transpose of one, this is the matrix as it is stored.
stored_matrix stored_part_of(const matrix_view& view, std::int64_t rows, std::int64_t columns,
                             triangle part = triangle::both);

#if GANTRY_COMPILES_KERNELS
/// One batch of a view, in a kernel.
template <class T>
class matrix_in_batch {
 public:
  __device__ matrix_in_batch(const matrix_view& view, std::int64_t batch)
      : first_(static_cast<T*>(view.data) + steps_of(view).at(batch, view.type)),
        row_stride_(view.row_stride),
        column_stride_(view.column_stride) {}

  __device__ T& operator()(std::int64_t row, std::int64_t column = 0) const {
    return first_[row * row_stride_ + column * column_stride_];
  }

 private:
  T* first_;
  std::int64_t row_stride_, column_stride_;
};
#endif

/// Returns the memory of such a view, which has that many rows and columns.
operand_memory memory_of(const char* field, const matrix_view& view, std::int64_t rows, std::int64_t columns,
                         std::int64_t batch_count = 1, triangle part = triangle::both);

struct factor {
  matrix_view values;
  bool conjugates = false;
  triangle nonzero = triangle::both;
};

struct blas_gemm {
  std::int64_t m = 0, n = 0, k = 0;
  factor a, b;
  matrix_view c;
  coefficient alpha{1}, beta;
  std::int64_t batch_count = 1;
  triangle written = triangle::both;
  bool is_hermitian = false;

  /// Returns it in the form that the GEMM kernels take.
  [[nodiscard]] gemm_description oriented() const;

  /// Call this once a run has set its pointers and scalars.
  void check_overlaps(const checks& require, const operand_memory& workspace) const;
};

/// Describes a GEMM from its attributes, as yet without pointers or scalars.
blas_gemm gemm_of(const blas::gemm_attributes& given, data_type c_type);

/// This plans the GEMM, and beside it the case in which alpha turns out to be 0, which needs neither A nor B.
class planned_blas_gemm {
 public:
  /// C must not be empty.
  planned_blas_gemm(planner& plan, const blas_gemm& shape);

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return whole_.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return whole_.launches(); }
  void run(const context& on, const blas_gemm& problem, std::byte* workspace) const;

 private:
  planned_gemm whole_, beta_alone_;
};

/// Plans the kernel that follows a GEMM with a triangular factor. The factor's zeros may have met an infinity, so it
/// computes each NaN again.
planned_launch<blas_gemm> plan_triangle_repair(const blas_gemm& shape);

}  // namespace gantry::detail
