#include "platform/graphs.hpp"

#include <algorithm>

namespace gantry::detail::platform {
namespace {

struct capture_state {
  hipGraph_t graph = nullptr;
  std::span<const hipGraphNode_t> frontier;
};

hipError_t describe_capture(hipStream_t stream, capture_state& state) {
  hipStreamCaptureStatus capture{};
  const hipGraphNode_t* nodes = nullptr;
  std::size_t count = 0;
  if (const auto status = hipStreamGetCaptureInfo_v2(stream, &capture, nullptr, &state.graph, &nodes, &count))
    return status;
  state.frontier = {nodes, count};
  return capture == hipStreamCaptureStatusActive ? hipSuccess : hipErrorStreamCaptureInvalidated;
}

std::vector<hipGraphNode_t> nodes_of(hipGraph_t graph) {
  std::size_t count = 0;
  if (hipGraphGetNodes(graph, nullptr, &count) != hipSuccess) return {};
  std::vector<hipGraphNode_t> nodes(count);
  if (count > 0 && hipGraphGetNodes(graph, nodes.data(), &count) != hipSuccess) return {};
  return nodes;
}

}  // namespace

hipError_t retain_in_capture(hipStream_t stream, void* object, void (*release)(void*)) {
  capture_state capture;
  hipUserObject_t handle = nullptr;
  if (const auto status = describe_capture(stream, capture)) return status;
  if (const auto status = hipUserObjectCreate(&handle, object, release, 1, hipUserObjectNoDestructorSync))
    return status;
  return hipGraphRetainUserObject(capture.graph, handle, 1, hipGraphUserObjectMove);
}

bool is_capture_joined(hipStream_t origin) {
  capture_state capture;
  return describe_capture(origin, capture) != hipSuccess ||
         std::ranges::all_of(nodes_of(capture.graph), [&](hipGraphNode_t node) {
           std::size_t followers = 0;
           return hipGraphNodeGetDependentNodes(node, nullptr, &followers) != hipSuccess || followers > 0 ||
                  std::ranges::count(capture.frontier, node) > 0;
         });
}

bool allocates(hipGraph_t graph) {
  return std::ranges::any_of(nodes_of(graph), [](hipGraphNode_t node) {
    hipGraphNodeType type{};
    return hipGraphNodeGetType(node, &type) != hipSuccess || type == hipGraphNodeTypeMemAlloc;
  });
}

bool update_graph(hipGraphExec_t executable, hipGraph_t graph) {
  hipGraphNode_t culprit = nullptr;
  hipGraphExecUpdateResult result{};
  return hipGraphExecUpdate(executable, graph, &culprit, &result) == hipSuccess;
}

hipError_t get_frontier(hipStream_t stream, std::vector<hipGraphNode_t>& nodes) {
  capture_state capture;
  const hipError_t status = describe_capture(stream, capture);
  nodes.assign(capture.frontier.begin(), capture.frontier.end());
  return status;
}

hipError_t set_frontier(hipStream_t stream, std::span<hipGraphNode_t> nodes) {
  return hipStreamUpdateCaptureDependencies(stream, nodes.empty() ? nullptr : nodes.data(), nodes.size(),
                                            hipStreamSetCaptureDependencies);
}

hipError_t get_edges(hipStream_t stream, std::vector<graph_edge>& edges) {
  capture_state capture;
  std::size_t count = 0;
  if (const auto status = describe_capture(stream, capture)) return status;
  if (const auto status = hipGraphGetEdges(capture.graph, nullptr, nullptr, &count)) return status;
  if (count == 0) return hipSuccess;
  std::vector<hipGraphNode_t> from(count), to(count);
  if (const auto status = hipGraphGetEdges(capture.graph, from.data(), to.data(), &count)) return status;
  for (std::size_t i = 0; i < count; ++i) edges.push_back({from[i], to[i], false});
  return hipSuccess;
}

// HIP has no conditional nodes. The device's capabilities say so, and then the host reads the flag.
bool suits_a_body(hipGraph_t /*body*/) { return false; }
hipError_t add_conditional(hipStream_t /*stream*/, const conditional& /*added*/, conditional* /*enclosing*/) {
  return hipErrorNotSupported;
}

}  // namespace gantry::detail::platform
