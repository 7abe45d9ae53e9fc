// HIP's language, in the forms that programs write it.
#include <cassert>
#include <string>

#include "tests/bindings/hip/managed.hpp"

#if !(defined(__HIPCC__) || defined(__clang_analyzer__)) || HIP_VERSION_MAJOR < 7 || \
    defined(__HIP_PLATFORM_AMD__) == defined(__HIP_PLATFORM_NVIDIA__)
#error "programs test these macros"
#endif

namespace gantry::test::language {

using ints = std::vector<int>;

__global__ void store(int* out, int value = 7) { *out = value; }
__global__ void overloaded(int* out, int /*value*/) { *out = 1; }
__global__ void overloaded(int* out, const char* /*text*/) { *out = 2; }

template <class T, int Factor = 1>
__global__ void scale(T* out, T value) {
  *out = Factor * value;
}

template <class T, class... Values>
__global__ void add_all(T* __restrict__ out, Values... values) {
  *out = (values + ...);
}

template <class Function>
__global__ void apply_to_index(int* out, Function function) {
  out[threadIdx.x] = function(threadIdx.x);
}

template <>
__global__ void scale<int, 0>(int* out, int /*value*/) {
  *out = -5;
}

TEST(launch_syntax, picks_its_kernel_as_a_call_would) {
  const managed<int> out(10);
  int* const at = out.data();
  void (*const table[])(int*, int){store, scale<int, 3>};
  store<<<1, 1>>>(at);
  overloaded<<<1, 1>>>(at + 1, 'c');
  ::gantry::test::language::overloaded<<<dim3(1), dim3(1), 0, hipStreamDefault>>>(at + 2, nullptr);
  scale<<<1, (2 > 1 ? 1 : 2)>>>(at + 3, 4);
  // clang-format off
  scale<int, (8 >> 2)><<<8 >> 3, 1>>>(at + 4, 4);
  // clang-format on
  add_all<<<1, 1>>>(at + 5, 1, short{2}, '\3');
  table[1]<<<1, 1>>>(at + 6, 3);
  if (at != nullptr) (*table[0])<<<1, 1>>>(at + 7, 11);
  hipLaunchKernelGGL(HIP_KERNEL_NAME(scale<int, 5>), 1, 1, 0, nullptr, at + 8, 2);
  hipLaunchKernelGGL((scale<int, 0>), dim3(1), dim3(1), 0, nullptr, at + 9, 2);
  EXPECT_EQ(out.read(), (ints{7, 1, 2, 4, 8, 6, 9, 11, 10, -5}));
}

int* launch_first(int* out) {
  store<<<1, 1>>>(out, 1);
  return out + 1;
}

TEST(launch_syntax, evaluates_each_argument_once_even_one_that_launches) {
  const managed<int> out(2);
  int count = 0;
  store<<<1, 1>>>(launch_first(out.data()), count += 2);
  EXPECT_EQ(out.read(), (ints{1, 2}));
  EXPECT_EQ(count, 2);
}

void add_to_index(int* out, int threads, int addend) {
  apply_to_index<<<1, threads>>>(out, [=] __device__(int i) { return i + addend; });
}

TEST(launch_syntax, takes_a_lambda) {
  const managed<int> out(3);
  add_to_index(out.data(), 3, 10);
  EXPECT_EQ(out.read(), (ints{10, 11, 12}));
}

__global__ void locate(uint3* out) {
  const unsigned block = (hipBlockIdx_z * hipGridDim_y + hipBlockIdx_y) * hipGridDim_x + hipBlockIdx_x;
  const unsigned thread = (hipThreadIdx_z * hipBlockDim_y + hipThreadIdx_y) * hipBlockDim_x + hipThreadIdx_x;
  out[block * hipBlockDim_x * hipBlockDim_y * hipBlockDim_z + thread] =
      make_uint3(threadIdx.x, threadIdx.y, threadIdx.z);
}

TEST(indices, reach_every_thread_of_a_box) {
  const managed<uint3> out(12 * 30);
  locate<<<dim3(2, 3, 2), dim3(5, 2, 3)>>>(out.data());
  EXPECT_TRUE(out.read() == tabulate(12 * 30, [](int i) { return make_uint3(i % 5, i / 5 % 2, i / 10 % 3); }));
}

__device__ int neighbour_of(int value) {
  __shared__ int values[64];
  values[threadIdx.x] = value;
  __syncthreads();
  return values[threadIdx.x ^ 1];
}

template <class T>
__global__ void through_shared(int* out) {
  extern __shared__ __align__(16) unsigned char bytes[];
  HIP_DYNAMIC_SHARED(int, same_bytes)
  static __shared__ volatile T rows[2][64], base;
  __shared__ struct {
    int* pointer;
  } alias;
  if (threadIdx.x == 0) base = 1000 * blockIdx.x;
  if (threadIdx.x == 1) alias.pointer = reinterpret_cast<int*>(bytes);
  same_bytes[threadIdx.x] = threadIdx.x;
  rows[1][threadIdx.x] = sizeof rows;
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = neighbour_of(base + alias.pointer[63 - threadIdx.x]) + rows[1][63 - threadIdx.x];
}

TEST(shared_memory, belongs_to_a_block_in_every_form) {
  const managed<int> out(5 * 64);
  through_shared<short><<<5, 64, 64 * sizeof(int)>>>(out.data());
  EXPECT_EQ(out.read(), tabulate(5 * 64, [](int i) { return i / 64 * 1000 + 63 - (i % 64 ^ 1) + 256; }));
}

__global__ void __launch_bounds__(2 * 32, 1) bounded(int* out) { out[threadIdx.x] = 1; }

template <int Threads>
__launch_bounds__(Threads) __global__ void bounded_template(int* out) {
  out[threadIdx.x] = 2;
}

TEST(launch_bounds, refuse_a_larger_block) {
  const managed<int> out(128);
  bounded<<<1, 65>>>(out.data());
  EXPECT_NE(hipPeekAtLastError(), hipSuccess);
  EXPECT_NE(hipGetLastError(), hipSuccess);
  bounded_template<64><<<1, 128>>>(out.data());
  EXPECT_NE(hipGetLastError(), hipSuccess);
  EXPECT_EQ(out.read(), ints(128, -1));

  bounded_template<128><<<1, 128>>>(out.data());
  bounded<<<1, 64>>>(out.data());
  EXPECT_EQ(out.read(), tabulate(128, [](int i) { return i < 64 ? 1 : 2; }));
}

__constant__ int weights[4], bias = 100;
__device__ int calls{0};
__device__ int* target;

__global__ void weigh() {
  target[threadIdx.x] = weights[threadIdx.x] + bias;
  atomicAdd(&calls, 1);
}

TEST(device_variables, are_reached_by_their_symbols) {
  const managed<int> out(4);
  int* const address = out.data();
  const int first[]{1, 2}, second[]{3, 4};
  EXPECT_OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), first, sizeof first));
  EXPECT_OK(hipMemcpyToSymbolAsync(weights, second, sizeof second, sizeof first, hipMemcpyHostToDevice, nullptr));
  EXPECT_OK(hipMemcpyToSymbol(target, static_cast<const void*>(&address), sizeof address));
  weigh<<<1, 4>>>();
  EXPECT_EQ(out.read(), (ints{101, 102, 103, 104}));

  int count = 0;
  void* place = nullptr;
  std::size_t bytes = 0;
  EXPECT_OK(hipMemcpyFromSymbol(&count, calls, sizeof count));
  EXPECT_EQ(count, 4);
  EXPECT_OK(hipGetSymbolAddress(&place, HIP_SYMBOL(bias)));
  EXPECT_OK(hipMemcpy(&count, place, sizeof count, hipMemcpyDeviceToHost));
  EXPECT_EQ(count, 100);
  EXPECT_OK(hipGetSymbolSize(&bytes, HIP_SYMBOL(weights)));
  EXPECT_EQ(bytes, 16);

  EXPECT_EQ(hipMemcpyToSymbol(weights, first, sizeof first, 12), hipErrorInvalidValue);
  EXPECT_EQ(hipMemcpyToSymbol(count, first, sizeof count), hipErrorInvalidSymbol);
  static_cast<void>(hipGetLastError());
}

__global__ void mix_vectors(float4* floats, int3* integers) {
  floats[0] = make_float4(1, 2, 3, 4) * 2.0f + make_float4(4, 3, 2, 1);
  floats[1] = -floats[0];
  floats[1] /= 2.0f;
  *integers = (make_int3(1, 2, 3) << 4 | 1) - make_int3(0, 1, 2);
}

TEST(vector_types, have_element_wise_operators) {
  static_assert(alignof(float4) == 16 && alignof(short2) == 4 && sizeof(int3) == 12 && sizeof(uchar4) == 4);
  const managed<float4> floats(2);
  const managed<int3> integers(1);
  mix_vectors<<<1, 1>>>(floats.data(), integers.data());
  EXPECT_TRUE(floats.read() == (std::vector{make_float4(6, 7, 8, 9), make_float4(-3, -3.5, -4, -4.5)}));
  EXPECT_EQ(integers.read()[0].y, 32);
  EXPECT_TRUE(integers.read()[0] == make_int3(17, 32, 47));
  EXPECT_TRUE(integers.read()[0] != make_int3(17, 33, 47));
}

__global__ void greet() {
  if (threadIdx.x == 2) printf("thread %u of %u says %.1f\n", threadIdx.x, blockDim.x, 0.5);
}

TEST(device_printf, reaches_standard_output) {
  testing::internal::CaptureStdout();
  greet<<<1, 4>>>();
  EXPECT_OK(hipDeviceSynchronize());
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "thread 2 of 4 says 0.5\n");
}

__global__ void wait_for_last_thread(volatile int* flag, int* out) {
  if (threadIdx.x == blockDim.x - 1) *flag = 5;
  if (threadIdx.x != 0) return;
  while (*flag < 0) {
  }
  *out = *flag;
}

TEST(polling, lets_a_later_warp_run) {
  const managed<int> flag(1), out(1);
  wait_for_last_thread<<<1, 128>>>(flag.data(), out.data());
  EXPECT_EQ(out.read(), ints{5});
}

}  // namespace gantry::test::language
