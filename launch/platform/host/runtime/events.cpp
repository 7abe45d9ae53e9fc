#include <algorithm>

#include "platform/host/runtime/controls.hpp"
#include "platform/host/runtime/streams.hpp"

using namespace gantry::detail::host;

struct ihipEvent_t {
  unsigned flags = hipEventDefault;
  int device = current_device();
  milestone recorded;
  std::shared_ptr<timestamp> time = std::make_shared<timestamp>();
  capture_point captured;  // Set instead, where its last record was captured.
};

namespace {

std::atomic<std::size_t> event_count = 0;

hipError_t find_record(hipEvent_t event, milestone& recorded) {
  const stream_table lock;
  if (event == nullptr) return fail(hipErrorInvalidResourceHandle);
  if (event->captured.in) return fail(hipErrorCapturedEvent);
  recorded = event->recorded;
  return hipSuccess;
}

}  // namespace

std::size_t gantry::detail::host::live_events() { return event_count; }

hipError_t hipEventCreate(hipEvent_t* event) { return hipEventCreateWithFlags(event, hipEventDefault); }

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  if (const auto injected = injected_failure()) return injected;
  if (find_model() == nullptr) return fail(hipErrorNoDevice);
  *event = new ihipEvent_t;
  ++event_count;
  (*event)->flags = flags;
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  if (event == nullptr) return fail(hipErrorInvalidResourceHandle);
  delete event;
  --event_count;
  return injected_failure();
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;

  {
    stream_table table;
    const ihipStream_t* own = table.find(stream);
    if (event == nullptr || own == nullptr || own->device != event->device) return fail(hipErrorInvalidResourceHandle);
    event->captured = own->capturing;
    if (own->capturing.in) return hipSuccess;
  }
  milestone end;
  if (const auto status = submit(stream, event->time, &end)) return status;
  const stream_table lock;
  event->recorded = end;
  return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  if (const auto injected = injected_failure()) return injected;
  milestone recorded;
  {
    stream_table table;
    ihipStream_t* own = table.find(stream);
    if (event == nullptr || own == nullptr) return fail(hipErrorInvalidResourceHandle);
    // Only a captured event may cross into a capture, and waiting for one draws the stream into it.
    if (own->capturing.in && own->capturing.in != event->captured.in && (event->captured.in || event->recorded.on)) {
      return spoil(*own->capturing.in);
    }
    if (event->captured.in) {
      if (event->captured.in->has_ended) return fail(hipErrorCapturedEvent);
      own->capturing.in = event->captured.in;
      std::vector<hipGraphNode_t>& frontier = own->capturing.frontier;
      for (hipGraphNode_t node : event->captured.frontier) {
        if (std::ranges::count(frontier, node) == 0) frontier.push_back(node);
      }
      return hipSuccess;
    }
    recorded = event->recorded;
  }
  return submit(stream, recorded);
}

hipError_t hipEventQuery(hipEvent_t event) {
  if (const auto injected = injected_failure()) return injected;
  milestone recorded;
  if (const auto status = find_record(event, recorded)) return status;
  return recorded.query() ? fault_status(event->device) : hipErrorNotReady;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  if (const auto injected = injected_failure()) return injected;
  milestone recorded;
  if (const auto status = find_record(event, recorded)) return status;
  recorded.synchronize();
  return fault_status(event->device);
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  if (const auto injected = injected_failure()) return injected;
  for (hipEvent_t event : {start, stop}) {
    milestone recorded;
    if (const auto status = find_record(event, recorded)) return status;
    if (!recorded.on || (event->flags & hipEventDisableTiming) != 0) return fail(hipErrorInvalidResourceHandle);
    if (!recorded.is_reached()) return hipErrorNotReady;
  }
  *milliseconds = std::chrono::duration<float, std::milli>(stop->time->load() - start->time->load()).count();
  return hipSuccess;
}
