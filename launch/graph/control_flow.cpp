#include <gantry/launch/control_flow.hpp>

#include <gantry/launch/buffer.hpp>

#include <list>

#include "launch/core/reporting.hpp"
#include "launch/graph/graph_resources.hpp"
#include "launch/graph/one_off_graphs.hpp"
#include "launch/graph/open_capture.hpp"
#include "launch/graph/workspace_lender.hpp"
#include "launch/runtime/reachable.hpp"
#include "platform/graphs.hpp"

namespace gantry {
namespace detail {
namespace {

/// A body that this thread is capturing.
class open_body {
 public:
  open_body(stream_ref stream, platform::conditional& node)
      : node_(node), capture_id_(capture_id_of(stream.get())), outer_(std::exchange(innermost, this)) {}
  open_body(const open_body&) = delete;
  open_body& operator=(const open_body&) = delete;
  ~open_body() { innermost = outer_; }

  /// Returns null if the stream's capture is not a body.
  static platform::conditional* node_of(stream_ref stream) {
    const unsigned long long id = capture_id_of(stream.get());
    const open_body* found = innermost;
    while (found != nullptr && found->capture_id_ != id) found = found->outer_;
    return found != nullptr ? &found->node_ : nullptr;
  }

 private:
  static inline thread_local const open_body* innermost = nullptr;

  platform::conditional& node_;
  unsigned long long capture_id_;
  const open_body* outer_;
};

struct control_flow {
  const char* name;
  const int* flag;
  bool repeats;
  const std::function<void(stream_ref)>& body;

  [[nodiscard]] control_flow_handle enqueue(stream_ref stream) const {
    const scoped_device on_device(stream.device());
    require_reachable(name, "the flag", flag, alignof(int));
    if (!body) refuse(errc::invalid_argument, name, ": the body is empty");
    const control_flow_handle handle(stream, name);
    if (is_switched_on("GANTRY_TRACE")) trace(handle.report());

    if (!capabilities(stream).has_conditional_nodes) {
      run_from_host(stream);
    } else if (stream.is_capturing()) {
      add_node(stream, workspace_lender::allocator_of(stream));
    } else {
      launch_as_graph(stream);
    }
    return handle;
  }

  void run_from_host(stream_ref stream) const {
    if (stream.is_capturing()) {
      refuse(errc::capture, name,
             ": this runtime has no conditional nodes, so the host must read the flag, which it "
             "cannot do during a capture; call it outside the capture");
    }
    for (int value = 0; copy_now(&value, flag, sizeof value, stream), value != 0;) {
      body(stream);
      if (!repeats) return;
    }
  }

  void add_node(stream_ref parent, const workspace_lender::allocator& allocate) const {
    platform::conditional node{flag, repeats};
    const gantry::stream inner = stream_like(parent);
    {
      open_capture recording(inner);
      const open_body enclosing(inner, node);
      const workspace_lender lender(inner, allocate);
      body(inner);
      node.body = recording.finish();
    }
    if (!platform::suits_a_body(node.body.get())) {
      refuse(errc::capture, name,
             ": a body may hold only kernels, copies, fills, loops and branches; move its host "
             "callbacks, its waits for and writes of values, and its hipMallocAsync outside it");
    }
    keep_alive_in_capture(parent, node.body);  // It owns the modules and the buffers of its kernels.
    check(platform::add_conditional(parent.get(), node, open_body::node_of(parent)), name);
  }

  /// It captures on a stream of its own, since the default stream cannot be captured.
  void launch_as_graph(stream_ref stream) const {
    const gantry::stream own = stream_like(stream);
    std::list<stream_buffer<std::byte>> workspaces;
    open_capture recording(own);
    add_node(own, [&](std::size_t bytes) { return workspaces.emplace_back(stream, bytes).data(); });
    launch_once(recording.finish(), stream);
  }
};

}  // namespace
}  // namespace detail

launch_report control_flow_handle::report() const {
  const bool is_applied = capabilities(ordinal_).has_conditional_nodes;
  return {name_,
          is_applied ? "the device reads the flag" : "the host reads the flag",
          ordinal_,
          {{"conditional_node", "on", is_applied ? outcome::applied : outcome::dropped,
            is_applied ? "" : "this runtime has none, so the host waits for the stream before each pass"}}};
}

control_flow_handle repeat_while(stream_ref stream, const int* flag, const std::function<void(stream_ref)>& body) {
  return detail::control_flow{"repeat_while", flag, true, body}.enqueue(stream);
}

control_flow_handle run_if(stream_ref stream, const int* flag, const std::function<void(stream_ref)>& body) {
  return detail::control_flow{"run_if", flag, false, body}.enqueue(stream);
}

}  // namespace gantry
