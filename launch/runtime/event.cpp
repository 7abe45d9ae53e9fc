#include <gantry/launch/event.hpp>

#include <gantry/launch/error.hpp>

#include <utility>

namespace gantry {

void event_ref::record(stream_ref stream) const { check(hipEventRecord(handle_, stream.get()), "recording an event"); }

bool event_ref::is_reached() const {
  const hipError_t status = hipEventQuery(handle_);
  if (status != hipErrorNotReady) check(status, "polling an event");
  return status == hipSuccess;
}

void event_ref::wait() const { check(hipEventSynchronize(handle_), "waiting for an event"); }

detail::launch_event::launch_event(const event_ref& event) noexcept
    : handle(event.handle_), device(event.device_), is_timed(event.is_timed_) {}

event::event(event_timing timing) : event_ref(nullptr) {
  device_ = current_device();
  is_timed_ = timing == event_timing::on;
  check(hipEventCreateWithFlags(&handle_, is_timed_ ? hipEventDefault : hipEventDisableTiming), "creating an event");
}

event::event(event&& other) noexcept : event_ref(std::exchange<event_ref>(other, event_ref(nullptr))) {}

event& event::operator=(event&& other) noexcept {
  event taken(std::move(other));
  std::swap<event_ref>(*this, taken);
  return *this;
}

event::~event() {
  if (handle_ != nullptr) static_cast<void>(hipEventDestroy(handle_));
}

float elapsed_milliseconds(event_ref start, event_ref stop) {
  start.wait();
  stop.wait();
  float milliseconds = 0;
  check(hipEventElapsedTime(&milliseconds, start.get(), stop.get()),
        "timing two events, which must both be recorded and have timing on,");
  return milliseconds;
}

}  // namespace gantry
