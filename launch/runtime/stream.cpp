#include <gantry/launch/device.hpp>
#include <gantry/launch/event.hpp>
#include <gantry/launch/partition.hpp>
#include <gantry/launch/scopes.hpp>
#include <gantry/launch/stream.hpp>

#include <utility>

#include "launch/core/hints.hpp"
#include "launch/core/message.hpp"
#include "launch/graph/open_capture.hpp"
#include "launch/runtime/host_callback.hpp"
#include "launch/runtime/partition_record.hpp"
#include "launch/runtime/reachable.hpp"
#include "platform/services.hpp"

namespace gantry {

namespace {

void check_word(const char* action, stream_ref stream, const void* address, std::size_t bytes) {
  detail::require_reachable(action, "the address", address, bytes);
  if (!capabilities(stream).captures_stream_values && stream.is_capturing())
    detail::refuse(errc::capture, action, ": this runtime's graphs cannot hold it; use an event, or a kernel");
}

}  // namespace

[[gnu::noinline]] int stream_ref::find_device() const {
  if (device_ == moved_from)
    detail::refuse(errc::invalid_argument, "the stream has been moved from; use its new owner");
  // These three handles name a stream of whichever device is current. AMD's runtime crashes when asked about the
  // second.
  const bool is_implicit = handle_ == nullptr || handle_ == hipStreamLegacy || handle_ == hipStreamPerThread;
  if (is_implicit || device_count() == 1) return current_device();
  int device = 0;
  check(detail::platform::device_of(handle_, device), "asking for a stream's device");
  return device;
}

int stream_ref::priority() const {
  int level = 0;
  check(hipStreamGetPriority(handle_, &level), "asking for a stream's priority");
  return level;
}

bool stream_ref::is_idle() const {
  if (is_capturing()) return false;
  const hipError_t status = hipStreamQuery(handle_);
  if (status != hipErrorNotReady) check(status, "polling a stream");
  return status == hipSuccess;
}

[[gnu::noinline]] bool stream_ref::is_capturing() const {
  hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
  check(hipStreamIsCapturing(handle_, &status), "asking whether a stream is being captured");
  return status != hipStreamCaptureStatusNone;
}

void stream_ref::wait() const {
  if (is_capturing()) {
    detail::refuse(errc::capture, "cannot wait for a stream that is being captured; wait after launching the graph");
  }
  check(hipStreamSynchronize(handle_), "waiting for a stream");
  detail::rethrow_from_host_callbacks(*this);
}

void stream_ref::wait_for(event_ref event) const {
  check(hipStreamWaitEvent(handle_, event.get(), 0), "making a stream wait for an event");
  detail::open_capture::note_wait(*this);
}

void stream_ref::wait_for(stream_ref other) const {
  std::optional<event> reached;
  {
    const scoped_device on_device(other.device());
    reached.emplace(event_timing::off).record(other);
  }
  wait_for(*reached);
}

void stream_ref::wait_for_word(const void* address, std::size_t bytes, std::uint64_t value, comparison test) const {
  const scoped_device on_device(device());
  check_word("wait_for_value", *this, address, bytes);
  if (test != comparison::equal && test != comparison::at_least)
    detail::refuse(errc::invalid_argument, "wait_for_value: the comparison must be equal or at_least");
  check(detail::platform::wait_for_value(handle_, {const_cast<void*>(address), bytes, value},
                                         test == comparison::at_least),
        "wait_for_value");
}

void stream_ref::write_word(void* address, std::size_t bytes, std::uint64_t value) const {
  const scoped_device on_device(device());
  check_word("write_value", *this, address, bytes);
  check(detail::platform::write_value(handle_, {address, bytes, value}), "write_value");
}

stream::stream() : stream(gantry::priority(0)) {}

stream::stream(gantry::priority level) : stream_ref(nullptr, current_device()) {
  const int resolved = detail::resolve(level, capabilities(device_));
  check(hipStreamCreateWithPriority(&handle_, hipStreamDefault, resolved), "creating a stream");
}

stream::stream(const partition& part, gantry::priority level)
    : stream(detail::create_partition_stream(*part.record_, detail::resolve(level, part.capabilities())),
             part.device()) {}

// If it took turns with the default stream, any use of that one would spoil its capture.
stream detail::stream_like(stream_ref other) {
  const int device = other.device();
  const scoped_device on_device(device);
  if (const partition_record* partition = partition_of(other))
    return {create_partition_stream(*partition, other.priority()), device};
  hipStream_t made = nullptr;
  check(hipStreamCreateWithPriority(&made, hipStreamNonBlocking, other.priority()), "creating a stream");
  return {made, device};
}

stream::stream(stream&& other) noexcept
    : stream_ref(std::exchange(other.handle_, nullptr), std::exchange(other.device_, moved_from)) {}

stream& stream::operator=(stream&& other) noexcept {
  stream taken(std::move(other));
  std::swap(handle_, taken.handle_);
  std::swap(device_, taken.device_);
  return *this;
}

stream::~stream() {
  if (handle_ == nullptr) return;
  detail::stream_override::forget(handle_);
  detail::forget_partition_stream(handle_);
  if (!detail::open_capture::adopt(handle_)) static_cast<void>(hipStreamDestroy(handle_));
}

}  // namespace gantry
