#include "platform/host/block_run.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <thread>

#include "platform/host/device_model.hpp"
#include "platform/host/sanitizers.hpp"

namespace gantry::detail::host {
namespace {

/// What a block needs of its OS thread. It is kept from launch to launch.
struct seat_storage {
  alignas(1024) std::array<std::byte, std::size_t{228} * 1024> dynamic_shared;
  std::array<gpu_thread, 1024> threads;
};

thread_local std::unique_ptr<seat_storage> storage;
thread_local block_run* current_block = nullptr;

constexpr std::uint64_t bit(std::size_t lane) { return std::uint64_t{1} << lane; }

/// Completes each exchange whose lanes have all arrived or returned. Returns whether there was one.
bool release_lanes(std::span<gpu_thread> warp) {
  std::uint64_t waiting = 0, live = 0, nonzero = 0;
  for (std::size_t lane = 0; lane < warp.size(); ++lane) {
    if (warp[lane].state != thread_state::returned) live |= bit(lane);
    if (warp[lane].state == thread_state::at_warp) waiting |= bit(lane);
    if (warp[lane].offered != 0) nonzero |= bit(lane);
  }

  bool released = false;
  for (gpu_thread& thread : warp) {
    const std::uint64_t members = thread.lanes & live;
    if (thread.state != thread_state::at_warp || (members & ~waiting) != 0) continue;
    const bool has_source = (members & bit(thread.source_lane)) != 0;  // A GPU gives garbage where it has none.
    thread.received = {has_source ? warp[thread.source_lane].offered : all_lanes, members & nonzero};
    thread.state = thread_state::ready;
    released = true;
  }
  return released;
}

std::string describe_waits(std::span<const gpu_thread> threads) {
  std::string text;
  for (const auto& [state, place] :
       {std::pair{thread_state::at_warp, "in a warp function"}, std::pair{thread_state::at_block, "at __syncthreads()"},
        std::pair{thread_state::at_cluster, "at the cluster barrier"},
        std::pair{thread_state::at_grid, "at the grid barrier"}}) {
    const auto count = std::ranges::count(threads, state, &gpu_thread::state);
    if (count > 0) text += (text.empty() ? "" : ", ") + std::to_string(count) + " " + place;
  }
  return text;
}

}  // namespace

block_run::block_run(grid_run& grid, int seat, std::byte* const* stacks) : grid_(grid), seat_(seat), stacks_(stacks) {
  if (!storage) storage = std::make_unique_for_overwrite<seat_storage>();
  current_block = this;
  gridDim = call().grid;
  blockDim = call().block;
  warpSize = model().capabilities.warp_size;

  threads_ = std::span(storage->threads).first(volume(blockDim));
  for (std::size_t i = 0; i < threads_.size(); ++i) threads_[i].index = coordinates(std::int64_t(i), blockDim);

  forbid_access(storage->dynamic_shared.data(), storage->dynamic_shared.size());
  allow_access(storage->dynamic_shared.data(), call().dynamic_shared_bytes);
  grid.shared_memory(seat).dynamic = storage->dynamic_shared.data();
  grid.shared_memory(seat).thread_anchor = reinterpret_cast<std::byte*>(&current_block);
}

void block_run::reset(dim3 index) {
  blockIdx = index;
  std::memset(storage->dynamic_shared.data(), poison_byte, call().dynamic_shared_bytes);
  grid_.shared_memory(seat_).is_live = true;
  for (std::size_t i = 0; i < threads_.size(); ++i) {
    threads_[i].execution.start(stacks_[i], &thread_main);
    threads_[i].state = thread_state::ready;
  }
}

// Each warp runs as far as it can before the next one starts, so a missing barrier tends to show.
void block_run::run() {
  const auto lanes = static_cast<std::size_t>(warpSize);
  do {
    for (std::size_t first = 0; first < threads_.size(); first += lanes) {
      run_warp(threads_.subspan(first, std::min(lanes, threads_.size() - first)));
    }
  } while (!has_failed_ && release_block());

  if (!has_failed_) return;
  for (gpu_thread& thread : threads_) thread.execution.abandon();
}

void block_run::run_warp(std::span<gpu_thread> warp) {
  bool has_exchange = false;
  do {
    has_exchange = false;
    for (gpu_thread& thread : warp) {
      if (has_failed_) return;
      if (thread.state == thread_state::ready) {
        running_ = &thread;
        threadIdx = thread.index;
        thread.execution.resume();
      }
      has_exchange |= thread.state == thread_state::at_warp;
    }
  } while (has_exchange && release_lanes(warp));
}

// Called when no thread is ready. Returns whether some now are.
bool block_run::release_block() {
  tally_ = {};
  thread_state shared_state = thread_state::returned;
  bool is_unanimous = true, has_yielded = false;
  for (gpu_thread& thread : threads_) {
    if (thread.state == thread_state::returned) continue;  // As on a GPU, a barrier does not wait for these.
    if (tally_.threads++ == 0) shared_state = thread.state;
    tally_.votes += thread.offered != 0 ? 1 : 0;
    is_unanimous &= thread.state == shared_state;
    if (thread.state == thread_state::yielded) {
      thread.state = thread_state::ready;
      has_yielded = true;
    }
  }
  if (tally_.threads == 0) return false;

  if (has_yielded) {
    std::this_thread::yield();
    has_failed_ = grid_.has_failed();  // What it polls for may never come.
  } else if (!is_unanimous || shared_state == thread_state::at_warp) {
    record_fault("a barrier can never complete: its threads wait in different places (" + describe_waits(threads_) +
                 ")");
  } else {
    if (shared_state == thread_state::at_cluster) has_failed_ = !grid_.sync_cluster(seat_);
    if (shared_state == thread_state::at_grid) has_failed_ = !grid_.sync_grid();
    for (gpu_thread& thread : threads_) {
      if (thread.state == shared_state) thread.state = thread_state::ready;
    }
  }
  return !has_failed_;
}

GANTRY_UNTRACED void block_run::thread_main() {
  fiber::entered();
  block_run& block = *current_block;
  gpu_thread& self = *block.running_;
  block.call().signature->call(block.call().kernel, block.call().argument_bytes());
  self.state = thread_state::returned;
  self.execution.exit();
}

block_run& block_run::current() { return *current_block; }

int block_run::lane() const { return static_cast<int>(running_ - threads_.data()) & (warpSize - 1); }

int block_run::rank() const { return seat_ % static_cast<int>(volume(call().cluster)); }

shared_memory_map& block_run::shared_memory_of(int rank) { return grid_.shared_memory(seat_ - this->rank() + rank); }

void block_run::wait(thread_state at) {
  running_->state = at;
  running_->execution.suspend();
}

void block_run::fault(const char* reason) {
  record_fault(reason);
  running_->execution.exit();
}

void block_run::record_fault(const std::string& reason) {
  has_failed_ = true;
  grid_.fault("in block (" + std::to_string(blockIdx.x) + ", " + std::to_string(blockIdx.y) + ", " +
              std::to_string(blockIdx.z) + "), " + reason);
}

}  // namespace gantry::detail::host
