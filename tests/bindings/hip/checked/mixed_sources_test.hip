#include "tests/bindings/hip/checked/shared_function.hpp"
#include "tests/bindings/hip/managed.hpp"

namespace gantry::test {

__global__ void pass_through_shared_memory(int* result) {
  __shared__ int value;
  if (threadIdx.x == 1) write_seven(&value);
  __syncthreads();
  if (threadIdx.x == 0) *result = value;
}

TEST(mixed_sources, the_checker_sees_into_an_inline_function_that_they_share) {
  const managed<int> result(std::vector{0});
  pass_through_shared_memory<<<1, 2>>>(result.data());
  EXPECT_EQ(result.read()[0], 7);
  EXPECT_EQ(seven_from_an_unchecked_source(), 7);
}

}  // namespace gantry::test
