#include "platform/host/runtime/replay.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>

#include "platform/host/execution/gang.hpp"

namespace gantry::detail::host {
namespace {

/// One replay of a graph that has branches.
class branching_replay {
 public:
  static constexpr int workers = 3;

  branching_replay(const graph& replayed, history& past)
      : nodes_(replayed.nodes), pasts_(nodes_.size(), past), end_(past) {
    for (const hipGraphNode& node : nodes_) {
      awaited_.push_back(node.predecessors.size());
      if (node.predecessors.empty()) ready_.insert(node.index);
    }
  }

  /// A worker takes the latest node that is ready, so that a missing edge shows. The last idle one takes the earliest,
  /// so that a node which spins until an earlier one has run cannot keep that one from running.
  void work(int device) {
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [this] { return !ready_.empty() || busy_ == 0; });
      if (ready_.empty()) return;
      const auto taken = ++busy_ == workers ? ready_.begin() : std::prev(ready_.end());
      const hipGraphNode& node = nodes_[ready_.extract(taken).value()];
      lock.unlock();
      execute(node.work, device, pasts_[node.index]);
      lock.lock();
      --busy_;
      end_.follow(pasts_[node.index]);
      for (const std::size_t next : node.successors) {
        pasts_[next].follow(pasts_[node.index]);
        if (--awaited_[next] == 0) ready_.insert(next);
      }
      if (ready_.size() != 1) changed_.notify_all();
    }
  }

 private:
  const std::deque<hipGraphNode>& nodes_;
  std::vector<history> pasts_;
  history& end_;
  std::vector<std::size_t> awaited_;  ///< For each node, the predecessors that have not ended.
  std::set<std::size_t> ready_;
  int busy_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace

hipGraphNode_t graph::add(command work, std::span<const hipGraphNode_t> after) {
  hipGraphNode& added = nodes.emplace_back(hipGraphNode{std::move(work), nodes.size(), {}, {}});
  for (hipGraphNode_t earlier : after) {
    added.predecessors.push_back(earlier->index);
    earlier->successors.push_back(added.index);
  }
  return &added;
}

// No dependent launch reaches into a graph, or out of one.
void graph::replay(int device, history& past) const {
  past.wait_for(past.ended);
  const auto follows_the_last = [](const hipGraphNode& node) {
    return node.index == 0 || std::ranges::count(node.predecessors, node.index - 1) > 0;
  };
  if (std::ranges::all_of(nodes, follows_the_last)) {
    for (const hipGraphNode& node : nodes) execute(node.work, device, past);
  } else {
    branching_replay run(*this, past);
    run_gang(branching_replay::workers, [&](int /*worker*/) { run.work(device); });
  }
  past.wait_for(past.ended);
}

}  // namespace gantry::detail::host
