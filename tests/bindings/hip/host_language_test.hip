// What programs for NVIDIA write, and AMD's HIP does not take, or does not do as it documents.
#include <hip/hip_fp16.h>

#include <climits>
#include <cstring>

#include "tests/bindings/hip/managed.hpp"

namespace gantry::test::host_language {

template <class T>
struct shifter {};

template <class T>
int operator<<(shifter<T> /*left*/, int by) {
  return by;
}

TEST(launch_syntax, leaves_alone_what_only_looks_like_it) {
  // clang-format off
  const std::vector<std::vector<std::vector<int>>> nested(1);
  EXPECT_EQ(operator<<<int>(shifter<int>(), 1'000), 1000);
  // clang-format on
  EXPECT_EQ(nested.size(), 1);
  EXPECT_EQ(std::strlen("k<<<1, 1>>>(\") __global__"), 25);
  EXPECT_EQ(std::strlen(R"x(")" k<<<1, 1>>>())x"), 17);
}

__global__ void round_in_each_mode(double* out, uint3* index) {
  out[0] = __fadd_ru(1, 0x1p-30f);
  out[1] = __fsub_rd(1, 0x1p-30f);
  out[2] = __fdiv_rz(1, 3);
  out[3] = __fsqrt_ru(2);
  out[4] = __dmul_ru(1 + 0x1p-52, 1 + 0x1p-52);
  out[5] = __float2int_rz(1e20f);
  out[6] = __half2int_rn(__float2half(3.5f));
  *index = blockDim;
}

TEST(intrinsics, round_in_a_given_direction) {
  const managed<double> out(7);
  const managed<uint3> index(1);
  round_in_each_mode<<<1, 1>>>(out.data(), index.data());
  EXPECT_EQ(out.read(),
            (std::vector<double>{1 + 0x1p-23, 1 - 0x1p-24, 0x1.555554p-2, 0x1.6a09e8p0, 1 + 0x3p-52, INT_MAX, 4}));
  EXPECT_EQ(index.read()[0].z, 1);
}

}  // namespace gantry::test::host_language
