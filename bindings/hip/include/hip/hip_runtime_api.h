// HIP's host functions. The platform has most of them, and the rest are written here in terms of those. C gets the few
// that <gantry/platform/hip_api.h> has.
#pragma once

#include <gantry/platform/hip/version.h>
#include <gantry/platform/hip_api.h>

#ifdef __cplusplus
#include <gantry/platform/hip/runtime_api.hpp>

#include <cstddef>
#include <cstdio>

#define HIP_SYMBOL(variable) variable

// Some names have a second spelling.
#define hipErrorMemoryAllocation hipErrorOutOfMemory
#define hipErrorInitializationError hipErrorNotInitialized
#define hipErrorInvalidHandle hipErrorInvalidResourceHandle
#define hipHostAlloc hipHostMalloc
#define hipHostAllocDefault hipHostMallocDefault
#define hipHostAllocPortable hipHostMallocPortable
#define hipHostAllocMapped hipHostMallocMapped
#define hipHostAllocWriteCombined hipHostMallocWriteCombined
#define hipMallocHost hipHostMalloc
#define hipFreeHost hipHostFree

// Pinned memory is coherent on these platforms, which is right also for a program that asks for less.
inline constexpr unsigned hipHostMallocCoherent = 0, hipHostMallocNonCoherent = 0;

using hipDevice_t = int;
using hipDeviceptr_t = void*;

inline hipError_t hipInit(unsigned flags) {
  int count = 0;
  return flags == 0 ? hipGetDeviceCount(&count) : hipErrorInvalidValue;
}

inline hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  int lanes = 0;
  *device = ordinal;
  return hipDeviceGetAttribute(&lanes, hipDeviceAttributeWarpSize, ordinal);
}

inline hipError_t hipDeviceComputeCapability(int* major, int* minor, hipDevice_t device) {
  if (const hipError_t status = hipDeviceGetAttribute(major, hipDeviceAttributeComputeCapabilityMajor, device))
    return status;
  return hipDeviceGetAttribute(minor, hipDeviceAttributeComputeCapabilityMinor, device);
}

namespace gantry::detail {

template <class Use>
hipError_t with_properties(hipDevice_t device, Use use) {
  hipDeviceProp_t properties;
  const hipError_t status = hipGetDeviceProperties(&properties, device);
  if (status == hipSuccess) use(properties);
  return status;
}

/// Sets each byte of the values as a column of its own.
template <class Value>
hipError_t fill_values(void* to, Value value, std::size_t count, hipStream_t stream) {
  for (std::size_t byte = sizeof value; byte-- > 0;) {  // If the last fits, all do.
    const hipError_t status =
        hipMemset2DAsync(static_cast<char*>(to) + byte, sizeof value, value >> 8 * byte & 0xFF, 1, count, stream);
    if (status != hipSuccess) return status;
  }
  return hipSuccess;
}

inline hipError_t then_synchronize(hipError_t status, hipStream_t stream) {
  return status == hipSuccess ? hipStreamSynchronize(stream) : status;
}

}  // namespace gantry::detail

inline hipError_t hipDeviceGetName(char* name, int room, hipDevice_t device) {
  return gantry::detail::with_properties(device,
                                         [&](const hipDeviceProp_t& of) { std::snprintf(name, room, "%s", of.name); });
}

inline hipError_t hipDeviceGetPCIBusId(char* id, int room, hipDevice_t device) {
  return gantry::detail::with_properties(device, [&](const hipDeviceProp_t& of) {
    std::snprintf(id, room, "%04x:%02x:%02x.0", of.pciDomainID, of.pciBusID, of.pciDeviceID);
  });
}

inline hipError_t hipDeviceTotalMem(std::size_t* bytes, hipDevice_t device) {
  return gantry::detail::with_properties(device, [&](const hipDeviceProp_t& of) { *bytes = of.totalGlobalMem; });
}

#define GANTRY_DEFINE_COPY(name, kind)                                                                               \
  inline hipError_t name(void* to, const void* from, std::size_t bytes) { return hipMemcpy(to, from, bytes, kind); } \
  inline hipError_t name##Async(void* to, const void* from, std::size_t bytes, hipStream_t stream) {                 \
    return hipMemcpyAsync(to, from, bytes, kind, stream);                                                            \
  }

GANTRY_DEFINE_COPY(hipMemcpyHtoD, hipMemcpyHostToDevice)
GANTRY_DEFINE_COPY(hipMemcpyDtoH, hipMemcpyDeviceToHost)
GANTRY_DEFINE_COPY(hipMemcpyDtoD, hipMemcpyDeviceToDevice)

#undef GANTRY_DEFINE_COPY

inline hipError_t hipMemcpyWithStream(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind,
                                      hipStream_t stream) {
  return gantry::detail::then_synchronize(hipMemcpyAsync(to, from, bytes, kind, stream), stream);
}

#define GANTRY_DEFINE_FILL(name, Value)                                                              \
  inline hipError_t name##Async(void* to, Value value, std::size_t count, hipStream_t stream = {}) { \
    return gantry::detail::fill_values(to, value, count, stream);                                    \
  }                                                                                                  \
  inline hipError_t name(void* to, Value value, std::size_t count) {                                 \
    return gantry::detail::then_synchronize(name##Async(to, value, count), nullptr);                 \
  }

GANTRY_DEFINE_FILL(hipMemsetD8, unsigned char)
GANTRY_DEFINE_FILL(hipMemsetD16, unsigned short)
GANTRY_DEFINE_FILL(hipMemsetD32, int)

#undef GANTRY_DEFINE_FILL

inline hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph, hipGraphNode_t* culprit, char* log,
                                      std::size_t room) {
  if (culprit != nullptr) *culprit = nullptr;
  const hipError_t status = hipGraphInstantiateWithFlags(executable, graph, 0);
  if (log != nullptr) std::snprintf(log, room, "%s", status == hipSuccess ? "" : hipGetErrorString(status));
  return status;
}

#endif
