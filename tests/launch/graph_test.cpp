#include <thread>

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
  const auto spoil = [] { check(hipDeviceSynchronize(), "waiting"); };
  EXPECT_TRUE(is_refused([&] { replay.update(stream, spoil); }, {"waiting"}, errc::capture));
  EXPECT_TRUE(is_refused([&] { replay.update(stream, [&] { std::ignore = capture(stream, fork); }); }, {"already"},
                         errc::capture));
  EXPECT_TRUE(is_refused([&] { std::ignore = capture({}, fork); }, {"default stream"}, errc::capture));

  EXPECT_FALSE(stream.is_capturing() || side.is_capturing());
  replay.launch(side).wait();
  EXPECT_EQ(take_counts(), (std::vector{8, 0}));
  EXPECT_EQ(blocks_run(plain), 8);
}

TEST_F(graphs, are_not_spoiled_by_buffers_on_any_thread) {
  const auto use_buffers = [&] { EXPECT_EQ(buffer(std::vector{1, 2}).to_host(), (std::vector{1, 2})); };
  const auto enqueue = [&] {
    counting(0)();
    use_buffers();
    std::thread(use_buffers).join();
    counting(1)();
  };
  capture(stream, enqueue).launch(stream).wait();
  raw_graph(stream, enqueue).replay(stream);
  EXPECT_EQ(take_counts(), (std::vector{16, 16}));
}

TEST_F(graphs, are_not_spoiled_by_a_refused_copy) {
  capture(stream,
          [&] {
            counting(0)();
            EXPECT_TRUE(is_refused([&] { std::ignore = counts.to_host(stream); }, {"being captured"}, errc::capture));
          })
      .launch(stream)
      .wait();
  EXPECT_EQ(take_counts()[0], 8);
}

TEST_F(graphs, keep_a_buffer_that_ended_in_the_capture) {
  const graph replay = capture(stream, [&] {
    const buffer own(std::vector{100});
    launch(stream, plain, count_blocks, own.data());
    check(hipMemcpyAsync(counts.data(), own.data(), sizeof(int), hipMemcpyDeviceToDevice, stream.get()), "copying");
  });
  const buffer newer(std::vector{-1});
  for (const int expected : {108, 116}) {
    replay.launch(stream).wait();
    EXPECT_EQ(take_counts()[0], expected);
  }
  EXPECT_EQ(newer.to_host()[0], -1);
}

TEST_F(graphs, keep_a_loan_across_an_update) {
  const auto through_a_loan = [&](int index) {
    void* loan = nullptr;
    check(hipMallocAsync(&loan, sizeof(int), stream.get()), "borrowing");
    check(hipMemsetAsync(loan, 0, sizeof(int), stream.get()), "clearing");
    launch(stream, plain, count_blocks, static_cast<int*>(loan));
    check(hipMemcpyAsync(counts.data() + index, loan, sizeof(int), hipMemcpyDeviceToDevice, stream.get()), "copying");
    check(hipFreeAsync(loan, stream.get()), "giving back");
  };
  graph replay = capture(stream, [&] { through_a_loan(0); });
  replay.update(stream, [&] { through_a_loan(1); });
  replay.launch(stream).wait();
  EXPECT_EQ(take_counts(), (std::vector{0, 8}));
}

TEST_F(graphs, leave_every_stream_usable_after_a_fork_that_was_not_joined) {
  const auto fork = [&] {
    side.wait_for(stream);
    launch(side, plain, count_blocks, counts.data());
  };
  EXPECT_TRUE(is_refused([&] { std::ignore = capture(stream, fork); }, {"joined"}, errc::capture));
  for (const stream_ref each : {stream_ref(stream), stream_ref(side), stream_ref()})
    launch(each, plain, count_blocks, counts.data()).wait();
  EXPECT_EQ(take_counts()[0], 24);
}

}  // namespace
}  // namespace gantry::test
