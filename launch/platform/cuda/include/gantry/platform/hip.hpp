// The part of HIP that Gantry uses, named over CUDA 13.
#pragma once

#include <cuda_runtime.h>

#include <gantry/platform/opaque_signature.hpp>

// Errors. They keep CUDA's own codes: HIP's NVIDIA layer would turn a bad cluster size into "unknown".
#define hipError_t cudaError_t
#define hipSuccess cudaSuccess
#define hipErrorInvalidValue cudaErrorInvalidValue
#define hipErrorOutOfMemory cudaErrorMemoryAllocation
#define hipErrorInvalidConfiguration cudaErrorInvalidConfiguration
#define hipErrorInsufficientDriver cudaErrorInsufficientDriver
#define hipErrorInvalidDeviceFunction cudaErrorInvalidDeviceFunction
#define hipErrorNoDevice cudaErrorNoDevice
#define hipErrorInvalidDevice cudaErrorInvalidDevice
#define hipErrorNoBinaryForGpu cudaErrorNoKernelImageForDevice
#define hipErrorInvalidResourceHandle cudaErrorInvalidResourceHandle
#define hipErrorNotReady cudaErrorNotReady
#define hipErrorLaunchFailure cudaErrorLaunchFailure
#define hipErrorCooperativeLaunchTooLarge cudaErrorCooperativeLaunchTooLarge
#define hipErrorNotSupported cudaErrorNotSupported
#define hipErrorStreamCaptureUnsupported cudaErrorStreamCaptureUnsupported
#define hipErrorStreamCaptureInvalidated cudaErrorStreamCaptureInvalidated
#define hipErrorStreamCaptureUnjoined cudaErrorStreamCaptureUnjoined
#define hipErrorInvalidClusterSize cudaErrorInvalidClusterSize
#define hipGetErrorName cudaGetErrorName
#define hipGetErrorString cudaGetErrorString
#define hipGetLastError cudaGetLastError

// Devices
#define hipGetDeviceCount cudaGetDeviceCount
#define hipGetDevice cudaGetDevice
#define hipSetDevice cudaSetDevice
#define hipGetDeviceFlags cudaGetDeviceFlags
#define hipDeviceScheduleSpin cudaDeviceScheduleSpin
#define hipDeviceScheduleYield cudaDeviceScheduleYield
#define hipDeviceScheduleBlockingSync cudaDeviceScheduleBlockingSync
#define hipDeviceGetLimit cudaDeviceGetLimit
#define hipDeviceSetLimit cudaDeviceSetLimit
#define hipLimitPersistingL2CacheSize cudaLimitPersistingL2CacheSize
#define hipDeviceSynchronize cudaDeviceSynchronize
#define hipCtxResetPersistingL2Cache cudaCtxResetPersistingL2Cache

// Memory
#define hipMalloc cudaMalloc
#define hipFree cudaFree
#define hipHostMalloc cudaMallocHost
#define hipHostFree cudaFreeHost
#define hipMemcpyKind cudaMemcpyKind
#define hipMemcpyHostToHost cudaMemcpyHostToHost
#define hipMemcpyHostToDevice cudaMemcpyHostToDevice
#define hipMemcpyDeviceToHost cudaMemcpyDeviceToHost
#define hipMemcpyDeviceToDevice cudaMemcpyDeviceToDevice
#define hipMemcpyDefault cudaMemcpyDefault
#define hipMemcpy cudaMemcpy
#define hipMemcpyAsync cudaMemcpyAsync
#define hipMemset cudaMemset
#define hipMemsetAsync cudaMemsetAsync
#define hipMallocAsync cudaMallocAsync
#define hipFreeAsync cudaFreeAsync
#define hipMemPool_t cudaMemPool_t
#define hipMemPoolProps cudaMemPoolProps
#define hipMemAllocationTypePinned cudaMemAllocationTypePinned
#define hipMemLocationTypeDevice cudaMemLocationTypeDevice
#define hipMemPoolAttrReleaseThreshold cudaMemPoolAttrReleaseThreshold
#define hipMemPoolCreate cudaMemPoolCreate
#define hipMemPoolSetAttribute cudaMemPoolSetAttribute
#define hipMallocFromPoolAsync cudaMallocFromPoolAsync

// Streams and events
#define hipStream_t cudaStream_t
#define hipStreamDefault cudaStreamDefault
#define hipStreamNonBlocking cudaStreamNonBlocking
#define hipStreamCreate cudaStreamCreate
#define hipStreamCreateWithFlags cudaStreamCreateWithFlags
#define hipStreamCreateWithPriority cudaStreamCreateWithPriority
#define hipStreamDestroy cudaStreamDestroy
#define hipStreamGetPriority cudaStreamGetPriority
#define hipStreamGetAttribute cudaStreamGetAttribute
#define hipStreamSetAttribute cudaStreamSetAttribute
#define hipStreamQuery cudaStreamQuery
#define hipStreamSynchronize cudaStreamSynchronize
#define hipStreamWaitEvent cudaStreamWaitEvent
#define hipLaunchHostFunc cudaLaunchHostFunc
#define hipEvent_t cudaEvent_t
#define hipEventDefault cudaEventDefault
#define hipEventDisableTiming cudaEventDisableTiming
#define hipEventCreate cudaEventCreate
#define hipEventCreateWithFlags cudaEventCreateWithFlags
#define hipEventDestroy cudaEventDestroy
#define hipEventRecord cudaEventRecord
#define hipEventQuery cudaEventQuery
#define hipEventSynchronize cudaEventSynchronize
#define hipEventElapsedTime cudaEventElapsedTime

// Capture
#define hipStreamCaptureMode cudaStreamCaptureMode
#define hipStreamCaptureModeGlobal cudaStreamCaptureModeGlobal
#define hipStreamCaptureModeThreadLocal cudaStreamCaptureModeThreadLocal
#define hipStreamCaptureModeRelaxed cudaStreamCaptureModeRelaxed
#define hipStreamCaptureStatus cudaStreamCaptureStatus
#define hipStreamCaptureStatusNone cudaStreamCaptureStatusNone
#define hipStreamCaptureStatusActive cudaStreamCaptureStatusActive
#define hipStreamCaptureStatusInvalidated cudaStreamCaptureStatusInvalidated
#define hipStreamBeginCapture cudaStreamBeginCapture
#define hipStreamEndCapture cudaStreamEndCapture
#define hipStreamIsCapturing cudaStreamIsCapturing
#define hipGraph_t cudaGraph_t
#define hipGraphExec_t cudaGraphExec_t
#define hipGraphInstantiateWithFlags cudaGraphInstantiateWithFlags
#define hipGraphInstantiateFlagUseNodePriority cudaGraphInstantiateFlagUseNodePriority
#define hipGraphLaunch cudaGraphLaunch
#define hipGraphDestroy cudaGraphDestroy
#define hipGraphExecDestroy cudaGraphExecDestroy

// Launch attributes
#define hipLaunchAttribute cudaLaunchAttribute
#define hipLaunchAttributeID cudaLaunchAttributeID
#define hipLaunchAttributeValue cudaLaunchAttributeValue
#define hipLaunchAttributeAccessPolicyWindow cudaLaunchAttributeAccessPolicyWindow
#define hipLaunchAttributeCooperative cudaLaunchAttributeCooperative
#define hipLaunchAttributeSynchronizationPolicy cudaLaunchAttributeSynchronizationPolicy
#define hipLaunchAttributeClusterDimension cudaLaunchAttributeClusterDimension
#define hipLaunchAttributeClusterSchedulingPolicyPreference cudaLaunchAttributeClusterSchedulingPolicyPreference
#define hipLaunchAttributeProgrammaticStreamSerialization cudaLaunchAttributeProgrammaticStreamSerialization
#define hipLaunchAttributePriority cudaLaunchAttributePriority
#define hipLaunchAttributeMemSyncDomainMap cudaLaunchAttributeMemSyncDomainMap
#define hipLaunchAttributeMemSyncDomain cudaLaunchAttributeMemSyncDomain
#define hipLaunchAttributePreferredSharedMemoryCarveout cudaLaunchAttributePreferredSharedMemoryCarveout
#define hipAccessPolicyWindow cudaAccessPolicyWindow
#define hipAccessProperty cudaAccessProperty
#define hipAccessPropertyNormal cudaAccessPropertyNormal
#define hipAccessPropertyStreaming cudaAccessPropertyStreaming
#define hipAccessPropertyPersisting cudaAccessPropertyPersisting
#define hipSynchronizationPolicy cudaSynchronizationPolicy
#define hipSyncPolicyAuto cudaSyncPolicyAuto
#define hipSyncPolicySpin cudaSyncPolicySpin
#define hipSyncPolicyYield cudaSyncPolicyYield
#define hipSyncPolicyBlockingSync cudaSyncPolicyBlockingSync
#define hipClusterSchedulingPolicy cudaClusterSchedulingPolicy
#define hipClusterSchedulingPolicyDefault cudaClusterSchedulingPolicyDefault
#define hipClusterSchedulingPolicySpread cudaClusterSchedulingPolicySpread
#define hipClusterSchedulingPolicyLoadBalancing cudaClusterSchedulingPolicyLoadBalancing
#define hipLaunchMemSyncDomain cudaLaunchMemSyncDomain
#define hipLaunchMemSyncDomainDefault cudaLaunchMemSyncDomainDefault
#define hipLaunchMemSyncDomainRemote cudaLaunchMemSyncDomainRemote
#define hipLaunchMemSyncDomainMap cudaLaunchMemSyncDomainMap

// Kernels
#define hipLaunchConfig_t cudaLaunchConfig_t
#define hipLaunchKernelExC cudaLaunchKernelExC
#define hipFuncSetAttribute cudaFuncSetAttribute
#define hipFuncAttributeMaxDynamicSharedMemorySize cudaFuncAttributeMaxDynamicSharedMemorySize
#define hipFuncAttributeNonPortableClusterSizeAllowed cudaFuncAttributeNonPortableClusterSizeAllowed
#define hipOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessor
#define hipOccupancyMaxActiveClusters cudaOccupancyMaxActiveClusters
#define hipOccupancyMaxPotentialClusterSize cudaOccupancyMaxPotentialClusterSize

#ifdef __CUDACC__
#define GANTRY_COMPILES_KERNELS 1

// Before the macros below: it brings in a type of libcu++'s that is named __any.
#include <cooperative_groups.h>

// HIP's warp functions take no mask; here the whole warp takes part. CUDA still declares the votes, and in the
// host pass the shuffles, but can no longer compile them.
#ifdef __CUDA_ARCH__
#define GANTRY_DEFINE_SHUFFLE(name)                                  \
  template <class T>                                                 \
  __device__ T name(T value, int lane_or_distance, int width = 32) { \
    return name##_sync(~0u, value, lane_or_distance, width);         \
  }
GANTRY_DEFINE_SHUFFLE(__shfl)
GANTRY_DEFINE_SHUFFLE(__shfl_up)
GANTRY_DEFINE_SHUFFLE(__shfl_down)
GANTRY_DEFINE_SHUFFLE(__shfl_xor)
#undef GANTRY_DEFINE_SHUFFLE
#endif
#define __ballot(predicate) __ballot_sync(~0u, predicate)
#define __any(predicate) __any_sync(~0u, predicate)
#define __all(predicate) __all_sync(~0u, predicate)
#else
#define GANTRY_COMPILES_KERNELS 0
#endif
