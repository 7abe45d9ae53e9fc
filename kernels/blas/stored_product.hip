// A matrix in any storage times a vector: gbmv, and the symmetric, Hermitian and triangular products of level 2.
#include <gantry/blas/gemv.hpp>
#include <gantry/blas/symmetric.hpp>
#include <gantry/blas/triangular.hpp>
#include <gantry/blas/vectors.hpp>

#include "kernels/blas/triangular_system.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/plan_cache.hpp"
#include "kernels/core/scratch.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int strip = 16;  ///< Outputs of a block, and threads that share each.

/// y = alpha op(A) x + beta y
struct stored_product {
  stored_matrix a;
  bool transposes, conjugates;
  vector_operand x, y;
  coefficient alpha{1}, beta;

  [[nodiscard]] constexpr std::int64_t outputs() const { return transposes ? a.columns : a.rows; }
};

/// One thread's share of the products along stored row `line` of A, or along that column.
template <class T, bool IsColumn>
__device__ __forceinline__ T sum_along(const stored_product& problem, std::int64_t line, int share) {
  constexpr int in_flight = sizeof(T) < 16 ? 8 : 4;
  const stored_matrix& a = problem.a;
  const std::int64_t first = max(line - (IsColumn ? a.above : a.below), std::int64_t{0});
  const std::int64_t end = min(line + (IsColumn ? a.below : a.above) + 1, IsColumn ? a.rows : a.columns);
  const auto stored = [&](std::int64_t i) { return IsColumn ? a.place<T>(i, line) : a.place<T>(line, i); };

  T sum{};
  const auto add = [&](T element, std::int64_t i) {
    if (IsColumn && i == line && a.is_mirrored()) return;  // The row has counted it.
    sum += conjugate_if(IsColumn && problem.conjugates, a.meaning_of(element, i == line)) * problem.x.at<T>(i);
  };
  std::int64_t i = first / strip * strip + share;  // Neighbouring lines keep in step, and so share what they fetch.
  if (i < first) i += strip;
#pragma unroll 1
  for (; i + (in_flight - 1) * strip < end; i += in_flight * strip) {
    T held[in_flight];
#pragma unroll
    for (int s = 0; s < in_flight; ++s) held[s] = stored(i + s * strip);
#pragma unroll
    for (int s = 0; s < in_flight; ++s) add(held[s], i + s * strip);
  }
#pragma unroll 1
  for (; i < end; i += strip) add(stored(i), i);
  return sum;
}

/// An output sums a stored row, a stored column, or for a mirrored matrix both. The threads' x runs down the columns in
/// either case, and so their loads coalesce.
template <class T>
__global__ void __launch_bounds__(strip* strip) multiply_stored(const stored_product problem) {
  const std::int64_t first = index_along_yz() * strip, outputs = problem.outputs();
  const int down = static_cast<int>(threadIdx.x), across = static_cast<int>(threadIdx.y);
  if (first >= outputs) return;
  take_turn();
  const T alpha = problem.alpha.get<T>();

  const bool sums_row = alpha != T{} && !problem.transposes && first + down < outputs;
  const bool sums_column = alpha != T{} && (problem.transposes || problem.a.is_mirrored()) && first + across < outputs;
  __shared__ T partials[2 * strip][strip + 1];
  partials[across][down] = sums_row ? sum_along<T, false>(problem, first + down, across) : T{};
  partials[strip + down][across] = sums_column ? sum_along<T, true>(problem, first + across, down) : T{};
  __syncthreads();

  if (across > 0 || first + down >= outputs) return;
  T sum{};
  for (const auto& part : partials) sum += part[down];
  blend(native_access<T>(data_type::undef), problem.y, first + down, alpha, sum, problem.beta.get<T>());
}

namespace {

config options_of(const stored_product& problem) {
  return clusters_along_yz(divide_up(problem.outputs(), strip), 1).with(block(strip, strip));
}

auto kernel_for(data_type type) {
  return with_number(type, []<class T>(T) { return multiply_stored<T>; });
}

/// The arguments that gbmv and the symmetric products end with.
struct product_arguments {
  blas::scalar alpha;
  input_pointer a, x;
  std::int64_t incx;
  blas::scalar beta;
  output_pointer y;
  std::int64_t incy;
};

void multiply(const blas_checks& require, const context& on, stored_product problem, const product_arguments& given) {
  const data_type type = first_type_among(given.a, given.x, given.y);
  require.type("type", type, blas_types);
  problem.x.steps = require.nonzero_steps("incx", given.incx, problem.transposes ? problem.a.rows : problem.a.columns);
  problem.y.steps = require.nonzero_steps("incy", given.incy, problem.outputs());
  if (problem.a.rows == 0 || problem.a.columns == 0) return;

  problem.alpha = require.scalar("alpha", given.alpha, type);
  problem.beta = require.scalar("beta", given.beta, type);
  if (changes_nothing(problem.alpha, problem.beta)) return;
  if (!problem.alpha.is_known_to_be(0)) {
    problem.a.data = require.data("a", given.a, type);
    problem.x.data = require.data("x", given.x, type);
  }
  problem.y.data = require.data("y", given.y, type);
  launch_now(on, options_of(problem), kernel_for(type), problem);
}

void multiply_mirrored(const char* name, structure kind, blas::storage storage, const context& on, blas::fill uplo,
                       std::int64_t n, std::int64_t k, std::int64_t lda, const product_arguments& given) {
  const blas_checks require{name};
  const bool is_upper = require.is_upper(uplo);
  require.size("n", n);
  stored_matrix a = require.one_triangle(storage, is_upper, n, k, lda);
  a.kind = kind;
  multiply(require, on, {.a = a, .transposes = false, .conjugates = kind == structure::hermitian}, given);
}

class trmv_state final : public plan_state {
 public:
  explicit trmv_state(const blas::triangular_vector_attributes& given)
      : require_{name_by_storage(given.storage, "trmv", "tbmv", "tpmv")}, type_(given.type) {
    const triangular_system system = checked_system(require_, given);
    problem_ = {system.a, system.transposes, system.conjugates};
    problem_.y.steps = require_.nonzero_steps("incx", given.incx, given.n);
    if (given.n > 0) launch_.emplace(options_of(problem_), kernel_for(type_));
  }

  void run(const context& on, input_pointer a, output_pointer x) const {
    if (!launch_) return;
    stored_product problem = problem_;
    problem.a.data = require_.data("a", a, type_);
    problem.y.data = require_.data("x", x, type_);
    const scratch old_x(require_, on, workspace_bytes());
    problem.x.data = old_x.as<void>();
    blas::copy(on, problem.a.rows, typed<const void>(x.address, type_), problem.y.steps.stride, problem.x.data, 1);
    (*launch_)(chained(on), problem);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override { return bytes_of(type_, problem_.a.rows); }
  [[nodiscard]] std::vector<launch_report> launches() const override { return reports_of(launch_); }

 private:
  blas_checks require_;
  data_type type_;
  stored_product problem_{};
  std::optional<planned_launch<stored_product>> launch_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

using detail::multiply_mirrored, detail::structure;

void gbmv(const context& on, op transpose, std::int64_t m, std::int64_t n, std::int64_t kl, std::int64_t ku,
          scalar alpha, input_pointer a, std::int64_t lda, input_pointer x, std::int64_t incx, scalar beta,
          output_pointer y, std::int64_t incy) {
  constexpr detail::blas_checks require{"gbmv"};
  const bool transposes = require.transposes("transpose", transpose);
  require.size("m", m);
  require.size("n", n);
  detail::multiply(require, on, {require.band(m, n, kl, ku, lda), transposes, transpose == op::conjugate_transpose},
                   {alpha, a, x, incx, beta, y, incy});
}

void symv(const context& on, fill uplo, std::int64_t n, scalar alpha, input_pointer a, std::int64_t lda,
          input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy) {
  multiply_mirrored("symv", structure::symmetric, storage::full, on, uplo, n, 0, lda,
                    {alpha, a, x, incx, beta, y, incy});
}

void hemv(const context& on, fill uplo, std::int64_t n, scalar alpha, input_pointer a, std::int64_t lda,
          input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy) {
  multiply_mirrored("hemv", structure::hermitian, storage::full, on, uplo, n, 0, lda,
                    {alpha, a, x, incx, beta, y, incy});
}

void sbmv(const context& on, fill uplo, std::int64_t n, std::int64_t k, scalar alpha, input_pointer a, std::int64_t lda,
          input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy) {
  multiply_mirrored("sbmv", structure::symmetric, storage::banded, on, uplo, n, k, lda,
                    {alpha, a, x, incx, beta, y, incy});
}

void hbmv(const context& on, fill uplo, std::int64_t n, std::int64_t k, scalar alpha, input_pointer a, std::int64_t lda,
          input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy) {
  multiply_mirrored("hbmv", structure::hermitian, storage::banded, on, uplo, n, k, lda,
                    {alpha, a, x, incx, beta, y, incy});
}

void spmv(const context& on, fill uplo, std::int64_t n, scalar alpha, input_pointer a, input_pointer x,
          std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy) {
  multiply_mirrored("spmv", structure::symmetric, storage::packed, on, uplo, n, 0, 0,
                    {alpha, a, x, incx, beta, y, incy});
}

void hpmv(const context& on, fill uplo, std::int64_t n, scalar alpha, input_pointer a, input_pointer x,
          std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy) {
  multiply_mirrored("hpmv", structure::hermitian, storage::packed, on, uplo, n, 0, 0,
                    {alpha, a, x, incx, beta, y, incy});
}

trmv_plan::trmv_plan(const triangular_vector_attributes& attributes)
    : plan(std::make_shared<detail::trmv_state>(attributes)) {}

void trmv_plan::run(const context& on, input_pointer a, output_pointer x) const {
  state<detail::trmv_state>().run(on, a, x);
}

void trmv(const context& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input_pointer a, std::int64_t lda,
          output_pointer x, std::int64_t incx) {
  detail::plan_for<trmv_plan>(on, {detail::first_type_among(a, x), uplo, transpose, diag, n, lda, incx}).run(on, a, x);
}

void tbmv(const context& on, fill uplo, op transpose, diagonal diag, std::int64_t n, std::int64_t k, input_pointer a,
          std::int64_t lda, output_pointer x, std::int64_t incx) {
  detail::plan_for<trmv_plan>(on,
                              {detail::first_type_among(a, x), uplo, transpose, diag, n, lda, incx, storage::banded, k})
      .run(on, a, x);
}

void tpmv(const context& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input_pointer a, output_pointer x,
          std::int64_t incx) {
  detail::plan_for<trmv_plan>(on, {detail::first_type_among(a, x), uplo, transpose, diag, n, 0, incx, storage::packed})
      .run(on, a, x);
}

}  // namespace gantry::blas
