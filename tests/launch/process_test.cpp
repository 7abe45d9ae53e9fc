// What can only be seen in a process of its own: first calls, the environment, faults and exits.
#include <cstdlib>
#include <iostream>

#include "tests/launch/probes.hpp"
#include "tests/support/expect.hpp"

namespace gantry::test {
namespace {

const config one_warp(grid(2), block(32));

/// The end of standard error, where AMD's runtime may add a line of its own.
const std::string then_nothing = "(Warning: Resource leak detected by SharedSignalPool[^\n]*\n)?$";

[[noreturn]] void exit_with(bool success) { std::exit(success ? 0 : 1); }

void capture_the_first_launch() {
  hipStream_t stream = nullptr;
  int* count = nullptr;
  check(hipStreamCreate(&stream), "creating a stream");
  check(hipMalloc(&count, sizeof *count), "allocating");
  check(hipMemset(count, 0, sizeof *count), "clearing");
  raw_graph(stream, [&] {
    const int size = capabilities().capture_keeps_attributes ? capabilities().max_cluster_size : 1;
    launch(stream, {grid(16), block(32), cluster(size), dynamic_shared(60'000)}, use_dynamic_shared, count, 60'000);
  }).replay(stream);
  exit_with(buffer_view(count, 1).to_host()[0] == 16);
}

TEST(process, the_first_call_may_be_captured) {
  EXPECT_EXIT(capture_the_first_launch(), testing::ExitedWithCode(0), "");
}

void keep_handles_until_exit() {
  struct last_user {
    std::optional<stream> work;
    std::optional<event> done;
    buffer<int> count;
    std::optional<graph> replay;
    std::optional<scoped_l2_reservation> reservation;
    std::optional<scoped_stream_defaults> defaults;
    std::optional<scoped_device> on_device;
  };
  static last_user owner;  // Made before the runtime starts, and so destroyed after it has shut down.
  owner.work.emplace();
  owner.done.emplace();
  owner.count = buffer(std::vector{0});
  owner.replay = capture(*owner.work, [] { launch(*owner.work, one_warp, do_nothing); });
  owner.reservation.emplace(4096);
  owner.defaults.emplace(*owner.work, config(priority::highest(), sync_policy::yield));
  owner.on_device.emplace(device_count() - 1);
  launch(*owner.work, one_warp, count_blocks, owner.count.data());
  exit_with(true);
}

TEST(process, static_handles_exit_cleanly) {
  EXPECT_EXIT(keep_handles_until_exit(), testing::ExitedWithCode(0), "^" + then_nothing);
}

void fault_and_go_on() {
  {
    const stream work;
    const buffer<int> count(1);
    try {
      launch(work, one_warp.with(sync_policy::blocking), trap_at_once).wait();
      exit_with(false);
    } catch (const error& fault) {
      std::cerr << fault.what();
      if (!fault.is_fatal() || fault.native_code() == hipSuccess) exit_with(false);
    }
    const launch_result next = try_launch(work, one_warp, count_blocks, count.data());
    if (next || next.error().code() != errc::device_fault) exit_with(false);
  }  // Their destructors meet the fault too.
  exit_with(true);
}

TEST(process, a_device_fault_is_fatal) {
  EXPECT_EXIT(fault_and_go_on(), testing::ExitedWithCode(0), "trap_at_once: .*this is fatal");
}

void launch_twice_with_trace(const char* setting) {
  setenv("GANTRY_TRACE", setting, 1);
  launch({}, one_warp, do_nothing);
  prepare(one_warp.with(grid(3, 2), dynamic_shared(8), shared_carveout(50)), do_nothing)({}).wait();
  exit_with(true);
}

TEST(process, tracing_prints_a_line_a_launch) {
  const std::string second = capabilities().has_shared_carveout ? "dynamic_shared=8 shared_carveout=50; dropped: none"
                                                                : "dynamic_shared=8; dropped: shared_carveout=50";
  EXPECT_EXIT(launch_twice_with_trace("1"), testing::ExitedWithCode(0),
              "^gantry: do_nothing: grid 2, block 32, device 0; applied: none; dropped: none\n"
              "gantry: do_nothing: grid 3x2, block 32, device 0; applied: " +
                  second + "\n" + then_nothing);
}

TEST(process, tracing_is_off_at_0) {
  EXPECT_EXIT(launch_twice_with_trace("0"), testing::ExitedWithCode(0), "^" + then_nothing);
}

void fault_with_sync() {
  setenv("GANTRY_SYNC", "1", 1);
  setenv("GANTRY_RANGES", "1", 1);
  const stream work;
  capture(work, [&] { launch(work, one_warp, do_nothing); }).launch(work);  // Under capture it must not wait.
  const launch_result faulted = try_launch(work, one_warp, trap_at_once);
  std::cerr << faulted.error().what();
  exit_with(faulted.error().is_fatal());
}

TEST(process, waiting_after_each_launch_names_the_kernel_that_faults) {
  EXPECT_EXIT(fault_with_sync(), testing::ExitedWithCode(0), "(^|\n)trap_at_once: this kernel failed");
}

}  // namespace
}  // namespace gantry::test
