// One kernel while it runs: which OS thread runs which block, and the barriers between blocks.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include "platform/host/observer.hpp"

#include "platform/host/execution/kernel_call.hpp"

namespace gantry::detail::host {

/// Runs the kernel to its end, or raises a fault on the device.
void run_kernel(const kernel_call& call, int device, work_observer* observer);

/// Where a resident block's shared memory is, for the rest of its cluster.
struct shared_memory_map {
  std::byte* base = nullptr;
  std::atomic<bool> is_live = false;
};

/// A seat is one resident block's OS thread. Consecutive seats form a cluster, and run cluster after cluster.
class grid_run {
 public:
  static constexpr int max_seats = 128;

  grid_run(const kernel_call& call, int device, int seats, work_observer* observer);

  /// Runs that seat's share of the grid, on the calling thread.
  void work(int seat, std::byte* const* stacks);

  /// Each returns false where the launch has failed.
  bool sync_cluster(int seat) { return meet(clusters_.at(seat / cluster_size_).sync); }
  bool sync_grid() { return meet(grid_); }

  void fault(hipError_t status, const std::string& reason);

  [[nodiscard]] bool has_failed() const;  ///< A fault of any other launch on the device counts too.
  [[nodiscard]] work_observer* observer() const { return observer_; }
  [[nodiscard]] int seat_count() const { return seats_; }
  [[nodiscard]] const kernel_call& call() const { return call_; }
  shared_memory_map& shared_memory(int seat) { return shared_memory_.at(seat); }

 private:
  struct barrier {
    int size = 0;
    int arrived = 0;
    int departed = 0;  ///< Blocks that have returned, which a cluster's barrier does not wait for.
    unsigned generation = 0;
    std::condition_variable released;
  };

  struct cluster_barriers {
    barrier sync;      ///< The kernel's.
    barrier turnover;  ///< Ours, between one cluster and the next.
  };

  bool meet(barrier& at);
  bool release_if_complete(barrier& at);
  void fault_if_stuck();
  void fault_locked(hipError_t status, const std::string& reason);

  const kernel_call& call_;
  int device_;
  int seats_;
  int cluster_size_;
  work_observer* observer_;

  std::mutex mutex_;
  int stalled_ = 0;   ///< Seats that wait at a barrier,
  int finished_ = 0;  ///< and those with no work left.
  std::atomic<bool> has_failed_ = false;
  barrier grid_;
  std::array<cluster_barriers, max_seats> clusters_;
  std::array<shared_memory_map, max_seats> shared_memory_;
};

}  // namespace gantry::detail::host
