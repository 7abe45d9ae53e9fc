#include "launch/graph/open_capture.hpp"

#include <gantry/launch/error.hpp>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "launch/core/insist.hpp"
#include "launch/core/message.hpp"
#include "platform/graphs.hpp"

namespace gantry::detail {
namespace {

// None needs a destructor, so a stream of static lifetime may use them at exit.
constinit std::mutex captures_mutex;
constinit std::atomic<open_capture*> newest_capture = nullptr;
constinit thread_local open_capture* innermost_capture = nullptr;

/// In this mode another thread's allocations and waits do not spoil the capture.
hipError_t begin_capture(hipStream_t stream) { return hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal); }

hipError_t join(hipStream_t origin, hipStream_t fork) {
  hipEvent_t reached = nullptr;
  if (const auto status = hipEventCreateWithFlags(&reached, hipEventDisableTiming)) return status;
  hipError_t status = hipEventRecord(reached, fork);
  if (status == hipSuccess) status = hipStreamWaitEvent(origin, reached, 0);
  static_cast<void>(hipEventDestroy(reached));
  return status;
}

hipError_t capture_nothing(hipStream_t stream) {
  hipGraph_t empty = nullptr;
  if (const auto status = begin_capture(stream)) return status;
  if (const auto status = hipStreamEndCapture(stream, &empty)) return status;
  return hipGraphDestroy(empty);
}

}  // namespace

unsigned long long capture_id_of(hipStream_t stream) noexcept {
  hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
  unsigned long long id = 0;
  insist([&] { return hipStreamGetCaptureInfo(stream, &status, &id); });
  return status == hipStreamCaptureStatusActive ? id + 1 : 0;
}

open_capture::open_capture(stream_ref origin) : members_{{origin.get()}} {
  if (origin.get() == nullptr || origin.get() == hipStreamLegacy)
    refuse(errc::capture, "capture: the default stream cannot be captured; use a gantry::stream");
  if (origin.is_capturing()) refuse(errc::capture, "capture: the stream is already being captured");
  check(begin_capture(origin.get()), "capture: beginning");

  id_ = capture_id_of(origin.get());
  outer_ = std::exchange(innermost_capture, this);
  const std::scoped_lock lock(captures_mutex);
  older_ = newest_capture.exchange(this);
}

open_capture::~open_capture() {
  if (hipGraph_t abandoned = nullptr; !has_ended_ && end(abandoned) == hipSuccess) destroy_graph()(abandoned);
}

captured_graph open_capture::finish() {
  hipGraph_t graph = nullptr;
  const bool is_joined = platform::is_capture_joined(members_[0].stream);
  const hipError_t status = end(graph);
  captured_graph owned(graph);
  if (!is_joined || status == hipErrorStreamCaptureUnjoined)
    check(hipErrorStreamCaptureUnjoined, "capture: each forked stream must be joined with wait_for; ending");
  check(status, "capture: ending");
  return owned;
}

hipError_t open_capture::end(hipGraph_t& graph) noexcept {
  has_ended_ = true;
  innermost_capture = outer_;
  {
    const std::scoped_lock lock(captures_mutex);
    if (newest_capture == this) newest_capture = older_;
    for (open_capture* other = newest_capture; other != nullptr; other = other->older_) {
      if (other->older_ == this) other->older_ = older_;
    }
  }

  hipStream_t origin = members_[0].stream;
  for (const member& fork : members_) {
    if (fork.stream != origin && capture_id_of(fork.stream) == id_) insist([&] { return join(origin, fork.stream); });
  }
  const hipError_t status = hipStreamEndCapture(origin, &graph);
  for (const member& each : members_) {
    if (status != hipSuccess) insist([&] { return capture_nothing(each.stream); });
    if (each.is_adopted) static_cast<void>(hipStreamDestroy(each.stream));
  }
  if (status != hipSuccess) static_cast<void>(hipGetLastError());
  return status;
}

std::optional<stream_ref> open_capture::of_this_thread() noexcept {
  if (innermost_capture == nullptr) return std::nullopt;
  const std::scoped_lock lock(captures_mutex);
  return innermost_capture->members_[0].stream;
}

void open_capture::note_wait(stream_ref waiter) {
  if (newest_capture == nullptr) return;
  const unsigned long long id = capture_id_of(waiter.get());
  const std::scoped_lock lock(captures_mutex);
  for (open_capture* each = newest_capture; each != nullptr; each = each->older_) {
    if (each->id_ == id && std::ranges::count(each->members_, waiter.get(), &member::stream) == 0)
      each->members_.push_back({waiter.get()});
  }
}

bool open_capture::adopt(hipStream_t stream) noexcept {
  if (newest_capture == nullptr) return false;
  const std::scoped_lock lock(captures_mutex);
  for (open_capture* each = newest_capture; each != nullptr; each = each->older_) {
    const auto found = std::ranges::find(each->members_, stream, &member::stream);
    if (found != each->members_.end()) return found->is_adopted = true;
  }
  return false;
}

}  // namespace gantry::detail
