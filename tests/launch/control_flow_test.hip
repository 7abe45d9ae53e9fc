#include <atomic>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

__global__ void add_to(int* value, int amount) { *value += amount; }

class control_flow : public launch_fixture {
 protected:
  const buffer<int> flags{std::vector{0, 0}};
  int *const outer = flags.data(), *const inner = outer + 1;

  static void add(stream_ref on, int* value, int amount) { launch(on, {grid(1), block(1)}, add_to, value, amount); }

  /// counts[0] gets 3 for each pass of the outer loop, and counts[1] gets 1 for each but the last.
  void enqueue_nested(stream_ref on) const {
    repeat_while(on, outer, [&](stream_ref body) {
      add(body, inner, 3);
      repeat_while(body, inner, [&](stream_ref deeper) {
        add(deeper, inner, -1);
        add(deeper, counts.data(), 1);
      });
      add(body, outer, -1);
      run_if(body, outer, [&](stream_ref deeper) { add(deeper, counts.data() + 1, 1); });
    });
  }
};

TEST_F(control_flow, nests_and_reads_its_flag_in_stream_order) {
  for (const stream_ref on : {stream_ref(stream), stream_ref()}) {
    for (const int passes : {0, 1, 4}) {
      add(on, outer, passes);
      enqueue_nested(on);
      EXPECT_EQ(take_counts(), (std::vector{3 * passes, std::max(passes - 1, 0)}));
    }
  }
}

TEST_F(control_flow, branches_once_on_any_value_but_0) {
  for (const int value : {0, 1, -1, 256}) {
    flags.copy_from(std::vector{value, 0});
    const control_flow_handle branch = run_if(stream, outer, [&](stream_ref body) { add(body, counts.data(), 1); });
    branch.wait();
    EXPECT_EQ(take_counts()[0], value != 0 ? 1 : 0);
    EXPECT_EQ(branch.report().find("conditional_node")->outcome,
              device.has_conditional_nodes ? outcome::applied : outcome::dropped);
  }
}

TEST_F(control_flow, leaves_the_host_free) {
  SKIP_UNLESS(device.has_conditional_nodes);
  const pinned_buffer gate(std::vector{0});
  const auto enqueue = [&] {
    add(stream, outer, 2);
    enqueue_nested(stream);
  };
  enqueue();  // This loads the kernels, and leaves a graph that has ended.
  stream.wait();
  stream.wait_for_value(gate.data(), 1);
  enqueue();
  enqueue();
  EXPECT_FALSE(stream.is_idle());
  std::atomic_ref(gate[0]).store(1);
  EXPECT_EQ(take_counts(), (std::vector{18, 3}));
}

TEST_F(control_flow, is_captured_or_else_refused) {
  const auto enqueue = [&](int passes) {
    add(stream, outer, passes);
    enqueue_nested(stream);
    add(stream, counts.data(), 100);
  };
  if (!device.has_conditional_nodes) {
    EXPECT_TRUE(is_refused([&] { std::ignore = capture(stream, [&] { enqueue(2); }); },
                           {"repeat_while: ", "no conditional nodes"}, errc::capture));
    EXPECT_EQ(blocks_run(plain), 8);
    return;
  }
  graph replay = capture(stream, [&] { enqueue(2); });
  EXPECT_EQ(take_counts()[0], 0);
  replay.launch(stream);
  replay.launch(stream);
  EXPECT_EQ(take_counts(), (std::vector{212, 2}));
  EXPECT_TRUE(replay.update(stream, [&] { enqueue(5); }));
  replay.launch(stream);
  EXPECT_EQ(take_counts(), (std::vector{115, 4}));
}

TEST_F(control_flow, lets_a_body_fork_and_own_buffers) {
  flags.copy_from(std::vector{3, 0});
  repeat_while(stream, outer, [&](stream_ref body) {
    const gantry::stream side;
    const buffer seven(std::vector{7});
    side.wait_for(body);
    copy_async(side, seven, counts.span().first(1));
    add(body, outer, -1);
    body.wait_for(side);
  });
  EXPECT_EQ(take_counts()[0], 7);
}

TEST_F(control_flow, runs_nothing_of_a_body_that_throws) {
  SKIP_UNLESS(device.has_conditional_nodes);
  flags.copy_from(std::vector{1, 0});
  const auto fails = [&](stream_ref body) {
    add(body, counts.data(), 1);
    throw std::logic_error("from the body");
  };
  EXPECT_THROW(repeat_while(stream, outer, fails), std::logic_error);
  const auto go_on_after_it = [&] {
    add(stream, counts.data() + 1, 1);
    EXPECT_THROW(run_if(stream, outer, fails), std::logic_error);
    add(stream, counts.data() + 1, 1);
  };
  capture(stream, go_on_after_it).launch(stream).wait();
  EXPECT_EQ(take_counts(), (std::vector{0, 2}));
}

TEST_F(control_flow, survives_a_body_that_spoils_its_capture) {
  SKIP_UNLESS(device.has_conditional_nodes);
  flags.copy_from(std::vector{1, 0});
  EXPECT_TRUE(is_refused(
      [&] { run_if(stream, outer, [](stream_ref body) { std::ignore = hipStreamSynchronize(body.get()); }); }, {},
      errc::capture));
  EXPECT_TRUE(is_refused([&] { run_if(stream, outer, [](stream_ref) { std::ignore = hipDeviceSynchronize(); }); }, {},
                         errc::capture));
  enqueue_nested(stream);
  EXPECT_EQ(take_counts()[0], 3);
}

TEST_F(control_flow, names_what_is_wrong) {
  const auto nothing = [](stream_ref) {};
  const int pageable = 1;
  EXPECT_TRUE(is_refused([&] { repeat_while(stream, nullptr, nothing); }, {"repeat_while: the flag is null"}));
  EXPECT_TRUE(is_refused([&] { run_if(stream, &pageable, nothing); }, {"run_if: the flag", "pageable"}));
  EXPECT_TRUE(is_refused([&] { run_if(stream, outer, {}); }, {"the body is empty"}));
  if (device.has_conditional_nodes) {
    EXPECT_TRUE(is_refused([&] { run_if(stream, outer, [](stream_ref body) { body.call_on_host([] {}); }); },
                           {"a body may hold only"}, errc::capture));
    EXPECT_TRUE(is_refused([&] { run_if(stream, outer, [](stream_ref body) { body.wait(); }); }, {"being captured"},
                           errc::capture));
  }
  run_if(stream, outer, nothing);
  EXPECT_EQ(blocks_run(plain), 8);
}

}  // namespace
}  // namespace gantry::test
