#include "bindings/python/native/call.hpp"

#include <algorithm>
#include <list>

#include "bindings/python/native/values.hpp"

namespace gantry::python {
namespace {

struct queued_work {
  event ended{event_timing::off};
  std::vector<nb::object> owners;
};

/// The GIL guards it.
std::list<queued_work>& in_flight() {
  static auto& all = *new std::list<queued_work>;
  return all;
}

hipStream_t handle_of(nb::handle given) {
  static const nb::handle ptr = interned("ptr");
  const nb::object number = nb::isinstance<nb::int_>(given) ? nb::borrow(given) : nb::getattr(given, ptr);
  return reinterpret_cast<hipStream_t>(nb::cast<std::uintptr_t>(number));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

stream_ref stream_of(nb::handle given) {
  static const nb::handle stream_handle = from_package("gantry._frameworks", "stream_handle");
  if (nb::isinstance<stream>(given) && nb::inst_ready(given)) return nb::cast<const stream&>(given);
  return given.is_none() && entered_stream ? *entered_stream : stream_ref(handle_of(stream_handle(given)));
}

context context_of(const char* operation, stream_ref stream, nb::handle hints, buffer_view<std::byte> workspace) {
  return hints.is_none() ? context(stream, workspace)
                         : context(stream, config_of(operation, "hints", hints), workspace);
}

void release_arrays(bool waits) {
  std::list<queued_work> taken, ended;  // Letting go of an array may run any Python code, which may come here again.
  if (waits) {
    taken.swap(in_flight());
    const nb::gil_scoped_release unlocked;
    for (const queued_work& each : taken) each.ended.wait();
  }
  while (!in_flight().empty() && in_flight().front().ended.is_reached())
    ended.splice(ended.end(), in_flight(), in_flight().begin());
}

array call::take(const char* field, nb::handle object, bool is_output, decltype(array::of)* read) {
  array taken = read(operation_, field, object, is_output);
  if (device_ < 0) {
    device_ = taken.device, first_array_ = object;
    owners_.reserve(8);
  } else if (taken.device != device_) {
    detail::refuse(errc::wrong_device, operation_, ": ", field, " is on device ", taken.device,
                   ", and the arrays before it are on device ", device_);
  }
  if (!taken.current_stream.is(last_framework_)) {
    last_framework_ = taken.current_stream;
    const nb::object home = taken.current_stream(device_);
    is_synchronous |= home.is_none();
    homes_.push_back(home.is_none() ? nullptr : handle_of(home));
  }
  owners_.push_back(std::move(taken.owner));
  return taken;
}

stream_ref call::begin() {
  if (device_ >= 0) on_device_.emplace(device_);
  const bool is_chosen = !given_stream_.is_none() || entered_stream || homes_.empty();
  stream_ = is_chosen ? stream_of(given_stream_) : stream_ref(homes_[0]);
  if (is_chosen && device_ >= 0 && stream_.device() != device_) {
    detail::refuse(errc::wrong_device, operation_, ": the stream is on device ", stream_.device(),
                   ", and the arrays are on device ", device_);
  }
  is_away_ = homes_.empty() && !owners_.empty();
  for (const stream_ref home : homes_) {
    if (home.get() == stream_.get()) continue;
    is_away_ = true;
    if (!stream_.is_capturing() || home.is_capturing()) stream_.wait_for(home);
  }
  return stream_;
}

void call::end() {
  if (open_capture != nullptr && stream_.is_capturing()) {
    std::ranges::move(owners_, std::back_inserter(open_capture->owners));
    open_capture->is_synchronous |= is_synchronous;
  } else if (is_synchronous && !stream_.is_capturing()) {
    const nb::gil_scoped_release unlocked;
    stream_.wait();
  } else if (is_away_ && !stream_.is_capturing()) {
    queued_work work{.owners = std::move(owners_)};
    work.ended.record(stream_);
    in_flight().push_back(std::move(work));
    release_arrays(false);
  }
}

buffer_view<std::byte> call::workspace(std::size_t bytes) {
  static const nb::handle allocate = from_package("gantry._frameworks", "workspace_beside");
  if (bytes == 0 || is_away_ || open_capture != nullptr) return {};
  const nb::object memory = allocate(first_array_, bytes);
  if (memory.is_none()) return {};
  return {static_cast<std::byte*>(take("workspace", memory, true).data), bytes};
}

}  // namespace gantry::python
