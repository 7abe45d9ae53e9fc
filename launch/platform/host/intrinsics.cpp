// What a kernel calls, in terms of the block that runs it.
#include <gantry/platform/intrinsics.hpp>

#include <chrono>

#include "platform/host/block_run.hpp"

long long clock64() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

namespace gantry::detail::host {

block_tally block_barrier(bool vote) {
  block_run& block = block_run::current();
  block.running().offered = vote ? 1 : 0;
  block.wait(thread_state::at_block);
  return block.tally();
}

warp_exchange warp_barrier(std::uint64_t lanes, std::uint64_t value, int source_lane) {
  block_run& block = block_run::current();
  gpu_thread& self = block.running();
  self.lanes = lanes;
  self.offered = value;
  self.source_lane = source_lane;
  block.wait(thread_state::at_warp);
  return self.received;
}

int lane() { return block_run::current().lane(); }

void yield() { block_run::current().wait(thread_state::yielded); }

}  // namespace gantry::detail::host

namespace gantry::detail::platform {

using host::block_run;

void trap() { block_run::current().fault("a thread trapped"); }

int multiprocessor_id() {
  const block_run& block = block_run::current();
  return block.call().multiprocessors.first + block.seat() % block.call().multiprocessors.count;
}

void* dynamic_shared_memory() {
  block_run& block = block_run::current();
  return block.shared_memory_of(block.rank()).dynamic;
}

void grid_sync() {
  block_run& block = block_run::current();
  if (!block.call().is_cooperative) block.fault("this_grid().sync() needs a launch with gantry::cooperative()");
  block.wait(host::thread_state::at_grid);
}

dim3 cluster_extent() { return block_run::current().call().cluster; }

unsigned cluster_size() { return static_cast<unsigned>(volume(cluster_extent())); }

unsigned cluster_rank() { return static_cast<unsigned>(block_run::current().rank()); }

void cluster_wait() { block_run::current().wait(host::thread_state::at_cluster); }

void* cluster_map(const void* shared, unsigned rank) {
  block_run& block = block_run::current();
  if (rank >= cluster_size()) block.fault("this_cluster().map() was given a rank outside the cluster");
  const host::shared_memory_map& own = block.shared_memory_of(block.rank());
  const host::shared_memory_map& other = block.shared_memory_of(static_cast<int>(rank));
  if (!other.is_live) block.fault("this_cluster().map() reached for the shared memory of a block that has returned");

  const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  const bool is_dynamic = address(shared) - address(own.dynamic) < block.call().dynamic_shared_bytes;
  const std::uintptr_t distance = is_dynamic ? address(other.dynamic) - address(own.dynamic)
                                             : address(other.thread_anchor) - address(own.thread_anchor);
  return reinterpret_cast<void*>(address(shared) + distance);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace gantry::detail::platform
