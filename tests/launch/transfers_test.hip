// Buffers of every kind, and what a stream can do besides launching a plain kernel.
#include <atomic>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

using transfers = launch_fixture;

template <class Buffer>
void expect_both_sides_reach(stream_ref stream, const Buffer& memory) {
  memory[0] += 1;
  launch(stream, {grid(8), block(32)}, count_blocks, memory.data()).wait();
  EXPECT_EQ(std::vector(memory.begin(), memory.end()), (std::vector{10, 2}));
  EXPECT_EQ(memory.to_host(), (std::vector{10, 2}));
}

TEST_F(transfers, pinned_and_managed_buffers_serve_host_and_device) {
  pinned_buffer first(std::vector{1, 2});
  const pinned_buffer<int> moved = std::move(first);
  expect_both_sides_reach(stream, moved);
  expect_both_sides_reach(stream, managed_buffer(std::vector{1, 2}));
  EXPECT_TRUE(is_refused([] { pinned_buffer<int>(-1); }, {"size = -1"}));
}

TEST_F(transfers, copies_and_stream_buffers_do_not_wait) {
  const pinned_buffer gate(std::vector{0}), from(std::vector{3, 4}), to(std::vector{0, 0});
  const auto through_the_device = [&] {
    const stream_buffer<int> between(stream, 2);
    copy_async(stream, from, between);
    copy_async(stream, between, to);
  };
  stream.wait_for_value(gate.data(), 1);
  through_the_device();
  EXPECT_FALSE(stream.is_idle());
  std::atomic_ref(gate[0]).store(1);
  stream.wait();
  EXPECT_EQ(to[1], 4);

  const graph replay = capture(stream, through_the_device);
  for (const int value : {5, 6}) {
    from[1] = value;
    replay.launch(stream).wait();
    EXPECT_EQ(to[1], value);
  }
}

TEST_F(transfers, copies_cross_devices) {
  SKIP_UNLESS(device_count() > 1);
  const scoped_device far(1);
  const buffer there(std::vector{5, 6});
  copy_async(stream, there, counts);
  EXPECT_EQ(counts.to_host(stream), (std::vector{5, 6}));
}

TEST_F(transfers, copies_name_what_is_wrong) {
  const buffer<int> three(3);
  EXPECT_TRUE(is_refused([&] { copy_async(stream, three, counts); }, {"from has 3 elements, and to has 2"}));
  EXPECT_TRUE(is_refused([&] { copy_async(stream, std::vector{1, 2}, counts); }, {"from = ", "pinned_buffer"}));
  EXPECT_TRUE(is_refused([&] { copy_async(stream, three.span().first(2), three.span().last(2)); }, {"overlap"}));
}

TEST_F(transfers, a_stream_waits_for_what_another_writes) {
  const gantry::stream other(priority::highest());
  const buffer wide(std::vector<std::uint64_t>{0});
  const buffer narrow(std::vector{0});
  stream.wait_for_value(narrow.data(), -7);
  stream.wait_for_value(wide.data(), std::uint64_t{1} << 40, comparison::at_least);
  stream.write_value(counts.data(), 9);
  other.write_value(wide.data(), 5);
  other.write_value(narrow.data(), -7);
  other.wait();
  EXPECT_FALSE(stream.is_idle());
  other.write_value(wide.data(), std::uint64_t{1} << 41);
  EXPECT_EQ(take_counts()[0], 9);

  EXPECT_TRUE(is_refused([&] { stream.wait_for_value<int>(nullptr, 0); }, {"wait_for_value: the address is null"}));
  const auto captured = [&] { capture(stream, [&] { stream.write_value(counts.data(), 3); }).launch(stream).wait(); };
  if (!device.captures_stream_values) {
    EXPECT_TRUE(is_refused(captured, {"write_value", "cannot hold it"}, errc::capture));
    return;
  }
  captured();
  EXPECT_EQ(take_counts()[0], 3);
}

TEST_F(transfers, values_may_lie_in_any_kind_of_buffer) {
  const gantry::stream other(priority::highest());
  const auto signal_through = [&]<class T>(T* flag) {
    other.write_value(flag, 0);
    other.wait();
    stream.wait_for_value(flag, -2);
    stream.wait_for_value(flag + 1, 3, comparison::at_least);
    other.write_value(flag + 1, 4);
    other.wait();
    EXPECT_FALSE(stream.is_idle());
    other.write_value(flag, -2);
    stream.wait();
  };
  signal_through(stream_buffer<int>(other, 2).data());
  signal_through(managed_buffer<std::int64_t>(2).data());
  signal_through(pinned_buffer<int>(2).data());
}

TEST_F(transfers, callbacks_run_in_order_and_let_go_of_their_captures) {
  const pinned_buffer count(std::vector{0});
  const auto seen = std::make_shared<std::vector<int>>();
  const auto enqueue = [&] {
    launch(stream, plain, count_blocks, count.data());
    stream.call_on_host([&count, seen] { seen->push_back(count[0]); });
  };
  enqueue();
  stream.wait();
  EXPECT_EQ(seen.use_count(), 1);
  const graph replay = capture(stream, enqueue);
  replay.launch(stream);
  replay.launch(stream).wait();
  EXPECT_EQ(*seen, (std::vector{8, 16, 24}));
}

TEST_F(transfers, a_wait_throws_what_a_callback_threw) {
  stream.call_on_host([] { throw std::logic_error("from the callback"); });
  EXPECT_THROW(stream.wait(), std::logic_error);
  EXPECT_EQ(blocks_run(plain), 8);
}

}  // namespace
}  // namespace gantry::test
