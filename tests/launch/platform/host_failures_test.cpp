// Each call of the runtime fails in its turn.
#include "platform/host/runtime/controls.hpp"
#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

namespace host = detail::host;

class injected_failure : public launch_fixture {
 protected:
  /// Everything that a failure might leak or leave changed.
  [[nodiscard]] auto state() const {
    std::size_t far_share = 0;
    {
      const scoped_device far(1);
      far_share = persisting_share();
    }
    return std::tuple(host::live_streams(), host::live_events(), host::live_graphs(), host::live_bytes(),
                      current_device(), persisting_share(), far_share, stream_policy(), stream.priority(),
                      stream.is_capturing());
  }

  /// Uses every handle and scope, on both devices.
  void use_the_library() const {
    const scoped_l2_reservation reservation(access_window(counts.span()));
    const scoped_stream_defaults defaults(stream,
                                          {priority::highest(), access_window(counts.span()), sync_policy::yield});
    const gantry::stream side(priority::lowest());
    const buffer own(std::vector{0});
    const config options(grid(16), block(1), cluster(device.max_cluster_size), cooperative(), dynamic_shared(60'000),
                         sync_policy::blocking);

    const scoped_device far(1);
    const scoped_l2_reservation far_reservation(4096);
    launch(stream.get(), options.with(grid(device.max_cluster_size)), count_blocks, own.data()).wait();
    const auto enqueue = [&] {
      side.wait_for(stream);
      launch(side, plain, count_blocks, own.data());
      stream.wait_for(side);
    };
    graph replay = capture(stream, enqueue);
    replay.update(stream, enqueue);
    replay.launch(stream).wait();
    task_graph tasks;
    const pinned_buffer<int> copy(1);
    tasks.add("count", writes(own), [&](stream_ref on) { launch(on, plain, count_blocks, own.data()); });
    tasks.add("beside it", reads(), [](stream_ref on) { on.call_on_host([] {}); });
    tasks.add("copy", reads(own), writes(copy), [&](stream_ref on) { copy_async(on, own, copy); });
    tasks.launch(stream).wait();
    std::ignore =
        tune(stream, {.candidates = {plain.with(access_window(own.span()))}, .repeats = 1}, count_blocks, own.data());
    EXPECT_EQ(own.to_host()[0], device.max_cluster_size + 4 * 8);
  }
};

TEST_F(injected_failure, leaks_nothing_and_changes_nothing) {
  const auto before = state();
  int call = 1, thrown = 0;
  for (bool was_reached = true; was_reached; ++call) {
    host::fail_call(call);
    try {
      use_the_library();
    } catch (const error& failure) {
      EXPECT_EQ(failure.native_code(), hipErrorIllegalState) << failure.what();
      ++thrown;
    }
    was_reached = !host::is_failure_pending();
    host::fail_call(0);
    ASSERT_EQ(state(), before) << "after a failure of call " << call;
  }
  EXPECT_GT(thrown, 50);
  static_cast<void>(hipGetLastError());
}

}  // namespace
}  // namespace gantry::test
