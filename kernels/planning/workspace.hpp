#pragma once

#include <gantry/core/context.hpp>

#include "kernels/core/checks.hpp"
#include "launch/graph/workspace_lender.hpp"

namespace gantry::detail {

/// This is thrown where the context's workspace is too small, or is not aligned.
struct workspace_error : error {
  template <class... Parts>
  explicit workspace_error(const checks& require, const Parts&... parts)
      : error(errc::invalid_argument, concatenate(require.operation, ": ", parts...)) {}
};

/// A run's workspace. It is the context's or, if that has none, memory that is borrowed: from the task graph or the
/// loop that is being captured, or else from a pool in stream order.
class run_workspace {
 public:
  run_workspace(const checks& require, const context& on, std::size_t bytes);
  run_workspace(const run_workspace&) = delete;
  run_workspace& operator=(const run_workspace&) = delete;
  ~run_workspace();

  template <class T>
  [[nodiscard]] T* as() const noexcept {
    return static_cast<T*>(memory_);
  }

 private:
  void* memory_ = nullptr;
  workspace_lender* lender_ = nullptr;
  std::optional<stream_ref> pool_stream_;
};

}  // namespace gantry::detail
