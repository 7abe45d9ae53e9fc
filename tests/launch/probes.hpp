// Kernels that report what their launch gave them.
#pragma once

#include <gantry/launch.hpp>

struct received {
  std::int64_t wide;
  double real;
  const void* pointer;
  char letter;
};

struct large_argument {
  int values[900];
};

__global__ void count_blocks(int* count);
__global__ void count_clusters(int* count);
__global__ void do_nothing();
__global__ void receive(received* out, char letter, std::int64_t wide, double real, const void* pointer);
__global__ void sum_large_argument(int* sum, large_argument large);

/// Each block adds 1 to counts[0], passes a grid barrier, and adds 1 to counts[1] if it then sees every block's.
__global__ void meet_at_grid_barrier(int* counts);

/// Fills that many bytes of dynamic shared memory, reads them back elsewhere in the block, and adds 1 if all match.
__global__ void use_dynamic_shared(int* count, int bytes);

inline constexpr int static_shared_bytes = 4096;
__global__ void use_both_kinds_of_shared(int* count, int bytes);

/// Runs until the host sets the flag.
__global__ void wait_for_flag(int* flag);

__global__ void trap_at_once();
