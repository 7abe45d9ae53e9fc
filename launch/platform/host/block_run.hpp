// One block while it runs: its threads as fibers, and the barriers and exchanges among them.
#pragma once

#include <span>
#include <string>

#include "platform/host/fiber.hpp"
#include "platform/host/grid_run.hpp"

namespace gantry::detail::host {

enum class thread_state { ready, yielded, at_warp, at_block, at_cluster, at_grid, returned };

struct gpu_thread {
  fiber execution;
  dim3 index;
  thread_state state = thread_state::ready;

  // What it brings to a barrier, and what it takes away.
  std::uint64_t lanes = 0;
  std::uint64_t offered = 0;
  int source_lane = 0;
  warp_exchange received{};
};

class block_run {
 public:
  block_run(grid_run& grid, int seat, std::byte* const* stacks);

  /// Makes this the block at that index, with nothing run yet.
  void reset(dim3 index);

  /// Returns when all threads have, or when the launch has failed.
  void run();

  // The rest is for the kernel's threads.

  static block_run& current();
  gpu_thread& running() { return *running_; }
  [[nodiscard]] int lane() const;
  [[nodiscard]] int rank() const;
  [[nodiscard]] int seat() const { return seat_; }
  [[nodiscard]] const kernel_call& call() const { return grid_.call(); }
  [[nodiscard]] block_tally tally() const { return tally_; }

  void wait(thread_state at);
  [[noreturn]] void fault(const char* reason);  // Not a string, since nothing on the fiber's stack is destroyed.
  shared_memory_map& shared_memory_of(int rank);

 private:
  static void thread_main();
  void run_warp(std::span<gpu_thread> warp);
  bool release_block();
  void record_fault(const std::string& reason);

  grid_run& grid_;
  int seat_;
  std::byte* const* stacks_;
  std::span<gpu_thread> threads_;
  gpu_thread* running_ = nullptr;
  block_tally tally_{};
  bool has_failed_ = false;
};

}  // namespace gantry::detail::host
