#include "platform/graphs.hpp"
#include <gantry/platform/hip/runtime_api.hpp>

#include <algorithm>

#include "platform/host/runtime/controls.hpp"
#include "platform/host/runtime/streams.hpp"

using namespace gantry::detail::host;

struct hipGraphExec {
  std::shared_ptr<const graph> work;
  bool has_stale_addresses = false;
};

namespace {

std::atomic<std::size_t> graph_count = 0;

bool is_joined(const capture_point& end) {
  return std::ranges::all_of(end.in->recorded.nodes, [&](const hipGraphNode& node) {
    return !node.successors.empty() || std::ranges::count(end.frontier, &node) > 0;
  });
}

/// Calls `use(point)` under the table's lock, with the place that the stream's capture has reached.
template <class Use>
hipError_t with_capture(hipStream_t stream, Use use) {
  if (const auto injected = injected_failure()) return injected;
  stream_table table;
  ihipStream_t* own = table.find(stream);
  if (own == nullptr || !own->capturing.in) return fail(hipErrorIllegalState);
  use(own->capturing);
  return hipSuccess;
}

}  // namespace

std::size_t gantry::detail::host::live_graphs() { return graph_count; }

namespace gantry::detail::platform {

// As on a GPU, only the same kinds of node with the same edges can be updated in place.
bool update_graph(hipGraphExec_t executable, hipGraph_t graph) {
  const auto are_alike = [](const hipGraphNode& a, const hipGraphNode& b) {
    return a.work.index() == b.work.index() && a.predecessors == b.predecessors;
  };
  if (injected_failure() != hipSuccess || !std::ranges::equal(executable->work->nodes, graph->work->nodes, are_alike))
    return false;

  // AMD's update gives the kernels the new graph's addresses, and goes on allocating the old ones.
  if (allocates(graph)) executable->has_stale_addresses = true;
  executable->work = std::make_shared<const host::graph>(*graph->work);
  return true;
}

bool allocates(hipGraph_t graph) { return model().rules == vendor::amd && !graph->work->allocations.empty(); }

hipError_t retain_in_capture(hipStream_t stream, void* object, void (*release)(void*)) {
  return with_capture(stream, [&](capture_point& at) { at.in->recorded.user_objects.emplace_back(object, release); });
}

bool is_capture_joined(hipStream_t origin) {
  stream_table table;
  const capture_point& end = table.find(origin)->capturing;
  return !end.in || end.in->is_spoiled || is_joined(end);
}

hipError_t get_frontier(hipStream_t stream, std::vector<hipGraphNode_t>& nodes) {
  return with_capture(stream, [&](const capture_point& at) { nodes = at.frontier; });
}

hipError_t set_frontier(hipStream_t stream, std::span<hipGraphNode_t> nodes) {
  return with_capture(stream, [&](capture_point& at) { at.frontier.assign(nodes.begin(), nodes.end()); });
}

hipError_t get_edges(hipStream_t stream, std::vector<graph_edge>& edges) {
  return with_capture(stream, [&](const capture_point& at) {
    std::deque<hipGraphNode>& nodes = at.in->recorded.nodes;
    for (hipGraphNode& to : nodes) {
      const auto* const kernel = std::get_if<kernel_call>(&to.work);
      for (const std::size_t from : to.predecessors) {
        const bool joins_kernels = kernel != nullptr && std::holds_alternative<kernel_call>(nodes[from].work);
        edges.push_back({&nodes[from], &to, joins_kernels && kernel->is_dependent});
      }
    }
  });
}

bool suits_a_body(hipGraph_t body) {
  return body->work->allocations.empty() && std::ranges::none_of(body->work->nodes, [](const hipGraphNode& node) {
           return std::holds_alternative<host_call>(node.work) || std::holds_alternative<value_wait>(node.work) ||
                  std::holds_alternative<stream_value>(node.work);
         });
}

hipError_t add_conditional(hipStream_t stream, const conditional& added, conditional* /*enclosing*/) {
  if (const auto injected = injected_failure()) return injected;
  return submit(stream, conditional_run{added.flag, added.repeats, added.body->work});
}

}  // namespace gantry::detail::platform

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  if (const auto injected = injected_failure()) return injected;
  if (stream == nullptr) return fail(hipErrorStreamCaptureUnsupported);
  stream_table table;
  ihipStream_t* own = table.find(stream);
  if (own == nullptr) return fail(hipErrorInvalidResourceHandle);
  if (own->capturing.in || own->damaged == ihipStream_t::damage::for_good) return fail(hipErrorIllegalState);
  own->damaged = ihipStream_t::damage::none;
  static unsigned long long captures_begun = 0;  // Under the table's lock.
  own->capturing.in = std::make_shared<capture>();
  own->capturing.in->origin = stream;
  own->capturing.in->mode = mode;
  own->capturing.in->id = ++captures_begun;
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  *graph = nullptr;
  stream_table table;
  const ihipStream_t* own = table.find(stream);
  if (own == nullptr) return fail(hipErrorInvalidResourceHandle);
  const std::shared_ptr<capture> ended = own->capturing.in;
  if (!ended || ended->origin != stream) return fail(hipErrorIllegalState);

  const bool was_joined = is_joined(own->capturing);
  ended->has_ended = true;
  using enum ihipStream_t::damage;
  const auto damage = model().rules != vendor::amd ? none
                      : ended->is_spoiled          ? until_next_capture
                      : was_joined                 ? none
                                                   : for_good;
  for (const auto& [handle, member] : table.all()) {
    if (member->capturing.in != ended) continue;
    member->capturing = {};
    member->damaged = damage;
  }
  if (damage == for_good) table.find(nullptr)->damaged = for_good;
  if (ended->is_spoiled) return fail(hipErrorStreamCaptureInvalidated);
  if (!was_joined) return fail(hipErrorStreamCaptureUnjoined);
  if (const auto injected = injected_failure()) return injected;
  ++graph_count;
  *graph = new ihipGraph{std::make_shared<struct graph>(std::move(ended->recorded))};
  return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return hipStreamGetCaptureInfo(stream, status, nullptr);
}

hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status, unsigned long long* id) {
  if (const auto injected = injected_failure()) return injected;
  stream_table table;
  const ihipStream_t* own = table.find(stream);
  if (own == nullptr) return fail(hipErrorInvalidResourceHandle);
  *status = hipStreamCaptureStatusNone;
  if (const capture* recording = own->capturing.in.get()) {
    *status = recording->is_spoiled ? hipStreamCaptureStatusInvalidated : hipStreamCaptureStatusActive;
    if (id != nullptr) *id = recording->id;
  }
  return hipSuccess;
}

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags) {
  if (flags != 0) return fail(hipErrorInvalidValue);
  ++graph_count;
  *graph = new ihipGraph{std::make_shared<struct graph>()};
  return hipSuccess;
}

hipError_t hipGraphExecUpdate(hipGraphExec_t executable, hipGraph_t graph, hipGraphNode_t* culprit,
                              hipGraphExecUpdateResult* result) {
  if (executable == nullptr || graph == nullptr) return fail(hipErrorInvalidValue);
  const bool is_updated = gantry::detail::platform::update_graph(executable, graph);
  if (culprit != nullptr) *culprit = nullptr;
  *result = is_updated ? hipGraphExecUpdateSuccess : hipGraphExecUpdateErrorTopologyChanged;
  return is_updated ? hipSuccess : fail(hipErrorGraphExecUpdateFailure);
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph, unsigned long long /*flags*/) {
  if (const auto injected = injected_failure()) return injected;
  if (graph == nullptr) return fail(hipErrorInvalidValue);
  ++graph_count;
  *executable =
      new hipGraphExec{std::make_shared<const struct graph>(*graph->work)};  // The graph may yet get more nodes.
  return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  if (executable == nullptr) return fail(hipErrorInvalidValue);
  if (executable->has_stale_addresses)
    raise_fault(current_device(), hipErrorLaunchFailure, "a graph's kernels use memory that it did not allocate");
  return submit(stream, executable->work);
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  if (graph == nullptr) return fail(hipErrorInvalidValue);
  delete graph;
  --graph_count;
  return injected_failure();
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  if (executable == nullptr) return fail(hipErrorInvalidValue);
  delete executable;
  --graph_count;
  return injected_failure();
}
