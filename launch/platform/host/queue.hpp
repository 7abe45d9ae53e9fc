// A hardware queue: commands that one OS thread runs in order.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <variant>
#include <vector>

#include "platform/host/kernel_call.hpp"
#include "platform/services.hpp"

namespace gantry::detail::host {

class queue;
struct graph;

/// The point at which a queue has run `count` commands. With no queue, it has always been reached.
struct milestone {
  std::shared_ptr<queue> on;
  std::uint64_t count = 0;

  [[nodiscard]] bool is_reached() const;
  void wait(hipSynchronizationPolicy policy = hipSyncPolicyAuto) const;
};

struct copy_bytes {
  void* to;
  const void* from;
  std::size_t bytes;
};

struct fill_bytes {
  void* to;
  int byte;
  std::size_t bytes;
};

struct host_call {
  void (*function)(void*);
  void* argument;
};

struct value_wait {
  platform::stream_value wanted;
  bool accepts_more;
};

struct conditional_run {
  const int* flag;
  bool repeats;
  std::shared_ptr<const graph> body;
};

using timestamp = std::atomic<std::chrono::steady_clock::time_point>;

using command = std::variant<milestone,  // Waits for it.
                             kernel_call, copy_bytes, fill_bytes, host_call, value_wait, conditional_run,
                             platform::stream_value,      // Writes it.
                             std::shared_ptr<timestamp>,  // Sets it.
                             std::shared_ptr<const graph>>;

/// Runs it on this thread, unless the device has faulted.
void execute(const command& work, int device);

}  // namespace gantry::detail::host

struct hipGraphNode {
  gantry::detail::host::command work;
  std::size_t index;
  std::vector<std::size_t> predecessors, successors;
};

namespace gantry::detail::host {

struct graph {
  std::deque<hipGraphNode> nodes;  ///< They are in the order of their capture.
  std::vector<std::shared_ptr<void>> allocations, user_objects;

  hipGraphNode_t add(command work, const std::vector<hipGraphNode_t>& after);

  /// Runs every node after its predecessors, and those that nothing orders at the same time.
  void replay(int device) const;
};

class queue : public std::enable_shared_from_this<queue> {
 public:
  explicit queue(int device);

  /// Returns the end of that work. Like a GPU's, the queue is finite: this waits while it is full.
  milestone push(command work);

  /// Runs what is left, and ends the thread. It must be called before the queue is destroyed.
  void close();

 private:
  friend milestone;

  void serve();

  int device_;
  std::vector<command> ring_;
  std::mutex mutex_;
  std::condition_variable work_arrived_, work_done_;
  std::uint64_t pushed_ = 0;
  std::atomic<std::uint64_t> done_ = 0;
  bool is_closing_ = false;
  std::thread worker_;
};

}  // namespace gantry::detail::host
