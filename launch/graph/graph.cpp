#include <gantry/launch/graph.hpp>

#include <memory>
#include <utility>

#include "launch/core/subject.hpp"
#include "launch/graph/graph_resources.hpp"
#include "launch/graph/open_capture.hpp"
#include "platform/graphs.hpp"

namespace gantry {
namespace {

detail::captured_graph record(stream_ref stream, const std::function<void()>& enqueue) {
  detail::open_capture recording(stream);
  enqueue();
  return recording.finish();
}

}  // namespace

detail::executable_graph detail::instantiate(hipGraph_t captured, const device_capabilities& device) {
  // Without this flag, every node would run at the priority of the stream that replays it.
  const unsigned flags = device.has_launch_priority ? hipGraphInstantiateFlagUseNodePriority : 0;
  hipGraphExec_t executable = nullptr;
  check(hipGraphInstantiateWithFlags(&executable, captured, flags), "graph: instantiating");
  return executable_graph(executable);
}

graph capture(stream_ref stream, const std::function<void()>& enqueue) {
  const scoped_device on_device(stream.device());
  return {record(stream, enqueue), capabilities(stream)};
}

graph::graph(source captured, const device_capabilities& device)
    : source_(std::move(captured)),
      executable_(detail::instantiate(source_.get(), device).release()),
      device_(&device) {}

graph::graph(graph&& other) noexcept
    : source_(std::move(other.source_)),
      executable_(std::exchange(other.executable_, nullptr)),
      device_(other.device_) {}

graph& graph::operator=(graph&& other) noexcept {
  graph taken(std::move(other));
  std::swap(source_, taken.source_);
  std::swap(executable_, taken.executable_);
  device_ = taken.device_;
  return *this;
}

graph::~graph() {
  if (executable_ != nullptr) static_cast<void>(hipGraphExecDestroy(executable_));
  source_.reset();
  detail::free_released_resources();
}

launch_handle graph::launch(stream_ref stream) const {
  require_usable_with(stream);
  const scoped_device on_device(device_->ordinal);
  check(hipGraphLaunch(executable_, stream.get()), "graph: the launch");
  return {stream, device_->ordinal};
}

bool graph::update(stream_ref stream, const std::function<void()>& enqueue) {
  require_usable_with(stream);
  const scoped_device on_device(device_->ordinal);
  const source captured = record(stream, enqueue);

  // AMD's update gives the kernels the new capture's addresses, while a replay goes on allocating the old ones.
  if (!detail::platform::allocates(captured.get()) && detail::platform::update_graph(executable_, captured.get())) {
    source_ = captured;
    return true;
  }
  static_cast<void>(hipGetLastError());
  *this = graph(captured, *device_);
  return false;
}

void graph::require_usable_with(stream_ref stream) const {
  if (executable_ == nullptr)
    detail::refuse(errc::invalid_argument, "graph: it has been moved from; use its new owner");
  if (const int other = stream.device(); other != device_->ordinal) {
    detail::refuse(errc::wrong_device, "graph: the stream is on device ", other, ", and it was captured on device ",
                   device_->ordinal);
  }
  // CUDA would replay it where it was captured, and AMD where it is launched.
  if (const device_capabilities& other = capabilities(stream); &other != device_) {
    detail::refuse(errc::wrong_device, "graph: it was captured for another partition, on ", device_->name,
                   ", and the stream runs on ", other.name, "; capture it on this stream");
  }
}

}  // namespace gantry
