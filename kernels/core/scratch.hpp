#pragma once

#include <gantry/core/context.hpp>

#include "kernels/core/checks.hpp"

namespace gantry::detail {

/// A run's workspace: the context's or, where it has none, a loan that ends in stream order. Neither waits.
class scratch {
 public:
  scratch(const checks& require, const context& on, std::size_t bytes);
  scratch(const scratch&) = delete;
  scratch& operator=(const scratch&) = delete;
  ~scratch();

  template <class T>
  [[nodiscard]] T* as() const noexcept {
    return static_cast<T*>(memory_);
  }

 private:
  void* memory_ = nullptr;
  std::optional<stream_ref> lender_;
};

}  // namespace gantry::detail
