// Multiplies a matrix in any storage by a vector. gbmv and trmv are little more than that.
#include "kernels/blas/level2/stored_gemv.hpp"

#include <gantry/blas/gemv.hpp>
#include <gantry/blas/triangular.hpp>
#include <gantry/blas/vectors.hpp>

#include "kernels/blas/triangular_system.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

constexpr int strip = 16;  ///< A block has this many outputs, and this many threads share each output.

/// Sums one thread's share of the products along row `index` of the stored A, or along that column.
template <class T, bool IsColumn>
__device__ __forceinline__ T sum_along(const stored_gemv& problem, std::int64_t index, int share) {
  constexpr int in_flight = sizeof(T) < 16 ? 8 : 4;
  const stored_matrix& a = problem.a;
  const std::int64_t first = max(index - (IsColumn ? a.above : a.below), std::int64_t{0});
  const std::int64_t end = min(index + (IsColumn ? a.below : a.above) + 1, IsColumn ? a.rows : a.columns);
  const auto stored = [&](std::int64_t i) { return IsColumn ? a.place<T>(i, index) : a.place<T>(index, i); };

  long_sum<T> total{};
  T sum{};
  const auto add = [&](T element, std::int64_t i) {
    if (IsColumn && i == index && a.is_mirrored()) return;  // The sum along the row has counted it.
    sum += conjugate_if(IsColumn && problem.conjugates, a.meaning_of(element, i == index)) * problem.x.at<T>(i);
  };
  // Neighbouring rows or columns keep in step, and so share what they fetch.
  std::int64_t i = first / strip * strip + share;
  if (i < first) i += strip;
#pragma unroll 1
  for (; i + (in_flight - 1) * strip < end; i += in_flight * strip) {
    T held[in_flight];
#pragma unroll
    for (int s = 0; s < in_flight; ++s) held[s] = stored(i + s * strip);
#pragma unroll
    for (int s = 0; s < in_flight; ++s) add(held[s], i + s * strip);
    total.add(sum);
    sum = {};
  }
#pragma unroll 1
  for (; i < end; i += strip) add(stored(i), i);
  return total.sum + sum;
}

/// An output sums a stored row, a stored column, or for a mirrored matrix both. The threads' x runs down the columns in
/// either case, and so their loads coalesce.
template <class T>
__global__ void __launch_bounds__(strip* strip) multiply_stored(stored_gemv problem) {
  const std::int64_t first = index_along_yz() * strip, outputs = problem.outputs();
  const int down = static_cast<int>(threadIdx.x), across = static_cast<int>(threadIdx.y);
  if (first >= outputs) return;
  wait_and_allow_next_launch();
  const T alpha = problem.alpha.get<T>();
  problem.a = problem.a.in_batch(blockIdx.x, type_of_number<T>);
  problem.x = problem.x.in_batch(blockIdx.x, type_of_number<T>);
  problem.y = problem.y.in_batch(blockIdx.x, type_of_number<T>);

  const bool sums_row = alpha != T{} && !problem.transposes && first + down < outputs;
  const bool sums_column = alpha != T{} && (problem.transposes || problem.a.is_mirrored()) && first + across < outputs;
  __shared__ T partials[2 * strip][strip + 1];
  partials[across][down] = sums_row ? sum_along<T, false>(problem, first + down, across) : T{};
  partials[strip + down][across] = sums_column ? sum_along<T, true>(problem, first + across, down) : T{};
  block_sync();

  if (across > 0 || first + down >= outputs) return;
  T sum{};
  for (const auto& part : partials) sum += part[down];
  blend(native_access<T>(data_type::undef), problem.y, first + down, alpha, sum, problem.beta.get<T>());
}

bool stored_gemv::bind(const blas_checks& require, data_type type, blas::scalar given_alpha, batched_pointer given_a,
                       batched_pointer given_x, blas::scalar given_beta, batched_pointer given_y,
                       const operand_memory& workspace) {
  alpha = require.scalar("alpha", given_alpha, type);
  beta = require.scalar("beta", given_beta, type);
  if (changes_nothing(alpha, beta)) return false;
  if (!alpha.is_known_to_be(0)) {
    require.bind("a", given_a, type, a);
    require.bind("x", given_x, type, x);
  }
  require.bind("y", given_y, type, y);
  check_operands_apart(require, {memory_of("y", type, y, outputs(), batch_count).written(),
                                 memory_of("a", type, a, batch_count), memory_of("x", type, x, terms(), batch_count),
                                 memory_of("alpha", alpha), memory_of("beta", beta), workspace});
  return true;
}

planned_launch<stored_gemv> plan_stored_gemv(data_type type, const stored_gemv& shape) {
  return {blocks_along_yz(divide_up(shape.outputs(), strip), block(strip, strip), shape.batch_count),
          with_number(type, []<class T>(T) { return multiply_stored<T>; })};
}

namespace {

class planned_trmv {
 public:
  explicit planned_trmv(const blas::triangular_vector_attributes& given)
      : require_{name_by_storage(given.storage, "trmv", "tbmv", "tpmv")}, type_(given.type) {
    const triangular_system system = checked_system(require_, given);
    problem_ = {system.a, system.transposes, system.conjugates};
    problem_.y = {nullptr, require_.nonzero_steps("incx", given.incx, given.n), planned_steps(given.batches)[1]};
    problem_.x.batches.stride = given.n;
    problem_.batch_count = given.batches.count;
    if (!require_.has_batches(given.batches, {"stride_a", "stride_x"}, given.n > 0)) return;
    require_.reach("batch_count", given.n, given.batches.count);
    launch_ = plan_stored_gemv(type_, problem_);
  }

  void run(const context& on, const blas::trmv_op::addresses& given) const {
    const auto& [a, x] = given;
    if (!launch_) return;
    stored_gemv problem = problem_;
    require_.bind("a", a, type_, problem.a);
    require_.bind("x", x, type_, problem.y);
    const std::int64_t n = problem.a.rows, count = problem.batch_count;
    check_operands_apart(require_, {memory_of("x", type_, problem.y, n, count).written(),
                                    memory_of("a", type_, problem.a, count), workspace_memory(on, workspace_bytes())});
    const run_workspace old_x(require_, on, workspace_bytes());
    problem.x.data = old_x.as<void>();
    blas::input from;
    static_cast<batched_pointer&>(from) = x;
    from.stride = problem.y.batches.stride;
    blas::copy(blas::in_batches(on, count), n, from, problem.y.steps.stride,
               blas::strided(typed(problem.x.data, type_), n), 1);
    (*launch_)(chained(on), problem);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return launch_ ? bytes_of(type_, problem_.a.rows * problem_.batch_count) : 0;
  }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(launch_); }

 private:
  blas_checks require_;
  data_type type_;
  stored_gemv problem_{};
  std::optional<planned_launch<stored_gemv>> launch_;
};

}  // namespace

template <>
auto builder<blas::trmv_op>::build(planner& /*plan*/, const attributes& given, const layouts& /*none*/)
    -> implementation {
  return planned_trmv(given);
}

}  // namespace gantry::detail

namespace gantry::blas {

void gbmv(const batch& on, op transpose, std::int64_t m, std::int64_t n, std::int64_t kl, std::int64_t ku, scalar alpha,
          input a, std::int64_t lda, input x, std::int64_t incx, scalar beta, output y, std::int64_t incy) {
  constexpr detail::blas_checks require{"gbmv"};
  const data_type type = detail::first_type_among(a, x, y);
  require.type("type", type, detail::blas_types);
  const bool transposes = require.transposes("transpose", transpose);
  require.size("m", m);
  require.size("n", n);
  detail::stored_gemv problem{.a = require.band(m, n, kl, ku, lda),
                              .transposes = transposes,
                              .conjugates = transpose == op::conjugate_transpose,
                              .x = {nullptr, require.nonzero_steps("incx", incx, transposes ? m : n)},
                              .y = {nullptr, require.nonzero_steps("incy", incy, transposes ? n : m)},
                              .batch_count = on.count()};
  problem.a.batches = require.steps_of("stride_a", a, on.count());
  problem.x.batches = require.steps_of("stride_x", x, on.count());
  problem.y.batches = require.steps_of("stride_y", y, on.count());
  if (m == 0 || n == 0 || on.count() == 0 || !problem.bind(require, type, alpha, a, x, beta, y)) return;
  const scoped_device on_device(on.stream().device());
  detail::plan_stored_gemv(type, problem)(on, problem);
}

void trmv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input a, std::int64_t lda, output x,
          std::int64_t incx) {
  trmv_plan(on, {detail::first_type_among(a, x), uplo, transpose, diag, n, lda, incx, storage::full, 0,
                 detail::batches_of(on, a, x)})
      .run_batched(on, a, x);
}

void tbmv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, std::int64_t k, input a,
          std::int64_t lda, output x, std::int64_t incx) {
  trmv_plan(on, {detail::first_type_among(a, x), uplo, transpose, diag, n, lda, incx, storage::banded, k,
                 detail::batches_of(on, a, x)})
      .run_batched(on, a, x);
}

void tpmv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input a, output x,
          std::int64_t incx) {
  trmv_plan(on, {detail::first_type_among(a, x), uplo, transpose, diag, n, 0, incx, storage::packed, 0,
                 detail::batches_of(on, a, x)})
      .run_batched(on, a, x);
}

}  // namespace gantry::blas
