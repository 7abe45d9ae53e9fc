#include <limits>
#include <thread>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

using geometry = launch_fixture;

TEST_F(geometry, runs_every_block_of_three_dimensions) { EXPECT_EQ(blocks_run({grid(3, 4, 5), block(4, 2, 3)}), 60); }

TEST_F(geometry, takes_dim3) { EXPECT_EQ(blocks_run({grid(dim3(3, 2)), block(dim3(8, 8))}), 6); }

TEST_F(geometry, needs_a_grid_and_a_block) {
  EXPECT_TRUE(refuses(config(block(32)), {"has no grid", "gantry::grid("}));
  EXPECT_TRUE(refuses(config(grid(1)), {"has no block", "gantry::block("}));
}

TEST_F(geometry, refuses_a_block_that_is_too_large) {
  EXPECT_EQ(blocks_run(plain.with(block(1024))), 8);
  EXPECT_TRUE(refuses(plain.with(block(1500)), {"block = 1500", "limit of 1024"}));
  EXPECT_TRUE(refuses(plain.with(block(2048)), {"block = 2048", "limit of 1024"}));
  EXPECT_TRUE(refuses(plain.with(block(32, 32, 2)), {"block = 32x32x2 (2048 threads)", "limit of 1024"}));
  EXPECT_TRUE(refuses(plain.with(block(1LL << 32, 1LL << 32)), {"block = 4294967296x4294967296"}));
}

TEST_F(geometry, refuses_a_block_that_is_too_deep) {
  SKIP_UNLESS(device.max_block[2] == 64);
  EXPECT_TRUE(refuses(plain.with(block(1, 1, 65)), {"block.z = 65", "limit of 64"}));
}

TEST_F(geometry, refuses_what_is_empty) {
  EXPECT_TRUE(refuses(plain.with(grid(0)), {"grid.x = 0"}));
  EXPECT_TRUE(refuses(plain.with(grid(1, 1, 0)), {"grid.z = 0"}));
  EXPECT_TRUE(refuses(plain.with(block(32, 0)), {"block.y = 0"}));
}

TEST_F(geometry, refuses_a_grid_that_is_too_tall) {
  EXPECT_EQ(blocks_run({grid(1, 65535), block(1)}), 65535);
  EXPECT_TRUE(refuses(plain.with(grid(1, 65536)), {"grid.y = 65536", "limit of 65535"}));
}

TEST_F(geometry, never_narrows) {
  EXPECT_TRUE(refuses(plain.with(grid(-1)), {"grid.x = -1"}));
  EXPECT_TRUE(refuses(plain.with(grid((1LL << 32) + 1)), {"grid.x = 4294967297", "limit of 2147483647"}));
  EXPECT_TRUE(refuses(plain.with(block((1LL << 32) + 32)), {"block = 4294967328"}));
  EXPECT_TRUE(refuses(plain.with(cluster((1LL << 32) + 1)), {"cluster = 4294967297"},
                      device.has_clusters() ? errc::invalid_argument : errc::unsupported));
}

TEST_F(geometry, refuses_a_thread_count_that_would_wrap) {
  const config huge(grid(1 << 24), block(256));
  if (device.max_threads_per_dimension > std::numeric_limits<std::uint32_t>::max()) {
    EXPECT_EQ(prepare(huge, count_blocks).report().geometry, "grid 16777216, block 256");
  } else {
    EXPECT_TRUE(refuses(huge, {"grid.x = 16777216", "4294967296 threads", "limit of 4294967295"}));
  }
}

using clusters = launch_fixture;

TEST_F(clusters, of_one_block_run_everywhere) {
  EXPECT_EQ(run(plain.with(cluster(1), strict()), count_clusters)[0], 8);
}

TEST_F(clusters, are_refused_where_there_are_none) {
  SKIP_UNLESS(!device.has_clusters());
  EXPECT_TRUE(refuses(plain.with(cluster(2)), {"cluster = 2", device.name}, errc::unsupported));
  EXPECT_TRUE(refuses(plain.with(cooperative(), cluster(2)), {"cluster = 2"}, errc::unsupported));
}

TEST_F(clusters, group_the_blocks) {
  SKIP_UNLESS(device.has_clusters());
  EXPECT_EQ(run(plain.with(cluster(2)), count_clusters)[0], 4);
  EXPECT_EQ(run(plain.with(cluster(8)), count_clusters)[0], 1);
  EXPECT_EQ(run(plain.with(grid(15), cluster(3)), count_clusters)[0], 5);
  EXPECT_EQ(run(plain.with(grid(4, 4, 2), cluster(2, 1, 2)), count_clusters)[0], 8);
}

TEST_F(clusters, past_the_portable_size_are_opted_in_to) {
  SKIP_UNLESS(device.max_cluster_size == 16);
  EXPECT_EQ(run({grid(32), block(1024), cluster(16)}, count_clusters)[0], 2);
  EXPECT_TRUE(refuses(plain.with(grid(32), cluster(32)), {"cluster = 32", "limit of 16"}));
  EXPECT_TRUE(refuses(plain.with(grid(8, 8), cluster(8, 4)), {"cluster = 8x4 (32 blocks)", "limit of 16"}));
}

TEST_F(clusters, must_divide_the_grid) {
  SKIP_UNLESS(device.has_clusters());
  EXPECT_STREQ(try_launch(stream, plain.with(grid(7), cluster(2)), count_blocks, nullptr).error().what(),
               "count_blocks: grid.x = 7 is not a multiple of cluster.x = 2; use 6 or 8");
  EXPECT_TRUE(refuses(plain.with(grid(16), cluster(3)), {"grid.x = 16", "cluster.x = 3", "use 15 or 18"}));
  EXPECT_TRUE(refuses(plain.with(cluster(1, 2)), {"grid.y = 1", "cluster.y = 2; use 2"}));
}

TEST_F(clusters, must_not_be_empty) { EXPECT_TRUE(refuses(plain.with(cluster(0)), {"cluster.x = 0"})); }

using cooperation = launch_fixture;

TEST_F(cooperation, passes_a_barrier_at_the_limit_and_is_refused_past_it) {
  for (const config& shape : {config(block(256)), config(block(64), dynamic_shared(20'000))}) {
    const auto limit = static_cast<int>(max_cooperative_grid(shape, meet_at_grid_barrier));
    EXPECT_EQ(run(shape.with(grid(limit), cooperative()), meet_at_grid_barrier), (std::vector{limit, limit}));
    EXPECT_TRUE(
        is_refused([&] { run(shape.with(grid(limit + 1), cooperative()), meet_at_grid_barrier); },
                   {"meet_at_grid_barrier: grid = " + std::to_string(limit + 1), "limit of " + std::to_string(limit)}));
    EXPECT_EQ(take_counts()[0], 0);
  }
}

TEST_F(cooperation, off_is_a_plain_launch) {
  EXPECT_EQ(blocks_run({grid(20'000), block(1), cooperative(false)}), 20'000);
}

TEST_F(cooperation, and_a_hint_behave_alike_in_either_order) {
  const config first(grid(4), block(32), cooperative(), priority::highest());
  const config second(priority::highest(), cooperative(), block(32), grid(4));
  EXPECT_EQ(run(first, meet_at_grid_barrier), (std::vector{4, 4}));
  EXPECT_EQ(run(second, meet_at_grid_barrier), (std::vector{4, 4}));
  EXPECT_EQ(testing::PrintToString(prepare(first, meet_at_grid_barrier).report()),
            testing::PrintToString(prepare(second, meet_at_grid_barrier).report()));
}

TEST_F(cooperation, combines_with_clusters) {
  SKIP_UNLESS(device.has_clusters());
  const config shape(block(512), cluster(4), cooperative());
  const auto limit = static_cast<int>(max_cooperative_grid(shape, meet_at_grid_barrier));
  EXPECT_EQ(run(shape.with(grid(limit)), meet_at_grid_barrier), (std::vector{limit, limit}));
  EXPECT_EQ(run(shape.with(grid(8)), count_clusters)[0], 2);
  EXPECT_TRUE(is_refused([&] { run(shape.with(grid(limit + 4)), meet_at_grid_barrier); }, {"cooperative"}));
}

using shared_memory_size = launch_fixture;

TEST_F(shared_memory_size, may_pass_48_kib) {
  for (const std::int64_t bytes : {std::int64_t{49'153}, std::int64_t{65'536}, device.max_shared_bytes - 1024}) {
    EXPECT_EQ(run(plain.with(dynamic_shared(bytes)), use_dynamic_shared, bytes)[0], 8);
  }
  EXPECT_EQ(blocks_run(plain.with(dynamic_shared(device.max_shared_bytes))), 8);
}

TEST_F(shared_memory_size, counts_the_static_part) {
  const std::int64_t room = device.max_shared_bytes - static_shared_bytes;
  EXPECT_EQ(run(plain.with(dynamic_shared(48'000)), use_both_kinds_of_shared, 48'000)[0], 8);
  EXPECT_TRUE(is_refused([&] { run(plain.with(dynamic_shared(room + 1)), use_both_kinds_of_shared, 0); },
                         {"use_both_kinds_of_shared: dynamic_shared = " + std::to_string(room + 1), " static",
                          "limit of " + std::to_string(device.max_shared_bytes)}));
}

TEST_F(shared_memory_size, is_refused_out_of_range) {
  EXPECT_TRUE(refuses(plain.with(dynamic_shared(-1)), {"dynamic_shared = -1"}));
  EXPECT_TRUE(refuses(plain.with(dynamic_shared(INT64_MAX)), {"dynamic_shared = 9223372036854775807"}));
}

TEST_F(shared_memory_size, of_one_thread_never_fails_another) {
  constexpr int launches = 100;
  const auto keep_launching = [&](int bytes) {
    const gantry::stream own;
    for (int i = 0; i < launches; ++i) {
      EXPECT_TRUE(try_launch(own, {grid(1), block(32), dynamic_shared(bytes)}, use_dynamic_shared, counts.data(), 4));
    }
    own.wait();
  };
  std::thread small(keep_launching, 4), large(keep_launching, 65'536);
  small.join();
  large.join();
  EXPECT_EQ(take_counts()[0], 2 * launches);
}

}  // namespace
}  // namespace gantry::test
