// Graphs that are built node by node, without a capture.
#include <gantry/platform/hip/runtime_api.hpp>

#include <algorithm>

#include "platform/host/runtime/device_model.hpp"
#include "platform/host/runtime/replay.hpp"

using namespace gantry::detail::host;

namespace {

hipError_t add_node(hipGraphNode_t* node, hipGraph_t graph, std::span<const hipGraphNode_t> after, command work) {
  const auto is_in_graph = [&](hipGraphNode_t earlier) {
    return earlier != nullptr && earlier->index < graph->work->nodes.size() &&
           earlier == &graph->work->nodes[earlier->index];
  };
  if (node == nullptr || graph == nullptr || !std::ranges::all_of(after, is_in_graph))
    return fail(hipErrorInvalidValue);
  *node = graph->work->add(std::move(work), after);
  return hipSuccess;
}

}  // namespace

hipError_t hipGraphAddEmptyNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after,
                                std::size_t count) {
  return add_node(node, graph, {after, count}, milestone{});
}

hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after, std::size_t count,
                                 const hipKernelNodeParams* kernel) {
  if (kernel->extra != nullptr) return fail(hipErrorNotSupported);
  kernel_call call;
  const hipLaunchConfig_t launch{kernel->gridDim, kernel->blockDim, kernel->sharedMemBytes};
  if (const auto status = prepare_call(launch, kernel->func, kernel->kernelParams, call)) return status;
  return add_node(node, graph, {after, count}, std::move(call));
}

hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after,
                                   std::size_t count, void* to, const void* from, std::size_t bytes,
                                   hipMemcpyKind /*kind*/) {
  const copy_bytes copy{
      {static_cast<std::byte*>(to), bytes}, {static_cast<std::byte*>(const_cast<void*>(from)), bytes}, bytes, 1};
  if (const auto status = check_work(copy)) return status;
  return add_node(node, graph, {after, count}, copy);
}

hipError_t hipGraphAddMemsetNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after, std::size_t count,
                                 const hipMemsetParams* memset) {
  const std::size_t size = memset->elementSize, width = memset->width * size;
  if (size != 1 && size != 2 && size != 4) return fail(hipErrorInvalidValue);
  const pitched_rows rows{static_cast<std::byte*>(memset->dst), memset->height == 1 ? width : memset->pitch};
  const fill_bytes fill{rows, memset->value, size, width, memset->height};
  if (const auto status = check_work(fill)) return status;
  return add_node(node, graph, {after, count}, fill);
}

hipError_t hipGraphAddHostNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after, std::size_t count,
                               const hipHostNodeParams* call) {
  if (call->fn == nullptr) return fail(hipErrorInvalidValue);
  return add_node(node, graph, {after, count}, host_call{call->fn, call->userData});
}

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t* nodes, std::size_t* count) {
  if (graph == nullptr || count == nullptr) return fail(hipErrorInvalidValue);
  std::deque<hipGraphNode>& all = graph->work->nodes;
  for (std::size_t i = 0; nodes != nullptr && i < *count; ++i) nodes[i] = i < all.size() ? &all[i] : nullptr;
  *count = nodes != nullptr ? std::min(*count, all.size()) : all.size();
  return hipSuccess;
}
