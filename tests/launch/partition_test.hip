#include <set>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

__global__ void note_multiprocessor(int* ids) { ids[blockIdx.x] = multiprocessor_id(); }

class partitions : public launch_fixture {
 protected:
  const std::pair<partition, partition> parts = split_device(1);
  const gantry::stream small{parts.first}, rest{parts.second};

  /// The multiprocessors on which a large grid runs, when `run` calls its argument with a stream.
  template <class Run>
  [[nodiscard]] std::set<int> used_by(Run run) const {
    const buffer ids(std::vector(device.is_emulated ? 16 : 4096, -1));
    run([&](stream_ref on) { launch(on, {grid(std::ssize(ids)), block(64)}, note_multiprocessor, ids.data()); });
    const std::vector<int> found = ids.to_host();
    return {found.begin(), found.end()};
  }

  [[nodiscard]] std::set<int> used_on(stream_ref on) const {
    return used_by([&](const auto& enqueue) { enqueue(on); });
  }
};

TEST_F(partitions, divide_all_the_multiprocessors_and_round_up) {
  for (const int wanted : {1, device.multiprocessors / 2}) {
    const auto [first, second] = split_device(wanted);
    EXPECT_GE(first.multiprocessor_count(), wanted);
    EXPECT_EQ(first.multiprocessor_count() + second.multiprocessor_count(), device.multiprocessors);
    EXPECT_EQ(first.report().find("multiprocessors")->outcome,
              first.multiprocessor_count() == wanted ? outcome::applied : outcome::clamped);
  }
}

TEST_F(partitions, keep_their_streams_apart) {
  const std::set<int> few = used_on(small), others = used_on(rest.get());
  EXPECT_LE(std::ssize(few), parts.first.multiprocessor_count());
  EXPECT_FALSE(few.contains(-1) || others.contains(-1));
  for (const int id : few) EXPECT_FALSE(others.contains(id)) << id;
}

TEST_F(partitions, hold_graphs_loops_and_task_graphs) {
  const std::set<int> few = used_on(small);
  const buffer flag(std::vector{1});
  EXPECT_EQ(few, used_by([&](const auto& enqueue) { capture(small, [&] { enqueue(small); }).launch(small).wait(); }));
  EXPECT_EQ(few, used_by([&](const auto& enqueue) { run_if(small, flag.data(), enqueue); }));
  EXPECT_EQ(few, used_by([&](const auto& enqueue) {
              task_graph tasks;
              tasks.add("note", writes(), enqueue);
              tasks.launch(rest).wait();
              tasks.launch(small).wait();
            }));
}

TEST_F(partitions, refuse_a_graph_of_other_multiprocessors) {
  const graph whole = capture(stream, [&] { launch(stream, plain, count_blocks, counts.data()); });
  EXPECT_TRUE(is_refused([&] { whole.launch(small); }, {"captured for another partition"}, errc::wrong_device));
  EXPECT_EQ(take_counts()[0], 0);
}

TEST_F(partitions, bound_a_cooperative_grid) {
  const config threads(block(device.is_emulated ? 512 : 256), cooperative());
  const std::int64_t whole = max_cooperative_grid(threads, meet_at_grid_barrier),
                     most = max_cooperative_grid(small, threads, meet_at_grid_barrier);
  EXPECT_EQ(most * device.multiprocessors, whole * parts.first.multiprocessor_count());

  const auto too_large = prepare(threads.with(grid(most + 1)), meet_at_grid_barrier);
  EXPECT_TRUE(is_refused([&] { too_large(small.get(), counts.data()); },
                         {"meet_at_grid_barrier: grid", "in the stream's partition"}));
  launch(small, threads.with(grid(most)), meet_at_grid_barrier, counts.data()).wait();
  EXPECT_EQ(take_counts(), std::vector(2, static_cast<int>(most)));
}

TEST_F(partitions, bound_a_cluster) {
  SKIP_UNLESS(device.max_cluster_size == 16);
  const gantry::stream scattered(split_device(device.multiprocessors - (device.is_emulated ? 1 : 12)).second);
  for (const stream_ref on : {stream_ref(small), stream_ref(scattered)}) {
    const int most = max_cluster_size(on, plain, count_blocks);
    ASSERT_LT(most, 16);
    launch(on, {grid(2 * most), block(32), cluster(most)}, count_blocks, counts.data()).wait();
    EXPECT_TRUE(
        is_refused([&] { launch(on, {grid(2 * most), block(32), cluster(2 * most)}, count_blocks, counts.data()); },
                   {"cluster", "in the stream's partition"}));
    EXPECT_EQ(take_counts()[0], 2 * most);
  }
}

TEST_F(partitions, are_what_their_scope_shows) {
  {
    const scoped_partition within(parts.first);
    EXPECT_EQ(capabilities().multiprocessors, parts.first.multiprocessor_count());
    {
      const scoped_partition whole(stream);
      EXPECT_EQ(&capabilities(), &device);
    }
    EXPECT_EQ(max_cooperative_grid(plain, count_blocks), max_cooperative_grid(small, plain, count_blocks));
  }
  EXPECT_EQ(&capabilities(), &device);
}

TEST_F(partitions, name_what_is_wrong) {
  for (const std::int64_t wanted : {std::int64_t{0}, std::int64_t{-1}, std::int64_t{device.multiprocessors}, INT64_MAX})
    EXPECT_TRUE(is_refused([&] { std::ignore = split_device(wanted); },
                           {"multiprocessors = " + std::to_string(wanted), "use 1 to"}));
  if (device_count() > 1) {
    const scoped_device far(1);
    EXPECT_TRUE(is_refused([&] { gantry::stream{parts.first}; }, {"the partition is of device 0"}, errc::wrong_device));
  }
  EXPECT_EQ(blocks_run(plain), 8);
}

}  // namespace
}  // namespace gantry::test
