// The runtime's calls that Gantry itself does not make. The same tests run on a GPU, whose runtime is the reference.
#include <array>
#include <numeric>
#include <string>

#include "tests/bindings/hip/managed.hpp"

namespace gantry::test::runtime {

using ints = std::vector<int>;

__global__ void add(int* values, int addend) { values[blockIdx.x * blockDim.x + threadIdx.x] += addend; }

__global__ void __launch_bounds__(128) report_shape(int* out) {
  __shared__ int lanes[100];
  lanes[threadIdx.x] = warpSize;
  __syncthreads();
  *out = lanes[blockDim.x - 1];
}

void expect_error(hipError_t got, hipError_t wanted) {
  EXPECT_EQ(got, wanted);
  EXPECT_EQ(hipGetLastError(), wanted);
  EXPECT_OK(hipGetLastError());
}

TEST(device_queries, agree_with_each_other_and_with_a_kernel) {
  hipDeviceProp_t properties;
  EXPECT_OK(hipGetDeviceProperties(&properties, 0));
  for (const auto& [attribute, wanted] :
       {std::pair{hipDeviceAttributeMultiprocessorCount, properties.multiProcessorCount},
        std::pair{hipDeviceAttributeMaxBlockDimZ, properties.maxThreadsDim[2]},
        std::pair{hipDeviceAttributeClockRate, properties.clockRate},
        std::pair{hipDeviceAttributeMaxSharedMemoryPerBlock, static_cast<int>(properties.sharedMemPerBlock)}}) {
    int value = 0;
    EXPECT_OK(hipDeviceGetAttribute(&value, attribute, 0));
    EXPECT_EQ(value, wanted);
    EXPECT_GT(value, 0);
  }
  std::array<char, 256> name{};
  EXPECT_OK(hipDeviceGetName(name.data(), name.size(), 0));
  EXPECT_STREQ(name.data(), properties.name);

  const managed<int> lanes(1);
  report_shape<<<1, 1>>>(lanes.data());
  EXPECT_EQ(lanes.read(), ints{properties.warpSize});
  expect_error(hipGetDeviceProperties(&properties, 99), hipErrorInvalidDevice);
  EXPECT_TRUE(
      std::string(hipGetErrorName(hipErrorInvalidDevice)).ends_with("ErrorInvalidDevice"));  // It may be CUDA's.
}

TEST(device_queries, count_the_memory_in_use) {
  constexpr std::size_t bytes = 64 << 20;
  std::size_t before = 0, during = 0, total = 0;
  char* memory = nullptr;
  EXPECT_OK(hipMemGetInfo(&before, &total));
  EXPECT_OK(hipMalloc(&memory, bytes));
  EXPECT_OK(hipMemGetInfo(&during, &total));
  EXPECT_GE(before - during, bytes);
  EXPECT_OK(hipFree(memory));
  expect_error(hipMalloc(&memory, 2 * total), hipErrorOutOfMemory);
}

TEST(kernel_queries, know_its_bounds_and_shared_memory) {
  hipFuncAttributes attributes;
  EXPECT_OK(hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(report_shape)));
  EXPECT_EQ(attributes.maxThreadsPerBlock, 128);
  EXPECT_EQ(attributes.sharedSizeBytes, 400);
  int blocks = 0, threads = 0;
  EXPECT_OK(hipOccupancyMaxPotentialBlockSize(&blocks, &threads, report_shape, 0, 0));
  EXPECT_EQ(threads, lanes_in_a_warp() == 64 ? 1024 : 128);  // AMD's runtime overlooks the bounds.
  EXPECT_GT(blocks, 0);
}

TEST(copies, follow_the_pitch_in_two_and_three_dimensions) {
  ints box(3 * 4 * 5), slab(2 * 2 * 2), rows(4 * 3);
  std::iota(box.begin(), box.end(), 0);
  hipPitchedPtr pitched{};
  EXPECT_OK(hipMalloc3D(&pitched, make_hipExtent(12, 4, 5)));

  hipMemcpy3DParms copy{};
  copy.srcPtr = make_hipPitchedPtr(box.data(), 12, 12, 4);
  copy.dstPtr = pitched;
  copy.extent = make_hipExtent(12, 4, 5);
  copy.kind = hipMemcpyHostToDevice;
  EXPECT_OK(hipMemcpy3D(&copy));
  copy.srcPtr = pitched;
  copy.srcPos = make_hipPos(4, 2, 3);
  copy.dstPtr = make_hipPitchedPtr(slab.data(), 8, 8, 2);
  copy.extent = make_hipExtent(8, 2, 2);
  copy.kind = hipMemcpyDeviceToHost;
  EXPECT_OK(hipMemcpy3D(&copy));
  EXPECT_EQ(slab, (ints{43, 44, 46, 47, 55, 56, 58, 59}));

  EXPECT_OK(hipMemset2D(pitched.ptr, pitched.pitch, 0, 8, 3));
  EXPECT_OK(hipMemcpy2D(rows.data(), 12, pitched.ptr, pitched.pitch, 12, 4, hipMemcpyDeviceToHost));
  EXPECT_EQ(rows, (ints{0, 0, 2, 0, 0, 5, 0, 0, 8, 9, 10, 11}));
  expect_error(hipMemcpy2D(rows.data(), 8, pitched.ptr, pitched.pitch, 12, 4, hipMemcpyDeviceToHost),
               hipErrorInvalidPitchValue);
  EXPECT_OK(hipFree(pitched.ptr));
}

TEST(copies, that_leave_their_allocation_are_refused) {
  ints values(1024, 3);
  int* memory = nullptr;
  EXPECT_OK(hipMalloc(&memory, 16));
  EXPECT_OK(hipMemsetD32(memory, 0x01020304, 4));
  EXPECT_OK(hipMemsetD16(memory + 3, 0x0506, 1));
  expect_error(hipMemcpy(memory, values.data(), 4096, hipMemcpyHostToDevice), hipErrorInvalidValue);
  EXPECT_OK(hipMemcpyDtoH(values.data(), memory + 2, 8));
  EXPECT_EQ(ints(values.begin(), values.begin() + 3), (ints{0x01020304, 0x01020506, 3}));
  EXPECT_OK(hipFree(memory));
}

TEST(host_memory, is_reached_by_kernels_once_registered) {
  ints values(4, 1);
  int* mapped = nullptr;
  hipPointerAttribute_t attributes;
  EXPECT_OK(hipHostRegister(values.data(), 16, hipHostRegisterMapped));
  expect_error(hipHostRegister(values.data(), 16, hipHostRegisterMapped),
               lanes_in_a_warp() == 64 ? hipSuccess : hipErrorHostMemoryAlreadyRegistered);  // AMD's takes it twice.
  EXPECT_OK(hipPointerGetAttributes(&attributes, &values[1]));
  EXPECT_EQ(attributes.type, hipMemoryTypeHost);
  EXPECT_OK(hipHostGetDevicePointer(reinterpret_cast<void**>(&mapped), values.data(), 0));
  add<<<1, 4>>>(mapped, 2);
  EXPECT_OK(hipDeviceSynchronize());
  EXPECT_OK(hipHostUnregister(values.data()));
  EXPECT_EQ(values, ints(4, 3));
  expect_error(hipHostUnregister(values.data()), hipErrorHostMemoryNotRegistered);
}

TEST(streams, call_back_in_order) {
  const managed<int> value(ints{1});
  struct watch {
    int* value;
    int seen;
  } watcher{value.data(), 0};
  hipStream_t stream = nullptr;
  int addend = 4, *address = value.data();
  void* arguments[]{static_cast<void*>(&address), &addend};
  EXPECT_OK(hipStreamCreate(&stream));
  EXPECT_OK(hipMemPrefetchAsync(address, sizeof(int), 0, stream));
  EXPECT_OK(hipLaunchKernel(reinterpret_cast<const void*>(add), 1, 1, arguments, 0, stream));
  const auto look = [](hipStream_t, hipError_t, void* state) {
    static_cast<watch*>(state)->seen = *static_cast<watch*>(state)->value;
  };
  EXPECT_OK(hipStreamAddCallback(stream, look, &watcher, 0));
  add<<<1, 1, 0, stream>>>(address, 10);
  EXPECT_EQ(value.read(), ints{15});
  EXPECT_EQ(watcher.seen, 5);
  EXPECT_OK(hipStreamDestroy(stream));
}

TEST(graphs, are_built_node_by_node) {
  const managed<int> work(4), out(4);
  int addend = 2, *address = work.data(), calls = 0;
  void* arguments[]{static_cast<void*>(&address), &addend};
  hipMemsetParams fill{};
  fill.dst = address;
  fill.elementSize = 4;
  fill.value = 1000;
  fill.width = 4;
  fill.height = 1;
  hipKernelNodeParams kernel{};
  kernel.func = reinterpret_cast<void*>(add);
  kernel.gridDim = kernel.blockDim = dim3(2);
  kernel.kernelParams = arguments;
  const hipHostNodeParams count{[](void* total) { ++*static_cast<int*>(total); }, &calls};

  hipGraph_t graph = nullptr;
  hipGraphExec_t executable = nullptr;
  hipGraphNode_t nodes[4];
  EXPECT_OK(hipGraphCreate(&graph, 0));
  EXPECT_OK(hipGraphAddMemsetNode(&nodes[0], graph, nullptr, 0, &fill));
  EXPECT_OK(hipGraphAddKernelNode(&nodes[1], graph, &nodes[0], 1, &kernel));
  EXPECT_OK(hipGraphAddMemcpyNode1D(&nodes[2], graph, &nodes[1], 1, out.data(), address, 16, hipMemcpyDefault));
  EXPECT_OK(hipGraphAddHostNode(&nodes[3], graph, &nodes[2], 1, &count));
  addend = 99;  // The node has its own copy.
  EXPECT_OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  EXPECT_OK(hipGraphDestroy(graph));
  for (int run = 0; run < 2; ++run) EXPECT_OK(hipGraphLaunch(executable, nullptr));
  EXPECT_EQ(out.read(), ints(4, 1002));
  EXPECT_EQ(calls, 2);
  EXPECT_OK(hipGraphExecDestroy(executable));
}

}  // namespace gantry::test::runtime
