// A hardware queue: commands that one OS thread runs in order.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "platform/host/runtime/command.hpp"

namespace gantry::detail::host {

class queue : public std::enable_shared_from_this<queue> {
 public:
  explicit queue(int device);

  /// Returns the end of that work. Like a GPU's, the queue is finite: this waits while it is full. `previous` is the
  /// end of the same stream's work, since another stream that shares the queue orders nothing.
  milestone push(command work, const milestone& previous);

  /// Runs what is left, and ends the thread. It must be called before the queue is destroyed.
  void close();

 private:
  friend milestone;

  struct entry {
    command work;
    std::shared_ptr<history> past;
    std::shared_ptr<const history> previous;
  };

  void serve();

  int device_;
  std::vector<entry> ring_;
  std::mutex mutex_;
  std::condition_variable work_arrived_, work_done_;
  std::uint64_t pushed_ = 0;
  std::atomic<std::uint64_t> done_ = 0;
  bool is_closing_ = false;
  std::thread worker_;
};

}  // namespace gantry::detail::host
