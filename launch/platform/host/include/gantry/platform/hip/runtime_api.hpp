// The host functions that HIP programs use, beyond those that Gantry itself does.
#pragma once

#include <gantry/platform/hip/version.h>

#include <gantry/platform/hip.hpp>
#include <gantry/platform/hip/device_features.hpp>

#include <cstddef>
#include <type_traits>

// Devices

struct hipDeviceProp_t {
  char name[256], gcnArchName[256];
  hipDeviceArch_t arch;
  std::size_t maxSharedMemoryPerMultiProcessor, memPitch, sharedMemPerBlock, sharedMemPerBlockOptin,
      sharedMemPerMultiprocessor, textureAlignment, totalConstMem, totalGlobalMem;
  int maxGridSize[3], maxThreadsDim[3];
  int ECCEnabled, asyncEngineCount, canMapHostMemory, canUseHostPointerForRegisteredMem, clockInstructionRate,
      clockRate, clusterLaunch, computeMode, computePreemptionSupported, concurrentKernels, concurrentManagedAccess,
      cooperativeLaunch, cooperativeMultiDeviceLaunch, deviceOverlap, directManagedMemAccessFromHost,
      hostNativeAtomicSupported, hostRegisterSupported, integrated, isLargeBar, isMultiGpuBoard,
      kernelExecTimeoutEnabled, l2CacheSize, major, managedMemory, maxBlocksPerMultiProcessor, maxThreadsPerBlock,
      maxThreadsPerMultiProcessor, memoryBusWidth, memoryClockRate, memoryPoolsSupported, minor, multiProcessorCount,
      pageableMemoryAccess, pciBusID, pciDeviceID, pciDomainID, persistingL2CacheMaxSize, regsPerBlock,
      regsPerMultiprocessor, streamPrioritiesSupported, tccDriver, unifiedAddressing, warpSize;
};

enum hipDeviceAttribute_t : int {
#define GANTRY_ATTRIBUTE(name, cuda_name, field) hipDeviceAttribute##name,
#include <gantry/platform/device_attributes.def>
#undef GANTRY_ATTRIBUTE
};

enum hipComputeMode {
  hipComputeModeDefault,
  hipComputeModeExclusive,
  hipComputeModeProhibited,
  hipComputeModeExclusiveProcess
};
enum hipFuncCache_t { hipFuncCachePreferNone, hipFuncCachePreferShared, hipFuncCachePreferL1, hipFuncCachePreferEqual };
inline constexpr unsigned hipDeviceScheduleAuto = 0, hipDeviceMapHost = 8;
inline constexpr int hipCpuDeviceId = -1;

hipError_t hipPeekAtLastError();
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int ordinal);
hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int ordinal);
hipError_t hipDeviceGetStreamPriorityRange(int* lowest, int* highest);
hipError_t hipSetDeviceFlags(unsigned flags);
hipError_t hipDeviceGetCacheConfig(hipFuncCache_t* preference);
hipError_t hipDeviceSetCacheConfig(hipFuncCache_t preference);
hipError_t hipDeviceCanAccessPeer(int* can_access, int ordinal, int peer);
hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags);
hipError_t hipDeviceDisablePeerAccess(int peer);

inline hipError_t hipRuntimeGetVersion(int* version) {
  *version = HIP_VERSION;
  return hipSuccess;
}

inline hipError_t hipDriverGetVersion(int* version) { return hipRuntimeGetVersion(version); }

// Memory

struct hipExtent {
  std::size_t width, height, depth;
};
struct hipPos {
  std::size_t x, y, z;
};
struct hipPitchedPtr {
  void* ptr;
  std::size_t pitch, xsize, ysize;
};

struct hipMemcpy3DParms {
  std::nullptr_t srcArray;  // A program may clear these. Arrays belong to textures.
  hipPos srcPos;
  hipPitchedPtr srcPtr;
  std::nullptr_t dstArray;
  hipPos dstPos;
  hipPitchedPtr dstPtr;
  hipExtent extent;
  hipMemcpyKind kind;
};

inline hipExtent make_hipExtent(std::size_t width, std::size_t height, std::size_t depth) {
  return {width, height, depth};
}
inline hipPos make_hipPos(std::size_t x, std::size_t y, std::size_t z) { return {x, y, z}; }
inline hipPitchedPtr make_hipPitchedPtr(void* memory, std::size_t pitch, std::size_t width, std::size_t height) {
  return {memory, pitch, width, height};
}

enum hipMemoryType { hipMemoryTypeUnregistered, hipMemoryTypeHost, hipMemoryTypeDevice, hipMemoryTypeManaged };

struct hipPointerAttribute_t {
  hipMemoryType type;
  int device;
  void* devicePointer;
  void* hostPointer;
};

enum hipMemoryAdvise {
  hipMemAdviseSetReadMostly = 1,
  hipMemAdviseUnsetReadMostly,
  hipMemAdviseSetPreferredLocation,
  hipMemAdviseUnsetPreferredLocation,
  hipMemAdviseSetAccessedBy,
  hipMemAdviseUnsetAccessedBy,
};

inline constexpr unsigned hipHostRegisterDefault = 0, hipHostRegisterPortable = 1, hipHostRegisterMapped = 2;

hipError_t hipMemGetInfo(std::size_t* free, std::size_t* total);
hipError_t hipMallocPitch(void** memory, std::size_t* pitch, std::size_t width, std::size_t height);
hipError_t hipMalloc3D(hipPitchedPtr* memory, hipExtent extent);
hipError_t hipHostRegister(void* memory, std::size_t bytes, unsigned flags);
hipError_t hipHostUnregister(void* memory);
hipError_t hipHostGetDevicePointer(void** on_device, void* on_host, unsigned flags);
hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* address);
hipError_t hipMemPrefetchAsync(const void* memory, std::size_t bytes, int device, hipStream_t stream = {});
hipError_t hipMemAdvise(const void* memory, std::size_t bytes, hipMemoryAdvise advice, int device);
hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t* pool, int device);
hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void* value);
hipError_t hipMemPoolTrimTo(hipMemPool_t pool, std::size_t kept_bytes);
hipError_t hipMemPoolDestroy(hipMemPool_t pool);

GANTRY_TYPED_OVERLOAD(hipMallocPitch)
GANTRY_TYPED_OVERLOAD(hipHostGetDevicePointer)

hipError_t hipMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                       std::size_t height, hipMemcpyKind kind);
hipError_t hipMemcpy3D(const hipMemcpy3DParms* copy);
hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms* copy, hipStream_t stream = {});
hipError_t hipMemset2D(void* to, std::size_t pitch, int byte, std::size_t width, std::size_t height);
hipError_t hipMemset2DAsync(void* to, std::size_t pitch, int byte, std::size_t width, std::size_t height,
                            hipStream_t stream = {});

// Device variables

hipError_t hipGetSymbolAddress(void** address, const void* symbol);
hipError_t hipGetSymbolSize(std::size_t* bytes, const void* symbol);

namespace gantry::detail::host {

hipError_t find_in_symbol(void*& address, const void* symbol, std::size_t bytes, std::size_t offset);

/// A program gives either the variable itself, or its address.
template <class Symbol>
const void* address_of_symbol(Symbol&& symbol) {
  constexpr bool is_address =
      !std::is_lvalue_reference_v<Symbol> || std::is_convertible_v<const void*, std::decay_t<Symbol>>;
  if constexpr (std::is_pointer_v<std::remove_reference_t<Symbol>> && is_address) {
    return symbol;
  } else {
    return const_cast<const void*>(static_cast<const volatile void*>(__builtin_addressof(symbol)));
  }
}

template <class Symbol, class Copy>
hipError_t with_symbol(Symbol&& symbol, std::size_t bytes, std::size_t offset, Copy copy) {
  void* address = nullptr;
  const hipError_t status = find_in_symbol(address, address_of_symbol(std::forward<Symbol>(symbol)), bytes, offset);
  return status == hipSuccess ? copy(address) : status;
}

}  // namespace gantry::detail::host

template <class Symbol>
hipError_t hipGetSymbolAddress(void** address, Symbol&& symbol) {
  return hipGetSymbolAddress(address, gantry::detail::host::address_of_symbol(std::forward<Symbol>(symbol)));
}

template <class Symbol>
hipError_t hipGetSymbolSize(std::size_t* bytes, Symbol&& symbol) {
  return hipGetSymbolSize(bytes, gantry::detail::host::address_of_symbol(std::forward<Symbol>(symbol)));
}

template <class Symbol>
hipError_t hipMemcpyToSymbol(Symbol&& symbol, const void* from, std::size_t bytes, std::size_t offset = 0,
                             hipMemcpyKind kind = hipMemcpyHostToDevice) {
  return gantry::detail::host::with_symbol(std::forward<Symbol>(symbol), bytes, offset,
                                           [&](void* to) { return hipMemcpy(to, from, bytes, kind); });
}

template <class Symbol>
hipError_t hipMemcpyToSymbolAsync(Symbol&& symbol, const void* from, std::size_t bytes, std::size_t offset,
                                  hipMemcpyKind kind, hipStream_t stream = {}) {
  return gantry::detail::host::with_symbol(std::forward<Symbol>(symbol), bytes, offset,
                                           [&](void* to) { return hipMemcpyAsync(to, from, bytes, kind, stream); });
}

template <class Symbol>
hipError_t hipMemcpyFromSymbol(void* to, Symbol&& symbol, std::size_t bytes, std::size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost) {
  return gantry::detail::host::with_symbol(std::forward<Symbol>(symbol), bytes, offset,
                                           [&](void* from) { return hipMemcpy(to, from, bytes, kind); });
}

template <class Symbol>
hipError_t hipMemcpyFromSymbolAsync(void* to, Symbol&& symbol, std::size_t bytes, std::size_t offset,
                                    hipMemcpyKind kind, hipStream_t stream = {}) {
  return gantry::detail::host::with_symbol(std::forward<Symbol>(symbol), bytes, offset,
                                           [&](void* from) { return hipMemcpyAsync(to, from, bytes, kind, stream); });
}

// Streams and graphs

using hipHostFn_t = void (*)(void* argument);
using hipStreamCallback_t = void (*)(hipStream_t stream, hipError_t status, void* argument);

struct hipKernelNodeParams {
  dim3 blockDim;
  void** extra;
  void* func;
  dim3 gridDim;
  void** kernelParams;
  unsigned sharedMemBytes;
};

struct hipMemsetParams {
  void* dst;
  unsigned elementSize;
  std::size_t height, pitch;
  unsigned value;
  std::size_t width;
};

struct hipHostNodeParams {
  hipHostFn_t fn;
  void* userData;
};

enum hipGraphExecUpdateResult {
  hipGraphExecUpdateSuccess,
  hipGraphExecUpdateError,
  hipGraphExecUpdateErrorTopologyChanged
};

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags);
hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* argument, unsigned flags);

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags);
hipError_t hipGraphAddEmptyNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after, std::size_t count);
hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after, std::size_t count,
                                 const hipKernelNodeParams* kernel);
hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after,
                                   std::size_t count, void* to, const void* from, std::size_t bytes,
                                   hipMemcpyKind kind);
hipError_t hipGraphAddMemsetNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after, std::size_t count,
                                 const hipMemsetParams* memset);
hipError_t hipGraphAddHostNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after, std::size_t count,
                               const hipHostNodeParams* call);
hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t* nodes, std::size_t* count);
hipError_t hipGraphExecUpdate(hipGraphExec_t executable, hipGraph_t graph, hipGraphNode_t* culprit,
                              hipGraphExecUpdateResult* result);

// Kernels

/// What a CPU's code has no count of, such as registers, is 0.
struct hipFuncAttributes {
  int binaryVersion, cacheModeCA;
  std::size_t constSizeBytes, localSizeBytes;
  int maxDynamicSharedSizeBytes, maxThreadsPerBlock, numRegs, preferredShmemCarveout, ptxVersion;
  std::size_t sharedSizeBytes;
};

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* kernel);
hipError_t hipOccupancyMaxPotentialBlockSize(int* blocks, int* threads, const void* kernel,
                                             std::size_t dynamic_shared = 0, int most_threads = 0);

/// It is a hint, and a CPU has no cache to divide.
inline hipError_t hipFuncSetCacheConfig(const void* kernel, hipFuncCache_t /*preference*/) {
  hipFuncAttributes unused;
  return hipFuncGetAttributes(&unused, kernel);
}

inline hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                  std::size_t dynamic_shared = 0, hipStream_t stream = {}) {
  const hipLaunchConfig_t launch{grid, block, dynamic_shared, stream, nullptr, 0};
  return hipLaunchKernelExC(&launch, kernel, arguments);
}

inline hipError_t hipLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                             std::size_t dynamic_shared = 0, hipStream_t stream = {}) {
  hipLaunchAttribute cooperative{hipLaunchAttributeCooperative, {}};
  cooperative.val.cooperative = 1;
  const hipLaunchConfig_t launch{grid, block, dynamic_shared, stream, &cooperative, 1};
  return hipLaunchKernelExC(&launch, kernel, arguments);
}

// Each of those also takes the kernel itself.

template <class... Parameters>
hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, void (*kernel)(Parameters...)) {
  return hipFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel));
}

template <class... Parameters>
hipError_t hipFuncSetAttribute(void (*kernel)(Parameters...), hipFuncAttribute attribute, int value) {
  return hipFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}

template <class... Parameters>
hipError_t hipFuncSetCacheConfig(void (*kernel)(Parameters...), hipFuncCache_t preference) {
  return hipFuncSetCacheConfig(reinterpret_cast<const void*>(kernel), preference);
}

template <class... Parameters>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void (*kernel)(Parameters...), int threads,
                                                        std::size_t dynamic_shared) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, reinterpret_cast<const void*>(kernel), threads,
                                                      dynamic_shared);
}

template <class... Parameters>
hipError_t hipOccupancyMaxPotentialBlockSize(int* blocks, int* threads, void (*kernel)(Parameters...),
                                             std::size_t dynamic_shared = 0, int most_threads = 0) {
  return hipOccupancyMaxPotentialBlockSize(blocks, threads, reinterpret_cast<const void*>(kernel), dynamic_shared,
                                           most_threads);
}

template <class... Parameters>
hipError_t hipLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                           std::size_t dynamic_shared = 0, hipStream_t stream = {}) {
  return hipLaunchKernel(reinterpret_cast<const void*>(kernel), grid, block, arguments, dynamic_shared, stream);
}

template <class... Parameters>
hipError_t hipLaunchCooperativeKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                                      std::size_t dynamic_shared = 0, hipStream_t stream = {}) {
  return hipLaunchCooperativeKernel(reinterpret_cast<const void*>(kernel), grid, block, arguments, dynamic_shared,
                                    stream);
}

// All devices share one memory, so a copy between two is like any other.

inline hipError_t hipMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, std::size_t bytes,
                                     hipStream_t stream = {}) {
  int can_access = 0;
  if (const hipError_t status = hipDeviceCanAccessPeer(&can_access, to_device, from_device)) return status;
  return hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, stream);
}

hipError_t hipMemcpyPeer(void* to, int to_device, const void* from, int from_device, std::size_t bytes);
