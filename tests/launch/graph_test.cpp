#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

class graphs : public launch_fixture {
 protected:
  const gantry::stream side;

  /// Adds the blocks of `plain` to that count.
  [[nodiscard]] std::function<void()> counting(int index) const {
    return [this, index] { launch(stream, plain, count_blocks, counts.data() + index); };
  }
};

TEST_F(graphs, replay_on_any_stream_of_their_device) {
  graph first = capture(stream, counting(0));
  EXPECT_EQ(take_counts()[0], 0);
  first.launch(stream).wait();
  const graph second = std::move(first);
  second.launch(side).wait();
  EXPECT_EQ(take_counts()[0], 16);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_TRUE(is_refused([&] { first.launch(stream); }, {"moved from"}));

  if (device_count() == 1) return;
  const scoped_device far(1);
  EXPECT_TRUE(is_refused([&] { second.launch({}); }, {"captured on device 0"}, errc::wrong_device));
}

TEST_F(graphs, take_new_arguments_in_place_and_new_work_otherwise) {
  graph replay = capture(stream, counting(0));
  EXPECT_TRUE(replay.update(stream, counting(1)));
  replay.launch(stream).wait();
  EXPECT_EQ(take_counts(), (std::vector{0, 8}));

  EXPECT_FALSE(replay.update(stream, [&] {
    counting(0)();
    counting(1)();
  }));
  replay.launch(stream).wait();
  EXPECT_EQ(take_counts(), (std::vector{8, 8}));
}

TEST_F(graphs, take_new_attributes) {
  SKIP_UNLESS(device.has_clusters() && device.capture_keeps_attributes);
  const auto in_clusters_of = [&](int size) {
    launch(stream, plain.with(cluster(size), priority(-size)), count_clusters, counts.data());
  };
  graph replay = capture(stream, [&] { in_clusters_of(2); });
  for (const int size : {4, 1, 8}) {
    replay.update(stream, [&] { in_clusters_of(size); });
    replay.launch(stream).wait();
    EXPECT_EQ(take_counts()[0], 8 / size);
  }
}

TEST_F(graphs, fork_and_join) {
  const buffer<int> copy(1);
  const auto enqueue = [&] {
    counting(0)();
    side.wait_for(stream);
    launch(side, plain, count_blocks, counts.data());
    stream.wait_for(side);
    check(hipMemcpyAsync(copy.data(), counts.data(), sizeof(int), hipMemcpyDeviceToDevice, stream.get()), "copying");
  };
  enqueue();
  EXPECT_EQ(copy.to_host()[0], 16);
  capture(stream, enqueue).launch(stream).wait();
  EXPECT_EQ(copy.to_host()[0], 32);
}

TEST_F(graphs, leave_the_streams_usable_after_any_failure) {
  graph replay = capture(stream, counting(0));
  const auto fork = [&] {
    side.wait_for(stream);
    launch(side, plain, count_blocks, counts.data() + 1);
  };
  EXPECT_THROW(replay.update(stream,
                             [&] {
                               fork();
                               throw std::logic_error("the caller's");
                             }),
               std::logic_error);
  EXPECT_TRUE(is_refused([&] { replay.update(stream, fork); }, {"joined"}, errc::capture));
  EXPECT_TRUE(is_refused([&] { replay.update(stream, [] { buffer<int>(1); }); }, {"allocating"}, errc::capture));
  EXPECT_TRUE(is_refused([&] { replay.update(stream, [&] { std::ignore = capture(stream, fork); }); }, {"already"},
                         errc::capture));
  EXPECT_TRUE(is_refused([&] { std::ignore = capture({}, fork); }, {"default stream"}, errc::capture));

  EXPECT_FALSE(stream.is_capturing() || side.is_capturing());
  replay.launch(side).wait();
  EXPECT_EQ(take_counts(), (std::vector{8, 0}));
  EXPECT_EQ(blocks_run(plain), 8);
}

}  // namespace
}  // namespace gantry::test
