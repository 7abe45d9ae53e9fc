#include <gantry/launch/partition.hpp>

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "launch/core/message.hpp"
#include "launch/core/per_context.hpp"
#include "launch/runtime/partition_record.hpp"

namespace gantry {
namespace detail {
namespace {

constinit thread_local const partition_record* partition_in_scope = nullptr;
constinit std::atomic<bool> any_stream_has_partition = false;

struct stream_registry {
  std::shared_mutex mutex;
  std::map<hipStream_t, const partition_record*> partitions;
};

stream_registry& registry() {
  static auto& instance = *new stream_registry;  // It is never destroyed, so that a static stream may still end.
  return instance;
}

partition_record make_record(const platform::multiprocessor_set& set) {
  partition_record made{set, capabilities(current_device()), nullptr, platform::context_id()};
  made.capabilities.name += concatenate(" (", set.count, " multiprocessors)");
  made.capabilities.multiprocessors = set.count;
  made.capabilities.max_cluster_size = set.max_cluster_size;
  if (set.max_cluster_size > 1)
    check(platform::create_stream_on(set, 0, made.query_stream), "split_device: creating a stream");
  return made;
}

/// Returns null if the split would leave nothing.
const std::array<partition_record, 2>* find_split(int count) {
  struct known_splits {
    std::mutex mutex;
    std::map<int, std::array<partition_record, 2>> by_count;
  };
  known_splits& known = *once_per_context([] { return new known_splits; });
  const std::scoped_lock lock(known.mutex);
  if (const auto found = known.by_count.find(count); found != known.by_count.end()) return &found->second;

  const outside_capture allowed;
  std::array<platform::multiprocessor_set, 2> sets{};
  check(platform::split_multiprocessors(count, sets), "split_device: dividing the multiprocessors");
  if (sets[1].count == 0) return nullptr;
  return &known.by_count.emplace(count, std::array{make_record(sets[0]), make_record(sets[1])}).first->second;
}

[[gnu::noinline]] const partition_record* registered_partition(hipStream_t stream) {
  const std::shared_lock lock(registry().mutex);
  const auto found = registry().partitions.find(stream);
  return found != registry().partitions.end() ? found->second : nullptr;
}

}  // namespace

const partition_record* partition_of(stream_ref stream) {
  return any_stream_has_partition.load(std::memory_order_acquire) ? registered_partition(stream.get()) : nullptr;
}

const partition_record* current_partition() {
  const partition_record* const own = partition_in_scope;
  return own != nullptr && own->capabilities.ordinal == current_device() ? own : nullptr;
}

hipStream_t create_partition_stream(const partition_record& partition, int priority) {
  if (const int own = partition.capabilities.ordinal; own != current_device()) {
    refuse(errc::wrong_device, "stream: the partition is of device ", own, ", and the current device is ",
           current_device(), "; make device ", own, " current");
  }
  if (partition.context != platform::context_id())
    refuse(errc::invalid_argument, "stream: hipDeviceReset has ended the partition; call split_device again");

  hipStream_t stream = nullptr;
  check(platform::create_stream_on(partition.multiprocessors, priority, stream), "creating a stream in a partition");
  const std::scoped_lock lock(registry().mutex);
  registry().partitions[stream] = &partition;
  any_stream_has_partition = true;
  return stream;
}

void forget_partition_stream(hipStream_t stream) noexcept {
  if (!any_stream_has_partition) return;
  const std::scoped_lock lock(registry().mutex);
  registry().partitions.erase(stream);
  any_stream_has_partition = !registry().partitions.empty();
}

}  // namespace detail

std::pair<partition, partition> split_device(std::int64_t multiprocessors) {
  const device_capabilities& device = capabilities(current_device());
  int step = 1;
  check(detail::platform::partition_granularity(step), "split_device: asking how the device divides");
  const int most = (device.multiprocessors - 1) / step * step;
  if (most == 0) detail::refuse(errc::unsupported, "split_device: ", device.name, " is too small to divide");

  const bool is_in_range = multiprocessors >= 1 && multiprocessors <= most;
  const auto* const parts =
      is_in_range ? detail::find_split(static_cast<int>(multiprocessors + step - 1) / step * step) : nullptr;
  if (parts == nullptr) {
    detail::refuse(errc::invalid_argument, "split_device: multiprocessors = ", multiprocessors,
                   " would leave a part empty; ", device.name, " has ", device.multiprocessors,
                   " and divides them in steps of ", step, ", so use 1 to ", most);
  }
  return {{parts->front(), multiprocessors}, {parts->back(), device.multiprocessors - multiprocessors}};
}

const device_capabilities& partition::capabilities() const noexcept { return record_->capabilities; }

launch_report partition::report() const {
  const bool is_exact = requested_ == multiprocessor_count();
  const std::string rounded =
      detail::concatenate("it is ", multiprocessor_count(), ", since the device divides only in steps");
  return {"split_device",
          detail::concatenate("clusters of up to ", capabilities().max_cluster_size),
          device(),
          {{"multiprocessors", std::to_string(requested_), is_exact ? outcome::applied : outcome::clamped,
            is_exact ? "" : rounded}}};
}

const device_capabilities& capabilities() {
  const detail::partition_record* const partition = detail::current_partition();
  return partition != nullptr ? partition->capabilities : capabilities(current_device());
}

const device_capabilities& capabilities(stream_ref stream) {
  const detail::partition_record* const partition = detail::partition_of(stream);
  return partition != nullptr ? partition->capabilities : capabilities(stream.device());
}

scoped_partition::scoped_partition(const partition& part)
    : on_device_(part.device()), previous_(std::exchange(detail::partition_in_scope, part.record_)) {}

scoped_partition::scoped_partition(stream_ref stream)
    : on_device_(stream.device()), previous_(std::exchange(detail::partition_in_scope, detail::partition_of(stream))) {}

scoped_partition::~scoped_partition() { detail::partition_in_scope = previous_; }

}  // namespace gantry
