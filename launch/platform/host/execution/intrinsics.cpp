// What a kernel calls, in terms of the block that runs it.
#include <gantry/platform/intrinsics.hpp>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "launch/core/message.hpp"
#include "platform/host/execution/block_run.hpp"

long long clock64() {
  gantry::detail::host::poll();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// <assert.h> declares it only while assertions are on.
extern "C" [[noreturn]] void __assert_fail(const char*, const char*, unsigned, const char*) noexcept;  // NOLINT

void gantry_assert_fail(const char* condition, const char* file, unsigned line, const char* function) noexcept {
  auto* const block = gantry::detail::host::block_run::current();
  if (block == nullptr) __assert_fail(condition, file, line, function);
  block->fault(hipErrorAssert, [&] {
    return gantry::detail::concatenate("the assertion `", condition, "` failed at ", file, ":", line);
  });
}

namespace gantry::detail::host {
namespace {

block_run& own_block() {
  block_run* const block = block_run::current();
  if (block != nullptr) return *block;
  std::fputs("gantry: the host called a function that only a kernel may call; launch a kernel with <<<>>>\n", stderr);
  std::abort();
}

[[noreturn]] void fault_because(const char* reason) {
  own_block().fault(hipErrorLaunchFailure, [&] { return reason; });
}

}  // namespace

block_tally block_barrier(bool vote, source_line line) {
  block_run& block = own_block();
  block.running().offered = vote ? 1 : 0;
  block.running().line = line;
  block.wait(thread_state::at_block);
  return block.tally();
}

warp_exchange warp_barrier(std::uint64_t lanes, std::uint64_t value, int source_lane, source_line line) {
  block_run& block = own_block();
  gpu_thread& self = block.running();
  self.lanes = lanes;
  self.offered = value;
  self.source_lane = source_lane & 63;
  self.line = line;
  block.wait(thread_state::at_warp);
  return self.received;
}

int lane() { return own_block().thread_rank() & (warpSize - 1); }

void poll(int weight) {
  if (block_run* const block = block_run::current()) block->poll(weight);
}

// A loop that waits on a volatile flag mostly has a fence in it.
void fence(fence_scope scope) {
  if (scope == fence_scope::device) __sync_synchronize();
  if (block_observer* const observer = own_block().observer()) observer->fence(scope);
  poll();
}

}  // namespace gantry::detail::host

namespace gantry::detail::platform {

using host::block_run;
using host::own_block;

void trap() { host::fault_because("a thread trapped"); }

int multiprocessor_id() {
  const block_run& block = own_block();
  return block.call().multiprocessors.first + block.seat() % block.call().multiprocessors.count;
}

void grid_sync() {
  if (!own_block().call().is_cooperative)
    host::fault_because("this_grid().sync() needs a launch with gantry::cooperative()");
  own_block().wait(host::thread_state::at_grid);
}

dim3 cluster_extent() { return own_block().call().cluster; }

unsigned cluster_size() { return static_cast<unsigned>(volume(cluster_extent())); }

unsigned cluster_rank() { return static_cast<unsigned>(own_block().rank()); }

void cluster_wait() { own_block().wait(host::thread_state::at_cluster); }

void* cluster_map(const void* shared, unsigned rank) {
  block_run& block = own_block();
  if (rank >= cluster_size()) host::fault_because("this_cluster().map() was given a rank outside the cluster");
  const host::shared_memory_map& other = block.shared_memory_of(static_cast<int>(rank));
  if (!other.is_live)
    host::fault_because("this_cluster().map() reached for the shared memory of a block that has returned");
  return other.base + (static_cast<const std::byte*>(shared) - block.shared_memory_of(block.rank()).base);
}

void wait_for_previous_launch() {
  if (host::block_observer* const observer = own_block().observer()) observer->wait_for_previous_launch();
}

void allow_unwritten_shared_memory() {
  if (host::block_observer* const observer = own_block().observer()) observer->allow_unwritten_shared_memory();
}

}  // namespace gantry::detail::platform
