// What the runtime tells the checker. A program that is not checked has no observer, and does not link the checker.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "platform/host/execution/gpu_thread.hpp"

namespace gantry::detail::host {

class block_run;
struct command;

/// Operations are dealt into chains, in each of which one follows another. A set of operations with all that came
/// before them is then a number for each chain. Without an observer, every clock stays empty.
struct vector_clock {
  std::vector<std::uint64_t> ends;

  std::uint64_t operator[](std::size_t chain) const { return chain < ends.size() ? ends[chain] : 0; }

  void join(const vector_clock& other) {
    if (ends.size() < other.ends.size()) ends.resize(other.ends.size());
    for (std::size_t chain = 0; chain < other.ends.size(); ++chain) ends[chain] = std::max(ends[chain], other[chain]);
  }
};

/// What is sure to have happened at a point in a stream or a graph.
struct history {
  vector_clock ended;
  vector_clock before_last_kernel;  ///< A dependent launch can count on no more, until it waits.

  /// For the work just before, in the same stream or graph.
  void follow(const history& previous) {
    ended.join(previous.ended);
    before_last_kernel.join(previous.before_last_kernel);
  }

  void wait_for(const vector_clock& other) {
    ended.join(other);
    before_last_kernel.join(other);
  }
};

/// It watches the blocks that one OS thread runs of one launch.
class block_observer {
 public:
  virtual ~block_observer() = default;

  virtual void begin_block(std::int64_t ordinal) = 0;
  virtual void end_block() = 0;

  /// The kernel's own code runs between these two. One thread may be resumed straight after another.
  virtual void resume(int thread, const std::byte* stack) = 0;
  virtual void suspend() = 0;

  virtual void meet_in_warp(std::span<const gpu_thread> warp, std::uint64_t lanes) = 0;

  /// All threads have come to that barrier, and then they go on from it.
  virtual void arrive(thread_state barrier) = 0;
  virtual void depart(thread_state barrier) = 0;

  virtual void fence(fence_scope scope) = 0;
  virtual void wait_for_previous_launch() = 0;
  virtual void allow_unwritten_shared_memory() = 0;
};

/// It lives while one command runs.
class work_observer {
 public:
  virtual ~work_observer() = default;

  /// Returns null for a kernel that is not checked.
  virtual std::unique_ptr<block_observer> watch(block_run& /*block*/) { return nullptr; }
};

class runtime_observer {
 public:
  virtual ~runtime_observer() = default;

  /// The host puts a command on a queue, which later retires it. This returns what the host knows by then.
  virtual std::shared_ptr<history> submit() = 0;
  virtual void retire() = 0;

  /// Adds the command to `past`, by the time that the result is destroyed.
  virtual std::unique_ptr<work_observer> begin(const command& work, int device, history& past) = 0;

  virtual void host_waited_for(const history& past) = 0;
};

/// The checker sets it as the program starts.
runtime_observer*& observer();

}  // namespace gantry::detail::host
