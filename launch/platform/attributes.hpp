// Builds each hipLaunchAttribute, and wraps the calls that only some HIP versions have.
//
// On AMD the IDs are enumerators, invisible to #ifdef, so CMake probes for them. Where a probe fails, the device
// reports no such capability, and the router never reaches the branch that has nothing to build.
#pragma once

#include <gantry/platform/hip.hpp>

#include <cstddef>
#include <cstdlib>
#include <cstring>

namespace gantry::detail::platform {

inline constexpr auto sync_policy_id = static_cast<hipLaunchAttributeID>(3);  // It has no name before HIP 7.1.

inline hipLaunchAttribute attribute_with(hipLaunchAttributeID id) {
  hipLaunchAttribute
      attribute;  // Not {}, which GCC turns into a string instruction that costs more than all the checks.
  attribute.id = id;
  std::memset(&attribute.val, 0, sizeof attribute.val);
  return attribute;
}

inline hipLaunchAttribute cooperative_attribute() {
  auto attribute = attribute_with(hipLaunchAttributeCooperative);
  attribute.val.cooperative = 1;
  return attribute;
}

inline hipLaunchAttribute priority_attribute(int priority) {
  auto attribute = attribute_with(hipLaunchAttributePriority);
  attribute.val.priority = priority;
  return attribute;
}

inline hipLaunchAttribute window_attribute(const void* base, std::size_t bytes, float hit_ratio, int hit, int miss) {
  auto attribute = attribute_with(hipLaunchAttributeAccessPolicyWindow);
  auto& window = attribute.val.accessPolicyWindow;  // By name: the vendors order these members differently.
  window.base_ptr = const_cast<void*>(base);
  window.num_bytes = bytes;
  window.hitRatio = hit_ratio;
  window.hitProp = static_cast<hipAccessProperty>(hit);
  window.missProp = static_cast<hipAccessProperty>(miss);
  return attribute;
}

#if GANTRY_HIP_HAS_STREAM_ATTRIBUTES  // HIP 7.1

inline hipLaunchAttribute domain_attribute(int domain) {
  auto attribute = attribute_with(hipLaunchAttributeMemSyncDomain);
  attribute.val.memSyncDomain = static_cast<hipLaunchMemSyncDomain>(domain);
  return attribute;
}

inline hipLaunchAttribute domain_map_attribute(int standard, int remote) {
  auto attribute = attribute_with(hipLaunchAttributeMemSyncDomainMap);
  attribute.val.memSyncDomainMap.default_ = static_cast<unsigned char>(standard);
  attribute.val.memSyncDomainMap.remote = static_cast<unsigned char>(remote);
  return attribute;
}

inline hipLaunchAttribute sync_policy_attribute(int policy) {
  auto attribute = attribute_with(sync_policy_id);
  attribute.val.syncPolicy = static_cast<hipSynchronizationPolicy>(policy);
  return attribute;
}

inline hipError_t set_on_stream(hipStream_t stream, const hipLaunchAttribute& attribute) {
  return hipStreamSetAttribute(stream, attribute.id, &attribute.val);
}

/// Fills in the value for the attribute's ID, as one that set_on_stream takes back.
inline hipError_t get_from_stream(hipStream_t stream, hipLaunchAttribute& attribute) {
  const hipError_t status = hipStreamGetAttribute(stream, attribute.id, &attribute.val);
  int policy = 0;
  std::memcpy(&policy, &attribute.val, sizeof policy);
  const bool is_unset =
      attribute.id == sync_policy_id && (policy < hipSyncPolicyAuto || policy > hipSyncPolicyBlockingSync);
  if (status != hipSuccess || !is_unset) return status;

  // For a stream that was never given a policy, CUDA answers with a value that it would not take back. Such a stream
  // follows the device's flags, so name the policy that they stand for.
  unsigned flags = 0;
  const hipError_t flags_status = hipGetDeviceFlags(&flags);
  attribute.val.syncPolicy = (flags & hipDeviceScheduleBlockingSync) != 0 ? hipSyncPolicyBlockingSync
                             : (flags & hipDeviceScheduleYield) != 0      ? hipSyncPolicyYield
                             : (flags & hipDeviceScheduleSpin) != 0       ? hipSyncPolicySpin
                                                                          : hipSyncPolicyAuto;
  return flags_status;
}

#else

inline hipLaunchAttribute domain_attribute(int) { std::abort(); }
inline hipLaunchAttribute domain_map_attribute(int, int) { std::abort(); }
inline hipLaunchAttribute sync_policy_attribute(int) { std::abort(); }
inline hipError_t set_on_stream(hipStream_t, const hipLaunchAttribute&) { return hipErrorNotSupported; }
inline hipError_t get_from_stream(hipStream_t, hipLaunchAttribute&) { return hipErrorNotSupported; }

#endif

#if GANTRY_HIP_HAS_CLUSTERS  // HIP 7.13

inline hipLaunchAttribute cluster_attribute(dim3 blocks) {
  auto attribute = attribute_with(hipLaunchAttributeClusterDimension);
  attribute.val.clusterDim.x = blocks.x;
  attribute.val.clusterDim.y = blocks.y;
  attribute.val.clusterDim.z = blocks.z;
  return attribute;
}

inline hipLaunchAttribute cluster_scheduling_attribute(int policy) {
  auto attribute = attribute_with(hipLaunchAttributeClusterSchedulingPolicyPreference);
  attribute.val.clusterSchedulingPolicyPreference = static_cast<hipClusterSchedulingPolicy>(policy);
  return attribute;
}

#else

inline hipLaunchAttribute cluster_attribute(dim3) { std::abort(); }
inline hipLaunchAttribute cluster_scheduling_attribute(int) { std::abort(); }

#endif

#if GANTRY_HIP_HAS_NVIDIA_EXTENSIONS  // What CUDA has and HIP lacks, under the names that HIP would give it.

inline hipLaunchAttribute dependent_launch_attribute() {
  auto attribute = attribute_with(hipLaunchAttributeProgrammaticStreamSerialization);
  attribute.val.programmaticStreamSerializationAllowed = 1;
  return attribute;
}

inline hipLaunchAttribute carveout_attribute(int percent) {
  auto attribute = attribute_with(hipLaunchAttributePreferredSharedMemoryCarveout);
  attribute.val.sharedMemCarveout = static_cast<unsigned>(percent);
  return attribute;
}

inline hipLaunchAttribute completion_event_attribute(hipEvent_t event) {
  auto attribute = attribute_with(hipLaunchAttributeLaunchCompletionEvent);
  attribute.val.launchCompletionEvent.event = event;
  return attribute;
}

inline hipLaunchAttribute programmatic_event_attribute(hipEvent_t event) {
  auto attribute = attribute_with(hipLaunchAttributeProgrammaticEvent);
  attribute.val.programmaticEvent.event = event;
  return attribute;
}

inline hipLaunchAttribute preferred_cluster_attribute(dim3 blocks) {
  auto attribute = attribute_with(hipLaunchAttributePreferredClusterDimension);
  attribute.val.preferredClusterDim = {blocks.x, blocks.y, blocks.z};
  return attribute;
}

inline hipError_t allow_large_clusters(const void* kernel) {
  return hipFuncSetAttribute(kernel, hipFuncAttributeNonPortableClusterSizeAllowed, 1);
}

inline hipError_t reset_persisting_l2() { return hipCtxResetPersistingL2Cache(); }
inline hipError_t get_persisting_l2(std::size_t& bytes) {
  return hipDeviceGetLimit(&bytes, hipLimitPersistingL2CacheSize);
}
inline hipError_t set_persisting_l2(std::size_t bytes) {
  return hipDeviceSetLimit(hipLimitPersistingL2CacheSize, bytes);
}

#else

inline hipLaunchAttribute dependent_launch_attribute() { std::abort(); }
inline hipLaunchAttribute carveout_attribute(int) { std::abort(); }
inline hipLaunchAttribute completion_event_attribute(hipEvent_t) { std::abort(); }
inline hipLaunchAttribute programmatic_event_attribute(hipEvent_t) { std::abort(); }
inline hipLaunchAttribute preferred_cluster_attribute(dim3) { std::abort(); }
inline hipError_t allow_large_clusters(const void*) { return hipSuccess; }
inline hipError_t reset_persisting_l2() { return hipSuccess; }
inline hipError_t get_persisting_l2(std::size_t&) { return hipErrorNotSupported; }
inline hipError_t set_persisting_l2(std::size_t) { return hipErrorNotSupported; }

#endif

#if GANTRY_HIP_HAS_CLUSTER_OCCUPANCY

inline constexpr bool has_cluster_occupancy = true;

inline hipError_t largest_cluster(const void* kernel, const hipLaunchConfig_t& launch, int& blocks) {
  return hipOccupancyMaxPotentialClusterSize(&blocks, kernel, &launch);
}

inline hipError_t resident_clusters(const void* kernel, const hipLaunchConfig_t& launch, int& clusters) {
  return hipOccupancyMaxActiveClusters(&clusters, kernel, &launch);
}

#else

inline constexpr bool has_cluster_occupancy = false;

inline hipError_t largest_cluster(const void*, const hipLaunchConfig_t&, int&) { return hipErrorNotSupported; }
inline hipError_t resident_clusters(const void*, const hipLaunchConfig_t&, int&) { return hipErrorNotSupported; }

#endif

}  // namespace gantry::detail::platform
