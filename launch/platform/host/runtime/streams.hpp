// The table of streams, and the one way in for work: into a capture, or onto a queue.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include "platform/host/runtime/replay.hpp"

#include "platform/host/runtime/device_model.hpp"
#include "platform/host/runtime/queue.hpp"

namespace gantry::detail::host {

struct capture {
  hipStream_t origin = nullptr;
  hipStreamCaptureMode mode = hipStreamCaptureModeGlobal;
  std::thread::id thread = std::this_thread::get_id();
  unsigned long long id = 0;
  bool is_spoiled = false;
  bool has_ended = false;
  graph recorded;
};

/// A place in a capture. Its frontier is the nodes that come directly before it.
struct capture_point {
  std::shared_ptr<capture> in;
  std::vector<hipGraphNode_t> frontier;
};

}  // namespace gantry::detail::host

struct ihipStream_t {
  int device = 0;
  unsigned flags = hipStreamDefault;
  int priority = 0;
  gantry::detail::platform::multiprocessor_set multiprocessors;
  std::shared_ptr<gantry::detail::host::queue> work;  ///< On AMD, other streams' too.
  bool may_share_queue = false;
  gantry::detail::host::milestone tail;                               ///< The end of its own work.
  std::array<std::optional<hipLaunchAttributeValue>, 16> attributes;  ///< By ID.
  gantry::detail::host::capture_point capturing;

  /// How AMD's runtime leaves a stream after a capture has failed. Either way it refuses all work.
  enum class damage { none, until_next_capture, for_good };
  damage damaged = damage::none;
};

namespace gantry::detail::host {

/// Holds the lock on all streams, events and captures for as long as it lives.
class stream_table {
 public:
  stream_table();

  /// Null for a handle that is not a live stream's. The null and implicit handles are the current device's default
  /// stream.
  ihipStream_t* find(hipStream_t handle);

  hipStream_t create(unsigned flags, int priority, bool may_share_queue = true);
  std::unique_ptr<ihipStream_t> remove(hipStream_t handle);

  [[nodiscard]] const std::map<hipStream_t, std::unique_ptr<ihipStream_t>>& all() const;

 private:
  std::scoped_lock<std::mutex> lock_;
};

/// Those that the stream may use. For a handle that is not a live stream's, the set is empty.
platform::multiprocessor_set multiprocessors_of(hipStream_t stream);

/// The capture that the stream is part of, if any.
std::shared_ptr<capture> capture_on(hipStream_t stream);

/// With `end`, it says where that work ends.
hipError_t submit(hipStream_t stream, command work, milestone* end = nullptr);

/// What a call answers that is not permitted during the capture which it would disturb.
hipError_t spoil(capture& disturbed);

/// For calls that allocate or wait: spoils each capture whose mode forbids them on this thread.
hipError_t forbid_during_capture();

hipError_t synchronize(hipStream_t stream);

/// Waits for every stream of the device.
hipError_t drain(int device);

}  // namespace gantry::detail::host
