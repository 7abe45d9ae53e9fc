#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

using capturing = launch_fixture;

TEST_F(capturing, replays_a_launch_with_its_attributes) {
  const int size = device.capture_keeps_attributes ? device.max_cluster_size : 1;
  const config options(grid(32), block(32), cluster(size), priority::highest(), access_window(counts.span()),
                       sync_policy::blocking);
  const raw_graph graph(stream, [&] { launch(stream.get(), options, count_clusters, counts.data()); });
  EXPECT_EQ(take_counts()[0], 0);
  graph.replay(stream);
  graph.replay(stream);
  EXPECT_EQ(take_counts()[0], 2 * 32 / size);
}

TEST_F(capturing, keeps_cooperative_or_refuses_it) {
  const auto enqueue = [&] { launch(stream, plain.with(cooperative()), meet_at_grid_barrier, counts.data()); };
  if (device.capture_keeps_attributes) {
    raw_graph(stream, enqueue).replay(stream);
    EXPECT_EQ(take_counts(), (std::vector{8, 8}));
  } else {
    const raw_graph graph(stream,
                          [&] { EXPECT_TRUE(is_refused(enqueue, {"cooperative", "silently lost"}, errc::capture)); });
  }
}

TEST_F(capturing, survives_refused_waits_and_launches) {
  const raw_graph graph(stream, [&] {
    const launch_handle handle = launch(stream, plain.with(sync_policy::spin), count_blocks, counts.data());
    EXPECT_TRUE(stream.is_capturing());
    EXPECT_TRUE(is_refused([&] { handle.wait(); }, {"count_blocks: wait()", "captured"}, errc::capture));
    EXPECT_TRUE(is_refused([&] { stream.wait(); }, {"captured"}, errc::capture));
    EXPECT_TRUE(is_refused([&] { std::ignore = counts.to_host(stream); }, {"captured"}, errc::capture));
    EXPECT_FALSE(try_launch(stream, plain.with(block(0)), count_blocks, counts.data()));
  });
  graph.replay(stream);
  EXPECT_EQ(take_counts()[0], 8);
}

}  // namespace
}  // namespace gantry::test
