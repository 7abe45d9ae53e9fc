#pragma once

#include <gantry/launch/buffer.hpp>
#include <gantry/launch/config.hpp>
#include <gantry/launch/stream.hpp>
#include <gantry/launch/task_graph.hpp>

#include <cstddef>
#include <optional>

namespace gantry {

namespace detail {
struct launch_overlap;
}  // namespace detail

/// Where and how an operation runs. A stream converts to one.
class context {
 public:
  /// An operation that needs a workspace and is given none borrows one, in stream order, from a pool.
  /// Work that may run at the same time must not share a workspace.
  context(stream_ref stream = {}, buffer_view<std::byte> workspace = {}) noexcept
      : stream_(stream), workspace_(workspace) {}
  context(hipStream_t stream) noexcept : stream_(stream) {}

  /// In a step of a task graph, the operation is a dependent launch, and borrows its workspace from the graph.
  context(step_stream stream) : context(stream, config(dependent_launch())) {}

  /// The hints go with each launch of the operation. They may be any of priority, access_window, mem_sync_domain,
  /// mem_sync_domain_map, dependent_launch and strict.
  context(stream_ref stream, const config& hints, buffer_view<std::byte> workspace = {});

  [[nodiscard]] stream_ref stream() const noexcept { return stream_; }
  [[nodiscard]] buffer_view<std::byte> workspace() const noexcept { return workspace_; }
  [[nodiscard]] const std::optional<config>& hints() const noexcept { return hints_; }

 private:
  friend detail::launch_overlap;

  stream_ref stream_;
  buffer_view<std::byte> workspace_;
  std::optional<config> hints_;
  bool runs_beside_previous_ = false;
};

}  // namespace gantry
