#include "launch/graph/step_list.hpp"

#include <gantry/launch/partition.hpp>

#include <algorithm>
#include <unordered_map>

#include "launch/core/insist.hpp"
#include "launch/core/message.hpp"
#include "platform/graphs.hpp"

namespace gantry::detail {
namespace {

/// AMD replays a graph's branches on streams of its own, which would leave a partition.
bool must_form_one_chain(const device_capabilities& device) {
  return !device.capture_keeps_attributes && &device != &capabilities(device.ordinal);
}

/// On AMD, a capture that ends with a loose branch would leave its streams unusable.
void join_all(stream_ref capturing, const std::vector<node_list>& ends) {
  node_list all;
  insist([&] { return platform::get_frontier(capturing.get(), all); });
  for (const node_list& end : ends) all.insert(all.end(), end.begin(), end.end());
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
  insist([&] { return platform::set_frontier(capturing.get(), all); });
}

/// Makes a name a DOT string. Graphviz would read a backslash as an escape, and an ampersand as an entity.
std::string quoted_label(const std::string& name) {
  std::string text = "\"";
  for (const char each : name) {
    if (each == '"' || each == '\\') text += '\\';
    if (each == '&' || each == '\n') {
      text += each == '&' ? "&amp;" : "\\n";
    } else {
      text += static_cast<unsigned char>(each) < ' ' ? ' ' : each;
    }
  }
  return text + '"';
}

}  // namespace

void step_list::add(std::string name, const reads& inputs, const writes& outputs, task_graph::step enqueue) {
  if (!enqueue) refuse(errc::invalid_argument, "task_graph: step '", name, "' has no function");
  order_.add(inputs.ranges, outputs.ranges);
  steps_.push_back({std::move(name), std::move(enqueue)});
}

void step_list::record(stream_ref capturing, const workspace_lender::allocator& allocate) {
  const scoped_partition within(capturing);
  const bool is_one_chain = must_form_one_chain(capabilities());
  workspace_lender lender(capturing, allocate);
  node_list start;
  check(platform::get_frontier(capturing.get(), start), "task_graph: reading the capture");

  std::vector<node_list> ends(steps_.size());
  const auto continue_after = [&](const std::vector<int>& earlier) {
    if (is_one_chain) return;
    node_list frontier = earlier.empty() ? start : node_list();
    for (const int step : earlier) {
      for (hipGraphNode_t node : ends[step]) {
        if (std::ranges::count(frontier, node) == 0) frontier.push_back(node);
      }
    }
    check(platform::set_frontier(capturing.get(), frontier), "task_graph: ordering a step");
  };
  try {
    for (int step = 0; step < size(); ++step) {
      continue_after(order_.predecessors(step));
      lender.begin_step(step, [&, step](int earlier) { return is_one_chain || order_.follows(step, earlier); });
      ends[step] = call(step, capturing);
    }
    continue_after(order_.last_steps());
  } catch (...) {
    join_all(capturing, ends);
    throw;
  }
  find_dependent_launches(capturing, start, ends);
}

node_list step_list::call(int step, stream_ref capturing) const try {
  steps_[step].enqueue(step_stream(capturing));
  node_list end;
  check(platform::get_frontier(capturing.get(), end), "capturing it");
  return end;
} catch (const error& failure) {
  throw error(failure.code(), concatenate("task_graph: step '", steps_[step].name, "': ", failure.what()),
              failure.native_code());
}

/// A step owns the nodes that lead to its end and that no earlier step owns.
void step_list::find_dependent_launches(stream_ref capturing, const node_list& start,
                                        const std::vector<node_list>& ends) {
  std::vector<platform::graph_edge> edges;
  check(platform::get_edges(capturing.get(), edges), "task_graph: reading the capture");
  std::unordered_map<hipGraphNode_t, node_list> sources;
  for (const platform::graph_edge& edge : edges) sources[edge.to].push_back(edge.from);

  std::unordered_map<hipGraphNode_t, int> owners;
  for (int step = -1; step < size(); ++step) {
    for (node_list open = step < 0 ? start : ends[step]; !open.empty();) {
      hipGraphNode_t node = open.back();
      open.pop_back();
      if (owners.try_emplace(node, step).second) open.insert(open.end(), sources[node].begin(), sources[node].end());
    }
  }
  dependent_launches_.clear();
  for (const platform::graph_edge& edge : edges) {
    if (edge.is_dependent_launch) dependent_launches_.emplace(owners[edge.from], owners[edge.to]);
  }
}

std::string step_list::to_dot() const {
  std::string text = "digraph tasks {\n  node [shape=box];\n";
  for (int step = 0; step < size(); ++step) {
    text += "  " + std::to_string(step) + " [label=" + quoted_label(steps_[step].name) + "];\n";
    for (const int earlier : order_.predecessors(step)) {
      const char* style = dependent_launches_.contains({earlier, step}) ? " [style=bold]" : "";
      text += "  " + std::to_string(earlier) + " -> " + std::to_string(step) + style + ";\n";
    }
  }
  return text + "}\n";
}

launch_report step_list::report(const device_capabilities& device) const {
  std::size_t edges = 0, dependent = 0;
  for (int step = 0; step < size(); ++step) {
    for (const int earlier : order_.predecessors(step)) {
      ++edges;
      dependent += dependent_launches_.count({earlier, step});
    }
  }
  const auto entry = [](const char* option, const std::string& value, bool is_dropped, const char* reason) {
    return launch_report::entry{option, value, is_dropped ? outcome::dropped : outcome::applied,
                                is_dropped ? reason : ""};
  };
  return {"task_graph",
          concatenate(size(), " steps"),
          device.ordinal,
          {entry("side_by_side", concatenate("up to ", order_.chain_count(), " steps"), must_form_one_chain(device),
                 "this runtime's branches would leave the partition"),
           entry("dependent_launch", concatenate(dependent, " of ", edges, " edges"), !device.has_dependent_launch,
                 "this device starts a kernel only after the previous one has ended")}};
}

}  // namespace gantry::detail
