#include "platform/host/queue.hpp"

#include <cstring>

#include "platform/host/device_model.hpp"
#include "platform/host/grid_run.hpp"

namespace gantry::detail::host {
namespace {

constexpr std::size_t ring_capacity = 512;

struct executor {
  int device;

  void operator()(const milestone& other) const { other.wait(); }
  void operator()(const kernel_call& call) const { run_kernel(call, device); }
  void operator()(const copy_bytes& copy) const { std::memmove(copy.to, copy.from, copy.bytes); }
  void operator()(const fill_bytes& fill) const { std::memset(fill.to, fill.byte, fill.bytes); }
  void operator()(const host_call& call) const { call.function(call.argument); }
  void operator()(const std::shared_ptr<timestamp>& time) const { *time = std::chrono::steady_clock::now(); }

  void operator()(const std::shared_ptr<const graph>& replay) const {
    for (const command& work : replay->commands) run(work);
  }

  void run(const command& work) const {
    if (fault_status(device) == hipSuccess) std::visit(*this, work);
  }
};

}  // namespace

bool milestone::is_reached() const { return !on || on->done_ >= count; }

void milestone::wait(hipSynchronizationPolicy policy) const {
  if (policy == hipSyncPolicySpin || policy == hipSyncPolicyYield) {
    while (!is_reached()) std::this_thread::yield();  // A true spin would starve the threads that play the device.
  } else if (!is_reached()) {
    std::unique_lock lock(on->mutex_);
    on->work_done_.wait(lock, [this] { return is_reached(); });
  }
}

queue::queue(int device) : device_(device), ring_(ring_capacity), worker_([this] { serve(); }) {}

milestone queue::push(command work) {
  std::unique_lock lock(mutex_);
  work_done_.wait(lock, [this] { return pushed_ - done_ < ring_.size(); });
  ring_[pushed_++ % ring_.size()] = std::move(work);
  work_arrived_.notify_one();

  return {shared_from_this(), pushed_};
}

void queue::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
    work_arrived_.notify_one();
  }
  worker_.join();
}

void queue::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    work_arrived_.wait(lock, [this] { return done_ < pushed_ || is_closing_; });
    if (done_ == pushed_) return;
    command& work = ring_[done_ % ring_.size()];
    lock.unlock();
    executor{device_}.run(work);
    work = milestone{};  // Lets go of what it held.
    lock.lock();
    ++done_;
    work_done_.notify_all();
  }
}

}  // namespace gantry::detail::host
