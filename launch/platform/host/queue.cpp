#include "platform/host/queue.hpp"

#include <cstring>

#include "platform/host/device_model.hpp"
#include "platform/host/grid_run.hpp"

namespace gantry::detail::host {
namespace {

constexpr std::size_t ring_capacity = 512;

/// Calls `use` with an atomic reference to the memory, and the value in the same type.
template <class Use>
void with_word(const platform::stream_value& of, Use use) {
  if (of.bytes == 8) return use(std::atomic_ref(*static_cast<std::uint64_t*>(of.address)), of.value);
  use(std::atomic_ref(*static_cast<std::uint32_t*>(of.address)), static_cast<std::uint32_t>(of.value));
}

struct executor {
  int device;

  void operator()(const milestone& other) const { other.wait(); }
  void operator()(const kernel_call& call) const { run_kernel(call, device); }
  void operator()(const copy_bytes& copy) const { std::memmove(copy.to, copy.from, copy.bytes); }
  void operator()(const fill_bytes& fill) const { std::memset(fill.to, fill.byte, fill.bytes); }
  void operator()(const host_call& call) const { call.function(call.argument); }
  void operator()(const std::shared_ptr<timestamp>& time) const { *time = std::chrono::steady_clock::now(); }

  void operator()(const std::shared_ptr<const graph>& replayed) const { replayed->replay(device); }

  void operator()(const platform::stream_value& written) const {
    with_word(written, [](auto word, auto value) { word = value; });
  }

  void operator()(const value_wait& wait) const {
    with_word(wait.wanted, [&](auto word, auto value) {
      while (is_alive() && (wait.accepts_more ? word < value : word != value))
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    });
  }

  void operator()(const conditional_run& conditional) const {
    while (is_alive() && std::atomic_ref(*const_cast<int*>(conditional.flag)) != 0) {
      conditional.body->replay(device);
      if (!conditional.repeats) return;
    }
  }

  [[nodiscard]] bool is_alive() const { return fault_status(device) == hipSuccess; }
};

}  // namespace

void execute(const command& work, int device) {
  if (const executor on{device}; on.is_alive()) std::visit(on, work);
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
    execute(work, device_);
    work = milestone{};  // Lets go of what it held.
    lock.lock();
    ++done_;
    work_done_.notify_all();
  }
}

}  // namespace gantry::detail::host
