#include <algorithm>

#include "platform/host/controls.hpp"
#include "platform/host/streams.hpp"

using namespace gantry::detail::host;

struct ihipGraph {
  std::shared_ptr<const graph> work;
};

struct hipGraphExec {
  std::shared_ptr<const graph> work;
  bool has_stale_addresses = false;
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
  if (!is_alike) return false;

  // AMD's update gives the kernels the new graph's addresses, and goes on allocating the old ones.
  if (model().rules == vendor::amd && !graph->work->allocations.empty()) executable->has_stale_addresses = true;
  executable->work = graph->work;
  return true;
}

bool gantry::detail::platform::allocates(hipGraph_t graph) {
  return model().rules == vendor::amd && !graph->work->allocations.empty();
}

hipError_t gantry::detail::platform::retain_in_capture(hipStream_t stream, void* object, void (*release)(void*)) {
  if (const auto injected = injected_failure()) return injected;
  stream_table table;
  const ihipStream_t* own = table.find(stream);
  if (own == nullptr || !own->capturing.in) return fail(hipErrorIllegalState);
  own->capturing.in->recorded.user_objects.emplace_back(object, release);
  return hipSuccess;
}

bool gantry::detail::platform::is_capture_joined(hipStream_t origin) {
  stream_table table;
  const capture_point& end = table.find(origin)->capturing;
  return !end.in || end.in->is_spoiled || end.after.size() == end.in->recorded.commands.size();
}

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

  const bool is_joined = own->capturing.after.size() == ended->recorded.commands.size();
  ended->has_ended = true;
  using enum ihipStream_t::damage;
  const auto damage = model().rules != vendor::amd ? none
                      : ended->is_spoiled          ? until_next_capture
                      : is_joined                  ? none
                                                   : for_good;
  for (const auto& [handle, member] : table.all()) {
    if (member->capturing.in != ended) continue;
    member->capturing = {};
    member->damaged = damage;
  }
  if (damage == for_good) table.find(nullptr)->damaged = for_good;
  if (ended->is_spoiled) return fail(hipErrorStreamCaptureInvalidated);
  if (!is_joined) return fail(hipErrorStreamCaptureUnjoined);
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

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph, unsigned long long /*flags*/) {
  if (const auto injected = injected_failure()) return injected;
  if (graph == nullptr) return fail(hipErrorInvalidValue);
  ++graph_count;
  *executable = new hipGraphExec{graph->work};
  return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  if (executable == nullptr) return fail(hipErrorInvalidValue);
  if (executable->has_stale_addresses)
    raise_fault(current_device(), "a graph's kernels use memory that it did not allocate");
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
