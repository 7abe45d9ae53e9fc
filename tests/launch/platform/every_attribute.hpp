#pragma once

#include <functional>

#include "tests/support/expect.hpp"

namespace gantry::test {

/// Each option that travels with a launch, at a value that is not its default.
inline config every_attribute(void* window) {
  return {grid(4, 2),
          block(32),
          cluster(2, 2),
          cooperative(),
          priority(-100),
          cluster_scheduling::load_balancing,
          mem_sync_domain::remote,
          mem_sync_domain_map(2, 3),
          access_window(window, 8, 0.25f, access_property::streaming, access_property::normal)};
}

inline void expect_every_attribute(void* window,
                                   const std::function<hipLaunchAttributeValue(hipLaunchAttributeID)>& seen) {
  const auto size = seen(hipLaunchAttributeClusterDimension).clusterDim;
  EXPECT_EQ(std::tie(size.x, size.y, size.z), std::tuple(2u, 2u, 1u));
  EXPECT_EQ(seen(hipLaunchAttributeCooperative).cooperative, 1);
  EXPECT_EQ(seen(hipLaunchAttributePriority).priority, capabilities().highest_priority);
  EXPECT_EQ(seen(hipLaunchAttributeClusterSchedulingPolicyPreference).clusterSchedulingPolicyPreference,
            hipClusterSchedulingPolicyLoadBalancing);
  EXPECT_EQ(seen(hipLaunchAttributeMemSyncDomain).memSyncDomain, hipLaunchMemSyncDomainRemote);
  EXPECT_EQ(seen(hipLaunchAttributeMemSyncDomainMap).memSyncDomainMap.default_, 2);
  EXPECT_EQ(seen(hipLaunchAttributeMemSyncDomainMap).memSyncDomainMap.remote, 3);

  const hipAccessPolicyWindow got = seen(hipLaunchAttributeAccessPolicyWindow).accessPolicyWindow;
  EXPECT_EQ(std::tie(got.base_ptr, got.num_bytes, got.hitRatio, got.hitProp, got.missProp),
            std::tuple(window, 8u, 0.25f, hipAccessPropertyStreaming, hipAccessPropertyNormal));
}

}  // namespace gantry::test
