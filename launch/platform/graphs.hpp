// What the library needs to know of captures and graphs, and to change in them. Each platform's graphs.cpp defines
// these.
#pragma once

#include <gantry/platform/hip.hpp>

#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace gantry::detail::platform {

/// The graph that the stream is capturing into calls `release(object)` once nothing can replay it any more. That may
/// be on any thread, where the runtime must not be called. After a failure, `release` is not called.
hipError_t retain_in_capture(hipStream_t stream, void* object, void (*release)(void*));

/// Whether all the work of a capture comes before the present end of its origin. It says yes of a spoiled capture.
bool is_capture_joined(hipStream_t origin);

/// Whether the graph has a node that allocates memory. A runtime whose updates get those right may always say no.
bool allocates(hipGraph_t graph);

/// Gives the executable the other graph's arguments, if the two are alike enough. Otherwise it changes nothing.
bool update_graph(hipGraphExec_t executable, hipGraph_t graph);

/// The frontier of a stream that is being captured is the set of nodes which its next work will follow.
hipError_t get_frontier(hipStream_t stream, std::vector<hipGraphNode_t>& nodes);
hipError_t set_frontier(hipStream_t stream, std::span<hipGraphNode_t> nodes);

struct graph_edge {
  hipGraphNode_t from, to;
  bool is_dependent_launch;
};

/// The edges of all that the stream's capture has recorded so far.
hipError_t get_edges(hipStream_t stream, std::vector<graph_edge>& edges);

/// A node that runs its body while a flag is not 0, or once if it is not. It needs `has_conditional_nodes`.
struct conditional {
  const int* flag;
  bool repeats;
  std::shared_ptr<std::remove_pointer_t<hipGraph_t>> body{};

  /// CUDA cannot copy a graph that has conditional nodes. So those of the body are kept beside it, in their order, each
  /// with the body's nodes that were captured before it.
  std::vector<conditional> nested{};
  std::vector<hipGraphNode_t> earlier_nodes{};
};

/// A body may hold only kernels, copies, fills and other conditionals.
bool suits_a_body(hipGraph_t body);

/// Makes it the next work of a stream that is being captured. If that capture is a body, `enclosing` is its node.
hipError_t add_conditional(hipStream_t stream, const conditional& added, conditional* enclosing);

}  // namespace gantry::detail::platform
