#include "platform/host/checker/launch_checker.hpp"

#include <algorithm>

#include "platform/host/checker/block_checker.hpp"

namespace gantry::detail::host {
namespace {

/// These are the keys of a thread, of its warp and of its block.
std::array<std::uint64_t, 3> keys_of(std::uint64_t serial, int thread, fence_scope scope) {
  const std::uint64_t block = access::actor(serial) + (scope == fence_scope::device ? 4 : 0);
  return {block + access::actor(0, thread), block + access::actor(0, thread / warpSize) + 1, block + 2};
}

}  // namespace

launch_checker::launch_checker(const kernel_call& call, int on_device, history& past)
    : device(on_device),
      before_waiting(call.is_dependent ? past.before_last_kernel : past.ended),
      after_waiting(past.ended),
      own(timeline::start({"a kernel", call.kernel, call}, past)),
      past_(past) {}

launch_checker::~launch_checker() {
  const unwatched inside;
  if (has_acquired) past_.ended.join(timeline::published());
}

std::unique_ptr<block_observer> launch_checker::watch(block_run& block) {
  const unwatched inside;
  return std::make_unique<block_checker>(*this, block);
}

void launch_checker::add_fence(std::uint64_t serial, int thread, fence_scope scope, covered_times before) {
  const std::scoped_lock lock(mutex_);
  const auto [of_thread, of_warp, of_block] = keys_of(serial, thread, scope);
  covered_[of_thread] = before.thread;
  covered_[of_warp] = before.warp;
  covered_[of_block] = before.block;
  if (scope == fence_scope::device && !std::exchange(has_published_, true)) timeline::publish(past_.ended);
}

bool launch_checker::is_fenced(const access& earlier, fence_scope scope) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(keys_of(earlier.serial(), earlier.thread(), scope), [&](std::uint64_t key) {
    const auto found = covered_.find(key);
    return found != covered_.end() && earlier.time < found->second;
  });
}

}  // namespace gantry::detail::host
