/// \file
/// hipBLAS 3's C interface to Gantry's BLAS: link gantry::hipblas. It is valid C99. docs/hipblas.md lists what is
/// absent.
///
/// A routine comes in up to four types, S, D, C and Z, and each again with the suffix _64 for 64-bit sizes. So the
/// declarations are tables, in which X is that letter, T the element, R its real part, and I the integer.
#pragma once

// NOLINTBEGIN(modernize-*, bugprone-macro-parentheses, readability-identifier-naming): this is C, and hipBLAS's
#include <gantry/platform/hip_api.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef HIPBLAS_H  // If AMD's own header came first, its types are used.

#ifdef __cplusplus
// The fixed underlying type lets a caller pass a value that is no enumerator, which is then refused.
#define GANTRY_ENUM enum : int
#else
#define GANTRY_ENUM enum
#endif

typedef GANTRY_ENUM{
    HIPBLAS_STATUS_SUCCESS = 0,
    HIPBLAS_STATUS_NOT_INITIALIZED = 1,  // The handle is null, or there is no device.
    HIPBLAS_STATUS_ALLOC_FAILED = 2,
    HIPBLAS_STATUS_INVALID_VALUE = 3,  // The routine does not take one of the sizes, pointers or options.
    HIPBLAS_STATUS_MAPPING_ERROR = 4,  // A copy to or from the device failed.
    HIPBLAS_STATUS_EXECUTION_FAILED = 5,  HIPBLAS_STATUS_INTERNAL_ERROR = 6, HIPBLAS_STATUS_NOT_SUPPORTED = 7,
    HIPBLAS_STATUS_ARCH_MISMATCH = 8,      // No kernel was built for the device.
    HIPBLAS_STATUS_HANDLE_IS_NULLPTR = 9,  // hipblasCreate has nowhere to put the handle.
    HIPBLAS_STATUS_INVALID_ENUM = 10,     HIPBLAS_STATUS_UNKNOWN = 11,
} hipblasStatus_t;

// clang-format off
typedef GANTRY_ENUM { HIPBLAS_OP_N = 111, HIPBLAS_OP_T, HIPBLAS_OP_C } hipblasOperation_t;
typedef GANTRY_ENUM {
  HIPBLAS_FILL_MODE_UPPER = 121, HIPBLAS_FILL_MODE_LOWER, HIPBLAS_FILL_MODE_FULL
} hipblasFillMode_t;
typedef GANTRY_ENUM { HIPBLAS_DIAG_NON_UNIT = 131, HIPBLAS_DIAG_UNIT } hipblasDiagType_t;
typedef GANTRY_ENUM { HIPBLAS_SIDE_LEFT = 141, HIPBLAS_SIDE_RIGHT, HIPBLAS_SIDE_BOTH } hipblasSideMode_t;
typedef GANTRY_ENUM { HIPBLAS_GEMM_DEFAULT = 160 } hipblasGemmAlgo_t;

// Where scalars and results are. A result on the host makes the call wait for its stream.
typedef GANTRY_ENUM { HIPBLAS_POINTER_MODE_HOST, HIPBLAS_POINTER_MODE_DEVICE } hipblasPointerMode_t;

// Whether results may differ from run to run, for speed. No routine makes use of that.
typedef GANTRY_ENUM { HIPBLAS_ATOMICS_NOT_ALLOWED, HIPBLAS_ATOMICS_ALLOWED } hipblasAtomicsMode_t;

typedef GANTRY_ENUM {
  HIPBLAS_COMPUTE_16F, HIPBLAS_COMPUTE_16F_PEDANTIC,
  HIPBLAS_COMPUTE_32F, HIPBLAS_COMPUTE_32F_PEDANTIC,
  HIPBLAS_COMPUTE_32F_FAST_16F, HIPBLAS_COMPUTE_32F_FAST_16BF, HIPBLAS_COMPUTE_32F_FAST_TF32,
  HIPBLAS_COMPUTE_64F, HIPBLAS_COMPUTE_64F_PEDANTIC,
  HIPBLAS_COMPUTE_32I, HIPBLAS_COMPUTE_32I_PEDANTIC
} hipblasComputeType_t;
// clang-format on

#undef GANTRY_ENUM

// The names of types before hipBLAS 3. The Ex routines take these too, also as a compute type.
typedef hipDataType hipblasDatatype_t;
#define HIPBLAS_R_16F ((hipDataType)150)
#define HIPBLAS_R_32F ((hipDataType)151)
#define HIPBLAS_R_64F ((hipDataType)152)
#define HIPBLAS_C_16F ((hipDataType)153)
#define HIPBLAS_C_32F ((hipDataType)154)
#define HIPBLAS_C_64F ((hipDataType)155)
#define HIPBLAS_R_8I ((hipDataType)160)
#define HIPBLAS_R_8U ((hipDataType)161)
#define HIPBLAS_R_32I ((hipDataType)162)
#define HIPBLAS_R_32U ((hipDataType)163)
#define HIPBLAS_C_8I ((hipDataType)164)
#define HIPBLAS_C_8U ((hipDataType)165)
#define HIPBLAS_C_32I ((hipDataType)166)
#define HIPBLAS_C_32U ((hipDataType)167)
#define HIPBLAS_R_16B ((hipDataType)168)
#define HIPBLAS_C_16B ((hipDataType)169)

typedef void* hipblasHandle_t;
typedef int64_t hipblasStride;
typedef uint16_t hipblasHalf;
typedef int8_t hipblasInt8;
typedef struct hipblasBfloat16 {
  uint16_t data;
} hipblasBfloat16;

#endif

// Returns the reason why this thread's latest failed call failed, or "" if none has. The text lasts until the next
// failure.
const char* gantryHipblasLastError(void);
const char* hipblasStatusToString(hipblasStatus_t status);

// A new handle has the default stream, the host pointer mode, and no atomics. One thread at a time may use it.
hipblasStatus_t hipblasCreate(hipblasHandle_t* handle);
hipblasStatus_t hipblasDestroy(hipblasHandle_t handle);
hipblasStatus_t hipblasSetStream(hipblasHandle_t handle, hipStream_t stream);
hipblasStatus_t hipblasGetStream(hipblasHandle_t handle, hipStream_t* stream);
hipblasStatus_t hipblasSetPointerMode(hipblasHandle_t handle, hipblasPointerMode_t mode);
hipblasStatus_t hipblasGetPointerMode(hipblasHandle_t handle, hipblasPointerMode_t* mode);
hipblasStatus_t hipblasSetAtomicsMode(hipblasHandle_t handle, hipblasAtomicsMode_t mode);
hipblasStatus_t hipblasGetAtomicsMode(hipblasHandle_t handle, hipblasAtomicsMode_t* mode);

// Set copies to the device, and Get from it. Without a stream they use the default one, and wait.
hipblasStatus_t hipblasSetVector(int n, int elemSize, const void* x, int incx, void* y, int incy);
hipblasStatus_t hipblasGetVector(int n, int elemSize, const void* x, int incx, void* y, int incy);
hipblasStatus_t hipblasSetMatrix(int rows, int cols, int elemSize, const void* A, int lda, void* B, int ldb);
hipblasStatus_t hipblasGetMatrix(int rows, int cols, int elemSize, const void* A, int lda, void* B, int ldb);
hipblasStatus_t hipblasSetVectorAsync(int n, int elemSize, const void* x, int incx, void* y, int incy,
                                      hipStream_t stream);
hipblasStatus_t hipblasGetVectorAsync(int n, int elemSize, const void* x, int incx, void* y, int incy,
                                      hipStream_t stream);
hipblasStatus_t hipblasSetMatrixAsync(int rows, int cols, int elemSize, const void* A, int lda, void* B, int ldb,
                                      hipStream_t stream);
hipblasStatus_t hipblasGetMatrixAsync(int rows, int cols, int elemSize, const void* A, int lda, void* B, int ldb,
                                      hipStream_t stream);

#define GANTRY_ROUTINE(name, ...) hipblasStatus_t hipblas##name(hipblasHandle_t handle, __VA_ARGS__)

// clang-format off
// Also in H.
#define GANTRY_DECLARE_GEMM(X, T, I, _) \
  GANTRY_ROUTINE(X##gemm##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, const T* alpha, \
    const T* A, I lda, const T* B, I ldb, const T* beta, T* C, I ldc); \
  GANTRY_ROUTINE(X##gemmBatched##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, \
    const T* alpha, const T* const A[], I lda, const T* const B[], I ldb, const T* beta, T* const C[], I ldc, \
    I batchCount); \
  GANTRY_ROUTINE(X##gemmStridedBatched##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, \
    const T* alpha, const T* A, I lda, long long strideA, const T* B, I ldb, long long strideB, const T* beta, T* C, \
    I ldc, long long strideC, I batchCount); \
  GANTRY_ROUTINE(X##axpy##_, I n, const T* alpha, const T* x, I incx, T* y, I incy);

#define GANTRY_DECLARE_EVERY_TYPE(X, T, R, I, _) \
  GANTRY_ROUTINE(X##copy##_, I n, const T* x, I incx, T* y, I incy); \
  GANTRY_ROUTINE(X##scal##_, I n, const T* alpha, T* x, I incx); \
  GANTRY_ROUTINE(X##swap##_, I n, T* x, I incx, T* y, I incy); \
  GANTRY_ROUTINE(X##rot##_, I n, T* x, I incx, T* y, I incy, const R* c, const T* s); \
  GANTRY_ROUTINE(X##rotg##_, T* a, T* b, R* c, T* s); \
  GANTRY_ROUTINE(X##gemv##_, hipblasOperation_t trans, I m, I n, const T* alpha, const T* A, I lda, const T* x, \
    I incx, const T* beta, T* y, I incy); \
  GANTRY_ROUTINE(X##gemvBatched##_, hipblasOperation_t trans, I m, I n, const T* alpha, const T* const A[], I lda, \
    const T* const x[], I incx, const T* beta, T* const y[], I incy, I batchCount); \
  GANTRY_ROUTINE(X##gemvStridedBatched##_, hipblasOperation_t trans, I m, I n, const T* alpha, const T* A, I lda, \
    hipblasStride strideA, const T* x, I incx, hipblasStride stridex, const T* beta, T* y, I incy, \
    hipblasStride stridey, I batchCount); \
  GANTRY_ROUTINE(X##gbmv##_, hipblasOperation_t trans, I m, I n, I kl, I ku, const T* alpha, const T* A, I lda, \
    const T* x, I incx, const T* beta, T* y, I incy); \
  GANTRY_ROUTINE(X##symv##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* A, I lda, const T* x, I incx, \
    const T* beta, T* y, I incy); \
  GANTRY_ROUTINE(X##syr##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, T* A, I lda); \
  GANTRY_ROUTINE(X##spr##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, T* AP); \
  GANTRY_ROUTINE(X##syr2##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, const T* y, I incy, \
    T* A, I lda); \
  GANTRY_ROUTINE(X##trmv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, \
    const T* A, I lda, T* x, I incx); \
  GANTRY_ROUTINE(X##tbmv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, I k, \
    const T* A, I lda, T* x, I incx); \
  GANTRY_ROUTINE(X##tpmv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, \
    const T* AP, T* x, I incx); \
  GANTRY_ROUTINE(X##trsv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, \
    const T* A, I lda, T* x, I incx); \
  GANTRY_ROUTINE(X##tbsv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, I k, \
    const T* A, I lda, T* x, I incx); \
  GANTRY_ROUTINE(X##tpsv##_, hipblasFillMode_t uplo, hipblasOperation_t trans, hipblasDiagType_t diag, I n, \
    const T* AP, T* x, I incx); \
  GANTRY_ROUTINE(X##symm##_, hipblasSideMode_t side, hipblasFillMode_t uplo, I m, I n, const T* alpha, const T* A, \
    I lda, const T* B, I ldb, const T* beta, T* C, I ldc); \
  GANTRY_ROUTINE(X##syrk##_, hipblasFillMode_t uplo, hipblasOperation_t trans, I n, I k, const T* alpha, const T* A, \
    I lda, const T* beta, T* C, I ldc); \
  GANTRY_ROUTINE(X##syr2k##_, hipblasFillMode_t uplo, hipblasOperation_t trans, I n, I k, const T* alpha, const T* A, \
    I lda, const T* B, I ldb, const T* beta, T* C, I ldc); \
  GANTRY_ROUTINE(X##trmm##_, hipblasSideMode_t side, hipblasFillMode_t uplo, hipblasOperation_t trans, \
    hipblasDiagType_t diag, I m, I n, const T* alpha, const T* A, I lda, const T* B, I ldb, T* C, I ldc); \
  GANTRY_ROUTINE(X##trsm##_, hipblasSideMode_t side, hipblasFillMode_t uplo, hipblasOperation_t trans, \
    hipblasDiagType_t diag, I m, I n, const T* alpha, const T* A, I lda, T* B, I ldb); \
  GANTRY_ROUTINE(X##trsmBatched##_, hipblasSideMode_t side, hipblasFillMode_t uplo, hipblasOperation_t trans, \
    hipblasDiagType_t diag, I m, I n, const T* alpha, const T* const A[], I lda, T* const B[], I ldb, I batchCount); \
  GANTRY_ROUTINE(X##trsmStridedBatched##_, hipblasSideMode_t side, hipblasFillMode_t uplo, hipblasOperation_t trans, \
    hipblasDiagType_t diag, I m, I n, const T* alpha, const T* A, I lda, hipblasStride strideA, T* B, I ldb, \
    hipblasStride strideB, I batchCount); \
  GANTRY_ROUTINE(X##geam##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, const T* alpha, \
    const T* A, I lda, const T* beta, const T* B, I ldb, T* C, I ldc); \
  GANTRY_ROUTINE(X##dgmm##_, hipblasSideMode_t side, I m, I n, const T* A, I lda, const T* x, I incx, T* C, I ldc);

// For complex numbers X is Sc or Dz. IX is Is, Id, Ic or Iz.
#define GANTRY_DECLARE_MAGNITUDES(X, IX, T, R, I, _) \
  GANTRY_ROUTINE(X##asum##_, I n, const T* x, I incx, R* result); \
  GANTRY_ROUTINE(X##nrm2##_, I n, const T* x, I incx, R* result); \
  GANTRY_ROUTINE(IX##amax##_, I n, const T* x, I incx, I* result); \
  GANTRY_ROUTINE(IX##amin##_, I n, const T* x, I incx, I* result);

#define GANTRY_DECLARE_DOT(NAME, T, I, _) \
  GANTRY_ROUTINE(NAME##_, I n, const T* x, I incx, const T* y, I incy, T* result);

#define GANTRY_DECLARE_REAL(X, T, I, _) \
  GANTRY_ROUTINE(X##rotm##_, I n, T* x, I incx, T* y, I incy, const T* param); \
  GANTRY_ROUTINE(X##rotmg##_, T* d1, T* d2, T* x1, const T* y1, T* param); \
  GANTRY_ROUTINE(X##ger##_, I m, I n, const T* alpha, const T* x, I incx, const T* y, I incy, T* A, I lda); \
  GANTRY_ROUTINE(X##sbmv##_, hipblasFillMode_t uplo, I n, I k, const T* alpha, const T* A, I lda, const T* x, I incx, \
    const T* beta, T* y, I incy); \
  GANTRY_ROUTINE(X##spmv##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* AP, const T* x, I incx, \
    const T* beta, T* y, I incy); \
  GANTRY_ROUTINE(X##spr2##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, const T* y, I incy, \
    T* AP);

// XR is Cs or Zd.
#define GANTRY_DECLARE_COMPLEX(X, XR, T, R, I, _) \
  GANTRY_ROUTINE(X##dotc##_, I n, const T* x, I incx, const T* y, I incy, T* result); \
  GANTRY_ROUTINE(XR##scal##_, I n, const R* alpha, T* x, I incx); \
  GANTRY_ROUTINE(XR##rot##_, I n, T* x, I incx, T* y, I incy, const R* c, const R* s); \
  GANTRY_ROUTINE(X##geru##_, I m, I n, const T* alpha, const T* x, I incx, const T* y, I incy, T* A, I lda); \
  GANTRY_ROUTINE(X##gerc##_, I m, I n, const T* alpha, const T* x, I incx, const T* y, I incy, T* A, I lda); \
  GANTRY_ROUTINE(X##hemv##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* A, I lda, const T* x, I incx, \
    const T* beta, T* y, I incy); \
  GANTRY_ROUTINE(X##hbmv##_, hipblasFillMode_t uplo, I n, I k, const T* alpha, const T* A, I lda, const T* x, I incx, \
    const T* beta, T* y, I incy); \
  GANTRY_ROUTINE(X##hpmv##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* AP, const T* x, I incx, \
    const T* beta, T* y, I incy); \
  GANTRY_ROUTINE(X##her##_, hipblasFillMode_t uplo, I n, const R* alpha, const T* x, I incx, T* A, I lda); \
  GANTRY_ROUTINE(X##hpr##_, hipblasFillMode_t uplo, I n, const R* alpha, const T* x, I incx, T* AP); \
  GANTRY_ROUTINE(X##her2##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, const T* y, I incy, \
    T* A, I lda); \
  GANTRY_ROUTINE(X##hpr2##_, hipblasFillMode_t uplo, I n, const T* alpha, const T* x, I incx, const T* y, I incy, \
    T* AP); \
  GANTRY_ROUTINE(X##hemm##_, hipblasSideMode_t side, hipblasFillMode_t uplo, I m, I n, const T* alpha, const T* A, \
    I lda, const T* B, I ldb, const T* beta, T* C, I ldc); \
  GANTRY_ROUTINE(X##herk##_, hipblasFillMode_t uplo, hipblasOperation_t trans, I n, I k, const R* alpha, const T* A, \
    I lda, const R* beta, T* C, I ldc); \
  GANTRY_ROUTINE(X##her2k##_, hipblasFillMode_t uplo, hipblasOperation_t trans, I n, I k, const T* alpha, const T* A, \
    I lda, const T* B, I ldb, const R* beta, T* C, I ldc);

// alpha and beta have the compute type, or its complex one beside complex matrices.
#define GANTRY_DECLARE_EX(I, _) \
  GANTRY_ROUTINE(AxpyEx##_, I n, const void* alpha, hipDataType alphaType, const void* x, hipDataType xType, I incx, \
    void* y, hipDataType yType, I incy, hipDataType executionType); \
  GANTRY_ROUTINE(ScalEx##_, I n, const void* alpha, hipDataType alphaType, void* x, hipDataType xType, I incx, \
    hipDataType executionType); \
  GANTRY_ROUTINE(DotEx##_, I n, const void* x, hipDataType xType, I incx, const void* y, hipDataType yType, I incy, \
    void* result, hipDataType resultType, hipDataType executionType); \
  GANTRY_ROUTINE(DotcEx##_, I n, const void* x, hipDataType xType, I incx, const void* y, hipDataType yType, I incy, \
    void* result, hipDataType resultType, hipDataType executionType); \
  GANTRY_ROUTINE(Nrm2Ex##_, I n, const void* x, hipDataType xType, I incx, void* result, hipDataType resultType, \
    hipDataType executionType); \
  GANTRY_ROUTINE(GemmEx##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, const void* alpha, \
    const void* A, hipDataType aType, I lda, const void* B, hipDataType bType, I ldb, const void* beta, void* C, \
    hipDataType cType, I ldc, hipblasComputeType_t computeType, hipblasGemmAlgo_t algo); \
  GANTRY_ROUTINE(GemmBatchedEx##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, \
    const void* alpha, const void* A[], hipDataType aType, I lda, const void* B[], hipDataType bType, I ldb, \
    const void* beta, void* C[], hipDataType cType, I ldc, I batchCount, hipblasComputeType_t computeType, \
    hipblasGemmAlgo_t algo); \
  GANTRY_ROUTINE(GemmStridedBatchedEx##_, hipblasOperation_t transA, hipblasOperation_t transB, I m, I n, I k, \
    const void* alpha, const void* A, hipDataType aType, I lda, hipblasStride strideA, const void* B, \
    hipDataType bType, I ldb, hipblasStride strideB, const void* beta, void* C, hipDataType cType, I ldc, \
    hipblasStride strideC, I batchCount, hipblasComputeType_t computeType, hipblasGemmAlgo_t algo);

// This says for which types each table of routines exists.
#define GANTRY_TABLES(F, I, _) \
  F##GEMM(H, hipblasHalf, I, _) F##DOT(Hdot, hipblasHalf, I, _) F##DOT(Bfdot, hipblasBfloat16, I, _) F##EX(I, _) \
  F##GEMM(S, float, I, _) F##EVERY_TYPE(S, float, float, I, _) F##REAL(S, float, I, _) \
  F##MAGNITUDES(S, Is, float, float, I, _) F##DOT(Sdot, float, I, _) \
  F##GEMM(D, double, I, _) F##EVERY_TYPE(D, double, double, I, _) F##REAL(D, double, I, _) \
  F##MAGNITUDES(D, Id, double, double, I, _) F##DOT(Ddot, double, I, _) \
  F##GEMM(C, hipComplex, I, _) F##EVERY_TYPE(C, hipComplex, float, I, _) F##COMPLEX(C, Cs, hipComplex, float, I, _) \
  F##MAGNITUDES(Sc, Ic, hipComplex, float, I, _) F##DOT(Cdotu, hipComplex, I, _) \
  F##GEMM(Z, hipDoubleComplex, I, _) F##EVERY_TYPE(Z, hipDoubleComplex, double, I, _) \
  F##COMPLEX(Z, Zd, hipDoubleComplex, double, I, _) F##MAGNITUDES(Dz, Iz, hipDoubleComplex, double, I, _) \
  F##DOT(Zdotu, hipDoubleComplex, I, _)

GANTRY_TABLES(GANTRY_DECLARE_, int, )
GANTRY_TABLES(GANTRY_DECLARE_, int64_t, _64)

#ifdef __cplusplus
}
#endif
// clang-format on
// NOLINTEND(modernize-*, bugprone-macro-parentheses, readability-identifier-naming)
