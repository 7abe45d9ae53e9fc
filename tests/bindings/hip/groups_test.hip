// The built-in functions by which threads work together.
#include <hip/hip_cooperative_groups.h>

#include "tests/bindings/hip/managed.hpp"

namespace gantry::test::groups {

namespace cg = cooperative_groups;
using ints = std::vector<int>;

__global__ void update_atomically(double* real, float* least, unsigned long* wide, unsigned* wrapped) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsafeAtomicAdd(&real[0], 0.5);
  atomicMax(&real[1], static_cast<double>(i));
  atomicMin(least, -static_cast<float>(i));
  atomicAdd(&wide[0], 1UL << 32);
  atomicOr(&wide[1], 1UL << i % 64);
  atomicInc(&wrapped[0], 9U);
  atomicDec(&wrapped[1], 9U);
}

TEST(atomics, take_each_of_their_types) {
  const managed<double> real(std::vector{0.0, 0.0});
  const managed<float> least(std::vector{0.0f});
  const managed<unsigned long> wide(std::vector{0UL, 0UL});
  const managed<unsigned> wrapped(std::vector{0U, 0U});
  update_atomically<<<8, 128>>>(real.data(), least.data(), wide.data(), wrapped.data());
  EXPECT_EQ(real.read(), (std::vector{512.0, 1023.0}));
  EXPECT_EQ(least.read()[0], -1023);
  EXPECT_EQ(wide.read(), (std::vector{1UL << 42, ~0UL}));
  EXPECT_EQ(wrapped.read(), (std::vector{4U, 6U}));
}

__global__ void across_a_warp(int* out) {
  const int i = threadIdx.x, threads = blockDim.x;
  const unsigned long long all = __ballot(1);
  out[i] = __shfl_up(i, 3, 8);
  out[threads + i] = __shfl_down_sync(all, i, 1);
  out[2 * threads + i] = __popcll(__match_any_sync(all, i / 4));
  out[3 * threads + i] = __reduce_max_sync(all, i);
  out[4 * threads + i] = __syncthreads_count(__lane_id() == 0);
}

TEST(warp_functions, span_the_lanes_that_the_device_has) {
  const int lanes = lanes_in_a_warp();
  const managed<int> out(5 * 128);
  across_a_warp<<<1, 128>>>(out.data());
  EXPECT_EQ(out.read(), tabulate(5 * 128, [&](int at) {
              const int i = at % 128, last = i | (lanes - 1);
              return ints{i % 8 < 3 ? i : i - 3, std::min(i + 1, last), 4, last, 128 / lanes}[at / 128];
            }));
}

__device__ int sum_through(cg::thread_group group, int* scratch, int value) {
  for (unsigned half = group.size() / 2; half > 0; half /= 2) {
    scratch[group.thread_rank()] = value;
    group.sync();
    value += scratch[group.thread_rank() ^ half];
    group.sync();
  }
  return value;
}

__global__ void sum_in_groups(int* out) {
  __shared__ int scratch[64];
  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
  const int i = static_cast<int>(block.thread_rank());
  out[i] = sum_through(block, scratch, i);
  out[64 + i] = sum_through(tile, scratch + 8 * tile.meta_group_rank(), i);
  out[128 + i] = tile.shfl(i, 2) + 1000 * static_cast<int>(tile.ballot(i % 4 == 1));
}

TEST(cooperative_groups, cut_a_block_into_tiles) {
  const managed<int> out(3 * 64);
  sum_in_groups<<<1, dim3(16, 4)>>>(out.data());
  EXPECT_EQ(out.read(), tabulate(3 * 64, [](int at) {
              const int first = at % 64 / 8 * 8;
              return ints{63 * 32, 8 * first + 28, first + 2 + 1000 * 0x22}[at / 64];
            }));
}

__global__ void take_tickets(int* counter, int* tickets) {
  if (threadIdx.x % 3 != 0) return;
  const cg::coalesced_group active = cg::coalesced_threads();
  const int first = active.thread_rank() == 0 ? atomicAdd(counter, static_cast<int>(active.size())) : 0;
  tickets[active.shfl(first, 0) + active.thread_rank()] = threadIdx.x / 3;
}

TEST(cooperative_groups, gather_the_active_lanes) {
  const managed<int> counter(ints{0}), tickets(43);
  take_tickets<<<1, 128>>>(counter.data(), tickets.data());
  ints taken = tickets.read();
  std::ranges::sort(taken);
  EXPECT_EQ(taken, tabulate(43, [](int i) { return i; }));
}

__global__ void reverse_in_place(int* values) {
  const cg::grid_group grid = cg::this_grid();
  const int opposite = values[grid.size() - 1 - grid.thread_rank()];
  grid.sync();
  values[grid.thread_rank()] = opposite;
}

TEST(cooperative_groups, span_a_cooperative_grid) {
  const managed<int> values(tabulate(3 * 64, [](int i) { return i; }));
  int* address = values.data();
  void* arguments[]{static_cast<void*>(&address)};
  EXPECT_OK(hipLaunchCooperativeKernel(reverse_in_place, dim3(3), dim3(64), arguments, 0, nullptr));
  EXPECT_EQ(values.read(), tabulate(3 * 64, [](int i) { return 191 - i; }));
}

}  // namespace gantry::test::groups
