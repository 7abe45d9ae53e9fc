#include "platform/graphs.hpp"

#include <algorithm>
#include <set>

#include "platform/cuda/driver.hpp"
#include "platform/cuda/helper_kernels.hpp"

namespace gantry::detail::platform {
namespace {

struct capture_state {
  cudaGraph_t graph = nullptr;
  std::span<const cudaGraphNode_t> frontier;
};

hipError_t describe_capture(hipStream_t stream, capture_state& state) {
  cudaStreamCaptureStatus capture{};
  const cudaGraphNode_t* nodes = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  if (const auto status = cudaStreamGetCaptureInfo(stream, &capture, nullptr, &state.graph, &nodes, &edges, &count))
    return status;
  state.frontier = {nodes, count};
  return capture == cudaStreamCaptureStatusActive ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
}

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph) {
  std::size_t count = 0;
  if (cudaGraphGetNodes(graph, nullptr, &count) != cudaSuccess) return {};
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0 && cudaGraphGetNodes(graph, nodes.data(), &count) != cudaSuccess) return {};
  return nodes;
}

/// Adds nodes to a graph, each after the one before it.
///
/// A body could be captured straight into its conditional node. But if that capture is spoiled, the driver frees the
/// body twice, and the process dies. So each body is captured by itself, and then copied in here.
struct node_chain {
  cudaGraph_t graph;
  CUcontext context;  ///< The runtime's own calls would take the current one, and a partition's streams have another.
  std::vector<cudaGraphNode_t> ends{};

  hipError_t add(CUgraphNodeParams& parameters) {
    cudaGraphNode_t node = nullptr;
    const hipError_t status =
        GANTRY_DRIVER_CALL(cuGraphAddNode, &node, graph, ends.data(), nullptr, ends.size(), &parameters);
    ends = {node};
    return status;
  }

  hipError_t add_flag_reader(CUgraphConditionalHandle handle, const int* flag, unsigned is_true) {
    helper_kernels helpers{};
    if (const auto status = find_helper_kernels(helpers)) return status;
    void* arguments[] = {&handle, static_cast<void*>(&flag), &is_true};
    CUgraphNodeParams node{.type = CU_GRAPH_NODE_TYPE_KERNEL};
    node.kernel = {nullptr, 1, 1, 1, 1, 1, 1, 0, arguments, nullptr, helpers.set_condition, context};
    return add(node);
  }

  /// Copies those of a body's nodes that are in `wanted` and not yet in `copied`, with the edges among them.
  hipError_t add_part(cudaGraph_t body, const std::vector<cudaGraphNode_t>& wanted, std::set<cudaGraphNode_t>& copied) {
    std::set<cudaGraphNode_t> part;
    std::ranges::copy_if(wanted, std::inserter(part, part.end()),
                         [&](cudaGraphNode_t node) { return copied.insert(node).second; });
    if (part.empty()) return cudaSuccess;

    CUgraphNodeParams child{.type = CU_GRAPH_NODE_TYPE_GRAPH};
    if (const auto status = cudaGraphClone(&child.graph.graph, body)) return status;
    const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> clone(child.graph.graph, cudaGraphDestroy);
    for (cudaGraphNode_t node : nodes_of(body)) {
      if (part.contains(node)) continue;
      cudaGraphNode_t unwanted = nullptr;
      if (const auto status = cudaGraphNodeFindInClone(&unwanted, node, clone.get())) return status;
      if (const auto status = cudaGraphDestroyNode(unwanted)) return status;
    }
    return add(child);
  }

  hipError_t add(const conditional& added) {  // NOLINT(misc-no-recursion): one level for each nesting
    CUgraphNodeParams node{.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    node.conditional = {
        .type = added.repeats ? CU_GRAPH_COND_TYPE_WHILE : CU_GRAPH_COND_TYPE_IF, .size = 1, .ctx = context};
    CUgraphConditionalHandle& handle = node.conditional.handle;
    if (const auto status = GANTRY_DRIVER_CALL(cuGraphConditionalHandleCreate, &handle, graph, context, 0u, 0u))
      return status;
    if (const auto status = add_flag_reader(handle, added.flag, /*is_true=*/0)) return status;
    if (const auto status = add(node)) return status;

    node_chain body{node.conditional.phGraph_out[0], context};
    std::set<cudaGraphNode_t> copied;
    for (const conditional& inner : added.nested) {
      if (const auto status = body.add_part(added.body.get(), inner.earlier_nodes, copied)) return status;
      if (const auto status = body.add(inner)) return status;
    }
    if (const auto status = body.add_part(added.body.get(), nodes_of(added.body.get()), copied)) return status;
    return added.repeats ? body.add_flag_reader(handle, added.flag, /*is_true=*/1) : cudaSuccess;
  }
};

}  // namespace

hipError_t retain_in_capture(hipStream_t stream, void* object, void (*release)(void*)) {
  capture_state capture;
  cudaUserObject_t handle = nullptr;
  if (const auto status = describe_capture(stream, capture)) return status;
  if (const auto status = cudaUserObjectCreate(&handle, object, release, 1, cudaUserObjectNoDestructorSync))
    return status;
  return cudaGraphRetainUserObject(capture.graph, handle, 1, cudaGraphUserObjectMove);
}

bool is_capture_joined(hipStream_t origin) {
  capture_state capture;
  return describe_capture(origin, capture) != cudaSuccess ||
         std::ranges::all_of(nodes_of(capture.graph), [&](cudaGraphNode_t node) {
           std::size_t followers = 0;
           return cudaGraphNodeGetDependentNodes(node, nullptr, nullptr, &followers) != cudaSuccess || followers > 0 ||
                  std::ranges::count(capture.frontier, node) > 0;
         });
}

bool allocates(hipGraph_t /*graph*/) { return false; }

bool update_graph(hipGraphExec_t executable, hipGraph_t graph) {
  cudaGraphExecUpdateResultInfo result{};
  return cudaGraphExecUpdate(executable, graph, &result) == cudaSuccess;
}

hipError_t get_frontier(hipStream_t stream, std::vector<hipGraphNode_t>& nodes) {
  capture_state capture;
  const hipError_t status = describe_capture(stream, capture);
  nodes.assign(capture.frontier.begin(), capture.frontier.end());
  return status;
}

hipError_t set_frontier(hipStream_t stream, std::span<hipGraphNode_t> nodes) {
  return cudaStreamUpdateCaptureDependencies(stream, nodes.data(), nullptr, nodes.size(),
                                             cudaStreamSetCaptureDependencies);
}

hipError_t get_edges(hipStream_t stream, std::vector<graph_edge>& edges) {
  capture_state capture;
  std::size_t count = 0;
  if (const auto status = describe_capture(stream, capture)) return status;
  if (const auto status = cudaGraphGetEdges(capture.graph, nullptr, nullptr, nullptr, &count)) return status;
  if (count == 0) return cudaSuccess;
  std::vector<cudaGraphNode_t> from(count), to(count);
  std::vector<cudaGraphEdgeData> data(count);
  if (const auto status = cudaGraphGetEdges(capture.graph, from.data(), to.data(), data.data(), &count)) return status;
  for (std::size_t i = 0; i < count; ++i)
    edges.push_back({from[i], to[i], data[i].type == cudaGraphDependencyTypeProgrammatic});
  return cudaSuccess;
}

bool suits_a_body(hipGraph_t body) {
  return std::ranges::all_of(nodes_of(body), [](cudaGraphNode_t node) {
    CUgraphNodeType type{};
    return GANTRY_DRIVER_CALL(cuGraphNodeGetType, node, &type) != cudaSuccess || type == CU_GRAPH_NODE_TYPE_KERNEL ||
           type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET || type == CU_GRAPH_NODE_TYPE_EMPTY ||
           type == CU_GRAPH_NODE_TYPE_GRAPH;
  });
}

hipError_t add_conditional(hipStream_t stream, const conditional& added, conditional* enclosing) {
  capture_state capture;
  if (const auto status = describe_capture(stream, capture)) return status;
  if (enclosing != nullptr) {
    enclosing->nested.emplace_back(added).earlier_nodes = nodes_of(capture.graph);
    return cudaSuccess;
  }
  static const auto context_of = driver_function<CUresult(CUstream, CUcontext*)>("cuStreamGetCtx", 9020);
  node_chain chain{capture.graph, nullptr, {capture.frontier.begin(), capture.frontier.end()}};
  if (const auto status = call_driver(context_of, stream, &chain.context)) return status;
  if (const auto status = chain.add(added)) return status;
  return set_frontier(stream, chain.ends);
}

}  // namespace gantry::detail::platform
