#pragma once

#include <gantry/platform/hip.hpp>

namespace gantry::detail {

/// While it lives, this thread may allocate, free and wait for streams that are not being captured. Without it, such a
/// call spoils a capture of this thread, or another thread's in the global mode.
class outside_capture {
 public:
  outside_capture() noexcept : is_relaxed_(hipThreadExchangeStreamCaptureMode(&mode_) == hipSuccess) {}
  outside_capture(const outside_capture&) = delete;
  outside_capture& operator=(const outside_capture&) = delete;
  ~outside_capture() {
    if (is_relaxed_) static_cast<void>(hipThreadExchangeStreamCaptureMode(&mode_));
  }

 private:
  hipStreamCaptureMode mode_ = hipStreamCaptureModeRelaxed;
  bool is_relaxed_;
};

}  // namespace gantry::detail
