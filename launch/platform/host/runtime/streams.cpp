#include "platform/host/runtime/streams.hpp"
#include <functional>
#include <gantry/platform/hip/runtime_api.hpp>

#include <algorithm>

#include "platform/host/runtime/controls.hpp"

namespace gantry::detail::host {
namespace {

struct table_state {
  std::mutex mutex;
  std::map<hipStream_t, std::unique_ptr<ihipStream_t>> streams;
  std::array<hipStream_t, device_count> defaults{};
};

table_state& state() {
  static auto& instance = *new table_state;
  return instance;
}

thread_local hipSynchronizationPolicy policy_of_last_wait = hipSyncPolicyAuto;
thread_local hipStreamCaptureMode mode_of_thread = hipStreamCaptureModeGlobal;

platform::multiprocessor_set all_multiprocessors() {
  return {0, model().capabilities.multiprocessors, model().capabilities.max_cluster_size};
}

/// As on AMD, a few streams of one priority get a queue each, and the later ones join the least used of those.
std::shared_ptr<queue> queue_for(const ihipStream_t& stream) {
  std::map<std::shared_ptr<queue>, int> users;
  for (const auto& [handle, other] : state().streams) {
    if (other->may_share_queue && other->device == stream.device && other->priority == stream.priority)
      ++users[other->work];
  }
  if (!stream.may_share_queue || users.size() < hardware_queues) return std::make_shared<queue>(stream.device);
  return std::ranges::min_element(users, {}, [](const auto& entry) { return entry.second; })->first;
}

/// A device's default stream and its blocking streams take turns.
bool take_turns(const ihipStream_t& a, const ihipStream_t& b) {
  const ihipStream_t* default_stream = state().defaults.at(a.device);
  return &a != &b && a.device == b.device && (&a == default_stream || &b == default_stream) &&
         (a.flags | b.flags) == hipStreamDefault;
}

hipLaunchAttributeValue attribute_of(const ihipStream_t& stream, hipLaunchAttributeID id) {
  if (const auto& set = stream.attributes.at(id)) return *set;
  hipLaunchAttributeValue value{};
  if (id == hipLaunchAttributeSynchronizationPolicy) value.syncPolicy = hipSyncPolicyAuto;
  if (id == hipLaunchAttributePriority) value.priority = stream.priority;
  if (id == hipLaunchAttributeMemSyncDomainMap) value.memSyncDomainMap = {0, 1};
  return value;
}

bool is_stream_attribute(hipLaunchAttributeID id) {
  if (id == hipLaunchAttributeSynchronizationPolicy) return true;
  return model().rules == vendor::nvidia &&
         (id == hipLaunchAttributeAccessPolicyWindow || id == hipLaunchAttributePriority ||
          id == hipLaunchAttributeMemSyncDomain || id == hipLaunchAttributeMemSyncDomainMap);
}

/// The end of a stream's work, for a caller that waits or polls.
hipError_t find_tail(hipStream_t handle, milestone& tail, int& device, hipSynchronizationPolicy& policy) {
  stream_table table;
  const ihipStream_t* stream = table.find(handle);
  if (stream == nullptr) return fail(hipErrorInvalidResourceHandle);
  if (stream->capturing.in) return spoil(*stream->capturing.in);
  if (stream->damaged != ihipStream_t::damage::none) return fail(hipErrorStreamCaptureInvalidated);
  tail = stream->tail;
  device = stream->device;
  policy = attribute_of(*stream, hipLaunchAttributeSynchronizationPolicy).syncPolicy;
  return hipSuccess;
}

}  // namespace

stream_table::stream_table() : lock_(state().mutex) {}

ihipStream_t* stream_table::find(hipStream_t handle) {
  const bool is_implicit = handle == nullptr || handle == hipStreamLegacy || handle == hipStreamPerThread;
  if (!is_implicit) return all().contains(handle) ? handle : nullptr;
  if (find_model() == nullptr) return nullptr;
  hipStream_t& default_stream = state().defaults.at(current_device());
  if (default_stream == nullptr) default_stream = create(hipStreamDefault, 0);
  return default_stream;
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): being members, they can only be called under the lock
hipStream_t stream_table::create(unsigned flags, int priority, bool may_share_queue) {
  auto stream = std::make_unique<ihipStream_t>();
  stream->device = current_device();
  stream->flags = flags;
  stream->priority = priority;
  stream->multiprocessors = all_multiprocessors();
  stream->may_share_queue = may_share_queue && model().capabilities.streams_share_queues;
  stream->work = queue_for(*stream);
  hipStream_t handle = stream.get();
  state().streams.emplace(handle, std::move(stream));
  return handle;
}

std::unique_ptr<ihipStream_t> stream_table::remove(hipStream_t handle) {
  auto entry = state().streams.extract(handle);
  return entry ? std::move(entry.mapped()) : nullptr;
}

const std::map<hipStream_t, std::unique_ptr<ihipStream_t>>& stream_table::all() const { return state().streams; }
// NOLINTEND(readability-convert-member-functions-to-static)

platform::multiprocessor_set multiprocessors_of(hipStream_t stream) {
  if (stream == nullptr) return all_multiprocessors();  // Looking it up would create the default stream.
  stream_table table;
  const ihipStream_t* own = table.find(stream);
  return own != nullptr ? own->multiprocessors : platform::multiprocessor_set();
}

std::shared_ptr<capture> capture_on(hipStream_t stream) {
  stream_table table;
  const ihipStream_t* own = table.find(stream);
  return own != nullptr ? own->capturing.in : nullptr;
}

hipError_t submit(hipStream_t stream, command work, milestone* end) {
  std::shared_ptr<queue> target;
  milestone previous;
  std::vector<milestone> earlier;
  {
    stream_table table;
    ihipStream_t* own = table.find(stream);
    if (own == nullptr) return fail(hipErrorInvalidResourceHandle);
    if (const auto status = fault_status(own->device)) return status;

    if (own->damaged != ihipStream_t::damage::none) return fail(hipErrorStreamCaptureInvalidated);
    if (capture* recording = own->capturing.in.get()) {
      if (recording->is_spoiled) return fail(hipErrorStreamCaptureInvalidated);
      own->capturing.frontier = {recording->recorded.add(std::move(work), own->capturing.frontier)};
      return hipSuccess;
    }
    for (const auto& [handle, other] : table.all()) {
      if (!take_turns(*own, *other)) continue;
      if (other->capturing.in) return spoil(*other->capturing.in);
      if (other->tail.past || !other->tail.is_reached()) earlier.push_back(other->tail);
    }
    target = own->work;
    previous = own->tail;
  }
  // Outside the lock, since a full queue makes these wait.
  for (milestone& tail : earlier) previous = target->push(std::move(tail), previous);
  const milestone pushed = target->push(std::move(work), previous);
  if (end != nullptr) *end = pushed;

  stream_table table;
  if (ihipStream_t* own = table.find(stream); own != nullptr && own->tail.count < pushed.count) own->tail = pushed;
  return hipSuccess;
}

hipError_t spoil(capture& disturbed) {
  disturbed.is_spoiled = true;
  return fail(hipErrorStreamCaptureUnsupported);
}

hipError_t forbid_during_capture() {
  if (mode_of_thread == hipStreamCaptureModeRelaxed) return hipSuccess;
  const stream_table table;
  hipError_t status = hipSuccess;
  for (const auto& [handle, stream] : table.all()) {
    capture* recording = stream->capturing.in.get();
    if (recording == nullptr || recording->mode == hipStreamCaptureModeRelaxed) continue;
    if (recording->mode == hipStreamCaptureModeGlobal || recording->thread == std::this_thread::get_id()) {
      status = spoil(*recording);
    }
  }
  return status;
}

hipError_t synchronize(hipStream_t stream) {
  if (stream == nullptr) {  // Waiting for the default stream waits for those that take turns with it.
    if (const auto status = submit(nullptr, milestone{})) return status;
  }
  milestone tail;
  int device = 0;
  if (const auto status = find_tail(stream, tail, device, policy_of_last_wait)) return status;
  tail.synchronize(policy_of_last_wait);
  return fault_status(device);
}

hipError_t drain(int device) {
  if (const auto status = forbid_during_capture()) return status;
  std::vector<milestone> tails;
  {
    const stream_table table;
    for (const auto& [handle, stream] : table.all()) {
      if (stream->device == device) tails.push_back(stream->tail);
    }
  }
  for (const milestone& tail : tails) tail.synchronize();
  return fault_status(device);
}

std::size_t live_streams() {
  const stream_table table;
  return table.all().size() - (device_count - std::ranges::count(state().defaults, nullptr));
}

hipSynchronizationPolicy last_wait_policy() { return policy_of_last_wait; }

}  // namespace gantry::detail::host

using namespace gantry::detail::host;

hipError_t hipDeviceSynchronize() {
  if (const auto injected = injected_failure()) return injected;
  {  // Whatever its mode or thread, a capture has a stream that cannot be waited for.
    const stream_table table;
    for (const auto& [handle, stream] : table.all()) {
      if (stream->capturing.in && stream->device == current_device()) return spoil(*stream->capturing.in);
    }
  }
  return drain(current_device());
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  std::swap(*mode, mode_of_thread);
  return hipSuccess;
}

hipError_t hipStreamCreate(hipStream_t* stream) { return hipStreamCreateWithFlags(stream, hipStreamDefault); }

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return hipStreamCreateWithPriority(stream, flags, 0);
}

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority) {
  if (const auto injected = injected_failure()) return injected;
  if (find_model() == nullptr) return fail(hipErrorNoDevice);
  const gantry::device_capabilities& device = model().capabilities;
  *stream = stream_table().create(flags, std::clamp(priority, device.highest_priority, device.lowest_priority));
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  std::unique_ptr<ihipStream_t> removed;
  bool was_last_user = false;
  {
    stream_table table;
    removed = table.remove(stream);
    if (!removed) return fail(hipErrorInvalidResourceHandle);
    if (removed->capturing.in) removed->capturing.in->is_spoiled = true;
    was_last_user =
        std::ranges::none_of(table.all(), [&](const auto& entry) { return entry.second->work == removed->work; });
  }
  removed->tail.synchronize();
  if (was_last_user) removed->work->close();
  return injected_failure();
}

hipError_t hipStreamGetPriority(hipStream_t stream, int* priority) {
  hipLaunchAttributeValue value{};
  const hipError_t status = hipStreamGetAttribute(stream, hipLaunchAttributePriority, &value);
  *priority = value.priority;
  return status;
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
  stream_table table;
  const ihipStream_t* own = table.find(stream);
  if (own == nullptr) return fail(hipErrorInvalidResourceHandle);
  *flags = own->flags;
  return hipSuccess;
}

hipError_t hipStreamGetAttribute(hipStream_t stream, hipLaunchAttributeID id, hipLaunchAttributeValue* value) {
  if (const auto injected = injected_failure()) return injected;
  stream_table table;
  const ihipStream_t* own = table.find(stream);
  if (own == nullptr) return fail(hipErrorInvalidResourceHandle);
  if (!is_stream_attribute(id) && id != hipLaunchAttributePriority) return fail(hipErrorInvalidValue);
  *value = attribute_of(*own, id);
  return hipSuccess;
}

hipError_t hipStreamSetAttribute(hipStream_t stream, hipLaunchAttributeID id, const hipLaunchAttributeValue* value) {
  if (const auto injected = injected_failure()) return injected;
  stream_table table;
  ihipStream_t* own = table.find(stream);
  if (own == nullptr) return fail(hipErrorInvalidResourceHandle);
  if (own->capturing.in && model().rules == vendor::amd) return spoil(*own->capturing.in);
  if (!is_stream_attribute(id)) return fail(hipErrorInvalidValue);
  own->attributes.at(id) = *value;
  return hipSuccess;
}

hipError_t hipStreamQuery(hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  milestone tail;
  int device = 0;
  hipSynchronizationPolicy policy = hipSyncPolicyAuto;
  if (const auto status = find_tail(stream, tail, device, policy)) return status;
  return tail.query() ? fault_status(device) : hipErrorNotReady;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  return synchronize(stream);
}

hipError_t hipLaunchHostFunc(hipStream_t stream, void (*function)(void*), void* argument) {
  return submit(stream, host_call{function, argument});
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* argument, unsigned flags) {
  if (callback == nullptr || flags != 0) return fail(hipErrorInvalidValue);
  if (const auto recording = capture_on(stream)) return spoil(*recording);
  using bound_callback = std::function<void()>;
  auto bound = std::make_unique<bound_callback>([=] { callback(stream, hipSuccess, argument); });
  const auto call_once = [](void* own) { (*std::unique_ptr<bound_callback>(static_cast<bound_callback*>(own)))(); };
  if (const auto status = submit(stream, host_call{call_once, bound.get()})) return status;
  static_cast<void>(bound.release());  // NOLINT(bugprone-unused-return-value): the queue has it now
  return hipSuccess;
}
