#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "platform/host/runtime/command.hpp"

struct hipGraphNode {
  gantry::detail::host::command work;
  std::size_t index;
  std::vector<std::size_t> predecessors, successors;
};

namespace gantry::detail::host {

struct graph {
  std::deque<hipGraphNode> nodes;  ///< Each comes after its predecessors.
  std::vector<std::shared_ptr<void>> allocations, user_objects;

  hipGraphNode_t add(command work, std::span<const hipGraphNode_t> after);

  /// Runs every node after its predecessors, and those that nothing orders at the same time.
  void replay(int device, history& past) const;
};

}  // namespace gantry::detail::host

struct ihipGraph {
  std::shared_ptr<gantry::detail::host::graph> work;
};
