/// \file
/// hipBLAS 3's C interface to Gantry's BLAS: link gantry::hipblas. It is valid C99.
///
/// A routine comes in up to four types, in three forms, and each again with the suffix _64 for 64-bit sizes. So the
/// declarations come from a table, which is hipblas/routines.def.
#pragma once

// NOLINTBEGIN(modernize-*, bugprone-macro-parentheses, readability-identifier-naming): this is C, and hipBLAS's
#include <gantry/hipblas/parameters.h>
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

// With the second or the fourth, a GEMM may round f32 inputs to tf32.
typedef GANTRY_ENUM {
  HIPBLAS_DEFAULT_MATH, HIPBLAS_XF32_XDL_MATH, HIPBLAS_PEDANTIC_MATH, HIPBLAS_TF32_TENSOR_OP_MATH,
  HIPBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, HIPBLAS_TENSOR_OP_MATH
} hipblasMath_t;

// These choose among rocBLAS's own kernels, and change nothing here.
typedef GANTRY_ENUM {
  HIPBLAS_GEMM_FLAGS_NONE = 0, HIPBLAS_GEMM_FLAGS_USE_CU_EFFICIENCY = 2, HIPBLAS_GEMM_FLAGS_FP16_ALT_IMPL = 4,
  HIPBLAS_GEMM_FLAGS_CHECK_SOLUTION_INDEX = 8, HIPBLAS_GEMM_FLAGS_FP16_ALT_IMPL_RNZ = 16
} hipblasGemmFlags_t;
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
hipblasStatus_t hipblasSetMathMode(hipblasHandle_t handle, hipblasMath_t mode);
hipblasStatus_t hipblasGetMathMode(hipblasHandle_t handle, hipblasMath_t* mode);

// A call that fits in this device memory uses it. Any other borrows from a pool, as all do while it is null.
hipblasStatus_t hipblasSetWorkspace(hipblasHandle_t handle, void* workspace, size_t workspaceSizeInBytes);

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

#define GANTRY_ROUTINE(name, entry, arguments) \
  hipblasStatus_t name(hipblasHandle_t handle GANTRY_PARAMETERS(arguments));
#include <gantry/hipblas/forms.def>
#undef GANTRY_ROUTINE

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, bugprone-macro-parentheses, readability-identifier-naming)
