// The host functions that Gantry itself uses, beside those that hip_api.h gives to C too.
#pragma once

#include <gantry/platform/host/types.hpp>
#include <type_traits>

hipError_t hipGetDeviceFlags(unsigned* flags);
hipError_t hipDeviceGetLimit(std::size_t* value, hipLimit_t limit);
hipError_t hipDeviceSetLimit(hipLimit_t limit, std::size_t value);
hipError_t hipCtxResetPersistingL2Cache();

hipError_t hipHostMalloc(void** memory, std::size_t bytes, unsigned flags = hipHostMallocDefault);
hipError_t hipHostFree(void* memory);
hipError_t hipMallocManaged(void** memory, std::size_t bytes, unsigned flags = hipMemAttachGlobal);
hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind, hipStream_t stream = {});
hipError_t hipMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                            std::size_t height, hipMemcpyKind kind, hipStream_t stream = {});
hipError_t hipMemsetAsync(void* to, int byte, std::size_t bytes, hipStream_t stream = {});
hipError_t hipMallocAsync(void** memory, std::size_t bytes, hipStream_t stream);
hipError_t hipFreeAsync(void* memory, hipStream_t stream);
hipError_t hipMemPoolCreate(hipMemPool_t* pool, const hipMemPoolProps* properties);
hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void* value);
hipError_t hipMallocFromPoolAsync(void** memory, std::size_t bytes, hipMemPool_t pool, hipStream_t stream);

/// Lets an allocating function take the address of any pointer.
#define GANTRY_TYPED_OVERLOAD(name)                                                                   \
  template <class T, class... Others>                                                                 \
  auto name(T** memory, Others... others) -> std::enable_if_t<!std::is_same_v<T, void>, hipError_t> { \
    return name(reinterpret_cast<void**>(const_cast<std::remove_cv_t<T>**>(memory)), others...);      \
  }

GANTRY_TYPED_OVERLOAD(hipMalloc)
GANTRY_TYPED_OVERLOAD(hipHostMalloc)
GANTRY_TYPED_OVERLOAD(hipMallocManaged)

template <class T>
hipError_t hipMallocAsync(T** memory, std::size_t bytes, hipStream_t stream) {
  return hipMallocAsync(reinterpret_cast<void**>(memory), bytes, stream);
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags);
hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority);
hipError_t hipStreamGetPriority(hipStream_t stream, int* priority);
hipError_t hipStreamGetAttribute(hipStream_t stream, hipLaunchAttributeID id, hipLaunchAttributeValue* value);
hipError_t hipStreamSetAttribute(hipStream_t stream, hipLaunchAttributeID id, const hipLaunchAttributeValue* value);
hipError_t hipStreamQuery(hipStream_t stream);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags = 0);
hipError_t hipLaunchHostFunc(hipStream_t stream, void (*function)(void*), void* argument);

hipError_t hipEventCreate(hipEvent_t* event);
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream = {});
hipError_t hipEventQuery(hipEvent_t event);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop);

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode);
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph);
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status);
hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status, unsigned long long* id);
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode);
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph, unsigned long long flags);
hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream);
hipError_t hipGraphDestroy(hipGraph_t graph);
hipError_t hipGraphExecDestroy(hipGraphExec_t executable);

hipError_t hipLaunchKernelExC(const hipLaunchConfig_t* launch, const void* kernel, void** arguments);
hipError_t hipFuncSetAttribute(const void* kernel, hipFuncAttribute attribute, int value);
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads,
                                                        std::size_t dynamic_shared);
hipError_t hipOccupancyMaxActiveClusters(int* clusters, const void* kernel, const hipLaunchConfig_t* launch);
hipError_t hipOccupancyMaxPotentialClusterSize(int* blocks, const void* kernel, const hipLaunchConfig_t* launch);
