// The host functions that HIP programs use, beyond those that Gantry itself does, named over CUDA 13.
#pragma once

#include <gantry/platform/hip/version.h>

#include <gantry/platform/hip.hpp>
#include <gantry/platform/hip/device_features.hpp>

#include <cstddef>
#include <cstdio>

// Devices
#define hipPeekAtLastError cudaPeekAtLastError
#define hipDriverGetVersion cudaDriverGetVersion
#define hipRuntimeGetVersion cudaRuntimeGetVersion
#define hipDeviceAttribute_t cudaDeviceAttr
#define hipDeviceGetAttribute cudaDeviceGetAttribute
#define hipDeviceGetStreamPriorityRange cudaDeviceGetStreamPriorityRange
#define hipSetDeviceFlags cudaSetDeviceFlags
#define hipDeviceScheduleAuto cudaDeviceScheduleAuto
#define hipDeviceMapHost cudaDeviceMapHost
#define hipCpuDeviceId cudaCpuDeviceId
#define hipComputeMode cudaComputeMode
#define hipComputeModeDefault cudaComputeModeDefault
#define hipComputeModeExclusive cudaComputeModeExclusive
#define hipComputeModeProhibited cudaComputeModeProhibited
#define hipComputeModeExclusiveProcess cudaComputeModeExclusiveProcess
#define hipLimit_t cudaLimit
#define hipLimitStackSize cudaLimitStackSize
#define hipLimitPrintfFifoSize cudaLimitPrintfFifoSize
#define hipLimitMallocHeapSize cudaLimitMallocHeapSize
#define hipFuncCache_t cudaFuncCache
#define hipFuncCachePreferNone cudaFuncCachePreferNone
#define hipFuncCachePreferShared cudaFuncCachePreferShared
#define hipFuncCachePreferL1 cudaFuncCachePreferL1
#define hipFuncCachePreferEqual cudaFuncCachePreferEqual
#define hipDeviceGetCacheConfig cudaDeviceGetCacheConfig
#define hipDeviceSetCacheConfig cudaDeviceSetCacheConfig
#define hipDeviceCanAccessPeer cudaDeviceCanAccessPeer
#define hipDeviceEnablePeerAccess cudaDeviceEnablePeerAccess
#define hipDeviceDisablePeerAccess cudaDeviceDisablePeerAccess

// Memory
#define hipMemGetInfo cudaMemGetInfo
#define hipHostMallocDefault cudaHostAllocDefault
#define hipHostMallocPortable cudaHostAllocPortable
#define hipHostMallocMapped cudaHostAllocMapped
#define hipHostMallocWriteCombined cudaHostAllocWriteCombined
#define hipHostRegister cudaHostRegister
#define hipHostRegisterDefault cudaHostRegisterDefault
#define hipHostRegisterPortable cudaHostRegisterPortable
#define hipHostRegisterMapped cudaHostRegisterMapped
#define hipHostUnregister cudaHostUnregister
#define hipHostGetDevicePointer cudaHostGetDevicePointer
#define hipMemAttachGlobal cudaMemAttachGlobal
#define hipMemAttachHost cudaMemAttachHost
#define hipMemoryAdvise cudaMemoryAdvise
#define hipMemAdviseSetReadMostly cudaMemAdviseSetReadMostly
#define hipMemAdviseUnsetReadMostly cudaMemAdviseUnsetReadMostly
#define hipMemAdviseSetPreferredLocation cudaMemAdviseSetPreferredLocation
#define hipMemAdviseUnsetPreferredLocation cudaMemAdviseUnsetPreferredLocation
#define hipMemAdviseSetAccessedBy cudaMemAdviseSetAccessedBy
#define hipMemAdviseUnsetAccessedBy cudaMemAdviseUnsetAccessedBy
#define hipPointerAttribute_t cudaPointerAttributes
#define hipPointerGetAttributes cudaPointerGetAttributes
#define hipMemoryType cudaMemoryType
#define hipMemoryTypeUnregistered cudaMemoryTypeUnregistered
#define hipMemoryTypeHost cudaMemoryTypeHost
#define hipMemoryTypeDevice cudaMemoryTypeDevice
#define hipMemoryTypeManaged cudaMemoryTypeManaged
#define hipMemPoolAttr cudaMemPoolAttr
#define hipDeviceGetDefaultMemPool cudaDeviceGetDefaultMemPool
#define hipMemPoolGetAttribute cudaMemPoolGetAttribute
#define hipMemPoolTrimTo cudaMemPoolTrimTo
#define hipMemPoolDestroy cudaMemPoolDestroy
#define hipExtent cudaExtent
#define hipPos cudaPos
#define hipPitchedPtr cudaPitchedPtr
#define make_hipExtent make_cudaExtent
#define make_hipPos make_cudaPos
#define make_hipPitchedPtr make_cudaPitchedPtr
#define hipMallocPitch cudaMallocPitch
#define hipMalloc3D cudaMalloc3D
#define hipMemcpy2D cudaMemcpy2D
#define hipMemcpy3DParms cudaMemcpy3DParms
#define hipMemcpy3D cudaMemcpy3D
#define hipMemcpy3DAsync cudaMemcpy3DAsync
#define hipMemcpyPeer cudaMemcpyPeer
#define hipMemcpyPeerAsync cudaMemcpyPeerAsync
#define hipMemset2D cudaMemset2D
#define hipMemset2DAsync cudaMemset2DAsync

// Device variables
#define hipGetSymbolAddress cudaGetSymbolAddress
#define hipGetSymbolSize cudaGetSymbolSize
#define hipMemcpyToSymbol cudaMemcpyToSymbol
#define hipMemcpyToSymbolAsync cudaMemcpyToSymbolAsync
#define hipMemcpyFromSymbol cudaMemcpyFromSymbol
#define hipMemcpyFromSymbolAsync cudaMemcpyFromSymbolAsync

// Streams and graphs
#define hipStreamGetFlags cudaStreamGetFlags
#define hipStreamCallback_t cudaStreamCallback_t
#define hipStreamAddCallback cudaStreamAddCallback
#define hipHostFn_t cudaHostFn_t
#define hipEventBlockingSync cudaEventBlockingSync
#define hipKernelNodeParams cudaKernelNodeParams
#define hipMemsetParams cudaMemsetParams
#define hipHostNodeParams cudaHostNodeParams
#define hipGraphCreate cudaGraphCreate
#define hipGraphAddEmptyNode cudaGraphAddEmptyNode
#define hipGraphAddKernelNode cudaGraphAddKernelNode
#define hipGraphAddMemcpyNode1D cudaGraphAddMemcpyNode1D
#define hipGraphAddMemsetNode cudaGraphAddMemsetNode
#define hipGraphAddHostNode cudaGraphAddHostNode
#define hipGraphGetNodes cudaGraphGetNodes
#define hipGraphExecUpdateResult cudaGraphExecUpdateResult
#define hipGraphExecUpdateSuccess cudaGraphExecUpdateSuccess
#define hipGraphExecUpdateError cudaGraphExecUpdateError
#define hipGraphExecUpdateErrorTopologyChanged cudaGraphExecUpdateErrorTopologyChanged

// Kernels
#define hipFuncAttribute cudaFuncAttribute
#define hipFuncAttributePreferredSharedMemoryCarveout cudaFuncAttributePreferredSharedMemoryCarveout
#define hipFuncAttributes cudaFuncAttributes
#define hipFuncGetAttributes cudaFuncGetAttributes
#define hipFuncSetCacheConfig cudaFuncSetCacheConfig
#define hipOccupancyMaxPotentialBlockSize cudaOccupancyMaxPotentialBlockSize
#define hipLaunchKernel cudaLaunchKernel
#define hipLaunchCooperativeKernel cudaLaunchCooperativeKernel

#define GANTRY_ATTRIBUTE(name, cuda_name, field) \
  inline constexpr auto hipDeviceAttribute##name = cudaDevAttr##cuda_name;
#include <gantry/platform/device_attributes.def>
#undef GANTRY_ATTRIBUTE

/// These fields are HIP's own, or have left CUDA's structure.
struct hipDeviceProp_t : cudaDeviceProp {
  char gcnArchName[256];
  hipDeviceArch_t arch;
  std::size_t maxSharedMemoryPerMultiProcessor;
  int clockInstructionRate, clockRate, computeMode, cooperativeMultiDeviceLaunch, deviceOverlap, isLargeBar,
      kernelExecTimeoutEnabled, memoryClockRate;
};

inline hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int ordinal) {
  hipDeviceProp_t& own = *properties = {};
  hipError_t status = cudaGetDeviceProperties(&own, ordinal);
  const auto read = [&](int& field, cudaDeviceAttr attribute) {
    if (status == hipSuccess) status = cudaDeviceGetAttribute(&field, attribute, ordinal);
  };
  read(own.clockRate, cudaDevAttrClockRate);
  read(own.computeMode, cudaDevAttrComputeMode);
  read(own.deviceOverlap, cudaDevAttrGpuOverlap);
  read(own.kernelExecTimeoutEnabled, cudaDevAttrKernelExecTimeout);
  read(own.memoryClockRate, cudaDevAttrMemoryClockRate);
  own.clockInstructionRate = own.clockRate;
  own.maxSharedMemoryPerMultiProcessor = own.sharedMemPerMultiprocessor;
  std::snprintf(own.gcnArchName, sizeof own.gcnArchName, "sm_%d%d", own.major, own.minor);
  return status;
}

namespace gantry::detail {

inline cudaMemLocation location_of(int device) {
  return {device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device};
}

}  // namespace gantry::detail

inline hipError_t hipMemPrefetchAsync(const void* memory, std::size_t bytes, int device, hipStream_t stream = {}) {
  return cudaMemPrefetchAsync(memory, bytes, gantry::detail::location_of(device), 0, stream);
}

inline hipError_t hipMemAdvise(const void* memory, std::size_t bytes, hipMemoryAdvise advice, int device) {
  return cudaMemAdvise(memory, bytes, advice, gantry::detail::location_of(device));
}

inline hipError_t hipGraphExecUpdate(hipGraphExec_t executable, hipGraph_t graph, hipGraphNode_t* culprit,
                                     hipGraphExecUpdateResult* result) {
  cudaGraphExecUpdateResultInfo outcome{};
  const hipError_t status = cudaGraphExecUpdate(executable, graph, &outcome);
  if (culprit != nullptr) *culprit = outcome.errorNode;
  *result = outcome.result;
  return status;
}
