#include <memory>
#include <numeric>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

using launching = launch_fixture;

TEST_F(launching, converts_arguments_as_a_call_does) {
  const buffer<received> out(1);
  const config one(grid(1), block(1));
  launch(stream, one, receive, out.data(), 'x', -7, 2, counts.data());
  received got = out.to_host()[0];
  EXPECT_EQ(std::tie(got.letter, got.wide, got.real), std::tuple('x', -7, 2.0));
  EXPECT_EQ(got.pointer, counts.data());

  prepare(one, receive)(stream, out.data(), 'y', std::size_t{1} << 40, 0.5f, nullptr);
  got = out.to_host()[0];
  EXPECT_EQ(std::tie(got.letter, got.wide, got.real), std::tuple('y', std::int64_t{1} << 40, 0.5));
  EXPECT_EQ(got.pointer, nullptr);
}

TEST_F(launching, takes_no_arguments_or_large_ones) {
  EXPECT_TRUE(try_launch(stream, plain, do_nothing));
  large_argument large{};
  std::iota(std::begin(large.values), std::end(large.values), 1);
  EXPECT_EQ(run({grid(1), block(1)}, sum_large_argument, large)[0], 900 * 901 / 2);
}

TEST_F(launching, refuses_a_null_kernel) {
  void (*const missing)() = nullptr;
  EXPECT_TRUE(is_refused([&] { launch(stream, plain, missing); }, {"null"}));
}

TEST_F(launching, does_not_wait_for_the_device) {
  const buffer<int> flag(std::vector{0});
  const gantry::stream other(priority::highest());  // On AMD, this keeps it out of the queue that spins.
  // Each kernel runs once first: a runtime that loads code lazily may wait while it does.
  launch(other, {grid(1), block(1)}, count_blocks, counts.data()).wait();

  const launch_handle blocked = launch(stream, {grid(1), block(1)}, wait_for_flag, flag.data());
  launch(stream, plain.with(sync_policy::blocking), count_blocks, counts.data());
  EXPECT_FALSE(stream.is_idle());
  launch(other, {grid(1), block(1)}, count_blocks, flag.data());
  blocked.wait();
  EXPECT_TRUE(stream.is_idle());
  EXPECT_EQ(take_counts()[0], 9);
}

TEST_F(launching, is_not_blamed_for_an_earlier_failure) {
  void* memory = nullptr;
  ASSERT_EQ(hipMalloc(&memory, std::size_t{1} << 50), hipErrorOutOfMemory);
  EXPECT_EQ(blocks_run(plain), 8);
  static_cast<void>(hipGetLastError());
}

TEST_F(launching, returns_its_error_when_asked_to) {
  const launch_result refused = try_launch(stream, plain.with(grid(0)), count_blocks, counts.data());
  EXPECT_FALSE(refused.has_value());
  EXPECT_EQ(refused.error().native_code(), hipSuccess);
  EXPECT_FALSE(refused.error().is_fatal());
  EXPECT_TRUE(is_refused([&] { refused.wait(); }, {"grid.x = 0"}));

  try_launch(stream, plain, count_blocks, counts.data()).wait();
  EXPECT_EQ(take_counts()[0], 8);
}

using configs = launch_fixture;

TEST_F(configs, own_their_storage) {
  const int size = device.has_clusters() ? 2 : 1;
  auto original = std::make_unique<config>(grid(8), block(32), cluster(size), priority::highest());
  const config copied = *original;
  const config moved = std::move(*original);  // NOLINT(performance-move-const-arg)
  auto step = std::make_unique<prepared_launch<int*>>(prepare(*original, count_clusters));
  const auto copied_step = *step;
  original.reset();
  step.reset();

  EXPECT_EQ(run(copied, count_clusters)[0], 8 / size);
  EXPECT_EQ(run(moved, count_clusters)[0], 8 / size);
  copied_step(stream, counts.data());
  EXPECT_EQ(take_counts()[0], 8 / size);
  EXPECT_EQ(copied_step.report().entries.size(), 2u);
}

TEST_F(configs, keep_one_entry_when_an_option_is_replaced) {
  const config first = plain.with(shared_carveout(10));
  const launch_report report = prepare(first.with(shared_carveout(20), grid(3)), count_blocks).report();
  ASSERT_EQ(report.entries.size(), 1u);
  EXPECT_EQ(report.entries[0].value, "20");
  EXPECT_EQ(report.geometry, "grid 3, block 32");
  EXPECT_EQ(prepare(first, count_blocks).report().entries[0].value, "10");
}

TEST_F(configs, take_options_that_are_chosen_at_run_time) {
  const std::optional<grid> none, five(5);
  EXPECT_EQ(blocks_run({five, block(32), std::optional<cluster>()}), 5);
  EXPECT_EQ(blocks_run(plain.with(none)), 8);
  EXPECT_EQ(blocks_run(plain.with(five)), 5);
}

using occupancy = launch_fixture;

TEST_F(occupancy, best_block_size_fills_a_multiprocessor_best) {
  for (const dynamic_shared shared : {dynamic_shared(0), dynamic_shared(60'000)}) {
    const auto resident_threads = [&](int size) {
      return size * max_cooperative_grid({block(size), shared}, count_blocks);
    };
    const int best = best_block_size(count_blocks, shared);
    EXPECT_EQ(best % device.warp_size, 0);
    for (const int other : {64, 192, 512, 1024}) EXPECT_GE(resident_threads(best), resident_threads(other));
    EXPECT_EQ(blocks_run(plain.with(block(best), shared)), 8);
  }
}

TEST_F(occupancy, all_of_the_shared_memory_leaves_one_block_a_multiprocessor) {
  EXPECT_EQ(max_cooperative_grid({block(32), dynamic_shared(device.max_shared_bytes)}, count_blocks),
            device.multiprocessors);
}

TEST_F(occupancy, the_largest_cluster_launches) {
  const int largest = max_cluster_size(config(block(128)), count_clusters);
  EXPECT_EQ(largest, device.max_cluster_size);
  EXPECT_EQ(run({grid(3 * largest), block(128), cluster(largest)}, count_clusters)[0], 3);
}

TEST_F(occupancy, queries_check_their_config) {
  EXPECT_TRUE(
      is_refused([] { std::ignore = max_cooperative_grid(config(block(2000)), count_blocks); }, {"block = 2000"}));
  EXPECT_TRUE(is_refused([] { std::ignore = max_cluster_size(config(), count_blocks); }, {"has no block"}));
}

TEST(covering_grid, rounds_up_to_blocks_and_clusters) {
  EXPECT_EQ(grid_covering(0, 256).x, 0);
  EXPECT_EQ(grid_covering(256, 256).x, 1);
  EXPECT_EQ(grid_covering(257, 256).x, 2);
  EXPECT_EQ(grid_covering(1025, 256, 4).x, 8);
  EXPECT_EQ(grid_covering(INT64_MAX, 2).x, std::int64_t{1} << 62);
}

TEST(covering_grid, refuses_nonsense) {
  EXPECT_TRUE(is_refused([] { std::ignore = grid_covering(-1, 256); }, {"elements = -1"}));
  EXPECT_TRUE(is_refused([] { std::ignore = grid_covering(1, 0); }, {"elements_per_block = 0"}));
  EXPECT_TRUE(is_refused([] { std::ignore = grid_covering(1, 1, 0); }, {"cluster_size = 0"}));
  EXPECT_TRUE(is_refused([] { std::ignore = grid_covering(INT64_MAX, 1, 2); }, {"2^63"}));
}

}  // namespace
}  // namespace gantry::test
