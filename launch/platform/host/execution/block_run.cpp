#include "platform/host/execution/block_run.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include "launch/core/message.hpp"
#include "platform/host/execution/sanitizers.hpp"
#include "platform/host/execution/shared_memory.hpp"
#include "platform/host/execution/signals.hpp"

namespace gantry::detail::host {
namespace {

thread_local std::unique_ptr<std::array<gpu_thread, 1024>> thread_storage;  // It is kept from launch to launch.
thread_local block_run* current_block = nullptr;

bool can_run(const gpu_thread& thread) { return thread.state <= thread_state::ready; }

std::string describe_waits(std::span<const gpu_thread> threads) {
  std::string text;
  for (const auto& [state, place] :
       {std::pair{thread_state::at_warp, "in a warp function"}, std::pair{thread_state::at_block, "at __syncthreads()"},
        std::pair{thread_state::at_cluster, "at the cluster barrier"},
        std::pair{thread_state::at_grid, "at the grid barrier"}}) {
    const auto first = std::ranges::find(threads, state, &gpu_thread::state);
    if (first == threads.end()) continue;
    text += concatenate("\n  ", std::ranges::count(threads, state, &gpu_thread::state), " ", place, ", such as thread ",
                        describe(first->index));
    if (state <= thread_state::at_block) text += concatenate(" at ", first->line.file, ":", first->line.number);
  }
  return text;
}

}  // namespace

block_run::block_run(grid_run& grid, int seat, std::byte* const* stacks) : grid_(grid), seat_(seat), stacks_(stacks) {
  catch_faults_of_kernels();
  if (!thread_storage) thread_storage = std::make_unique<std::array<gpu_thread, 1024>>();
  gridDim = call().grid;
  blockDim = call().block;

  threads_ = std::span(*thread_storage).first(volume(blockDim));
  auto thread = threads_.begin();
  for (unsigned z = 0; z < blockDim.z; ++z) {
    for (unsigned y = 0; y < blockDim.y; ++y) {
      for (unsigned x = 0; x < blockDim.x; ++x) thread++->index = {x, y, z};
    }
  }
  grid.shared_memory(seat).base = prepare_shared_memory(call().dynamic_shared_bytes);
  if (work_observer* const launch = grid.observer()) observer_ = launch->watch(*this);
}

void block_run::reset(std::int64_t ordinal) {
  blockIdx = call().block_index(ordinal);
  shared_memory_map& own = grid_.shared_memory(seat_);
  std::memset(own.base, poison_byte, call().dynamic_shared_bytes);
  own.is_live.store(true, std::memory_order_relaxed);
  if (observer_) observer_->begin_block(ordinal);
}

// Each warp runs as far as it can before the next one starts, so a missing barrier tends to show.
void block_run::run() {
  has_fibers_ = false;
  threads_[0].state = thread_state::unstarted;
  current_block = this;
  scheduler_.switch_to(enter(threads_[0]));
  current_block = nullptr;

  const auto lanes = static_cast<std::size_t>(warpSize);
  for (bool goes_on = has_fibers_; goes_on; goes_on = !has_failed_ && release_block()) {
    for (std::size_t first = 0; first < threads_.size(); first += lanes) {
      run_warp(threads_.subspan(first, std::min(lanes, threads_.size() - first)));
    }
  }
  if (observer_) observer_->end_block();
  if (!has_failed_) return;
  for (std::size_t i = 0; i < threads_.size(); ++i) allow_access(stacks_[i], stack_bytes);  // Their frames stay.
}

void block_run::run_warp(std::span<gpu_thread> warp) {
  end_of_warp_ = warp.data() + warp.size();
  while (!has_failed_) {
    if (const auto first = std::ranges::find_if(warp, can_run); first != warp.end()) {
      current_block = this;
      scheduler_.switch_to(enter(*first));
      current_block = nullptr;
      continue;
    }
    const std::uint64_t lanes = find_meeting(warp);
    if (lanes == 0) return;
    if (observer_) observer_->meet_in_warp(warp, lanes);
    complete_meeting(warp, lanes);
  }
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
    if (grid_.has_failed()) record_fault(hipErrorLaunchFailure, "it polls for what can no longer come");
  } else if (!is_unanimous || shared_state == thread_state::at_warp) {
    record_fault(hipErrorLaunchFailure, "a barrier can never complete, since the threads of block " +
                                            describe(blockIdx) + " wait in different places" +
                                            describe_waits(threads_));
  } else {
    if (observer_) observer_->arrive(shared_state);
    if (has_failed_) return false;
    if (shared_state == thread_state::at_cluster) has_failed_ = !grid_.sync_cluster(seat_);
    if (shared_state == thread_state::at_grid) has_failed_ = !grid_.sync_grid();
    if (observer_) observer_->depart(shared_state);
    for (gpu_thread& thread : threads_) {
      if (thread.state == shared_state) thread.state = thread_state::ready;
    }
  }
  return !has_failed_;
}

fiber& block_run::enter(gpu_thread& thread) {
  if (thread.state == thread_state::unstarted) {
    thread.stack = stacks_[&thread - threads_.data()];
    thread.execution.start(thread.stack, &thread_main);
  }
  running_ = &thread;
  threadIdx = thread.index;
  polls_ = 0;
  if (observer_) observer_->resume(thread_rank(), thread.stack);
  return thread.execution;
}

// One fiber switches straight to the next. The two mostly stand at the same call, so its returns are predicted.
fiber& block_run::next_to_run() {
  if (observer_) observer_->suspend();
  if (!has_fibers_) return scheduler_;
  gpu_thread* const next = std::find_if(running_ + 1, end_of_warp_, can_run);
  return next != end_of_warp_ ? enter(*next) : scheduler_;
}

GANTRY_UNTRACED void block_run::thread_main() {
  fiber::entered();
  block_run& block = *current_block;
  if (block.has_fibers_) {
    block.call().run_one_thread();
  } else {
    block.run_plain_loop();
  }
  gpu_thread& self = *block.running_;
  self.state = thread_state::returned;
  self.execution.exit_to(block.next_to_run());
}

void block_run::run_plain_loop() {
  const kernel_call& kernel = call();
  for (const gpu_thread* const last = &threads_.back();;) {
    kernel.run_one_thread();
    if (has_fibers_ || running_ == last) return;
    threadIdx = (++running_)->index;
    polls_ = 0;
    if (observer_) observer_->resume(thread_rank(), stacks_[0]);
  }
}

// The thread that waits first keeps the loop's stack.
void block_run::become_fibers() {
  has_fibers_ = true;
  running_->stack = stacks_[0];
  for (gpu_thread& thread : threads_)
    thread.state = &thread < running_ ? thread_state::returned : thread_state::unstarted;
  end_of_warp_ = threads_.data() + std::min<std::size_t>((thread_rank() / warpSize + 1) * warpSize, threads_.size());
}

block_run* block_run::current() { return current_block; }

int block_run::rank() const { return seat_ % static_cast<int>(volume(call().cluster)); }

shared_memory_map& block_run::shared_memory_of(int rank) { return grid_.shared_memory(seat_ - this->rank() + rank); }

void block_run::wait(thread_state at) {
  if (!has_fibers_) become_fibers();
  gpu_thread& self = *running_;
  self.state = at;
  self.execution.switch_to(next_to_run());
}

void block_run::poll(int weight) {
  polls_ += weight;
  if (polls_ >= 1024) wait(thread_state::yielded);
}

void block_run::abandon() {
  has_failed_ = true;
  running_->execution.exit_to(scheduler_);
}

void block_run::record_thread_fault(hipError_t status, const std::string& reason) {
  record_fault(status, concatenate(reason, ", in thread ", describe(threadIdx), " of block ", describe(blockIdx)));
}

void block_run::record_fault(hipError_t status, const std::string& reason) {
  has_failed_ = true;
  grid_.fault(status, reason);
}

}  // namespace gantry::detail::host
