#pragma once

#include <gantry/launch/detail/function_and_shared_ptr.hpp>
#include <gantry/launch/launch.hpp>

namespace gantry {

/// Captured work, ready to replay. Each kernel keeps its attributes, its priority too.
class graph {
 public:
  graph(graph&& other) noexcept;
  graph& operator=(graph&& other) noexcept;
  ~graph();

  /// On any stream of the device that it was captured on.
  launch_handle launch(stream_ref stream) const;

  /// Captures anew, and replays that from now on. Where the same work has only new arguments, this is done in place,
  /// which is far cheaper, and it returns true. After an exception the graph is as it was.
  bool update(stream_ref stream, const std::function<void()>& enqueue);

 private:
  friend graph capture(stream_ref stream, const std::function<void()>& enqueue);

  graph(hipGraph_t captured, int device);
  void require_usable_with(stream_ref stream) const;

  hipGraphExec_t executable_ = nullptr;
  int device_;
};

/// Calls `enqueue`, and records what it puts on the stream instead of running it. Streams that it forks with wait_for
/// are recorded too, and must be joined back. After an exception, the streams are usable again.
[[nodiscard]] graph capture(stream_ref stream, const std::function<void()>& enqueue);

}  // namespace gantry
