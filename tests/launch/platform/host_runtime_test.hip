// The host platform finds mistakes that a GPU would turn into a hang or into luck.
#include <cmath>
#include <iostream>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

using host_runtime = launch_fixture;

__global__ void read_dynamic_shared(float* out) {
  out[blockIdx.x] = *shared_memory<float>();
  *shared_memory<float>() = 1;
}

TEST_F(host_runtime, poisons_fresh_memory) {
  EXPECT_TRUE(std::isnan(buffer<float>(100).to_host().back()));
  const buffer out(std::vector<float>(20));
  launch(stream, {grid(20), block(1), dynamic_shared(4)}, read_dynamic_shared, out.data());
  for (const float value : out.to_host()) EXPECT_TRUE(std::isnan(value));
}

__global__ void return_early_then_sync(int* count) {
  if (threadIdx.x >= 10) return;
  if (const int present = __syncthreads_count(1); threadIdx.x == 0) *count = present;
}

TEST_F(host_runtime, a_barrier_does_not_wait_for_threads_that_have_returned) {
  EXPECT_EQ(run({grid(1), block(100)}, return_early_then_sync)[0], 10);
}

__global__ void poll_for_a_later_thread(int* counts) {
  if (threadIdx.x == 99) atomicExch(&counts[0], 7);
  if (threadIdx.x != 0) return;
  while (atomicAdd(&counts[0], 0) == 0) {
  }
  counts[1] = 1;
}

TEST_F(host_runtime, a_polling_thread_lets_the_others_run) {
  EXPECT_EQ(run({grid(1), block(100)}, poll_for_a_later_thread), (std::vector{7, 1}));
}

TEST_F(host_runtime, an_allocation_spoils_a_capture) {
  ASSERT_EQ(hipStreamBeginCapture(stream.get(), hipStreamCaptureModeGlobal), hipSuccess);
  void* memory = nullptr;
  EXPECT_TRUE(is_refused([&] { check(hipMalloc(&memory, 4), "allocating"); }, {"during capture"}, errc::capture));
  hipGraph_t graph = nullptr;
  EXPECT_EQ(hipStreamEndCapture(stream.get(), &graph), hipErrorStreamCaptureInvalidated);
  static_cast<void>(hipGetLastError());
}

template <class Function>
__global__ void apply_to(int* value, Function function) {
  *value = function(*value);
}

TEST_F(host_runtime, a_lambda_is_copied_as_an_argument) {
  auto add_seven = [amount = 7](int value) { return value + amount; };
  EXPECT_EQ(run({grid(1), block(1)}, apply_to<decltype(add_seven)>, add_seven)[0], 7);
}

__global__ void split_between_barriers() {
  if (threadIdx.x < 8) {
    __syncthreads();
  } else {
    __syncwarp();
  }
}

__global__ void one_block_skips_the_grid_barrier() {
  if (blockIdx.x != 2) this_grid().sync();
}

__global__ void map_outside_the_cluster() {
  __shared__ int value;
  *this_cluster().map(&value, 1) = 0;
}

[[noreturn]] void report_failure(const config& options, void (*kernel)()) {
  try {
    launch({}, options, kernel).wait();
  } catch (const error& failure) {
    std::cerr << failure.what();
    std::exit(static_cast<int>(failure.code()));
  }
  std::exit(0);
}

const auto fault = testing::ExitedWithCode(static_cast<int>(errc::device_fault));
const config four_warps(grid(4), block(32));

TEST(host_faults, a_barrier_that_cannot_complete_is_an_error) {
  EXPECT_EXIT(report_failure(four_warps, split_between_barriers), fault,
              "never complete.*24 in a warp function.*8 at __sync");
  EXPECT_EXIT(report_failure(four_warps.with(cooperative()), one_block_skips_the_grid_barrier), fault,
              "never complete: 3 of 4 blocks");
}

TEST(host_faults, a_grid_barrier_needs_cooperative) {
  EXPECT_EXIT(report_failure(four_warps, one_block_skips_the_grid_barrier), fault,
              "needs a launch with gantry::cooperative");
}

TEST(host_faults, a_rank_must_be_in_the_cluster) {
  EXPECT_EXIT(report_failure(four_warps, map_outside_the_cluster), fault, "rank outside the cluster");
}

[[noreturn]] void launch_on_device(const char* name) {
  setenv("GANTRY_HOST_DEVICE", name, 1);
  report_failure(four_warps, do_nothing);
}

TEST(host_faults, the_played_device_must_exist) {
  EXPECT_EXIT(launch_on_device("volta"), testing::ExitedWithCode(static_cast<int>(errc::no_device)),
              "GANTRY_HOST_DEVICE must be hopper, cdna3");
  EXPECT_EXIT(launch_on_device("CDNA3"), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gantry::test
