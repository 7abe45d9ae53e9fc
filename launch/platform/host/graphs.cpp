#include <algorithm>

#include "platform/host/controls.hpp"
#include "platform/host/streams.hpp"

using namespace gantry::detail::host;

struct ihipGraph {
  std::shared_ptr<const graph> work;
};

struct hipGraphExec {
  std::shared_ptr<const graph> work;
};

namespace {
std::atomic<std::size_t> graph_count = 0;
}

std::size_t gantry::detail::host::live_graphs() { return graph_count; }

// As on a GPU, only the same kinds of node in the same order can be updated in place.
bool gantry::detail::platform::update_graph(hipGraphExec_t executable, hipGraph_t graph) {
  const bool is_alike =
      injected_failure() == hipSuccess &&
      std::ranges::equal(executable->work->commands, graph->work->commands, {}, &command::index, &command::index);
  if (is_alike) executable->work = graph->work;
  return is_alike;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  if (const auto injected = injected_failure()) return injected;
  if (stream == nullptr) return fail(hipErrorStreamCaptureUnsupported);
  stream_table table;
  ihipStream_t* own = table.find(stream);
  if (own == nullptr) return fail(hipErrorInvalidResourceHandle);
  if (own->capturing.in) return fail(hipErrorIllegalState);
  own->capturing.in = std::make_shared<capture>();
  own->capturing.in->origin = stream;
  own->capturing.in->mode = mode;
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  *graph = nullptr;
  stream_table table;
  const ihipStream_t* own = table.find(stream);
  if (own == nullptr) return fail(hipErrorInvalidResourceHandle);
  const std::shared_ptr<capture> ended = own->capturing.in;
  if (!ended || ended->origin != stream) return fail(hipErrorIllegalState);

  const bool is_joined = own->capturing.after.size() == ended->recorded.commands.size();
  ended->has_ended = true;
  for (const auto& [handle, member] : table.all()) {
    if (member->capturing.in == ended) member->capturing = {};
  }
  if (ended->is_spoiled) return fail(hipErrorStreamCaptureInvalidated);
  if (!is_joined) return fail(hipErrorStreamCaptureUnjoined);
  if (const auto injected = injected_failure()) return injected;
  ++graph_count;
  *graph = new ihipGraph{std::make_shared<struct graph>(std::move(ended->recorded))};
  return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  if (const auto injected = injected_failure()) return injected;
  stream_table table;
  const ihipStream_t* own = table.find(stream);
  if (own == nullptr) return fail(hipErrorInvalidResourceHandle);
  *status = hipStreamCaptureStatusNone;
  if (const capture* recording = own->capturing.in.get()) {
    *status = recording->is_spoiled ? hipStreamCaptureStatusInvalidated : hipStreamCaptureStatusActive;
  }
  return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph, unsigned long long /*flags*/) {
  if (const auto injected = injected_failure()) return injected;
  if (graph == nullptr) return fail(hipErrorInvalidValue);
  ++graph_count;
  *executable = new hipGraphExec{graph->work};
  return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  return executable != nullptr ? submit(stream, executable->work) : fail(hipErrorInvalidValue);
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
