// HIP's types and constants, with HIP's values.
#pragma once

#include <gantry/platform/hip_api.h>
#include <type_traits>

#include <cstddef>

struct uint3;

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1) : x(width), y(height), z(depth) {}

  template <class Vector, class = std::enable_if_t<std::is_same_v<Vector, uint3>>>
  constexpr operator Vector() const {
    return {x, y, z};
  }
};

using hipEvent_t = struct ihipEvent_t*;
using hipGraph_t = struct ihipGraph*;
using hipGraphNode_t = struct hipGraphNode*;
using hipGraphExec_t = struct hipGraphExec*;
using hipMemPool_t = struct ihipMemPoolHandle_t*;

inline constexpr unsigned hipDeviceScheduleSpin = 1, hipDeviceScheduleYield = 2, hipDeviceScheduleBlockingSync = 4;
#define hipStreamDefault 0  // Programs pass it as a stream, which takes a literal 0.
inline constexpr unsigned hipStreamNonBlocking = 1;
inline constexpr unsigned hipEventDefault = 0, hipEventBlockingSync = 1, hipEventDisableTiming = 2;
inline constexpr unsigned hipHostMallocDefault = 0, hipHostMallocPortable = 1, hipHostMallocMapped = 2,
                          hipHostMallocWriteCombined = 4;
inline constexpr unsigned hipMemAttachGlobal = 1, hipMemAttachHost = 2;

inline constexpr unsigned hipGraphInstantiateFlagUseNodePriority = 8;

enum hipLimit_t {
  hipLimitStackSize,
  hipLimitPrintfFifoSize,
  hipLimitMallocHeapSize,
  hipLimitPersistingL2CacheSize = 6
};

enum hipMemAllocationType { hipMemAllocationTypePinned = 1 };
enum hipMemLocationType { hipMemLocationTypeDevice = 1 };
enum hipMemPoolAttr { hipMemPoolAttrReleaseThreshold = 4 };

struct hipMemPoolProps {
  hipMemAllocationType allocType;
  struct {
    hipMemLocationType type;
    int id;
  } location;
};

enum hipStreamCaptureMode { hipStreamCaptureModeGlobal, hipStreamCaptureModeThreadLocal, hipStreamCaptureModeRelaxed };
enum hipStreamCaptureStatus {
  hipStreamCaptureStatusNone,
  hipStreamCaptureStatusActive,
  hipStreamCaptureStatusInvalidated,
};

enum hipFuncAttribute {
  hipFuncAttributeMaxDynamicSharedMemorySize = 8,
  hipFuncAttributePreferredSharedMemoryCarveout = 9,
  hipFuncAttributeNonPortableClusterSizeAllowed = 14,
};

enum hipLaunchAttributeID {
  hipLaunchAttributeIgnore = 0,
  hipLaunchAttributeAccessPolicyWindow = 1,
  hipLaunchAttributeCooperative = 2,
  hipLaunchAttributeSynchronizationPolicy = 3,
  hipLaunchAttributeClusterDimension = 4,
  hipLaunchAttributeClusterSchedulingPolicyPreference = 5,
  hipLaunchAttributeProgrammaticStreamSerialization = 6,
  hipLaunchAttributeProgrammaticEvent = 7,
  hipLaunchAttributePriority = 8,
  hipLaunchAttributeMemSyncDomainMap = 9,
  hipLaunchAttributeMemSyncDomain = 10,
  hipLaunchAttributePreferredClusterDimension = 11,
  hipLaunchAttributeLaunchCompletionEvent = 12,
  hipLaunchAttributePreferredSharedMemoryCarveout = 14,
};

enum hipAccessProperty { hipAccessPropertyNormal, hipAccessPropertyStreaming, hipAccessPropertyPersisting };
enum hipLaunchMemSyncDomain { hipLaunchMemSyncDomainDefault, hipLaunchMemSyncDomainRemote };

enum hipSynchronizationPolicy {
  hipSyncPolicyAuto = 1,
  hipSyncPolicySpin,
  hipSyncPolicyYield,
  hipSyncPolicyBlockingSync,
};

enum hipClusterSchedulingPolicy {
  hipClusterSchedulingPolicyDefault,
  hipClusterSchedulingPolicySpread,
  hipClusterSchedulingPolicyLoadBalancing,
};

struct hipAccessPolicyWindow {
  void* base_ptr;
  hipAccessProperty hitProp;
  float hitRatio;
  hipAccessProperty missProp;
  std::size_t num_bytes;
};

struct hipLaunchMemSyncDomainMap {
  unsigned char default_;
  unsigned char remote;
};

union hipLaunchAttributeValue {
  char pad[64];
  hipAccessPolicyWindow accessPolicyWindow;
  int cooperative;
  int priority;
  hipSynchronizationPolicy syncPolicy;
  hipLaunchMemSyncDomainMap memSyncDomainMap;
  hipLaunchMemSyncDomain memSyncDomain;
  struct {
    unsigned x, y, z;
  } clusterDim, preferredClusterDim;
  struct {
    hipEvent_t event;
  } programmaticEvent, launchCompletionEvent;
  hipClusterSchedulingPolicy clusterSchedulingPolicyPreference;
  int programmaticStreamSerializationAllowed;
  unsigned sharedMemCarveout;
};

struct hipLaunchAttribute {
  hipLaunchAttributeID id;
  hipLaunchAttributeValue val;
};

struct hipLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  std::size_t dynamicSmemBytes;
  hipStream_t stream;
  hipLaunchAttribute* attrs;
  unsigned numAttrs;
};
