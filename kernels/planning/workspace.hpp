#pragma once

#include <gantry/core/context.hpp>

#include "kernels/core/checks.hpp"

namespace gantry::detail {

/// A run's workspace. It is the context's or, if that has none, memory that is borrowed from a pool in stream order.
/// Neither waits.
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
  std::optional<stream_ref> lender_;
};

}  // namespace gantry::detail
