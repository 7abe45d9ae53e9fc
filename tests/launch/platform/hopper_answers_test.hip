// What CUDA answers on an H100, without Gantry. The host platform runs this too, which holds its model to the card.
#include <cmath>

#include "tests/launch/platform/raw_launch.hpp"

namespace gantry::test {
namespace {

using namespace detail::platform;

__global__ void never_opted_in() {}
__global__ void opted_in() {}

class hopper_answers : public launch_fixture {
 protected:
  void SetUp() override { SKIP_UNLESS(device.architecture == "sm_90" || device.architecture == "hopper"); }

  static hipLaunchAttribute window(const void* base, std::size_t bytes, float ratio) {
    return window_attribute(base, bytes, ratio, hipAccessPropertyPersisting, hipAccessPropertyStreaming);
  }
};

TEST_F(hopper_answers, sync_policy_belongs_to_streams) {
  EXPECT_EQ(raw_launch(never_opted_in, {sync_policy_attribute(hipSyncPolicyBlockingSync)}), hipErrorInvalidValue);
  EXPECT_EQ(set_on_stream(stream.get(), sync_policy_attribute(hipSyncPolicyBlockingSync)), hipSuccess);
}

TEST_F(hopper_answers, clusters_that_run) {
  EXPECT_EQ(raw_launch(never_opted_in, {cluster_attribute(8)}), hipSuccess);
  EXPECT_EQ(raw_launch(never_opted_in, {cluster_attribute(3)}, 15), hipSuccess);
  ASSERT_EQ(max_cluster_size(plain, opted_in), 16);
  EXPECT_EQ(raw_launch(opted_in, {cluster_attribute(16)}), hipSuccess);
  EXPECT_EQ(raw_launch(never_opted_in, {cooperative_attribute(), cluster_attribute(2)}), hipSuccess);
}

TEST_F(hopper_answers, clusters_that_do_not) {
  for (const unsigned size : {0, 3, 16}) {
    EXPECT_EQ(raw_launch(never_opted_in, {cluster_attribute(size)}), hipErrorInvalidClusterSize) << size;
  }
  EXPECT_EQ(raw_launch(opted_in, {cluster_attribute(32)}, 32), hipErrorInvalidClusterSize);
}

TEST_F(hopper_answers, a_cooperative_grid_has_its_own_error) {
  EXPECT_EQ(raw_launch(never_opted_in, {cooperative_attribute()}, 100'000), hipErrorCooperativeLaunchTooLarge);
}

TEST_F(hopper_answers, most_mistakes_are_an_invalid_value) {
  EXPECT_EQ(raw_launch(never_opted_in, {}, 0), hipErrorInvalidValue);
  EXPECT_EQ(raw_launch(never_opted_in, {}, dim3(1, 65536)), hipErrorInvalidValue);
  EXPECT_EQ(raw_launch(never_opted_in, {}, 1, 2048), hipErrorInvalidValue);
  EXPECT_EQ(raw_launch(never_opted_in, {}, 1, 32, 65536), hipErrorInvalidValue);
  EXPECT_EQ(raw_launch(never_opted_in, {domain_map_attribute(0, 9)}), hipErrorInvalidValue);
  EXPECT_EQ(raw_launch(never_opted_in, {window(counts.data(), 8, 1.5f)}), hipErrorInvalidValue);
  EXPECT_EQ(raw_launch(never_opted_in, {window(counts.data(), 1 << 30, 1)}), hipErrorInvalidValue);
}

TEST_F(hopper_answers, some_nonsense_is_accepted) {
  const std::vector<char> pageable(4096);
  EXPECT_EQ(raw_launch(never_opted_in, {window(counts.data(), 8, NAN)}), hipSuccess);
  EXPECT_EQ(raw_launch(never_opted_in, {window(pageable.data(), 4096, 1)}), hipSuccess);
  EXPECT_EQ(raw_launch(never_opted_in, {window(nullptr, 4096, 1)}), hipSuccess);
  EXPECT_EQ(raw_launch(never_opted_in, {cluster_attribute(2), cluster_attribute(4)}), hipSuccess);
  EXPECT_EQ(raw_launch(never_opted_in, {priority_attribute(-100)}), hipSuccess);
  EXPECT_EQ(raw_launch(never_opted_in, {priority_attribute(100)}), hipSuccess);
  EXPECT_EQ(raw_launch(never_opted_in, {cluster_scheduling_attribute(hipClusterSchedulingPolicySpread)}), hipSuccess);
}

}  // namespace
}  // namespace gantry::test
