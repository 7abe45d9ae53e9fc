#include <list>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

template <class Owner>
constexpr bool is_move_only = std::is_nothrow_move_constructible_v<Owner> && std::is_nothrow_move_assignable_v<Owner> &&
                              std::is_nothrow_destructible_v<Owner> && !std::is_copy_constructible_v<Owner>;
static_assert(is_move_only<stream> && is_move_only<event> && is_move_only<buffer<float>>);
static_assert(std::is_trivially_copyable_v<launch_handle> && std::is_trivially_copyable_v<stream_ref>);

using streams = launch_fixture;

TEST_F(streams, have_the_priority_asked_for) {
  EXPECT_LT(device.highest_priority, device.lowest_priority);
  EXPECT_EQ(stream.priority(), 0);
  EXPECT_EQ(gantry::stream(priority::highest()).priority(), device.highest_priority);
  EXPECT_EQ(gantry::stream(priority::lowest()).priority(), device.lowest_priority);
  EXPECT_EQ(gantry::stream(priority(-100)).priority(), device.highest_priority);
}

TEST_F(streams, move) {
  gantry::stream first, second;
  hipStream_t handle = first.get();
  second = std::move(first);
  EXPECT_EQ(second.get(), handle);
  launch(second, plain, count_blocks, counts.data()).wait();
  // NOLINTNEXTLINE(bugprone-use-after-move): it must not turn into the default stream
  EXPECT_TRUE(is_refused([&] { launch(first, plain, count_blocks, counts.data()); }, {"moved from"}));
  EXPECT_EQ(take_counts()[0], 8);
}

TEST_F(streams, of_the_application_are_borrowed) {
  hipStream_t own = nullptr;
  ASSERT_EQ(hipStreamCreateWithFlags(&own, hipStreamNonBlocking), hipSuccess);
  launch(own, plain, count_blocks, counts.data());
  EXPECT_EQ(stream_ref(own).device(), current_device());
  EXPECT_EQ(take_counts()[0], 8);  // The copy waited, though nobody told it of that stream.
  EXPECT_EQ(hipStreamDestroy(own), hipSuccess);
}

using events = launch_fixture;

TEST_F(events, order_one_stream_after_another) {
  // On AMD, only a priority of its own keeps the releaser out of the hardware queue in which the flag is awaited.
  const gantry::stream follower, releaser(priority::highest());
  const buffer<int> flag(std::vector{0});
  const event reached(event_timing::off);
  ASSERT_EQ(blocks_run(plain), 8);

  launch(stream, {grid(1), block(1)}, wait_for_flag, flag.data());
  reached.record(stream);
  follower.wait_for(reached);
  launch(follower, plain, count_blocks, counts.data());
  EXPECT_FALSE(reached.is_reached());
  EXPECT_EQ(counts.to_host(releaser)[0], 0);

  launch(releaser, {grid(1), block(1)}, count_blocks, flag.data());
  EXPECT_EQ(counts.to_host(follower)[0], 8);
  EXPECT_TRUE(reached.is_reached());
}

TEST_F(events, time_what_lies_between_them) {
  event start;
  const event stop, untimed(event_timing::off);
  start.record(stream);
  launch(stream, plain, count_blocks, counts.data());
  stop.record(stream);
  untimed.record(stream);
  const event moved = std::move(start);
  EXPECT_GT(elapsed_milliseconds(moved, event_ref(stop.get())), 0);
  EXPECT_TRUE(is_refused([&] { elapsed_milliseconds(moved, untimed); }, {"timing on"}, errc::runtime));
}

TEST(buffers, copy_any_range_in_and_out) {
  const buffer from_vector(std::vector{1.5f, 2.5f});
  const buffer<double> from_list(std::list{1, 2, 3});
  const int array[] = {4, 5};
  EXPECT_EQ(from_vector.to_host(), (std::vector{1.5f, 2.5f}));
  EXPECT_EQ(from_list.to_host(), (std::vector{1.0, 2.0, 3.0}));
  EXPECT_EQ(buffer(array).to_host(), (std::vector{4, 5}));
  EXPECT_EQ(from_list.size_bytes(), 24u);
}

TEST(buffers, may_be_empty) {
  EXPECT_EQ(buffer<int>(0).data(), nullptr);
  EXPECT_TRUE(buffer<int>().to_host().empty());
  EXPECT_TRUE(buffer(std::vector<int>()).to_host().empty());
}

TEST(buffers, move) {
  buffer first(std::vector{1, 2}), second(std::vector{3});
  second = std::move(first);
  EXPECT_EQ(second.to_host(), (std::vector{1, 2}));
  EXPECT_EQ(first.size(), 0u);  // NOLINT(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
}

TEST(buffers, lend_views) {
  const buffer whole(std::vector{1, 2, 3, 4});
  buffer_view(whole.data() + 1, 2).copy_from(std::vector{8, 9});
  const buffer_view<const int> readable = whole;
  EXPECT_EQ(readable.to_host(), (std::vector{1, 8, 9, 4}));
  EXPECT_TRUE(is_refused([&] { whole.copy_from(std::vector{0}); }, {"1 values", "4 elements"}));
}

TEST(buffers, refuse_impossible_sizes) {
  EXPECT_TRUE(is_refused([] { buffer<int>(-1); }, {"size = -1"}));
  EXPECT_TRUE(is_refused([] { buffer<double>(SIZE_MAX / 4); }, {"address space"}, errc::out_of_memory));
  EXPECT_TRUE(is_refused([] { buffer<char>(1LL << 50); }, {"1125899906842624 bytes"}, errc::out_of_memory));
  EXPECT_EQ(hipGetLastError(), hipSuccess);
}

TEST(devices, are_queried_once) {
  EXPECT_EQ(&capabilities(), &capabilities(current_device()));
  EXPECT_TRUE(capabilities().warp_size == 32 || capabilities().warp_size == 64);
  EXPECT_TRUE(is_refused([] { capabilities(device_count()); }, {"does not exist"}));
  EXPECT_TRUE(is_refused([] { capabilities(-1); }, {"device = -1"}));
}

class two_devices : public launch_fixture {
 protected:
  void SetUp() override {
    SKIP_UNLESS(device_count() > 1);
    ASSERT_EQ(hipSetDevice(1), hipSuccess);
    far_stream = gantry::stream();
    far_counts = buffer(std::vector{0});
    far_step = std::make_unique<prepared_launch<int*>>(prepare(plain, count_blocks));
    ASSERT_EQ(hipSetDevice(0), hipSuccess);
  }

  gantry::stream far_stream;
  buffer<int> far_counts;
  std::unique_ptr<prepared_launch<int*>> far_step;
};

TEST_F(two_devices, a_launch_runs_on_its_streams_device) {
  launch(far_stream, plain, count_blocks, far_counts.data());
  launch(far_stream.get(), plain.with(dynamic_shared(60'000)), use_dynamic_shared, far_counts.data(), 60'000);
  (*far_step)(far_stream, far_counts.data());
  EXPECT_EQ(current_device(), 0);
  EXPECT_EQ(far_counts.to_host()[0], 24);

  EXPECT_FALSE(try_launch(far_stream, plain.with(grid(0)), count_blocks, far_counts.data()));
  EXPECT_EQ(current_device(), 0);
}

TEST_F(two_devices, a_prepared_launch_refuses_the_others_stream) {
  EXPECT_TRUE(is_refused([&] { prepare(plain, count_blocks)(far_stream.get(), far_counts.data()); },
                         {"count_blocks: ", "stream is on device 1", "prepared for device 0"}, errc::wrong_device));
  EXPECT_TRUE(is_refused([&] { (*far_step)({}, far_counts.data()); }, {"stream is on device 0"}, errc::wrong_device));
  EXPECT_EQ(far_counts.to_host()[0], 0);
}

}  // namespace
}  // namespace gantry::test
