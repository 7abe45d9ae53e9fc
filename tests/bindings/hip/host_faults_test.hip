// Even without the checker, a kernel that goes wrong on the host platform faults its device, and is named.
#undef NDEBUG
#include <cassert>
#include <cstdlib>

#include "tests/bindings/hip/managed.hpp"

namespace gantry::test::host_faults {

__global__ void store_at(int* values, std::ptrdiff_t index) { values[index + threadIdx.x] = 1; }
__global__ void expect_even(int step) { assert(threadIdx.x * step % 2 == 0); }
void no_kernel(int* /*values*/) {}

/// The process lives on, and the next wait gives the error.
void expect_fault(void (*launch)(int*), hipError_t status, const char* message) {
  const auto run = [&] {
    int* values = nullptr;
    EXPECT_OK(hipMalloc(&values, 1024));
    launch(values);
    std::_Exit(hipDeviceSynchronize() == status ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), message);
}

TEST(host_faults, just_past_an_allocation) {
  expect_fault(
      [](int* values) { store_at<<<1, 8>>>(values, 250); }, hipErrorIllegalAddress,
      "kernel .*store_at: a stray access to byte 1024 of a device allocation of 1024 bytes.*thread \\(6, 0, 0\\)");
}

TEST(host_faults, far_from_any_allocation) {
  expect_fault([](int* values) { store_at<<<1, 1>>>(values, std::ptrdiff_t{1} << 55); }, hipErrorIllegalAddress,
               "kernel .*store_at: a stray access");
}

TEST(host_faults, after_a_free) {
  expect_fault([](int* values) { store_at<<<1, 1>>>(hipFree(values) == hipSuccess ? values : nullptr, 0); },
               hipErrorIllegalAddress, "kernel .*store_at: a stray access to byte 0 of a freed allocation");
}

TEST(host_faults, a_failed_assertion) {
  expect_fault([](int* /*values*/) { expect_even<<<1, 4>>>(3); }, hipErrorAssert,
               "kernel .*expect_even: the assertion .* failed at .*host_faults_test.hip:11, in thread \\(1, 0, 0\\)");
}

TEST(host_faults, a_launch_of_what_is_no_kernel) {
  EXPECT_DEATH(hipLaunchKernelGGL(no_kernel, 1, 1, 0, nullptr, nullptr), "a function that is no kernel");
}

}  // namespace gantry::test::host_faults
