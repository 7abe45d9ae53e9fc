// Defines the routines that the header's tables declare.
#include "bindings/hipblas/arguments.hpp"
#include "bindings/hipblas/ex_types.hpp"
#include "kernels/blas/level1/rotations.hpp"

namespace gantry::detail::hipblas {
namespace {

// In the host pointer mode, all the inputs and outputs of rotg and rotmg are on the host.

template <class T, class Real>
hipblasStatus_t rotg(hipblasHandle_t handle, T* a, T* b, Real* c, T* s) {
  if (handle == nullptr || !state_of(handle).takes_host_pointers()) return call(handle, blas::rotg, a, b, c, s);
  return guarded([&] {
    std::conditional_t<std::is_same_v<T, Real>, Real, complex<Real>> own_a, own_b, own_s;
    std::memcpy(&own_a, &required("a", a), sizeof(T));
    std::memcpy(&own_b, &required("b", b), sizeof(T));
    T& sine = required("s", s);
    make_rotation(own_a, own_b, required("c", c), own_s);
    for (const auto& [to, from] : {std::pair{a, own_a}, {b, own_b}, {&sine, own_s}}) std::memcpy(to, &from, sizeof(T));
  });
}

template <class T>
hipblasStatus_t rotmg(hipblasHandle_t handle, T* d1, T* d2, T* x1, const T* y1, T* param) {
  if (handle == nullptr || !state_of(handle).takes_host_pointers())
    return call(handle, blas::rotmg, d1, d2, x1, y1, param);
  return guarded([&] {
    make_modified_rotation(required("d1", d1), required("d2", d2), required("x1", x1), required("y1", y1),
                           &required("param", param));
  });
}

template <class T>
hipblasStatus_t rotm(hipblasHandle_t handle, std::int64_t n, T* x, std::int64_t incx, T* y, std::int64_t incy,
                     const T* param) {
  return guarded([&] {
    const handle_state& state = state_of(handle);
    if (!state.takes_host_pointers() || param == nullptr) return blas::rotm(state.stream, n, x, incx, y, incy, param);
    blas::rotm(state.stream, n, x, incx, y, incy, run_of<double, 5>([&](int i) { return param[i]; }));
  });
}

/// `body` makes the call, once `check_types` has given the routine's types.
template <class CheckTypes, class Body>
hipblasStatus_t with_types(hipblasHandle_t handle, CheckTypes check_types, Body body) {
  decltype(check_types()) types{};
  const hipblasStatus_t status = guarded([&] {
    state_of(handle);
    types = check_types();
  });
  return status == HIPBLAS_STATUS_SUCCESS ? body(types) : status;
}

}  // namespace
}  // namespace gantry::detail::hipblas

using namespace gantry;
using namespace gantry::detail::hipblas;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): types as arguments, and hipBLAS's names
// clang-format off
#define GANTRY_DEFINE_GEMM(X, T, I, _) \
  GANTRY_ROUTINE(X##gemm##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, const T* alpha, \
    const T* A, I lda, const T* B, I ldb, const T* beta, T* C, I ldc) \
    { return call(handle, blas::gemm, of_a(transA), of_b(transB), m, n, k, alpha, A, lda, B, ldb, beta, C, ldc); } \
  GANTRY_ROUTINE(X##gemmBatched##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, \
    const T* alpha, const T* const A[], I lda, const T* const B[], I ldb, const T* beta, T* const C[], I ldc, \
    I batchCount) \
    { return call(handle, blas::gemm_batched, of_a(transA), of_b(transB), m, n, k, alpha, A, lda, B, ldb, beta, C, \
      ldc, batchCount); } \
  GANTRY_ROUTINE(X##gemmStridedBatched##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, \
    const T* alpha, const T* A, I lda, long long strideA, const T* B, I ldb, long long strideB, const T* beta, T* C, \
    I ldc, long long strideC, I batchCount) \
    { return call(handle, blas::gemm_strided_batched, of_a(transA), of_b(transB), m, n, k, alpha, A, lda, strideA, \
      B, ldb, strideB, beta, C, ldc, strideC, batchCount); } \
  GANTRY_ROUTINE(X##axpy##_, I n, const T* alpha, const T* x, I incx, T* y, I incy) \
    { return call(handle, blas::axpy, length(n), alpha, x, incx, y, incy); }

#define GANTRY_DEFINE_EVERY_TYPE(X, T, R, I, _) \
  GANTRY_ROUTINE(X##copy##_, I n, const T* x, I incx, T* y, I incy) \
    { return call(handle, blas::copy, length(n), x, incx, y, incy); } \
  GANTRY_ROUTINE(X##scal##_, I n, const T* alpha, T* x, I incx) \
    { return call(handle, blas::scal, length(n), alpha, x, incx); } \
  GANTRY_ROUTINE(X##swap##_, I n, T* x, I incx, T* y, I incy) \
    { return call(handle, blas::swap, length(n), x, incx, y, incy); } \
  GANTRY_ROUTINE(X##rot##_, I n, T* x, I incx, T* y, I incy, const R* c, const T* s) \
    { return call(handle, blas::rot, length(n), x, incx, y, incy, c, s); } \
  GANTRY_ROUTINE(X##rotg##_, T* a, T* b, R* c, T* s) \
    { return rotg(handle, a, b, c, s); } \
  GANTRY_ROUTINE(X##gemv##_, hipblasOperation_t trans, I m, I n, const T* alpha, const T* A, I lda, const T* x, \
    I incx, const T* beta, T* y, I incy) \
    { return call(handle, blas::gemv, trans, m, n, alpha, A, lda, x, incx, beta, y, incy); } \
  GANTRY_ROUTINE(X##gemvBatched##_, hipblasOperation_t trans, I m, I n, const T* alpha, const T* const A[], I lda, \
    const T* const x[], I incx, const T* beta, T* const y[], I incy, I batchCount) \
    { return call(handle, blas::gemv_batched, trans, m, n, alpha, A, lda, x, incx, beta, y, incy, batchCount); } \
  GANTRY_ROUTINE(X##gemvStridedBatched##_, hipblasOperation_t trans, I m, I n, const T* alpha, const T* A, I lda, \
    hipblasStride strideA, const T* x, I incx, hipblasStride stridex, const T* beta, T* y, I incy, \
    hipblasStride stridey, I batchCount) \
    { return call(handle, blas::gemv_strided_batched, trans, m, n, alpha, A, lda, strideA, x, incx, stridex, beta, y, \
      incy, stridey, batchCount); } \
  GANTRY_ROUTINE(X##gbmv##_, hipblasOperation_t trans, I m, I n, I kl, I ku, const T* alpha, const T* A, I lda, \
    const T* x, I incx, const T* beta, T* y, I incy) \
    { return call(handle, blas::gbmv, trans, m, n, kl, ku, alpha, A, lda, x, incx, beta, y, incy); } \
  GANTRY_ROUTINE(X##symv##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* A, I lda, const T* x, I incx, \
    const T* beta, T* y, I incy) \
    { return call(handle, blas::symv, uplo, n, alpha, A, lda, x, incx, beta, y, incy); } \
  GANTRY_ROUTINE(X##syr##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, T* A, I lda) \
    { return call(handle, blas::syr, uplo, n, alpha, x, incx, A, lda); } \
  GANTRY_ROUTINE(X##spr##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, T* AP) \
    { return call(handle, blas::spr, uplo, n, alpha, x, incx, AP); } \
  GANTRY_ROUTINE(X##syr2##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, const T* y, I incy, \
    T* A, I lda) \
    { return call(handle, blas::syr2, uplo, n, alpha, x, incx, y, incy, A, lda); } \
  GANTRY_ROUTINE(X##trmv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, \
    const T* A, I lda, T* x, I incx) \
    { return call(handle, blas::trmv, uplo, trans, diag, n, A, lda, x, incx); } \
  GANTRY_ROUTINE(X##tbmv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, I k, \
    const T* A, I lda, T* x, I incx) \
    { return call(handle, blas::tbmv, uplo, trans, diag, n, k, A, lda, x, incx); } \
  GANTRY_ROUTINE(X##tpmv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, \
    const T* AP, T* x, I incx) \
    { return call(handle, blas::tpmv, uplo, trans, diag, n, AP, x, incx); } \
  GANTRY_ROUTINE(X##trsv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, \
    const T* A, I lda, T* x, I incx) \
    { return call(handle, blas::trsv, uplo, trans, diag, n, A, lda, x, incx); } \
  GANTRY_ROUTINE(X##tbsv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, I k, \
    const T* A, I lda, T* x, I incx) \
    { return call(handle, blas::tbsv, uplo, trans, diag, n, k, A, lda, x, incx); } \
  GANTRY_ROUTINE(X##tpsv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, \
    const T* AP, T* x, I incx) \
    { return call(handle, blas::tpsv, uplo, trans, diag, n, AP, x, incx); } \
  GANTRY_ROUTINE(X##symm##_, hipblasSideMode_t side, hipblasFillMode_t uplo, I m, I n, const T* alpha, const T* A, \
    I lda, const T* B, I ldb, const T* beta, T* C, I ldc) \
    { return call(handle, blas::symm, side, uplo, m, n, alpha, A, lda, B, ldb, beta, C, ldc); } \
  GANTRY_ROUTINE(X##syrk##_, hipblasFillMode_t uplo, hipblasOperation_t trans, I n, I k, const T* alpha, const T* A, \
    I lda, const T* beta, T* C, I ldc) \
    { return call(handle, blas::syrk, uplo, trans, n, k, alpha, A, lda, beta, C, ldc); } \
  GANTRY_ROUTINE(X##syr2k##_, hipblasFillMode_t uplo, hipblasOperation_t trans, I n, I k, const T* alpha, const T* A, \
    I lda, const T* B, I ldb, const T* beta, T* C, I ldc) \
    { return call(handle, blas::syr2k, uplo, trans, n, k, alpha, A, lda, B, ldb, beta, C, ldc); } \
  GANTRY_ROUTINE(X##trmm##_, hipblasSideMode_t side, hipblasFillMode_t uplo, hipblasOperation_t trans, \
    hipblasDiagType_t diag, I m, I n, const T* alpha, const T* A, I lda, const T* B, I ldb, T* C, I ldc) \
    { return call(handle, blas::trmm, side, uplo, trans, diag, m, n, alpha, A, lda, B, ldb, C, ldc); } \
  GANTRY_ROUTINE(X##trsm##_, hipblasSideMode_t side, hipblasFillMode_t uplo, hipblasOperation_t trans, \
    hipblasDiagType_t diag, I m, I n, const T* alpha, const T* A, I lda, T* B, I ldb) \
    { return call(handle, blas::trsm, side, uplo, trans, diag, m, n, alpha, A, lda, B, ldb); } \
  GANTRY_ROUTINE(X##trsmBatched##_, hipblasSideMode_t side, hipblasFillMode_t uplo, hipblasOperation_t trans, \
    hipblasDiagType_t diag, I m, I n, const T* alpha, const T* const A[], I lda, T* const B[], I ldb, I batchCount) \
    { return call(handle, blas::trsm_batched, side, uplo, trans, diag, m, n, alpha, A, lda, B, ldb, batchCount); } \
  GANTRY_ROUTINE(X##trsmStridedBatched##_, hipblasSideMode_t side, hipblasFillMode_t uplo, hipblasOperation_t trans, \
    hipblasDiagType_t diag, I m, I n, const T* alpha, const T* A, I lda, hipblasStride strideA, T* B, I ldb, \
    hipblasStride strideB, I batchCount) \
    { return call(handle, blas::trsm_strided_batched, side, uplo, trans, diag, m, n, alpha, A, lda, strideA, B, ldb, \
      strideB, batchCount); } \
  GANTRY_ROUTINE(X##geam##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, const T* alpha, \
    const T* A, I lda, const T* beta, const T* B, I ldb, T* C, I ldc) \
    { return call(handle, blas::geam, of_a(transA), of_b(transB), m, n, alpha, A, lda, beta, B, ldb, C, ldc); } \
  GANTRY_ROUTINE(X##dgmm##_, hipblasSideMode_t side, I m, I n, const T* A, I lda, const T* x, I incx, T* C, I ldc) \
    { return call(handle, blas::dgmm, side, m, n, A, lda, x, incx, C, ldc); }

#define GANTRY_DEFINE_MAGNITUDES(X, IX, T, R, I, _) \
  GANTRY_ROUTINE(X##asum##_, I n, const T* x, I incx, R* result) \
    { return call_for_result(handle, blas::asum, result, length(n), x, incx); } \
  GANTRY_ROUTINE(X##nrm2##_, I n, const T* x, I incx, R* result) \
    { return call_for_result(handle, nrm2_of_positive_increment, result, length(n), x, incx); } \
  GANTRY_ROUTINE(IX##amax##_, I n, const T* x, I incx, I* result) \
    { return call_for_result(handle, blas::iamax, result, length(n), x, incx); } \
  GANTRY_ROUTINE(IX##amin##_, I n, const T* x, I incx, I* result) \
    { return call_for_result(handle, blas::iamin, result, length(n), x, incx); }

#define GANTRY_DEFINE_DOT(NAME, T, I, _) \
  GANTRY_ROUTINE(NAME##_, I n, const T* x, I incx, const T* y, I incy, T* result) \
    { return call_for_result(handle, blas::dot, result, length(n), x, incx, y, incy); }

#define GANTRY_DEFINE_REAL(X, T, I, _) \
  GANTRY_ROUTINE(X##rotm##_, I n, T* x, I incx, T* y, I incy, const T* param) \
    { return rotm(handle, length(n), x, incx, y, incy, param); } \
  GANTRY_ROUTINE(X##rotmg##_, T* d1, T* d2, T* x1, const T* y1, T* param) \
    { return rotmg(handle, d1, d2, x1, y1, param); } \
  GANTRY_ROUTINE(X##ger##_, I m, I n, const T* alpha, const T* x, I incx, const T* y, I incy, T* A, I lda) \
    { return call(handle, blas::ger, m, n, alpha, x, incx, y, incy, A, lda); } \
  GANTRY_ROUTINE(X##sbmv##_, hipblasFillMode_t uplo, I n, I k, const T* alpha, const T* A, I lda, const T* x, I incx, \
    const T* beta, T* y, I incy) \
    { return call(handle, blas::sbmv, uplo, n, k, alpha, A, lda, x, incx, beta, y, incy); } \
  GANTRY_ROUTINE(X##spmv##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* AP, const T* x, I incx, \
    const T* beta, T* y, I incy) \
    { return call(handle, blas::spmv, uplo, n, alpha, AP, x, incx, beta, y, incy); } \
  GANTRY_ROUTINE(X##spr2##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, const T* y, I incy, \
    T* AP) \
    { return call(handle, blas::spr2, uplo, n, alpha, x, incx, y, incy, AP); }

#define GANTRY_DEFINE_COMPLEX(X, XR, T, R, I, _) \
  GANTRY_ROUTINE(X##dotc##_, I n, const T* x, I incx, const T* y, I incy, T* result) \
    { return call_for_result(handle, blas::dotc, result, length(n), x, incx, y, incy); } \
  GANTRY_ROUTINE(XR##scal##_, I n, const R* alpha, T* x, I incx) \
    { return call(handle, blas::scal, length(n), alpha, x, incx); } \
  GANTRY_ROUTINE(XR##rot##_, I n, T* x, I incx, T* y, I incy, const R* c, const R* s) \
    { return call(handle, blas::rot, length(n), x, incx, y, incy, c, s); } \
  GANTRY_ROUTINE(X##geru##_, I m, I n, const T* alpha, const T* x, I incx, const T* y, I incy, T* A, I lda) \
    { return call(handle, blas::ger, m, n, alpha, x, incx, y, incy, A, lda); } \
  GANTRY_ROUTINE(X##gerc##_, I m, I n, const T* alpha, const T* x, I incx, const T* y, I incy, T* A, I lda) \
    { return call(handle, blas::gerc, m, n, alpha, x, incx, y, incy, A, lda); } \
  GANTRY_ROUTINE(X##hemv##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* A, I lda, const T* x, I incx, \
    const T* beta, T* y, I incy) \
    { return call(handle, blas::hemv, uplo, n, alpha, A, lda, x, incx, beta, y, incy); } \
  GANTRY_ROUTINE(X##hbmv##_, hipblasFillMode_t uplo, I n, I k, const T* alpha, const T* A, I lda, const T* x, I incx, \
    const T* beta, T* y, I incy) \
    { return call(handle, blas::hbmv, uplo, n, k, alpha, A, lda, x, incx, beta, y, incy); } \
  GANTRY_ROUTINE(X##hpmv##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* AP, const T* x, I incx, \
    const T* beta, T* y, I incy) \
    { return call(handle, blas::hpmv, uplo, n, alpha, AP, x, incx, beta, y, incy); } \
  GANTRY_ROUTINE(X##her##_, hipblasFillMode_t uplo, I n, const R* alpha, const T* x, I incx, T* A, I lda) \
    { return call(handle, blas::her, uplo, n, alpha, x, incx, A, lda); } \
  GANTRY_ROUTINE(X##hpr##_, hipblasFillMode_t uplo, I n, const R* alpha, const T* x, I incx, T* AP) \
    { return call(handle, blas::hpr, uplo, n, alpha, x, incx, AP); } \
  GANTRY_ROUTINE(X##her2##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, const T* y, I incy, \
    T* A, I lda) \
    { return call(handle, blas::her2, uplo, n, alpha, x, incx, y, incy, A, lda); } \
  GANTRY_ROUTINE(X##hpr2##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, const T* y, I incy, \
    T* AP) \
    { return call(handle, blas::hpr2, uplo, n, alpha, x, incx, y, incy, AP); } \
  GANTRY_ROUTINE(X##hemm##_, hipblasSideMode_t side, hipblasFillMode_t uplo, I m, I n, const T* alpha, const T* A, \
    I lda, const T* B, I ldb, const T* beta, T* C, I ldc) \
    { return call(handle, blas::hemm, side, uplo, m, n, alpha, A, lda, B, ldb, beta, C, ldc); } \
  GANTRY_ROUTINE(X##herk##_, hipblasFillMode_t uplo, hipblasOperation_t trans, I n, I k, const R* alpha, const T* A, \
    I lda, const R* beta, T* C, I ldc) \
    { return call(handle, blas::herk, uplo, trans, n, k, alpha, A, lda, beta, C, ldc); } \
  GANTRY_ROUTINE(X##her2k##_, hipblasFillMode_t uplo, hipblasOperation_t trans, I n, I k, const T* alpha, const T* A, \
    I lda, const T* B, I ldb, const R* beta, T* C, I ldc) \
    { return call(handle, blas::her2k, uplo, trans, n, k, alpha, A, lda, B, ldb, beta, C, ldc); }

#define GANTRY_TYPED(types, body) { return with_types(handle, [&] { return types; }, [&](auto of) { return body; }); }

#define GANTRY_DEFINE_DOT_EX(NAME, routine, I) \
  GANTRY_ROUTINE(NAME, I n, const void* x, hipDataType xType, I incx, const void* y, hipDataType yType, I incy, \
    void* result, hipDataType resultType, hipDataType executionType) \
    GANTRY_TYPED(dot_types(xType, yType, resultType, executionType), \
      call_for_result(handle, routine, operand(result, of.scalar), length(n), operand(x, of.input), incx, \
        operand(y, of.input), incy))

#define GANTRY_DEFINE_EX(I, _) \
  GANTRY_DEFINE_DOT_EX(DotEx##_, blas::dot, I) \
  GANTRY_DEFINE_DOT_EX(DotcEx##_, blas::dotc, I) \
  GANTRY_ROUTINE(AxpyEx##_, I n, const void* alpha, hipDataType alphaType, const void* x, hipDataType xType, I incx, \
    void* y, hipDataType yType, I incy, hipDataType executionType) \
    GANTRY_TYPED(axpy_types(alphaType, xType, yType, executionType), \
      call(handle, blas::axpy, length(n), operand(alpha, of.scalar), operand(x, of.input), incx, \
        operand(y, of.input), incy)) \
  GANTRY_ROUTINE(ScalEx##_, I n, const void* alpha, hipDataType alphaType, void* x, hipDataType xType, I incx, \
    hipDataType executionType) \
    GANTRY_TYPED(scal_types(alphaType, xType, executionType), \
      call(handle, blas::scal, length(n), operand(alpha, of.scalar), operand(x, of.input), incx)) \
  GANTRY_ROUTINE(Nrm2Ex##_, I n, const void* x, hipDataType xType, I incx, void* result, hipDataType resultType, \
    hipDataType executionType) \
    GANTRY_TYPED(nrm2_types(xType, resultType, executionType), \
      call_for_result(handle, nrm2_of_positive_increment, operand(result, of.scalar), length(n), \
        operand(x, of.input), incx)) \
  GANTRY_ROUTINE(GemmEx##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, const void* alpha, \
    const void* A, hipDataType aType, I lda, const void* B, hipDataType bType, I ldb, const void* beta, void* C, \
    hipDataType cType, I ldc, hipblasComputeType_t computeType, hipblasGemmAlgo_t algo) \
    { return hipblasGemmStridedBatchedEx##_(handle, transA, transB, m, n, k, alpha, A, aType, lda, 0, B, bType, ldb, \
      0, beta, C, cType, ldc, 0, 1, computeType, algo); } \
  GANTRY_ROUTINE(GemmBatchedEx##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, \
    const void* alpha, const void* A[], hipDataType aType, I lda, const void* B[], hipDataType bType, I ldb, \
    const void* beta, void* C[], hipDataType cType, I ldc, I batchCount, hipblasComputeType_t computeType, \
    hipblasGemmAlgo_t algo) \
    GANTRY_TYPED(gemm_types(aType, bType, cType, computeType, algo), \
      call(handle, blas::gemm_batched, of_a(transA), of_b(transB), m, n, k, operand(alpha, of.scalar), \
        operand(A, of.input), lda, operand(B, of.input), ldb, operand(beta, of.scalar), operand(C, of.output), ldc, \
        batchCount)) \
  GANTRY_ROUTINE(GemmStridedBatchedEx##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, \
    const void* alpha, const void* A, hipDataType aType, I lda, hipblasStride strideA, const void* B, \
    hipDataType bType, I ldb, hipblasStride strideB, const void* beta, void* C, hipDataType cType, I ldc, \
    hipblasStride strideC, I batchCount, hipblasComputeType_t computeType, hipblasGemmAlgo_t algo) \
    GANTRY_TYPED(gemm_types(aType, bType, cType, computeType, algo), \
      call(handle, blas::gemm_strided_batched, of_a(transA), of_b(transB), m, n, k, operand(alpha, of.scalar), \
        operand(A, of.input), lda, strideA, operand(B, of.input), ldb, strideB, operand(beta, of.scalar), \
        operand(C, of.output), ldc, strideC, batchCount))

GANTRY_TABLES(GANTRY_DEFINE_, int, )
GANTRY_TABLES(GANTRY_DEFINE_, int64_t, _64)
// clang-format on
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
