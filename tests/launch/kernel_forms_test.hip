// Declared kernels and lambdas, and the options that record an event or prefer a cluster.
#include <atomic>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

using kernel_forms = launch_fixture;

constexpr declared_kernel fill_shared(use_dynamic_shared, block(64), dynamic_shared(1024), priority::highest());

void add_by_lambdas(stream_ref stream, int* counts) {
  launch(stream, {grid(2), block(3)}, [=] __device__ { atomicAdd(counts, 1); });
  try_launch(stream, {grid(1), block(1)}, [] __device__(int* to, int amount) { *to += amount; }, counts + 1, 7).wait();
}

__global__ void write_late(int* counts) {
  allow_next_launch();
  for (const long long start = clock64(); clock64() - start < 1'000'000;) {
  }
  counts[0] = 5;
}

__global__ void read_after_waiting(int* counts) {
  wait_for_previous_launch();
  counts[1] = counts[0];
}

TEST_F(kernel_forms, a_lambda_takes_captures_and_arguments) {
  add_by_lambdas(stream, counts.data());
  EXPECT_EQ(take_counts(), (std::vector{6, 7}));
}

TEST_F(kernel_forms, a_declared_kernel_needs_only_its_grid) {
  launch(stream, grid(3), fill_shared, counts.data(), 1024);
  launch(stream, {grid(1), block(64), dynamic_shared(2048)}, fill_shared, counts.data(), 2048);
  const auto prepared = prepare({grid(2), priority(0)}, fill_shared);
  prepared(stream, counts.data(), 1024).wait();
  EXPECT_EQ(take_counts()[0], 6);
  EXPECT_EQ(prepared.report().find("priority")->value, "0");
  EXPECT_EQ(best_block_size(fill_shared), 64);
  EXPECT_EQ(max_cooperative_grid({}, fill_shared), max_cooperative_grid(fill_shared.options(), use_dynamic_shared));
  EXPECT_EQ(tune(stream, {.candidates = {{grid(1), block(32)}, grid(1)}, .repeats = 1}, fill_shared, counts.data(), 8)
                .best.get<block>()
                .has_value(),
            false);
}

TEST_F(kernel_forms, a_declared_kernel_refuses_a_conflict) {
  const auto refuses = [&](const config& options, const declared_kernel<int*>& kernel, const fragments& wanted) {
    return is_refused([&] { launch(stream, options.with(grid(4)), kernel, counts.data()); }, wanted);
  };
  const declared_kernel strictly(count_blocks, block(32), cluster(1), dynamic_shared(64), cooperative());
  EXPECT_TRUE(
      refuses(config(block(16, 2)), strictly, {"count_blocks: block = 16x2 conflicts", "declared block of 32"}));
  EXPECT_TRUE(refuses(config(cluster(2)), strictly, {"cluster = 2 conflicts"}));
  EXPECT_TRUE(refuses(config(dynamic_shared(63)), strictly, {"less than the 64 bytes"}));
  EXPECT_TRUE(refuses(config(cooperative(false)), strictly, {"cooperative is off"}));
  EXPECT_TRUE(is_refused([&] { std::ignore = prepare(grid(4), strictly).with(config(block(64))); }, {"conflicts"}));
  EXPECT_EQ(take_counts()[0], 0);
}

TEST_F(kernel_forms, a_programmatic_event_orders_another_stream) {
  const gantry::stream other;
  const config one(grid(1), block(1));
  for (const event_timing timing : {event_timing::off, event_timing::on}) {
    const event ready(timing);
    const auto first = prepare(one.with(programmatic_event(ready)), write_late);
    const auto enqueue = [&] {
      first(stream, counts.data());
      other.wait_for(ready);
      launch(other, one, read_after_waiting, counts.data());
      stream.wait_for(other);
    };
    enqueue();
    EXPECT_EQ(take_counts(), (std::vector{5, 5}));
    capture(stream, enqueue).launch(stream).wait();
    EXPECT_EQ(take_counts(), (std::vector{5, 5}));
    EXPECT_EQ(first.report().find("programmatic_event")->outcome,
              device.has_dependent_launch && timing == event_timing::off ? outcome::applied : outcome::dropped);
  }
}

TEST_F(kernel_forms, a_completion_event_is_not_reached_before_its_kernel_starts) {
  const pinned_buffer gate(std::vector{0});
  const event started(event_timing::off);
  const auto kernel = prepare(plain.with(completion_event(started)), count_blocks);
  stream.wait_for_value(gate.data(), 1);
  kernel(stream, counts.data());
  EXPECT_FALSE(started.is_reached());
  std::atomic_ref(gate[0]).store(1);
  started.wait();
  EXPECT_EQ(take_counts()[0], 8);
  EXPECT_EQ(kernel.report().find("completion_event")->outcome,
            device.has_completion_event ? outcome::applied : outcome::dropped);
}

TEST_F(kernel_forms, a_bad_event_is_refused) {
  EXPECT_TRUE(refuses(plain.with(completion_event(event_ref(nullptr))), {"completion_event is null"}));
  const event timed;
  EXPECT_TRUE(refuses(plain.with(programmatic_event(timed), strict()),
                      {"programmatic_event", "recorded after the kernel"}, errc::unsupported));
  SKIP_UNLESS(device_count() > 1);
  const event far = (scoped_device(1), event());
  EXPECT_TRUE(refuses(plain.with(completion_event(far)), {"an event of device 1"}, errc::wrong_device));
}

TEST_F(kernel_forms, a_preferred_cluster_is_checked_even_where_it_is_dropped) {
  const config preferring = plain.with(cluster(device.has_clusters() ? 2 : 1), preferred_cluster(4));
  EXPECT_EQ(blocks_run(preferring), 8);
  EXPECT_EQ(prepare(preferring, count_blocks).report().find("preferred_cluster")->outcome,
            device.has_preferred_cluster ? outcome::applied : outcome::dropped);
  EXPECT_TRUE(refuses(preferring.with(preferred_cluster(3)), {"preferred_cluster = 3", "divide grid = 8"}));
  EXPECT_TRUE(refuses(preferring.with(preferred_cluster(0)), {"preferred_cluster.x = 0"}));
  EXPECT_TRUE(refuses(preferring.with(grid(32), preferred_cluster(32)), {"limit of 16"}));
}

}  // namespace
}  // namespace gantry::test
