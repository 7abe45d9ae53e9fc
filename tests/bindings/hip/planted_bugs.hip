// Runs one planted bug, or its mended twin: `planted-bugs NAME [mended]`. A twin also checks its own result.
//
// A comment with a bug's name marks each line that its finding must name. On a GPU, this is for compute-sanitizer.
#include <hip/hip_runtime.h>

#include <gantry/launch.hpp>

#include <iostream>
#include <map>
#include <string>
#include <vector>

namespace {

using ints = std::vector<int>;
constexpr int threads = 128;

bool is_mended = false;

/// Runs a kernel on outputs that start as 0, and returns the first.
int first_of(void (*kernel)(int*, bool), const gantry::config& config = {gantry::grid(1), gantry::block(threads)}) {
  const gantry::buffer out(ints(4 * threads, 0));
  const gantry::stream stream;
  gantry::launch(stream, config, kernel, out.data(), is_mended).wait();
  return out.to_host()[0];
}

const gantry::config four_blocks(gantry::grid(4), gantry::block(threads));

// Races within a launch

__global__ void read_neighbour(int* out, bool mended) {
  __shared__ int values[threads];
  values[threadIdx.x] = threadIdx.x;  // shared_race
  if (mended) __syncthreads();
  out[threadIdx.x] = values[threads - 1 - threadIdx.x];  // shared_race
}

__global__ void read_first_thread(int* out, bool mended) {
  __shared__ int factor;
  if (threadIdx.x == 0) factor = 3;  // broadcast_race
  if (mended) __syncthreads();
  if (threadIdx.x == threads - 1) *out = factor;  // broadcast_race
}

__global__ void reuse_tile(int* out, bool mended) {
  __shared__ int tile[threads];
  for (int step = 0; step < 2; ++step) {
    tile[threadIdx.x] = step + 1;  // reuse_race
    __syncthreads();
    out[threadIdx.x] += tile[threadIdx.x ^ 64];  // reuse_race
    if (mended) __syncthreads();
  }
}

__global__ void pass_through_global(int* out, bool mended) {
  out[threads + threadIdx.x] = threadIdx.x;  // global_race
  if (mended) __syncthreads();
  out[threadIdx.x] = out[2 * threads - 1 - threadIdx.x];  // global_race
}

__global__ void count_blocks(int* out, bool mended) {
  if (threadIdx.x != 0) return;
  if (mended) {
    atomicAdd(out, 1);
  } else {
    *out += 1;  // block_race
  }
}

__global__ void last_block_sums(int* out, bool mended) {
  if (threadIdx.x != 0) return;
  out[2 + blockIdx.x] = 10;  // missing_fence
  if (mended) __threadfence();
  if (atomicAdd(out + 1, 1) != 3) return;
  for (int block = 0; block < 4; ++block) *out += out[2 + block];  // missing_fence
}

__global__ void read_other_block(int* out, bool mended) {
  const gantry::cluster_group cluster = gantry::this_cluster();
  __shared__ int own;
  if (threadIdx.x == 0) own = 0;
  cluster.sync();
  if (threadIdx.x == 0) own = 5 + cluster.block_rank();  // cluster_race
  if (mended) cluster.sync();
  if (threadIdx.x == 0) out[blockIdx.x] = *cluster.map(&own, 1 - cluster.block_rank());  // cluster_race
  cluster.sync();
}

// Races between launches

__global__ void produce(int* values) {
  gantry::allow_next_launch();
  values[threadIdx.x] = 7;  // stream_race dependent_race undeclared_access early_host_read
}

__global__ void consume(const int* values, int* out, bool waits) {
  if (waits) gantry::wait_for_previous_launch();
  out[threadIdx.x] = values[threadIdx.x];  // stream_race dependent_race undeclared_access
}

const gantry::config one_block(gantry::grid(1), gantry::block(threads));

bool stream_race() {
  const gantry::buffer values(ints(threads, 0)), out(ints(threads, 0));
  const gantry::stream first, second;
  produce<<<1, threads, 0, first.get()>>>(values.data());
  if (is_mended) second.wait_for(first);
  consume<<<1, threads, 0, second.get()>>>(values.data(), out.data(), false);
  second.wait();
  return out.to_host()[0] == 7;
}

bool dependent_race() {
  const gantry::buffer values(ints(threads, 0)), out(ints(threads, 0));
  const gantry::stream stream;
  gantry::launch(stream, one_block, produce, values.data());
  gantry::launch(stream, one_block.with(gantry::dependent_launch()), consume, values.data(), out.data(), is_mended)
      .wait();
  return out.to_host()[0] == 7;
}

bool undeclared_access() {
  const gantry::buffer values(ints(threads, 0)), other(ints(threads, 0)), out(ints(threads, 0));
  const gantry::stream stream;
  gantry::task_graph tasks;
  tasks.add("produce", gantry::writes(values),
            [&](gantry::stream_ref on) { gantry::launch(on, one_block, produce, values.data()); });
  tasks.add("consume", gantry::reads(is_mended ? values : other), gantry::writes(out),
            [&](gantry::stream_ref on) { gantry::launch(on, one_block, consume, values.data(), out.data(), false); });
  tasks.launch(stream).wait();
  return out.to_host()[0] == 7;
}

bool early_host_read() {
  const gantry::pinned_buffer<int> values(threads);
  const gantry::stream stream;
  gantry::launch(stream, one_block, produce, values.data());
  if (is_mended) stream.wait();
  const int first = values.data()[0];  // early_host_read
  stream.wait();
  return first == 7;
}

// Memory that is not there, or has no value

__global__ void fill(int* values, unsigned count) {
  if (threadIdx.x < count) values[threadIdx.x] = 1;  // global_overrun after_free pageable_memory
}

__global__ void overrun_shared(int* out, bool mended) {
  __shared__ int tile[threads];
  tile[threadIdx.x + (mended ? 0 : 1)] = 2;  // shared_overrun
  __syncthreads();
  if (threadIdx.x == 0) *out = tile[1 + *out];
}

__global__ void sum_half_written(int* out, bool mended) {
  __shared__ int tile[threads];
  if (mended || blockIdx.x + 1 < gridDim.x || threadIdx.x < threads / 2) tile[threadIdx.x] = 1;
  __syncthreads();
  atomicAdd(out, tile[threadIdx.x]);  // unwritten_shared
}

__global__ void increment(int* values) { values[threadIdx.x] += 1; }  // unwritten_global

bool global_overrun() {
  const gantry::buffer values(ints(100, 0));
  fill<<<1, threads>>>(values.data(), is_mended ? 100 : 101);
  return values.to_host() == ints(100, 1);
}

bool after_free() {
  int* values = nullptr;
  gantry::check(hipMalloc(&values, threads * sizeof(int)), "hipMalloc");
  if (!is_mended) gantry::check(hipFree(values), "hipFree");
  fill<<<1, threads>>>(values, threads);
  return hipDeviceSynchronize() == hipSuccess;
}

bool pageable_memory() {
  ints values(threads, 0);
  if (is_mended) gantry::check(hipHostRegister(values.data(), threads * sizeof(int), 0), "hipHostRegister");
  fill<<<1, threads>>>(values.data(), threads);
  return hipDeviceSynchronize() == hipSuccess && values == ints(threads, 1);
}

bool unwritten_global() {
  const gantry::buffer<int> values(threads);
  if (is_mended) gantry::check(hipMemset(values.data(), 0, threads * sizeof(int)), "hipMemset");
  increment<<<1, threads>>>(values.data());
  return values.to_host() == ints(threads, 1);
}

// Barriers and warps

__global__ void barrier_in_branch(int* out, bool mended) {
  if (mended || threadIdx.x < 16) __syncthreads();  // divergent_barrier
  out[threadIdx.x] = 1;
}

__global__ void shuffle_in_branch(int* out, bool mended) {
  const unsigned long long lanes = __ballot(!mended || threadIdx.x < 16);
  int value = threadIdx.x;
  if (threadIdx.x < 16) value = __shfl_xor_sync(lanes, value, 1);  // divergent_shuffle
  out[threadIdx.x] = value;
}

__global__ void reduce_in_a_warp(int* out, bool mended) {
  __shared__ volatile int sums[32];
  if (threadIdx.x >= 32) return;
  sums[threadIdx.x] = 1;
  __syncwarp();
  for (unsigned half = 16; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] = sums[threadIdx.x] + sums[threadIdx.x + half];  // lockstep
    if (mended) __syncwarp();
  }
  if (threadIdx.x == 0) *out = sums[0];
}

__global__ void count_votes(int* out, bool mended) {
  int votes = 0;
  if (mended) {
    votes = __popcll(__ballot(1));
  } else {
    votes = __popc(__ballot(1));  // narrow_ballot
  }
  if (threadIdx.x % warpSize == 0) atomicAdd(out, votes);
}

__global__ void shuffle_by_mask(int* out, bool mended) {
  out[threadIdx.x] = __shfl_xor_sync(mended ? __ballot(1) : 0xFFFFFFFF, threadIdx.x, 1);  // narrow_mask
}

const std::map<std::string, bool (*)()> pairs{
    {"shared_race", [] { return first_of(read_neighbour) == threads - 1; }},
    {"broadcast_race", [] { return first_of(read_first_thread) == 3; }},
    {"reuse_race", [] { return first_of(reuse_tile) == 3; }},
    {"global_race", [] { return first_of(pass_through_global) == threads - 1; }},
    {"block_race", [] { return first_of(count_blocks, four_blocks) == 4; }},
    {"missing_fence", [] { return first_of(last_block_sums, four_blocks) == 40; }},
    {"cluster_race", [] { return first_of(read_other_block, four_blocks.with(gantry::cluster(2))) == 6; }},
    {"stream_race", stream_race},
    {"dependent_race", dependent_race},
    {"undeclared_access", undeclared_access},
    {"early_host_read", early_host_read},
    {"global_overrun", global_overrun},
    {"shared_overrun", [] { return first_of(overrun_shared) == 2; }},
    {"after_free", after_free},
    {"pageable_memory", pageable_memory},
    {"unwritten_shared",
     [] { return first_of(sum_half_written, {gantry::grid(64), gantry::block(threads)}) == 64 * threads; }},
    {"unwritten_global", unwritten_global},
    {"divergent_barrier", [] { return first_of(barrier_in_branch) == 1; }},
    {"divergent_shuffle", [] { return first_of(shuffle_in_branch) == 1; }},
    {"lockstep", [] { return first_of(reduce_in_a_warp) == 32; }},
    {"narrow_ballot", [] { return first_of(count_votes) == threads; }},
    {"narrow_mask", [] { return first_of(shuffle_by_mask) == 1; }},
};

}  // namespace

int main(int count, char** arguments) try {
  if (count < 2) {
    for (const auto& [name, run] : pairs) std::cout << name << '\n';
    return 0;
  }
  is_mended = count > 2;
  return pairs.at(arguments[1])() || !is_mended ? 0 : 2;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
