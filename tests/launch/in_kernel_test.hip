// The same built-ins, with the same answers, on every platform.
#include "tests/support/expect.hpp"

namespace gantry::test {
namespace {

__global__ void write_thread_ranks(std::int64_t* ranks, std::int64_t* totals) {
  const grid_group all = this_grid();
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  ranks[y * gridDim.x * blockDim.x + x] = all.thread_rank();
  if (all.thread_rank() != 0) return;
  totals[0] = all.block_count();
  totals[1] = all.thread_count();
  totals[2] = warp_size();
}

TEST(in_kernel, ranks_count_x_fastest) {
  const buffer<std::int64_t> ranks(16), totals(3);
  launch({}, {grid(2, 2), block(2, 2)}, write_thread_ranks, ranks.data(), totals.data());
  EXPECT_EQ(ranks.to_host(), (std::vector<std::int64_t>{0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15}));
  EXPECT_EQ(totals.to_host(), (std::vector<std::int64_t>{4, 16, capabilities().warp_size}));
}

struct lane_view {
  int from_third, from_above, from_below, from_partner, within_eight;
  unsigned long long every_third;
  int any, all, count;
};

__global__ void exchange_in_warps(lane_view* views) {
  const int own = static_cast<int>(threadIdx.x);
  views[own] = {__shfl(own, 3),
                __shfl_down(own, 2),
                __shfl_up(own, 1),
                static_cast<int>(__shfl_xor(static_cast<double>(own), 16)),
                __shfl(own, 1, 8),
                __ballot(own % 3 == 0),
                __any(own == 5),
                __all(own != 5),
                __syncthreads_count(own % 4 == 0)};
}

TEST(in_kernel, warp_functions_follow_the_devices_width) {
  const int lanes = capabilities().warp_size;
  const buffer<lane_view> views(128);
  launch({}, {grid(1), block(128)}, exchange_in_warps, views.data());
  int thread = 0;
  for (const lane_view& view : views.to_host()) {
    const int lane = thread % lanes, first = thread - lane;
    unsigned long long every_third = 0;
    for (int other = 0; other < lanes; ++other) every_third |= ((first + other) % 3 == 0 ? 1ull : 0) << other;
    EXPECT_EQ(view.from_third, first + 3);
    EXPECT_EQ(view.from_above, lane + 2 < lanes ? thread + 2 : thread);
    EXPECT_EQ(view.from_below, lane > 0 ? thread - 1 : thread);
    EXPECT_EQ(view.from_partner, thread ^ 16);
    EXPECT_EQ(view.within_eight, thread / 8 * 8 + 1);
    EXPECT_EQ(view.every_third, every_third);
    EXPECT_EQ(view.any != 0, first == 0);
    EXPECT_EQ(view.all != 0, first != 0);
    EXPECT_EQ(view.count, 32);
    ++thread;
  }
}

struct tallies {
  int sum, difference, least, greatest, swaps, winner;
  unsigned bits, ring;
  float real;
};

__global__ void tally_atomically(tallies* all) {
  const int own = static_cast<int>(this_grid().thread_rank());
  atomicAdd(&all->sum, own);
  atomicSub(&all->difference, 2);
  atomicMin(&all->least, -own);
  atomicMax(&all->greatest, own);
  atomicOr(&all->bits, 1u << own % 20);
  atomicInc(&all->ring, 9u);
  atomicAdd(&all->real, 0.5f);
  if (atomicCAS(&all->winner, 0, own + 1) == 0) atomicAdd(&all->swaps, 1);
}

TEST(in_kernel, atomics_lose_no_update) {
  const buffer<tallies> all(std::vector<tallies>(1));
  launch({}, {grid(16), block(64)}, tally_atomically, all.data());
  const tallies got = all.to_host()[0];
  EXPECT_EQ(std::tie(got.sum, got.difference, got.least, got.greatest), std::tuple(1023 * 512, -2048, -1023, 1023));
  EXPECT_EQ(std::tie(got.swaps, got.bits, got.ring, got.real), std::tuple(1, 0xFFFFFu, 4u, 512.0f));
}

__global__ void read_the_next_block(int* seen) {
  const cluster_group blocks = this_cluster();
  const int own = static_cast<int>(this_grid().block_rank());
  __shared__ int fixed;
  int* dynamic = shared_memory<int>();
  if (threadIdx.x == 0) fixed = own;
  if (threadIdx.x == 33) dynamic[1] = 100 * own;
  blocks.sync();
  const int next = (blocks.block_rank() + 1) % blocks.block_count();
  if (threadIdx.x == 63) seen[own] = *blocks.map(&fixed, next) + blocks.map(dynamic, next)[1];
  blocks.sync();
}

TEST(in_kernel, blocks_of_a_cluster_read_each_others_shared_memory) {
  const buffer<int> seen(48);
  for (int size = 1; size <= capabilities().max_cluster_size; size *= 2) {
    launch({}, {grid(48), block(64), cluster(size), dynamic_shared(8)}, read_the_next_block, seen.data());
    std::vector<int> expected(48);
    for (int own = 0; own < 48; ++own) expected[own] = 101 * (own / size * size + (own + 1) % size);
    EXPECT_EQ(seen.to_host(), expected) << "in clusters of " << size;
  }
}

}  // namespace
}  // namespace gantry::test
