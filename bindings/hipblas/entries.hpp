// The function that serves each row of routines.def. It is the one of that name in gantry::blas, unless hipBLAS's means
// something more.
#pragma once

#include "bindings/hipblas/call.hpp"

namespace gantry::detail::hipblas::entries {

using namespace gantry::blas;
using std::int64_t;

// In the host pointer mode, these deliver their results to the host.

void dot(const call_site& at, int64_t n, input x, int64_t incx, input y, int64_t incy, operand result);
void dotc(const call_site& at, int64_t n, input x, int64_t incx, input y, int64_t incy, operand result);
void asum(const call_site& at, int64_t n, input x, int64_t incx, operand result);
void nrm2(const call_site& at, int64_t n, input x, int64_t incx, operand result);
void iamax(const call_site& at, int64_t n, input x, int64_t incx, index_pointer result);
void iamin(const call_site& at, int64_t n, input x, int64_t incx, index_pointer result);

// In that mode, a rotation's numbers are on the host. As in hipBLAS, rotm's are not if each batch has its own.

void rotg(const call_site& at, output a, output b, output c, output s);
void rotmg(const call_site& at, output d1, output d2, output x1, input y1, output param);
void rotm(const call_site& at, int64_t n, output x, int64_t incx, output y, int64_t incy, input param);

/// It follows the handle's math mode.
void gemm(const call_site& at, op transpose_a, op transpose_b, int64_t m, int64_t n, int64_t k, scalar alpha, input a,
          int64_t lda, input b, int64_t ldb, scalar beta, output c, int64_t ldc);

// These set `info` to minus the place of an argument that they refuse.

void getrs(const call_site& at, op transpose, int64_t n, int64_t nrhs, input a, int64_t lda, input pivots, output b,
           int64_t ldb, int* info);
void geqrf(const call_site& at, int64_t m, int64_t n, output a, int64_t lda, output tau, int* info);
void gels(const call_site& at, op transpose, int64_t m, int64_t n, int64_t nrhs, output a, int64_t lda, output b,
          int64_t ldb, int* info, output_pointer device_info);

// These check their types first.

void axpy_ex(const call_site& at, int64_t n, ex_operand alpha, ex_operand x, int64_t incx, ex_operand y, int64_t incy,
             hipDataType execution);
void scal_ex(const call_site& at, int64_t n, ex_operand alpha, ex_operand x, int64_t incx, hipDataType execution);
void rot_ex(const call_site& at, int64_t n, ex_operand x, int64_t incx, ex_operand y, int64_t incy, const void* c,
            ex_operand s, hipDataType execution);
void dot_ex(const call_site& at, int64_t n, ex_operand x, int64_t incx, ex_operand y, int64_t incy, ex_operand result,
            hipDataType execution);
void dotc_ex(const call_site& at, int64_t n, ex_operand x, int64_t incx, ex_operand y, int64_t incy, ex_operand result,
             hipDataType execution);
void nrm2_ex(const call_site& at, int64_t n, ex_operand x, int64_t incx, ex_operand result, hipDataType execution);

template <class... Flags>
void gemm_ex(const call_site& at, op transpose_a, op transpose_b, int64_t m, int64_t n, int64_t k, const void* alpha,
             ex_operand a, int64_t lda, ex_operand b, int64_t ldb, const void* beta, ex_operand c, int64_t ldc,
             hipblasComputeType_t compute, hipblasGemmAlgo_t algo, Flags... flags);

/// The inverses of A's diagonal blocks would only save work, and are not read.
void trsm_ex(const call_site& at, blas::side side, fill uplo, op transpose, diagonal diag, int64_t m, int64_t n,
             const void* alpha, ex_operand a, int64_t lda, ex_operand b, int64_t ldb, const void* inverses,
             int64_t inverses_size, hipDataType compute);

}  // namespace gantry::detail::hipblas::entries
