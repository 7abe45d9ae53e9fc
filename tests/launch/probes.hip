#include "tests/launch/probes.hpp"

namespace {

__device__ bool is_first_thread() { return threadIdx.x == 0 && threadIdx.y == 0 && threadIdx.z == 0; }

/// A byte that does not hold what was written spoils the count. A vote would take static shared memory on AMD.
__device__ void write_and_check(unsigned char* memory, int bytes, int* count) {
  const int thread = static_cast<int>(threadIdx.x), threads = static_cast<int>(blockDim.x);
  for (int i = thread; i < bytes; i += threads) memory[i] = static_cast<unsigned char>(i % 251);
  __syncthreads();
  for (int i = bytes - 1 - thread; i >= 0; i -= threads) {
    if (memory[i] != i % 251) atomicOr(count, 1 << 30);
  }
}

}  // namespace

__global__ void count_blocks(int* count) {
  if (is_first_thread()) atomicAdd(count, 1);
}

__global__ void count_clusters(int* count) {
  if (is_first_thread() && gantry::this_cluster().block_rank() == 0) atomicAdd(count, 1);
}

__global__ void do_nothing() {}

__global__ void receive(received* out, char letter, std::int64_t wide, double real, const void* pointer) {
  *out = {wide, real, pointer, letter};
}

__global__ void sum_large_argument(int* sum, large_argument large) {
  for (const int value : large.values) *sum += value;
}

__global__ void meet_at_grid_barrier(int* counts) {
  const gantry::grid_group grid = gantry::this_grid();
  if (is_first_thread()) atomicAdd(&counts[0], 1);
  grid.sync();
  if (is_first_thread() && counts[0] == grid.block_count()) atomicAdd(&counts[1], 1);
}

__global__ void use_dynamic_shared(int* count, int bytes) {
  write_and_check(gantry::shared_memory<unsigned char>(), bytes, count);
  if (is_first_thread()) atomicAdd(count, 1);
}

__global__ void use_both_kinds_of_shared(int* count, int bytes) {
  __shared__ unsigned char fixed[static_shared_bytes];
  write_and_check(fixed, static_shared_bytes, count);
  write_and_check(gantry::shared_memory<unsigned char>(), bytes, count);
  if (is_first_thread()) atomicAdd(count, 1);
}

__global__ void wait_for_flag(int* flag) {
  while (atomicAdd(flag, 0) == 0) {
  }
}

__global__ void trap_at_once() { gantry::detail::platform::trap(); }
