# Adds to HIP 7.2's hip_runtime_api.h what later versions declare for clusters.

/^typedef enum hipLaunchAttributeID \{/i\
typedef enum hipClusterSchedulingPolicy {\
  hipClusterSchedulingPolicyDefault, hipClusterSchedulingPolicySpread, hipClusterSchedulingPolicyLoadBalancing\
} hipClusterSchedulingPolicy;

/^ *hipLaunchAttributePriority = 8/i\
  hipLaunchAttributeClusterDimension = 4,\
  hipLaunchAttributeClusterSchedulingPolicyPreference = 5,

/^\} hipLaunchAttributeValue;/i\
  struct { unsigned int x, y, z; } clusterDim;\
  hipClusterSchedulingPolicy clusterSchedulingPolicyPreference;

/^\} hipLaunchConfig_t;/a\
hipError_t hipOccupancyMaxActiveClusters(int* clusters, const void* kernel, const hipLaunchConfig_t* config);\
hipError_t hipOccupancyMaxPotentialClusterSize(int* size, const void* kernel, const hipLaunchConfig_t* config);
