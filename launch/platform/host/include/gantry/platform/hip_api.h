// What a C program needs of HIP, on the host platform. It is valid C99.
#pragma once

// NOLINTBEGIN(modernize-*): this is C
#include <gantry/platform/data_types.h>
#include <stddef.h>

typedef enum hipError_t {
  hipSuccess = 0,
#define GANTRY_ERROR(name, value, cuda_name, meaning) hipError##name = (value),
#include <gantry/platform/errors.def>
#undef GANTRY_ERROR
} hipError_t;

typedef enum hipMemcpyKind {
  hipMemcpyHostToHost,
  hipMemcpyHostToDevice,
  hipMemcpyDeviceToHost,
  hipMemcpyDeviceToDevice,
  hipMemcpyDefault,
} hipMemcpyKind;

typedef struct ihipStream_t* hipStream_t;
#define hipStreamLegacy ((hipStream_t)1)
#define hipStreamPerThread ((hipStream_t)2)

typedef struct __attribute__((aligned(8))) float2 {
  float x, y;
} float2, hipComplex, hipFloatComplex;

typedef struct __attribute__((aligned(16))) double2 {
  double x, y;
} double2, hipDoubleComplex;

#ifdef __cplusplus
extern "C" {
#endif

const char* hipGetErrorName(hipError_t status);
const char* hipGetErrorString(hipError_t status);
hipError_t hipGetLastError(void);
hipError_t hipGetDeviceCount(int* count);
hipError_t hipGetDevice(int* ordinal);
hipError_t hipSetDevice(int ordinal);
hipError_t hipDeviceSynchronize(void);
hipError_t hipDeviceReset(void);
hipError_t hipMalloc(void** memory, size_t bytes);
hipError_t hipFree(void* memory);
hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind);
hipError_t hipMemset(void* to, int byte, size_t bytes);
hipError_t hipStreamCreate(hipStream_t* stream);
hipError_t hipStreamDestroy(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)
