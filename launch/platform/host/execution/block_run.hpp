// One block while it runs. Its threads are a plain loop until one of them waits, and from then on fibers.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "platform/host/execution/gpu_thread.hpp"
#include "platform/host/execution/grid_run.hpp"
#include "platform/host/observer.hpp"

namespace gantry::detail::host {

class block_run {
 public:
  block_run(grid_run& grid, int seat, std::byte* const* stacks);

  /// Makes this that block of the grid, with nothing run yet.
  void reset(std::int64_t ordinal);

  /// Returns when all threads have, or when the launch has failed.
  void run();

  /// Fails the launch, from outside its threads.
  void record_fault(hipError_t status, const std::string& reason);

  [[nodiscard]] std::span<const gpu_thread> threads() const { return threads_; }
  [[nodiscard]] int rank() const;
  [[nodiscard]] int seat() const { return seat_; }
  [[nodiscard]] int seat_count() const { return grid_.seat_count(); }
  [[nodiscard]] const kernel_call& call() const { return grid_.call(); }

  // The rest is for the kernel's threads.

  /// Null, unless the caller is a kernel's thread.
  static block_run* current();

  gpu_thread& running() { return *running_; }
  [[nodiscard]] int thread_rank() const { return static_cast<int>(running_ - threads_.data()); }
  [[nodiscard]] const std::byte* stack() const { return has_fibers_ ? running_->stack : stacks_[0]; }
  [[nodiscard]] block_tally tally() const { return tally_; }
  [[nodiscard]] block_observer* observer() const { return observer_.get(); }
  shared_memory_map& shared_memory_of(int rank);

  void wait(thread_state at);
  void poll(int weight);

  /// `describe()` gives the reason. It is no string, since nothing on the fiber's stack is destroyed.
  template <class Describe>
  [[noreturn]] void fault(hipError_t status, Describe describe) {
    if (observer_) observer_->suspend();
    record_thread_fault(status, describe());
    abandon();
  }

  /// Leaves the block, whose fault has been recorded.
  [[noreturn]] void abandon();

 private:
  static void thread_main();
  void run_plain_loop();
  void become_fibers();
  fiber& enter(gpu_thread& thread);
  fiber& next_to_run();
  void run_warp(std::span<gpu_thread> warp);
  bool release_block();
  void record_thread_fault(hipError_t status, const std::string& reason);

  grid_run& grid_;
  int seat_;
  std::byte* const* stacks_;
  std::unique_ptr<block_observer> observer_;
  fiber scheduler_;
  std::span<gpu_thread> threads_;
  gpu_thread* running_ = nullptr;
  gpu_thread* end_of_warp_ = nullptr;
  block_tally tally_{};
  int polls_ = 0;  ///< Those of the running thread, since it last waited.
  bool has_fibers_ = false;
  bool has_failed_ = false;
};

}  // namespace gantry::detail::host
