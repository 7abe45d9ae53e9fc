#pragma once

#include <gantry/launch/device.hpp>
#include <gantry/launch/task_graph.hpp>

#include <set>

#include "launch/graph/step_order.hpp"
#include "launch/graph/workspace_lender.hpp"

namespace gantry::detail {

using node_list = std::vector<hipGraphNode_t>;

/// The steps of a task graph, and how they go into a capture.
class step_list {
 public:
  void add(std::string name, const reads& inputs, const writes& outputs, task_graph::step enqueue);

  /// Calls each step, so that its work follows that of its predecessors and nothing else. All of it follows the
  /// stream's work so far, and comes before the stream's later work.
  void record(stream_ref capturing, const workspace_lender::allocator& allocate);

  [[nodiscard]] std::string to_dot() const;
  [[nodiscard]] launch_report report(const device_capabilities& device) const;

 private:
  struct named_step {
    std::string name;
    task_graph::step enqueue;
  };

  [[nodiscard]] int size() const { return static_cast<int>(steps_.size()); }
  /// Returns the nodes in which the step ends.
  [[nodiscard]] node_list call(int step, stream_ref capturing) const;
  void find_dependent_launches(stream_ref capturing, const node_list& start, const std::vector<node_list>& ends);

  std::vector<named_step> steps_;
  step_order order_;
  std::set<std::pair<int, int>> dependent_launches_;  ///< The edges that were so in the last capture.
};

}  // namespace gantry::detail
