// A program of its own, since it replaces operator new.
#include "tests/launch/fixture.hpp"
#include "tests/support/counted_new.hpp"

namespace gantry::test {
namespace {

using allocation = launch_fixture;

TEST_F(allocation, is_seen_by_this_test) {
  const std::size_t before = allocations_on_this_thread();
  EXPECT_FALSE(try_launch(stream, plain.with(grid(0)), count_blocks, counts.data()));
  EXPECT_GT(allocations_on_this_thread(), before);
}

TEST_F(allocation, ends_with_a_kernels_first_launch) {
  SKIP_UNLESS(!is_amds_runtime());  // It allocates at each launch.
  launch(stream, plain, count_blocks, counts.data()).wait();

  const std::size_t before = allocations_on_this_thread();
  for (int i = 0; i < 50; ++i) {  // The opt-ins are made in here.
    const config everything(grid(device.max_cluster_size), block(32), cluster(device.max_cluster_size), cooperative(),
                            dynamic_shared(49'153), priority(-100), cluster_scheduling::spread, mem_sync_domain::remote,
                            mem_sync_domain_map(0, 2), access_window(counts.span()), dependent_launch(),
                            shared_carveout(100), sync_policy::blocking);
    launch(stream, everything, count_blocks, counts.data());
    try_launch(stream.get(), everything.with(priority::lowest()), count_blocks, counts.data()).wait();
    prepare(everything, count_blocks)(stream, counts.data()).wait();
  }
  EXPECT_EQ(allocations_on_this_thread(), before);
  EXPECT_EQ(take_counts()[0], 8 + 150 * device.max_cluster_size);
}

}  // namespace
}  // namespace gantry::test
