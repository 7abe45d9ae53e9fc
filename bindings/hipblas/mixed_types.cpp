// The Ex routines, and the GEMM whose precision the handle or the compute type may lower.
#include "bindings/hipblas/entries.hpp"
#include "bindings/hipblas/ex_types.hpp"

namespace gantry::detail::hipblas::entries {
namespace {

template <bool AllowsTf32>
void gemm_with(const call_site& at, op transpose_a, op transpose_b, int64_t m, int64_t n, int64_t k, scalar alpha,
               input a, int64_t lda, input b, int64_t ldb, scalar beta, output c, int64_t ldc) {
  gemm_plan(at, {a.type, transpose_a, transpose_b, m, n, k, lda, ldb, ldc, batches_of(at, a, b, c), c.type}, {},
            {.allow_tf32 = AllowsTf32})
      .run_batched(at, alpha, a, b, beta, c);
}

auto gemm_for(const handle_state& handle, hipblasComputeType_t compute) {
  const bool is_fast = compute >= HIPBLAS_COMPUTE_32F_FAST_16F && compute <= HIPBLAS_COMPUTE_32F_FAST_TF32;
  const bool is_fast_mode =
      handle.math_mode == HIPBLAS_XF32_XDL_MATH || handle.math_mode == HIPBLAS_TF32_TENSOR_OP_MATH;
  return is_fast || (is_fast_mode && compute == HIPBLAS_COMPUTE_32F) ? gemm_with<true> : gemm_with<false>;
}

void typed_dot(decltype(dot) routine, const call_site& at, int64_t n, ex_operand x, int64_t incx, ex_operand y,
               int64_t incy, ex_operand result, hipDataType execution) {
  const ex_types of = dot_types(x.type, y.type, result.type, execution);
  call(at, routine, n, x.as(of.input), incx, y.as(of.input), incy, result.as(of.scalar));
}

}  // namespace

void gemm(const call_site& at, op transpose_a, op transpose_b, int64_t m, int64_t n, int64_t k, scalar alpha, input a,
          int64_t lda, input b, int64_t ldb, scalar beta, output c, int64_t ldc) {
  gemm_for(at.handle, HIPBLAS_COMPUTE_32F)(at, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

template <class... Flags>
void gemm_ex(const call_site& at, op transpose_a, op transpose_b, int64_t m, int64_t n, int64_t k, const void* alpha,
             ex_operand a, int64_t lda, ex_operand b, int64_t ldb, const void* beta, ex_operand c, int64_t ldc,
             hipblasComputeType_t compute, hipblasGemmAlgo_t algo, Flags... /*flags*/) {
  const ex_types of = gemm_types(a.type, b.type, c.type, compute, algo);
  call(at, gemm_for(at.handle, compute), transpose_a, transpose_b, m, n, k, operand{alpha, of.scalar}, a.as(of.input),
       lda, b.as(of.input), ldb, operand{beta, of.scalar}, c.as(of.output), ldc);
}

template decltype(gemm_ex<>) gemm_ex<>;
template decltype(gemm_ex<hipblasGemmFlags_t>) gemm_ex<hipblasGemmFlags_t>;

void axpy_ex(const call_site& at, int64_t n, ex_operand alpha, ex_operand x, int64_t incx, ex_operand y, int64_t incy,
             hipDataType execution) {
  const ex_types of = axpy_types(alpha.type, x.type, y.type, execution);
  call(at, axpy, n, alpha.as(of.scalar), x.as(of.input), incx, y.as(of.input), incy);
}

void scal_ex(const call_site& at, int64_t n, ex_operand alpha, ex_operand x, int64_t incx, hipDataType execution) {
  const ex_types of = scal_types(alpha.type, x.type, execution);
  call(at, scal, n, alpha.as(of.scalar), x.as(of.input), incx);
}

// Where c and s are complex, only the real part of c counts.
void rot_ex(const call_site& at, int64_t n, ex_operand x, int64_t incx, ex_operand y, int64_t incy, const void* c,
            ex_operand s, hipDataType execution) {
  const ex_types of = rot_types(x.type, y.type, s.type, execution);
  call(at, rot, n, x.as(of.input), incx, y.as(of.input), incy, operand{c, real_type_of(of.scalar)}, s.as(of.scalar));
}

void dot_ex(const call_site& at, int64_t n, ex_operand x, int64_t incx, ex_operand y, int64_t incy, ex_operand result,
            hipDataType execution) {
  typed_dot(dot, at, n, x, incx, y, incy, result, execution);
}

void dotc_ex(const call_site& at, int64_t n, ex_operand x, int64_t incx, ex_operand y, int64_t incy, ex_operand result,
             hipDataType execution) {
  typed_dot(dotc, at, n, x, incx, y, incy, result, execution);
}

void nrm2_ex(const call_site& at, int64_t n, ex_operand x, int64_t incx, ex_operand result, hipDataType execution) {
  const ex_types of = nrm2_types(x.type, result.type, execution);
  call(at, nrm2, n, x.as(of.input), incx, result.as(of.scalar));
}

void trsm_ex(const call_site& at, blas::side side, fill uplo, op transpose, diagonal diag, int64_t m, int64_t n,
             const void* alpha, ex_operand a, int64_t lda, ex_operand b, int64_t ldb, const void* /*inverses*/,
             int64_t /*inverses_size*/, hipDataType compute) {
  const data_type type = trsm_type(compute);
  call(at, trsm, side, uplo, transpose, diag, m, n, operand{alpha, type}, a.as(type), lda, b.as(type), ldb);
}

}  // namespace gantry::detail::hipblas::entries
