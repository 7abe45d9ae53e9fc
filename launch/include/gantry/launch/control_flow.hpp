/// \file
/// Loops and branches that the device decides, from a flag in its own memory.
///
/// The body puts its work on the stream that it is given: kernels, operations of the suite, copies, and further loops
/// and branches. On CUDA it is called once and captured, the host does not wait, and all of this can itself be
/// captured. Where a runtime has no conditional nodes, the host waits for the flag and calls the body for each pass,
/// and a capture is refused. So a body must enqueue the same work whenever it is called.
#pragma once

#include <gantry/launch/launch.hpp>
#include <gantry/launch/report.hpp>

#include <functional>

namespace gantry {

/// An enqueued loop or branch. It holds no resource, and may be ignored.
class control_flow_handle : public launch_handle {
 public:
  control_flow_handle(stream_ref stream, const char* name)
      : launch_handle(stream, stream.device()), name_(name), ordinal_(stream.device()) {}

  /// Its entry `conditional_node` is applied where the device reads the flag, and dropped where the host does.
  [[nodiscard]] launch_report report() const;

 private:
  const char* name_;
  int ordinal_;
};

/// Runs the body for as long as `*flag` is not 0. The flag is read in stream order, before each pass.
control_flow_handle repeat_while(stream_ref stream, const int* flag, const std::function<void(stream_ref)>& body);

/// Runs the body once if `*flag` is not 0. The flag is read in stream order.
control_flow_handle run_if(stream_ref stream, const int* flag, const std::function<void(stream_ref)>& body);

}  // namespace gantry
