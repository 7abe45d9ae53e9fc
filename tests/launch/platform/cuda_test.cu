// What only CUDA can show: traits that are compiled into a kernel, and the attributes of a captured node.
#include "platform/services.hpp"
#include "tests/launch/fixture.hpp"
#include "tests/launch/platform/every_attribute.hpp"

// After ours, whose macros it must bear.
#include <cooperative_groups.h>

__global__ void built_for_another_gpu();

namespace gantry::test {
namespace {

using cuda_platform = launch_fixture;

__global__ void __launch_bounds__(128) bounded() {}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
__cluster_dims__(2, 1, 1)
#endif
    __global__ void in_pairs(int* count) {
  if (threadIdx.x == 0 && this_cluster().block_rank() == 0) atomicAdd(count, 1);
}

/// Counts the arrivals, and then the times that a barrier let a thread see too few or too many.
__global__ void meet_both_ways(int* counts, int rounds) {
  for (int round = 1; round <= rounds; ++round) {
    atomicAdd(counts, 1);
    this_grid().sync();
    if (counts[0] != round * this_grid().thread_count()) atomicAdd(counts + 1, 1);
    round % 3 == 0 ? cooperative_groups::this_grid().sync() : this_grid().sync();
  }
}

cudaLaunchAttributeValue attribute_of_the_node(const raw_graph& graph, cudaLaunchAttributeID id) {
  cudaGraphNode_t node = nullptr;
  std::size_t count = 1;
  cudaLaunchAttributeValue value{};
  EXPECT_EQ(cudaGraphGetNodes(graph.get(), &node, &count), cudaSuccess);
  EXPECT_EQ(cudaGraphKernelNodeGetAttribute(node, id, &value), cudaSuccess);
  return value;
}

TEST_F(cuda_platform, respects_launch_bounds) {
  EXPECT_TRUE(
      is_refused([&] { launch(stream, plain.with(block(256)), bounded); }, {"bounded: block = 256", "limit of 128"}));
  EXPECT_EQ(best_block_size(bounded), 128);
}

TEST_F(cuda_platform, respects_a_compiled_in_cluster) {
  SKIP_UNLESS(device.has_clusters());
  EXPECT_EQ(run(plain, in_pairs)[0], 4);
  EXPECT_EQ(run(plain.with(cluster(2), cluster_scheduling::spread), in_pairs)[0], 4);
  EXPECT_TRUE(is_refused([&] { run(plain.with(cluster(4)), in_pairs); }, {"cluster = 4", "compiled-in cluster of 2"}));
  EXPECT_TRUE(is_refused([&] { run(plain.with(grid(7)), in_pairs); }, {"use 6 or 8"}));
}

TEST_F(cuda_platform, shares_the_grids_barrier_with_cooperative_groups) {
  const int rounds = 100;
  for (const int rows : {1, device.multiprocessors}) {
    launch(stream, {grid(1, rows, rows > 1 ? 2 : 1), block(16, 4), cooperative()}, meet_both_ways, counts.data(),
           rounds);
    const std::vector<int> seen = take_counts();
    EXPECT_EQ(seen[0], rounds * 64 * (rows > 1 ? 2 * rows : 1));
    EXPECT_EQ(seen[1], 0);
  }
}

TEST_F(cuda_platform, names_the_architectures_of_a_missing_image) {
  SKIP_UNLESS(device.architecture != "sm_75");
  const detail::kernel_ref kernel(built_for_another_gpu, "75-real");
  EXPECT_TRUE(is_refused([&] { detail::enqueue(stream, plain, kernel, nullptr); },
                         {device.architecture, "built for 75-real"}, errc::no_kernel_image));
  EXPECT_EQ(blocks_run(plain), 8);
}

TEST_F(cuda_platform, every_attribute_reaches_a_captured_node) {
  SKIP_UNLESS(device.has_clusters());
  const raw_graph graph(stream, [&] { launch(stream, every_attribute(counts.data()), do_nothing); });
  expect_every_attribute(counts.data(), [&](cudaLaunchAttributeID id) { return attribute_of_the_node(graph, id); });
}

TEST_F(cuda_platform, kernels_that_gantry_did_not_launch_inherit_a_streams_defaults) {
  SKIP_UNLESS(device.has_clusters());
  const scoped_stream_defaults defaults(stream,
                                        {priority::highest(), mem_sync_domain::remote, access_window(counts.span())});
  const raw_graph graph(stream, [&] {
    EXPECT_EQ(cudaLaunchKernel(reinterpret_cast<const void*>(bounded), 1, 1, nullptr, 0, stream.get()), cudaSuccess);
  });
  EXPECT_EQ(attribute_of_the_node(graph, cudaLaunchAttributePriority).priority, device.highest_priority);
  EXPECT_EQ(attribute_of_the_node(graph, cudaLaunchAttributeMemSyncDomain).memSyncDomain,
            cudaLaunchMemSyncDomainRemote);
  EXPECT_EQ(attribute_of_the_node(graph, cudaLaunchAttributeAccessPolicyWindow).accessPolicyWindow.base_ptr,
            counts.data());
}

__global__ void count_slowly(int* count) {
  for (const long long start = clock64(); clock64() - start < 20'000;) {
  }
  if (threadIdx.x == 0) atomicAdd(count, 1);
}

__global__ void note_progress(volatile int* counts) { counts[1] = counts[0]; }

TEST_F(cuda_platform, a_replayed_node_keeps_its_priority) {
  const gantry::stream background;
  const int job_blocks = 8000 * device.multiprocessors;
  const auto progress_seen_at = [&](priority level) {
    const graph urgent =
        capture(stream, [&] { launch(stream, {grid(32), block(1024), level}, note_progress, counts.data()); });
    urgent.launch(stream).wait();
    launch(background, {grid(job_blocks), block(256)}, count_slowly, counts.data());
    urgent.launch(stream);
    return take_counts()[1];
  };
  EXPECT_LT(progress_seen_at(priority::highest()), job_blocks / 2);
  EXPECT_GT(progress_seen_at(priority::lowest()), job_blocks / 2);
}

TEST_F(cuda_platform, finds_a_streams_device_without_spoiling_a_capture) {
  int ordinal = -1;
  const raw_graph graph(stream, [&] { EXPECT_EQ(detail::platform::device_of(stream.get(), ordinal), cudaSuccess); });
  EXPECT_EQ(ordinal, current_device());
}

}  // namespace
}  // namespace gantry::test
