// What reaches the runtime, which only the host platform lets a test see.
#include <algorithm>

#include "platform/host/runtime/controls.hpp"
#include "tests/launch/platform/every_attribute.hpp"
#include "tests/launch/platform/raw_launch.hpp"

namespace gantry::test {
namespace {

namespace host = detail::host;

using seam = launch_fixture;

/// As many distinct kernels as the tests need. Their bodies differ, so that no linker folds them.
template <int Id>
__global__ void fresh(int* count) {
  if (threadIdx.x == 0 && this_cluster().block_rank() == 0) atomicAdd(count, Id);
}

template <int Id>
const void* address_of_fresh() {
  return reinterpret_cast<const void*>(fresh<Id>);
}

hipLaunchAttributeValue sent(hipLaunchAttributeID id) {
  const auto attributes = host::last_launch_attributes();
  EXPECT_EQ(std::ranges::count(attributes, id, &hipLaunchAttribute::id), 1) << "attribute " << id;
  const auto found = std::ranges::find(attributes, id, &hipLaunchAttribute::id);
  return found != attributes.end() ? found->val : hipLaunchAttributeValue{};
}

TEST_F(seam, every_attribute_reaches_hopper) {
  SKIP_UNLESS(device.has_clusters());
  launch(stream, every_attribute(counts.data()).with(dependent_launch(), shared_carveout(30), sync_policy::spin),
         do_nothing);
  expect_every_attribute(counts.data(), sent);
  EXPECT_EQ(sent(hipLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed, 1);
  EXPECT_EQ(host::last_launch_attributes().size(), 8u);  // No carveout beside cooperative.
  launch(stream, plain.with(shared_carveout(30)), do_nothing);
  EXPECT_EQ(sent(hipLaunchAttributePreferredSharedMemoryCarveout).sharedMemCarveout, 30u);
}

TEST_F(seam, only_cooperative_reaches_amd) {
  SKIP_UNLESS(device.architecture == "cdna3");
  const config everything = every_attribute(counts.data()).with(cluster(1), dependent_launch(), shared_carveout(30));
  launch(stream, everything, do_nothing);
  EXPECT_EQ(sent(hipLaunchAttributeCooperative).cooperative, 1);
  EXPECT_EQ(host::last_launch_attributes().size(), 1u);
  launch(stream, everything.with(cooperative(false)), do_nothing);
  EXPECT_TRUE(host::last_launch_attributes().empty());
}

TEST_F(seam, cdna3_answers_as_amds_runtime_does) {
  SKIP_UNLESS(device.architecture == "cdna3");
  using namespace detail::platform;
  EXPECT_EQ(raw_launch(do_nothing, {priority_attribute(0)}), hipErrorInvalidConfiguration);
  EXPECT_EQ(raw_launch(do_nothing, {sync_policy_attribute(hipSyncPolicyBlockingSync)}), hipErrorInvalidConfiguration);
  EXPECT_EQ(raw_launch(do_nothing, {attribute_with(hipLaunchAttributeCooperative)}), hipErrorInvalidConfiguration);
  EXPECT_EQ(raw_launch(do_nothing, {cooperative_attribute(), cluster_attribute(3)}), hipSuccess);
  EXPECT_EQ(raw_launch(do_nothing, {}, 1 << 24, 256), hipErrorInvalidConfiguration);
}

TEST_F(seam, the_wait_runs_under_the_launchs_policy) {
  launch(stream, plain.with(sync_policy::yield), do_nothing).wait();
  EXPECT_EQ(host::last_wait_policy(), hipSyncPolicyYield);
  launch(stream, plain, do_nothing).wait();
  EXPECT_EQ(host::last_wait_policy(), hipSyncPolicyAuto);
}

TEST_F(seam, ranges_nest_and_close) {
  host::range_log().clear();
  {
    const scoped_range outer("step");
    const scoped_range inner("part");
  }
  const scoped_range next("next");
  EXPECT_EQ(host::range_log(), (fragments{"step", " part", "next"}));
}

[[noreturn]] void launch_with_ranges() {
  setenv("GANTRY_RANGES", "1", 1);
  for (int i = 0; i < 2; ++i) launch({}, {grid(1), block(1)}, do_nothing).wait();
  std::exit(host::range_log() == fragments{"do_nothing", "do_nothing"} ? 0 : 1);
}

TEST_F(seam, a_launch_is_a_range_on_request) { EXPECT_EXIT(launch_with_ranges(), testing::ExitedWithCode(0), ""); }

TEST_F(seam, each_opt_in_is_made_once_and_when_first_needed) {
  SKIP_UNLESS(device.architecture == "hopper");
  run(plain.with(dynamic_shared(49'152), cluster(8)), fresh<1>);
  EXPECT_EQ(host::opt_in_count(address_of_fresh<1>()), 0);
  for (const int bytes : {49'153, 200'000, 4}) run(plain.with(dynamic_shared(bytes)), fresh<1>);
  EXPECT_EQ(host::opt_in_count(address_of_fresh<1>()), 1);
  for (const int size : {16, 9, 2}) run(plain.with(grid(size), cluster(size)), fresh<1>);
  EXPECT_EQ(host::opt_in_count(address_of_fresh<1>()), 2);
}

__global__ void __launch_bounds__(128, 2) bounded(int* /*counts*/) {}

TEST_F(seam, launch_bounds_are_respected) {
  EXPECT_TRUE(is_refused([&] { run(plain.with(block(256)), bounded); },
                         {"gantry::test::bounded: block = 256", "limit of 128"}));
  EXPECT_EQ(best_block_size(bounded), 128);
}

TEST_F(seam, a_compiled_in_cluster_is_respected) {
  SKIP_UNLESS(device.has_clusters());
  host::declare_traits(address_of_fresh<3>(), {.cluster = dim3(2)});
  EXPECT_EQ(run(plain.with(cluster_scheduling::spread), fresh<3>)[0], 4 * 3);
  EXPECT_TRUE(is_refused([&] { run(plain.with(cluster(4)), fresh<3>); }, {"cluster = 4", "compiled-in cluster of 2"}));
  EXPECT_TRUE(is_refused([&] { run(plain.with(grid(7)), fresh<3>); }, {"use 6 or 8"}));
}

TEST_F(seam, a_missing_image_names_the_architectures) {
  host::declare_traits(address_of_fresh<4>(), {.has_code = false});
  EXPECT_TRUE(is_refused([&] { detail::enqueue(stream, plain, {fresh<4>, "gfx90a, gfx950"}, nullptr); },
                         {"fresh<4>: ", "which is " + device.architecture, "built for gfx90a, gfx950"},
                         errc::no_kernel_image));
}

}  // namespace
}  // namespace gantry::test
