#include "platform/host/execution/grid_run.hpp"
#include "platform/host/execution/symbols.hpp"

#include <algorithm>
#include <exception>
#include <thread>

#include "platform/host/execution/block_run.hpp"
#include "platform/host/execution/fiber.hpp"
#include "platform/host/execution/gang.hpp"
#include "platform/host/runtime/device_model.hpp"

namespace gantry::detail::host {
namespace {

/// A partition gets its share of the cores.
int count_seats(const kernel_call& call) {
  if (call.is_cooperative) return static_cast<int>(volume(call.grid));
  static const std::int64_t cores = std::max(std::thread::hardware_concurrency(), 2u);
  const std::int64_t share = std::max(cores * call.multiprocessors.count / model().capabilities.multiprocessors,
                                      std::min<std::int64_t>(cores, call.multiprocessors.count));
  const std::int64_t seats =
      std::min({share, std::int64_t{grid_run::max_seats}, std::int64_t{max_stacks} * 2 / 3 / volume(call.block)});
  const std::int64_t clusters = std::max<std::int64_t>(1, seats / volume(call.cluster));
  return static_cast<int>(std::min(clusters * volume(call.cluster), volume(call.grid)));
}

}  // namespace

void run_kernel(const kernel_call& call, int device, work_observer* observer) try {
  const int seats = count_seats(call);
  const auto threads = static_cast<std::size_t>(volume(call.block));
  thread_local std::vector<std::byte*> stacks;
  const borrowed_stacks loan(stacks, seats * threads);
  grid_run run(call, device, seats, observer);
  run_gang(seats, [&run, threads, first = stacks.data()](int seat) { run.work(seat, first + seat * threads); });
} catch (const std::exception& failure) {
  raise_fault(device, hipErrorLaunchFailure, std::string("the host ran out of threads or stacks: ") + failure.what());
}

grid_run::grid_run(const kernel_call& call, int device, int seats, work_observer* observer)
    : call_(call),
      device_(device),
      seats_(seats),
      cluster_size_(static_cast<int>(volume(call.cluster))),
      observer_(observer) {
  grid_.size = seats;
  for (int i = 0; i < seats / cluster_size_; ++i)
    clusters_.at(i).sync.size = clusters_.at(i).turnover.size = cluster_size_;
}

void grid_run::work(int seat, std::byte* const* stacks) {
  cluster_barriers& barriers = clusters_.at(seat / cluster_size_);
  block_run block(*this, seat, stacks);

  for (std::int64_t ordinal = seat; ordinal < volume(call_.grid); ordinal += seats_) {
    block.reset(ordinal);
    if (has_failed_ || (cluster_size_ > 1 && !meet(barriers.turnover))) break;
    block.run();
    if (cluster_size_ == 1) continue;
    {
      const std::scoped_lock lock(mutex_);
      shared_memory(seat).is_live = false;
      barriers.sync.departed = (barriers.sync.departed + 1) % cluster_size_;
      release_if_complete(barriers.sync);
    }
    meet(barriers.turnover);
  }

  const std::scoped_lock lock(mutex_);
  ++finished_;
  fault_if_stuck();
}

bool grid_run::meet(barrier& at) {
  std::unique_lock lock(mutex_);
  const unsigned generation = at.generation;
  ++at.arrived;
  ++stalled_;
  if (!release_if_complete(at)) fault_if_stuck();
  at.released.wait(lock, [&] { return at.generation != generation || has_failed_; });
  return !has_failed_;
}

bool grid_run::release_if_complete(barrier& at) {
  if (at.arrived == 0 || at.arrived + at.departed < at.size) return false;
  stalled_ -= at.arrived;
  at.arrived = 0;
  ++at.generation;
  at.released.notify_all();
  return true;
}

void grid_run::fault_if_stuck() {
  if (stalled_ == 0 || stalled_ + finished_ < seats_) return;
  fault_locked(hipErrorLaunchFailure,
               "a barrier can never complete: " + std::to_string(grid_.arrived) + " of " + std::to_string(seats_) +
                   " blocks wait at the grid barrier, and the others have returned or wait at a cluster barrier");
}

bool grid_run::has_failed() const { return has_failed_ || fault_status(device_) != hipSuccess; }

void grid_run::fault(hipError_t status, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  fault_locked(status, reason);
}

void grid_run::fault_locked(hipError_t status, const std::string& reason) {
  raise_fault(device_, status, "kernel " + name_of_kernel(call_.kernel) + ": " + reason);
  has_failed_ = true;
  grid_.released.notify_all();
  for (cluster_barriers& barriers : clusters_) {
    barriers.sync.released.notify_all();
    barriers.turnover.released.notify_all();
  }
}

}  // namespace gantry::detail::host
