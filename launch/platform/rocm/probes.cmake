# Finds which of the newer launch attributes this HIP's header has, and sets has_<FEATURE> for each.

include(CheckCXXSourceCompiles)

function(gantry_probe_hip feature statements)
  set(CMAKE_REQUIRED_LIBRARIES hip::host)
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_cxx_source_compiles("
    #include <hip/hip_runtime_api.h>
    void probe(hipLaunchAttribute& a) { ${statements} }" GANTRY_HIP_HAS_${feature})
  set(has_${feature} "${GANTRY_HIP_HAS_${feature}}" PARENT_SCOPE)
  if(GANTRY_HIP_HAS_${feature})
    message(STATUS "Gantry: HIP feature ${feature} is on")
  else()
    message(STATUS "Gantry: HIP feature ${feature} is off")
  endif()
endfunction()

gantry_probe_hip(STREAM_ATTRIBUTES "
  a.val.memSyncDomain = hipLaunchMemSyncDomainRemote;
  (void)hipStreamSetAttribute(nullptr, hipLaunchAttributeSynchronizationPolicy, &a.val);")
gantry_probe_hip(CLUSTERS "
  a.id = hipLaunchAttributeClusterDimension;
  a.val.clusterDim.x = 2;
  a.id = hipLaunchAttributeClusterSchedulingPolicyPreference;
  a.val.clusterSchedulingPolicyPreference = hipClusterSchedulingPolicy{};")
gantry_probe_hip(CLUSTER_OCCUPANCY "
  const hipLaunchConfig_t launch{};
  (void)hipOccupancyMaxActiveClusters(&a.val.priority, &a, &launch);
  (void)hipOccupancyMaxPotentialClusterSize(&a.val.priority, &a, &launch);")
set(has_NVIDIA_EXTENSIONS FALSE)
