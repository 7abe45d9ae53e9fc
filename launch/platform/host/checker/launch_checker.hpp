// What the blocks of one checked launch share.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>
#include "platform/host/checker/access.hpp"

#include "platform/host/checker/timeline.hpp"
#include "platform/host/execution/grid_run.hpp"

namespace gantry::detail::host {

/// The accesses of a thread, of its warp and of its block that were made before these times.
struct covered_times {
  std::uint32_t thread, warp, block;
};

class launch_checker final : public work_observer {
 public:
  launch_checker(const kernel_call& call, int device, history& past);
  ~launch_checker() override;

  std::unique_ptr<block_observer> watch(block_run& block) override;

  /// A fence covers what came before it. A thread that has since read a flag, by an atomic or a volatile read, is taken
  /// to follow all that is covered. That may miss a race, but it raises no false alarm, and costs an atomic nothing.
  void add_fence(std::uint64_t serial, int thread, fence_scope scope, covered_times before);
  bool is_fenced(const access& earlier, fence_scope scope);

  /// What a block leaves for the others of a cluster's or the grid's barrier. None can be two barriers ahead of
  /// another, so odd and even barriers take turns.
  struct arrival {
    std::uint32_t time = 0;
    unsigned flags = 0;
  };

  struct alignas(64) seat {
    std::array<std::array<arrival, 2>, 2> arrivals;  ///< The grid's barrier has the second pair.
    std::atomic<std::uintptr_t> word_being_written = 0;
  };

  const int device;
  const known_past before_waiting, after_waiting;  ///< They differ for a dependent launch.
  const operation own;
  std::array<seat, grid_run::max_seats> seats;
  std::atomic<bool> has_acquired = false;

 private:
  history& past_;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::uint32_t> covered_;
  bool has_published_ = false;
};

}  // namespace gantry::detail::host
