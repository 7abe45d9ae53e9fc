// symv and hemv, and their banded and packed forms.
//
// A large triangle is read once, and with no atomics. Each square of it adds to the outputs of its rows and to those
// of its columns, and leaves both parts in the workspace. A second launch sums each output's parts.
#include <gantry/blas/symmetric.hpp>

#include "kernels/arch/common/predicated.hpp"
#include "kernels/blas/level2/stored_gemv.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

constexpr int square_side = 128, square_groups = 8;  ///< Groups of 32 lanes stride over a square's columns.

struct symv_problem {
  stored_gemv product;
  stored_matrix parts;  ///< It has a row for each output, and a column for each square across.
  void* one;            ///< The second launch multiplies the parts by this 1.
};

template <class T>
__global__ void __launch_bounds__(32 * square_groups, sizeof(T) < 16 ? 3 : 2)
    multiply_squares(const symv_problem problem) {
  constexpr int held = square_side / 32, at_once = 32 / sizeof(T);
  const stored_matrix& a = problem.product.a;
  const std::int64_t down = index_along_yz() % problem.parts.columns, across = index_along_yz() / problem.parts.columns;
  const std::int64_t top = down * square_side, left = across * square_side;
  if (!a.holds(top, left)) return;
  const int lane = static_cast<int>(threadIdx.x % 32), group = static_cast<int>(threadIdx.x / 32);
  const int rows = static_cast<int>(min(a.rows - top, std::int64_t{square_side}));
  const int columns = static_cast<int>(min(a.columns - left, std::int64_t{square_side}));
  wait_and_allow_next_launch();
  if (problem.product.alpha.get<T>() == T{}) return;

  const auto x_at = [&](std::int64_t first, int i, int count) {
    return i < count ? problem.product.x.at<T>(first + i) : T{};
  };
  const auto x_of_rows = run_of<T, held>([&](int r) { return x_at(top, 32 * r + lane, rows); });
  __shared__ T of_rows[square_groups][square_side], of_columns[square_side];
  std::array<T, held> row_sums{};

#pragma unroll 1
  for (int first = group * at_once; first < square_side; first += square_groups * at_once) {
    const auto is_stored = [&](int i, int j) {
      return i < rows && j < columns && (down != across || (a.above == 0 ? i >= j : i <= j));
    };
    T elements[at_once][held];
#pragma unroll
    for (int c = 0; c < at_once; ++c) {
      const T* column = &a.place<T>(top + lane, left + min(first + c, columns - 1));
#pragma unroll
      for (int r = 0; r < held; ++r) elements[c][r] = load_if(is_stored(32 * r + lane, first + c), column + 32 * r);
    }
    const auto x_of_columns = run_of<T, at_once>([&](int c) { return x_at(left, first + c, columns); });
    const auto add_products = [&](bool holds_diagonal) GANTRY_INLINE_LAMBDA {
#pragma unroll
      for (int c = 0; c < at_once; ++c) {
        T column_sum{};
#pragma unroll
        for (int r = 0; r < held; ++r) {
          const int below = 32 * r + lane - (first + c);
          // The 0 that stands for it could meet an infinity in x.
          if (holds_diagonal && (a.above == 0 ? below < 0 : below > 0)) continue;
          const bool is_on_diagonal = holds_diagonal && below == 0;
          row_sums[r] += a.meaning_of(elements[c][r], is_on_diagonal) * x_of_columns[c];
          if (!is_on_diagonal) column_sum += conjugate_if(problem.product.conjugates, elements[c][r]) * x_of_rows[r];
        }
        column_sum = warp_sum(column_sum, 32);
        if (lane == 0) of_columns[first + c] = column_sum;
      }
    };
    down == across ? add_products(true) : add_products(false);
  }

#pragma unroll
  for (int r = 0; r < held; ++r) of_rows[group][32 * r + lane] = row_sums[r];
  block_sync();
  const int i = static_cast<int>(threadIdx.x);
  if (i < columns && down != across) problem.parts.place<T>(left + i, down) = of_columns[i];
  if (i >= rows) return;
  T sum = down == across ? of_columns[i] : T{};
  for (const auto& of_group : of_rows) sum += of_group[i];
  problem.parts.place<T>(top + i, across) = sum;
  if (top + left + i == 0) *static_cast<T*>(problem.one) = number<T>(1);
}

namespace {

class planned_symv {
 public:
  explicit planned_symv(const blas::symv_attributes& given)
      : require_{given.is_hermitian ? name_by_storage(given.storage, "hemv", "hbmv", "hpmv")
                                    : name_by_storage(given.storage, "symv", "sbmv", "spmv")},
        type_(given.type) {
    require_.type("type", type_, blas_types);
    const bool is_upper = require_.is_upper(given.uplo);
    require_.size("n", given.n);
    const auto [of_a, of_x, of_y] = planned_steps(given.batches);
    problem_.product = {.a = require_.one_triangle(given.storage, is_upper, given.n, given.k, given.lda),
                        .conjugates = given.is_hermitian,
                        .x = {nullptr, require_.nonzero_steps("incx", given.incx, given.n), of_x},
                        .y = {nullptr, require_.nonzero_steps("incy", given.incy, given.n), of_y},
                        .batch_count = given.batches.count};
    problem_.product.a.batches = of_a;
    problem_.product.a.kind = given.is_hermitian ? structure::hermitian : structure::symmetric;
    if (!require_.has_batches(given.batches, {"stride_a", "stride_x", "stride_y"}, given.n > 0)) return;
    last_.emplace(plan_stored_gemv(type_, problem_.product));
    if (given.batches.count > 1 || given.batches.are_pointer_arrays) return;

    const std::int64_t squares = divide_up(given.n, square_side);
    if (given.storage == blas::storage::banded || squares * (squares + 1) / 2 < capabilities().multiprocessors) return;
    problem_.parts = require_.full("n", given.n, squares, given.n);
    squares_.emplace(blocks_along_yz(squares * squares, block(32 * square_groups)),
                     with_number(type_, []<class T>(T) { return multiply_squares<T>; }));
  }

  void run(const context& on, const blas::symv_op::addresses& given) const {
    const auto& [alpha, a, x, beta, y] = given;
    symv_problem problem = problem_;
    stored_gemv& product = problem.product;
    if (!last_ || !product.bind(require_, type_, alpha, a, x, beta, y, workspace_memory(on, workspace_bytes()))) return;
    if (!squares_) return (*last_)(on, product);

    const run_workspace workspace(require_, on, workspace_bytes());
    problem.parts.data = workspace.as<void>();
    problem.one = workspace.as<std::byte>() + workspace_bytes() - bytes_of(type_, 1);
    (*squares_)(on, problem);
    (*last_)(chained(on), {problem.parts, false, false, {problem.one, {0, 0}}, product.y, product.alpha, product.beta});
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return squares_ ? bytes_of(type_, problem_.parts.rows * problem_.parts.columns + 1) : 0;
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(squares_, last_); }

 private:
  blas_checks require_;
  data_type type_;
  symv_problem problem_{};
  std::optional<planned_launch<symv_problem>> squares_;
  std::optional<planned_launch<stored_gemv>> last_;
};

}  // namespace

template <>
auto builder<blas::symv_op>::build(planner& /*plan*/, const attributes& given, const layouts& /*none*/)
    -> implementation {
  return planned_symv(given);
}

}  // namespace gantry::detail

namespace gantry::blas {

using detail::first_type_among;

void symv(const batch& on, fill uplo, std::int64_t n, scalar alpha, input a, std::int64_t lda, input x,
          std::int64_t incx, scalar beta, output y, std::int64_t incy) {
  symv_plan(on, {first_type_among(a, x, y), uplo, n, lda, incx, incy, false, storage::full, 0,
                 detail::batches_of(on, a, x, y)})
      .run_batched(on, alpha, a, x, beta, y);
}

void hemv(const batch& on, fill uplo, std::int64_t n, scalar alpha, input a, std::int64_t lda, input x,
          std::int64_t incx, scalar beta, output y, std::int64_t incy) {
  symv_plan(on, {first_type_among(a, x, y), uplo, n, lda, incx, incy, true, storage::full, 0,
                 detail::batches_of(on, a, x, y)})
      .run_batched(on, alpha, a, x, beta, y);
}

void sbmv(const batch& on, fill uplo, std::int64_t n, std::int64_t k, scalar alpha, input a, std::int64_t lda, input x,
          std::int64_t incx, scalar beta, output y, std::int64_t incy) {
  symv_plan(on, {first_type_among(a, x, y), uplo, n, lda, incx, incy, false, storage::banded, k,
                 detail::batches_of(on, a, x, y)})
      .run_batched(on, alpha, a, x, beta, y);
}

void hbmv(const batch& on, fill uplo, std::int64_t n, std::int64_t k, scalar alpha, input a, std::int64_t lda, input x,
          std::int64_t incx, scalar beta, output y, std::int64_t incy) {
  symv_plan(on, {first_type_among(a, x, y), uplo, n, lda, incx, incy, true, storage::banded, k,
                 detail::batches_of(on, a, x, y)})
      .run_batched(on, alpha, a, x, beta, y);
}

void spmv(const batch& on, fill uplo, std::int64_t n, scalar alpha, input a, input x, std::int64_t incx, scalar beta,
          output y, std::int64_t incy) {
  symv_plan(on, {first_type_among(a, x, y), uplo, n, 0, incx, incy, false, storage::packed, 0,
                 detail::batches_of(on, a, x, y)})
      .run_batched(on, alpha, a, x, beta, y);
}

void hpmv(const batch& on, fill uplo, std::int64_t n, scalar alpha, input a, input x, std::int64_t incx, scalar beta,
          output y, std::int64_t incy) {
  symv_plan(on, {first_type_among(a, x, y), uplo, n, 0, incx, incy, true, storage::packed, 0,
                 detail::batches_of(on, a, x, y)})
      .run_batched(on, alpha, a, x, beta, y);
}

}  // namespace gantry::blas
