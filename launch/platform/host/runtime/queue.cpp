#include "platform/host/runtime/queue.hpp"

namespace gantry::detail::host {
namespace {
constexpr std::size_t ring_capacity = 512;
}

bool milestone::is_reached() const { return !on || on->done_ >= count; }

void milestone::wait(hipSynchronizationPolicy policy) const {
  if (policy == hipSyncPolicySpin || policy == hipSyncPolicyYield) {
    while (!is_reached()) std::this_thread::yield();  // A true spin would starve the threads that play the device.
  } else if (!is_reached()) {
    std::unique_lock lock(on->mutex_);
    on->work_done_.wait(lock, [this] { return is_reached(); });
  }
}

bool milestone::query() const {
  if (!is_reached()) return false;
  if (past) observer()->host_waited_for(*past);
  return true;
}

void milestone::synchronize(hipSynchronizationPolicy policy) const {
  wait(policy);
  if (past) observer()->host_waited_for(*past);
}

queue::queue(int device) : device_(device), ring_(ring_capacity), worker_([this] { serve(); }) {}

milestone queue::push(command work, const milestone& previous) {
  const std::shared_ptr<history> past = observer() != nullptr ? observer()->submit() : nullptr;
  std::unique_lock lock(mutex_);
  work_done_.wait(lock, [this] { return pushed_ - done_ < ring_.size(); });
  ring_[pushed_++ % ring_.size()] = {std::move(work), past, previous.past};
  work_arrived_.notify_one();
  return {shared_from_this(), pushed_, past};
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
    entry& next = ring_[done_ % ring_.size()];
    lock.unlock();
    history unobserved;
    history& past = next.past ? *next.past : unobserved;
    if (next.previous) past.follow(*next.previous);
    execute(next.work, device_, past);
    if (next.past) observer()->retire();
    next = {};  // Lets go of what it held.
    lock.lock();
    ++done_;
    work_done_.notify_all();
  }
}

}  // namespace gantry::detail::host
