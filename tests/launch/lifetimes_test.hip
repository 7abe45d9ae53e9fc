// What ends, or starts again, while the library still knows of it.

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

class lifetimes : public launch_fixture {};

TEST_F(lifetimes, a_scope_may_outlive_its_stream) {
  std::optional<gantry::stream> first(std::in_place);
  std::optional<scoped_stream_defaults> defaults(std::in_place, *first,
                                                 config(priority::highest(), sync_policy::yield));
  first.reset();

  // The runtime is likely to give this one the same handle.
  const gantry::stream second(priority::highest());
  const int before = second.priority();
  defaults.reset();
  EXPECT_EQ(second.priority(), before);
  EXPECT_EQ(hipGetLastError(), hipSuccess);
}

__global__ void count_slowly(int* count, int end) {
  while (atomicAdd(count, 1) + 1 < end) {
  }
}

TEST_F(lifetimes, a_read_waits_for_a_stream_that_takes_no_turns) {
  hipStream_t apart = nullptr;
  check(hipStreamCreateWithFlags(&apart, hipStreamNonBlocking), "creating a stream");
  launch(apart, {grid(1), block(1)}, count_slowly, counts.data(), 200'000);
  EXPECT_EQ(counts.to_host()[0], 200'000);
  check(hipStreamDestroy(apart), "destroying it");
}

TEST_F(lifetimes, the_legacy_stream_is_the_current_devices) {
  const scoped_device last(device_count() - 1);
  EXPECT_EQ(stream_ref(hipStreamLegacy).device(), device_count() - 1);
  EXPECT_EQ(stream_ref(hipStreamPerThread).device(), device_count() - 1);
}

void launch_across_a_reset() {
  const config options(grid(1), block(32), dynamic_shared(64 << 10));
  const auto prepared = prepare(options, use_dynamic_shared);
  int total = 0;
  for (int round = 0; round < 4; ++round) {
    {
      const buffer count(std::vector{0});
      (round < 2 ? launch({}, options, use_dynamic_shared, count.data(), 64 << 10)
                 : prepared({}, count.data(), 64 << 10))
          .wait();
      total += count.to_host()[0];
    }
    check(hipDeviceReset(), "resetting");
  }
  std::exit(total == 4 ? 0 : 1);
}

TEST(process, launches_opt_in_again_after_a_reset) {
  EXPECT_EXIT(launch_across_a_reset(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gantry::test
