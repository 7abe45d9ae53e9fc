#pragma once

#include <gantry/launch/device.hpp>
#include <gantry/launch/stream.hpp>

#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

namespace gantry::detail {

struct destroy_graph {
  void operator()(hipGraph_t captured) const noexcept { static_cast<void>(hipGraphDestroy(captured)); }
};

using captured_graph = std::unique_ptr<std::remove_pointer_t<hipGraph_t>, destroy_graph>;

struct destroy_executable {
  void operator()(hipGraphExec_t executable) const noexcept { static_cast<void>(hipGraphExecDestroy(executable)); }
};

using executable_graph = std::unique_ptr<std::remove_pointer_t<hipGraphExec_t>, destroy_executable>;

executable_graph instantiate(hipGraph_t captured, const device_capabilities& device);

/// All the streams of one capture have the same number. It is 0 for a stream in no capture, or in a spoiled one.
unsigned long long capture_id_of(hipStream_t stream) noexcept;

/// A capture in progress, which leaves all of its streams usable however it ends.
///
/// That takes care on AMD. If a capture ends while a fork is unjoined, both streams and the default one refuse all work
/// for good, so every fork is joined first. The streams of a spoiled capture refuse work until they begin another.
class open_capture {
 public:
  explicit open_capture(stream_ref origin);
  open_capture(const open_capture&) = delete;
  open_capture& operator=(const open_capture&) = delete;
  /// Abandons it, if it has not been finished.
  ~open_capture();

  [[nodiscard]] captured_graph finish();

  /// The origin of the latest capture that this thread has open.
  static std::optional<stream_ref> of_this_thread() noexcept;

  /// To be told of each stream that has waited for an event, which may have drawn it into a capture.
  static void note_wait(stream_ref waiter);

  /// If the stream is part of a capture, that capture will destroy it when it ends, and this returns true.
  static bool adopt(hipStream_t stream) noexcept;

 private:
  struct member {
    hipStream_t stream;
    bool is_adopted = false;
  };

  hipError_t end(hipGraph_t& graph) noexcept;

  std::vector<member> members_;  ///< The origin, and then the forks.
  unsigned long long id_ = 0;
  bool has_ended_ = false;
  open_capture *older_ = nullptr, *outer_ = nullptr;  ///< Of the process, and of this thread.
};

}  // namespace gantry::detail
