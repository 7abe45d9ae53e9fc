#include <gantry/launch/graph.hpp>

#include <memory>
#include <utility>

#include "launch/subject.hpp"
#include "platform/services.hpp"

namespace gantry {
namespace {

struct destroy_graph {
  void operator()(hipGraph_t captured) const noexcept { static_cast<void>(hipGraphDestroy(captured)); }
};

using captured_graph = std::unique_ptr<std::remove_pointer_t<hipGraph_t>, destroy_graph>;

captured_graph record(stream_ref stream, const std::function<void()>& enqueue) {
  if (stream.get() == nullptr)
    detail::refuse(errc::capture, "capture: the default stream cannot be captured; use a gantry::stream");
  if (stream.is_capturing()) detail::refuse(errc::capture, "capture: the stream is already being captured");

  // In this mode another thread's allocations and waits do not spoil the capture.
  check(hipStreamBeginCapture(stream.get(), hipStreamCaptureModeThreadLocal), "capture: beginning");
  hipGraph_t raw = nullptr;
  try {
    enqueue();
  } catch (...) {
    if (hipStreamEndCapture(stream.get(), &raw) == hipSuccess) destroy_graph()(raw);
    static_cast<void>(hipGetLastError());
    throw;
  }
  const hipError_t status = hipStreamEndCapture(stream.get(), &raw);
  check(status, status == hipErrorStreamCaptureUnjoined
                    ? "capture: each forked stream must be joined with wait_for; ending"
                    : "capture: ending");
  return captured_graph(raw);
}

}  // namespace

graph capture(stream_ref stream, const std::function<void()>& enqueue) {
  const int device = stream.device();
  const scoped_device on_device(device);
  return {record(stream, enqueue).get(), device};
}

graph::graph(hipGraph_t captured, int device) : device_(device) {
  // Without this flag, every node would run at the priority of the stream that replays it.
  const unsigned flags = capabilities(device).has_launch_priority ? hipGraphInstantiateFlagUseNodePriority : 0;
  check(hipGraphInstantiateWithFlags(&executable_, captured, flags), "graph: instantiating");
}

graph::graph(graph&& other) noexcept : executable_(std::exchange(other.executable_, nullptr)), device_(other.device_) {}

graph& graph::operator=(graph&& other) noexcept {
  graph taken(std::move(other));
  std::swap(executable_, taken.executable_);
  device_ = taken.device_;
  return *this;
}

graph::~graph() {
  if (executable_ != nullptr) static_cast<void>(hipGraphExecDestroy(executable_));
}

launch_handle graph::launch(stream_ref stream) const {
  require_usable_with(stream);
  const scoped_device on_device(device_);
  check(hipGraphLaunch(executable_, stream.get()), "graph: the launch");
  return {stream, device_};
}

bool graph::update(stream_ref stream, const std::function<void()>& enqueue) {
  require_usable_with(stream);
  const scoped_device on_device(device_);
  const captured_graph captured = record(stream, enqueue);
  if (detail::platform::update_graph(executable_, captured.get())) return true;
  static_cast<void>(hipGetLastError());
  *this = graph(captured.get(), device_);
  return false;
}

void graph::require_usable_with(stream_ref stream) const {
  if (executable_ == nullptr)
    detail::refuse(errc::invalid_argument, "graph: it has been moved from; use its new owner");
  if (const int other = stream.device(); other != device_) {
    detail::refuse(errc::wrong_device, "graph: the stream is on device ", other, ", and it was captured on device ",
                   device_);
  }
}

}  // namespace gantry
