// Patterns that order accesses with no barrier. The checker must let each pass.

#include "gantry/launch/in_kernel.hpp"
#include "tests/bindings/hip/managed.hpp"

namespace gantry::test::lock_free {

using ints = std::vector<int>;

__global__ void add_under_lock(int* lock, int* total) {
  if (threadIdx.x % warpSize != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *total += 1;
  __threadfence();
  atomicExch(lock, 0);
}

TEST(lock_free, a_spin_lock) {
  const managed<int> lock(ints{0}), total(ints{0});
  add_under_lock<<<6, 256>>>(lock.data(), total.data());
  EXPECT_EQ(total.read()[0], 6 * 256 / lanes_in_a_warp());
}

__global__ void multiply_by_swapping(unsigned* product) {
  unsigned old = __atomic_load_n(product, __ATOMIC_RELAXED), expected = 0;
  do {
    expected = old;
    old = atomicCAS(product, expected, 3 * expected);
  } while (old != expected);
}

TEST(lock_free, a_loop_of_compare_and_swap) {
  const managed<unsigned> product(std::vector{1U});
  multiply_by_swapping<<<4, 5>>>(product.data());
  EXPECT_EQ(product.read()[0], 3486784401U);
}

__global__ void raise_if_greater(int* greatest) {
  const int own = blockIdx.x * blockDim.x + threadIdx.x;
  if (own > *greatest) atomicMax(greatest, own);
}

TEST(lock_free, a_look_before_an_atomic) {
  const managed<int> greatest(1);
  raise_if_greater<<<4, 64>>>(greatest.data());
  EXPECT_EQ(greatest.read()[0], 255);
}

__global__ void set_flags(bool* has_changed, char* bytes) {
  *has_changed = true;
  bytes[blockIdx.x * blockDim.x + threadIdx.x] = static_cast<char>(threadIdx.x);
}

TEST(lock_free, one_value_from_all_threads_and_bytes_of_one_word) {
  const managed<char> flag(1), bytes(4 * 33);
  set_flags<<<4, 33>>>(reinterpret_cast<bool*>(flag.data()), bytes.data());
  EXPECT_EQ(flag.read()[0], 1);
  EXPECT_EQ(bytes.read(), tabulate(4 * 33, [](int i) { return static_cast<char>(i % 33); }));
}

__global__ void last_block_sums(int* parts, unsigned* tickets, int* total) {
  __shared__ bool is_last;
  parts[blockIdx.x * blockDim.x + threadIdx.x] = 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicInc(tickets, gridDim.x) == gridDim.x - 1;
  __syncthreads();
  for (unsigned block = 0; is_last && block < gridDim.x; ++block)
    atomicAdd(total, parts[block * blockDim.x + threadIdx.x]);
}

TEST(lock_free, the_last_block_to_finish) {
  const managed<int> parts(9 * 64), total(ints{0});
  const managed<unsigned> tickets(std::vector{0U});
  last_block_sums<<<9, 64>>>(parts.data(), tickets.data(), total.data());
  EXPECT_EQ(total.read()[0], 9 * 64);
}

__global__ void chained_scan(int* tickets, volatile int* is_ready, int* sums) {
  const int own = atomicAdd(tickets, 1);
  while (own > 0 && is_ready[own - 1] == 0) __threadfence();
  __threadfence();
  sums[own] = own + (own > 0 ? sums[own - 1] : 0);
  __threadfence();
  is_ready[own] = 1;
}

TEST(lock_free, a_chain_of_flags) {
  const managed<int> tickets(ints{0}), is_ready(ints(20, 0)), sums(20);
  chained_scan<<<20, 1>>>(tickets.data(), is_ready.data(), sums.data());
  EXPECT_EQ(sums.read(), tabulate(20, [](int i) { return i * (i + 1) / 2; }));
}

__global__ void rotate_in_range(int* values, unsigned count) {
  if (threadIdx.x >= count) return;
  const int next = values[(threadIdx.x + 1) % count];
  __syncthreads();
  values[threadIdx.x] = next;
}

TEST(lock_free, threads_that_return_before_a_barrier) {
  const managed<int> values(tabulate(70, [](int i) { return i; }));
  rotate_in_range<<<1, 128>>>(values.data(), 70);
  EXPECT_EQ(values.read(), tabulate(70, [](int i) { return (i + 1) % 70; }));
}

__global__ void reverse_part_of_a_tile(int* values, unsigned count) {
  __shared__ int tile[64], reversed[64];
  allow_unwritten_shared_memory();
  if (threadIdx.x < count) tile[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  reversed[63 - threadIdx.x] = tile[threadIdx.x];
  __syncthreads();
  if (threadIdx.x < count) values[threadIdx.x] = reversed[64 - count + threadIdx.x];
}

TEST(lock_free, unwritten_shared_memory_that_the_block_allows) {
  const managed<int> values(ints{1, 2, 3});
  reverse_part_of_a_tile<<<1, 64>>>(values.data(), 3);
  EXPECT_EQ(values.read(), (ints{3, 2, 1}));
}

struct quad {
  int values[4];
};

__device__ __attribute__((noinline)) quad multiples_of(int value) { return {{0, value, 2 * value, 3 * value}}; }

__global__ void reverse_returned_structs(int* values) {
  __shared__ quad returned[3];
  returned[threadIdx.x] = multiples_of(values[3 * blockIdx.x + threadIdx.x]);
  __syncthreads();
  values[3 * blockIdx.x + threadIdx.x] = returned[2 - threadIdx.x].values[0] + returned[2 - threadIdx.x].values[3];
}

TEST(lock_free, a_struct_that_a_call_returns_into_shared_memory) {
  const managed<int> values(ints{1, 2, 3, 4, 5, 6});
  reverse_returned_structs<<<2, 3>>>(values.data());
  EXPECT_EQ(values.read(), (ints{9, 6, 3, 18, 15, 12}));
}

}  // namespace gantry::test::lock_free
