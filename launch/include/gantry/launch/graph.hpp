#pragma once

#include <gantry/launch/device.hpp>
#include <gantry/launch/launch.hpp>

#include <functional>
#include <memory>
#include <type_traits>

namespace gantry {

/// Captured work, ready to replay. Each kernel keeps its attributes, its priority too. The graph keeps alive the
/// modules of its kernels, the memory of its plans, and any buffer that ended during the capture.
class graph {
 public:
  graph(graph&& other) noexcept;
  graph& operator=(graph&& other) noexcept;
  ~graph();

  /// On any stream of the device, and of the partition, that it was captured on.
  launch_handle launch(stream_ref stream) const;

  /// Captures anew, and replays that from now on. Where the same work has only new arguments, this is done in place,
  /// which is far cheaper, and it returns true. After an exception the graph is as it was.
  bool update(stream_ref stream, const std::function<void()>& enqueue);

 private:
  friend graph capture(stream_ref stream, const std::function<void()>& enqueue);

  using source = std::shared_ptr<std::remove_pointer_t<hipGraph_t>>;

  graph(source captured, const device_capabilities& device);
  void require_usable_with(stream_ref stream) const;

  source source_;  // It owns what the nodes need, which an update in place may not pass on to the executable.
  hipGraphExec_t executable_ = nullptr;
  const device_capabilities* device_;  // These tell one partition from another, too.
};

/// Calls `enqueue`, and records what it puts on the stream instead of running it. Streams that it forks with wait_for
/// are recorded too, and must be joined back. However it fails, the streams are usable again.
[[nodiscard]] graph capture(stream_ref stream, const std::function<void()>& enqueue);

}  // namespace gantry
