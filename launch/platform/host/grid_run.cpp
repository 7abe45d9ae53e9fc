#include "platform/host/grid_run.hpp"

#include <algorithm>
#include <exception>
#include <thread>

#include "platform/host/block_run.hpp"
#include "platform/host/device_model.hpp"
#include "platform/host/fiber.hpp"
#include "platform/host/gang.hpp"

namespace gantry::detail::host {
namespace {

dim3 clusters_in(const kernel_call& call) {
  return {call.grid.x / call.cluster.x, call.grid.y / call.cluster.y, call.grid.z / call.cluster.z};
}

dim3 block_index(const kernel_call& call, std::int64_t cluster, int rank) {
  const dim3 outer = coordinates(cluster, clusters_in(call));
  const dim3 inner = coordinates(rank, call.cluster);
  return {outer.x * call.cluster.x + inner.x, outer.y * call.cluster.y + inner.y, outer.z * call.cluster.z + inner.z};
}

int count_seats(const kernel_call& call) {
  if (call.is_cooperative) return static_cast<int>(volume(call.grid));
  static const int cores = std::max(static_cast<int>(std::thread::hardware_concurrency()), 2);
  const int processors = std::min(cores, call.multiprocessors.count);
  const std::int64_t clusters = std::max<std::int64_t>(1, processors / volume(call.cluster));
  return static_cast<int>(std::min(clusters * volume(call.cluster), volume(call.grid)));
}

}  // namespace

void run_kernel(const kernel_call& call, int device) try {
  const int seats = count_seats(call);
  const auto threads = static_cast<std::size_t>(volume(call.block));
  thread_local std::vector<std::byte*> stacks;
  const borrowed_stacks loan(stacks, seats * threads);
  grid_run run(call, device, seats);
  run_gang(seats, [&run, threads, first = stacks.data()](int seat) { run.work(seat, first + seat * threads); });
} catch (const std::exception& failure) {
  raise_fault(device, std::string("the host ran out of threads or stacks: ") + failure.what());
}

grid_run::grid_run(const kernel_call& call, int device, int seats)
    : call_(call), device_(device), seats_(seats), cluster_size_(static_cast<int>(volume(call.cluster))) {
  grid_.size = seats;
  for (int i = 0; i < seats / cluster_size_; ++i)
    clusters_.at(i).sync.size = clusters_.at(i).turnover.size = cluster_size_;
}

void grid_run::work(int seat, std::byte* const* stacks) {
  const int rank = seat % cluster_size_;
  cluster_barriers& barriers = clusters_.at(seat / cluster_size_);
  block_run block(*this, seat, stacks);

  const std::int64_t clusters = volume(clusters_in(call_));
  for (std::int64_t cluster = seat / cluster_size_; cluster < clusters; cluster += seats_ / cluster_size_) {
    block.reset(block_index(call_, cluster, rank));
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
  fault_locked("a barrier can never complete: " + std::to_string(grid_.arrived) + " of " + std::to_string(seats_) +
               " blocks wait at the grid barrier, and the others have returned or wait at a cluster barrier");
}

void grid_run::fault(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  fault_locked(reason);
}

void grid_run::fault_locked(const std::string& reason) {
  raise_fault(device_, reason);
  has_failed_ = true;
  grid_.released.notify_all();
  for (cluster_barriers& barriers : clusters_) {
    barriers.sync.released.notify_all();
    barriers.turnover.released.notify_all();
  }
}

}  // namespace gantry::detail::host
