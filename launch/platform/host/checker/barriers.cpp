// What a block's checker does at its barriers, warp functions and fences.
#include <algorithm>
#include <cstring>

#include "launch/core/message.hpp"
#include "platform/host/checker/block_checker.hpp"

namespace gantry::detail::host {
namespace {

std::string describe_wait(const gpu_thread& thread) {
  const std::string who = "\n  thread " + describe(thread.index) + " of block " + describe(blockIdx);
  if (thread.state == thread_state::returned) return who + " passes it by, and runs to the end of the kernel";
  if (thread.state > thread_state::at_block) return who + " waits for its cluster or its grid";
  return concatenate(who, " waits at ", thread.line.file, ":", thread.line.number);
}

}  // namespace

void block_checker::begin_block(std::int64_t ordinal) {
  serial_ = first_serial_ + ordinal;
  cluster_actor_ = access::actor(serial_ - block_.rank());
  order_.begin_block();
  seat_.arrivals = {};
  has_run_off_end_ = {};
  allows_unwritten_shared_ = false;
}

void block_checker::end_block() {
  const unwatched inside;
  order_.meet_in_block();
  order_.arrive(seat_, false);
  if (const std::optional<remote_access> last = std::exchange(remote_access_, std::nullopt)) {
    record_finding("a race on " + describe_place(last->address) + ", with the end of the block that owns it" +
                   describe(last->made) +
                   "\n  That block may have returned. End the kernel with a barrier of the cluster.");
  }

  // The next block must not find what this one wrote.
  std::byte* const base = shared_memory_base();
  const auto address = reinterpret_cast<std::uintptr_t>(base);
  for (const window& each : windows_) {
    if (each.kind == memory_kind::shared && each.first_word == address / 4)
      std::memset(base + (each.begin - address), poison_byte, each.bytes);
  }
}

void block_checker::meet_in_warp(std::span<const gpu_thread> warp, std::uint64_t lanes) {
  const unwatched inside;
  const int first_thread = static_cast<int>(warp.data() - block_.threads().data());
  const gpu_thread& leader = warp[std::countr_zero(lanes)];
  const char* const only_some = "a warp function that only some of its lanes reach";

  if (leader.lanes == active_lanes) {
    // Later lanes often read past the active ones, and drop the result. The first lane's is the one that counts.
    const auto source = static_cast<std::size_t>(leader.source_lane);
    if (source < warp.size() && (lanes & lane_bit(source)) == 0) {
      record_finding(concatenate(only_some, describe_wait(leader), ", and reads from thread ",
                                 describe(warp[source].index), ", which is not there"));
    }
  } else if (const std::uint64_t outside = lanes & ~leader.lanes) {
    const bool assumes_32 = std::countr_zero(outside) >= 32 && leader.lanes >> 32 == 0;
    record_finding(concatenate("a lane calls a warp function, and is not in its mask of 0x", std::hex, leader.lanes,
                               describe_wait(warp[std::countr_zero(outside)]),
                               assumes_32 ? "\n  The mask has 32 lanes, and this device has 64." : ""));
  } else if (const std::uint64_t absent = leader.lanes & has_run_off_end_[first_thread / warpSize]) {
    record_finding(only_some + describe_wait(leader) + describe_wait(warp[std::countr_zero(absent)]));
  }

  const auto live =
      std::ranges::count_if(warp, [](const gpu_thread& lane) { return lane.state != thread_state::returned; });
  order_.meet_in_warp(first_thread, lanes, std::popcount(lanes) == live);
}

// A thread may leave early by `return`, as on a GPU. One that runs to the end has passed the barrier by in a branch.
void block_checker::arrive(thread_state barrier) {
  const unwatched inside;
  const std::span<const gpu_thread> threads = block_.threads();
  const gpu_thread& first = *std::ranges::find(threads, barrier, &gpu_thread::state);
  const auto* const warp = std::ranges::find_if(has_run_off_end_, [](std::uint64_t lanes) { return lanes != 0; });
  const auto other = warp != has_run_off_end_.end()
                         ? threads.begin() + (warp - has_run_off_end_.begin()) * warpSize + std::countr_zero(*warp)
                         : std::ranges::find_if(threads, [&](const gpu_thread& thread) {
                             return thread.state == thread_state::at_block && !is_same_line(thread.line, first.line);
                           });
  if (other != threads.end())
    record_finding("a barrier that only some threads reach" + describe_wait(first) + describe_wait(*other));

  order_.meet_in_block();
  if (barrier == thread_state::at_block) return;
  order_.arrive(seat_, barrier == thread_state::at_grid);
  remote_access_.reset();
}

void block_checker::depart(thread_state barrier) {
  const unwatched inside;
  if (barrier == thread_state::at_grid) order_.depart(launch_, 0, block_.seat_count(), true);
  if (barrier == thread_state::at_cluster)
    order_.depart(launch_, block_.seat() - block_.rank(), static_cast<int>(volume(block_.call().cluster)), false);
}

void block_checker::fence(fence_scope scope) {
  const unwatched inside;
  launch_.add_fence(serial_, thread_, scope, order_.fence(thread_));
  remote_access_.reset();  // The owner may be waiting for a flag.
}

void block_checker::report_lost_lanes(source_line line) {
  const unwatched inside;
  record_finding(concatenate("a mask of lanes is cut to 32 bits, and this device has 64 lanes\n  by thread ",
                             describe(threadIdx), " of block ", describe(blockIdx), " at ", line.file, ":",
                             line.number));
  stop();
}

}  // namespace gantry::detail::host
