#pragma once

#include <gantry/launch/buffer.hpp>
#include <gantry/launch/stream.hpp>

#include <cstddef>

namespace gantry {

/// Where an operation runs. A stream converts to one.
class context {
 public:
  /// An operation that needs a workspace and is given none borrows one, in stream order, from a pool.
  /// Work that may run at the same time must not share a workspace.
  context(stream_ref stream = {}, buffer_view<std::byte> workspace = {}) noexcept
      : stream_(stream), workspace_(workspace) {}
  context(hipStream_t stream) noexcept : stream_(stream) {}

  [[nodiscard]] stream_ref stream() const noexcept { return stream_; }
  [[nodiscard]] buffer_view<std::byte> workspace() const noexcept { return workspace_; }

 private:
  stream_ref stream_;
  buffer_view<std::byte> workspace_;
};

}  // namespace gantry
