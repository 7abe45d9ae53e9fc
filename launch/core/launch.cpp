#include <gantry/launch/launch.hpp>

#include <gantry/launch/prepared.hpp>
#include <gantry/launch/range.hpp>
#include <gantry/launch/scopes.hpp>

#include "launch/core/declared_kernel.hpp"
#include "launch/core/geometry.hpp"
#include "launch/core/kernel_record.hpp"
#include "launch/core/reporting.hpp"
#include "launch/graph/graph_resources.hpp"
#include "launch/runtime/host_callback.hpp"
#include "platform/modules.hpp"

namespace gantry {
namespace detail {
namespace {

[[gnu::noinline]] hipError_t launch_from_module(stream_ref stream, const hipLaunchConfig_t& launch,
                                                const kernel_record& kernel, void** arguments) {
  keep_alive_in_capture(stream, kernel.module());
  const auto launch_function = launch.numAttrs > 0 ? platform::launch_function : platform::launch_function_plainly;
  return launch_function(launch, kernel.address(), arguments);
}

void call_runtime(stream_ref stream, const route& taken, void** arguments) {
  hipLaunchConfig_t launch{};
  launch.gridDim = taken.grid;
  launch.blockDim = taken.block;
  launch.dynamicSmemBytes = taken.dynamic_shared_bytes;
  launch.stream = stream.get();
  launch.attrs = const_cast<hipLaunchAttribute*>(taken.attributes.data());  // The runtime only reads them.
  launch.numAttrs = taken.attribute_count;

  const kernel_record& kernel = *taken.kernel;
  kernel.check(kernel.is_from_module() ? launch_from_module(stream, launch, kernel, arguments)
                                       : hipLaunchKernelExC(&launch, kernel.address(), arguments),
               "the launch");
}

/// What the environment asks to see of each launch.
struct observers {
  bool traces = is_switched_on("GANTRY_TRACE");
  bool marks_ranges = is_switched_on("GANTRY_RANGES");
  bool waits = is_switched_on("GANTRY_SYNC");
  bool any = traces || marks_ranges || waits;

  [[gnu::cold, gnu::noinline]] void call_runtime(stream_ref stream, const config& options, const route& taken,
                                                 void** arguments) const {
    const kernel_record& kernel = *taken.kernel;
    if (traces) trace(make_report(options, taken));
    std::optional<scoped_range> range;
    if (marks_ranges) range.emplace(kernel.name());

    // Waiting before as well keeps this kernel from being blamed for another's fault.
    const bool can_wait = waits && !stream.is_capturing();
    if (can_wait)
      kernel.check(hipStreamSynchronize(stream.get()), "it was not launched, since earlier work on its stream");
    detail::call_runtime(stream, taken, arguments);
    if (can_wait) kernel.check(hipStreamSynchronize(stream.get()), "this kernel");
  }
};

/// Every launch ends here. The kernel's device must be current.
launch_handle dispatch(stream_ref stream, const config& options, const route& taken, void** arguments) {
  const kernel_record& kernel = *taken.kernel;
  if (taken.lost_in_capture != nullptr && stream.is_capturing()) {
    kernel.refuse(errc::capture, taken.lost_in_capture,
                  " would be silently lost in this runtime's graphs; launch this kernel outside the capture");
  }
  if (taken.is_cooperative || volume(taken.cluster) > 1) {
    if (const partition_record* partition = partition_of(stream)) check_fits_partition(taken, *partition);
  }
  static const observers observed;
  if (observed.any) {
    observed.call_runtime(stream, options, taken, arguments);
  } else {
    call_runtime(stream, taken, arguments);
  }
  for (hipEvent_t event : taken.recorded_after) {
    if (event != nullptr) kernel.check(hipEventRecord(event, stream.get()), "it was launched, but recording its event");
  }
  return {stream, kernel.device().ordinal, kernel.is_from_module() ? nullptr : &kernel, taken.wait_policy};
}

route reroute(const config& options, kernel_record& kernel) {
  const scoped_device on_device(kernel.device().ordinal);
  return {options, kernel};
}

[[gnu::noinline]] launch_handle enqueue_declared(stream_ref stream, const config& options, const kernel_ref& kernel,
                                                 void** arguments) {
  kernel_record& record = kernel_record::of(kernel, current_device());
  const config merged = with_declared(record, kernel.declared, options);
  return dispatch(stream, merged, route(merged, record), arguments);
}

}  // namespace

// Both ways to the runtime are flattened, which saves 1 to 2% of a launch. So what they seldom need is marked noinline,
// and messages are made by concatenate, which is too.
[[gnu::flatten]] launch_handle enqueue(stream_ref stream, const config& options, const kernel_ref& kernel,
                                       void** arguments) {
  const int device = stream.device();
  const scoped_device on_device(device);
  if (kernel.declared != nullptr) return enqueue_declared(stream, options, kernel, arguments);
  return dispatch(stream, options, route(options, kernel_record::of(kernel, device)), arguments);
}

launch_result try_enqueue(stream_ref stream, const config& options, const kernel_ref& kernel, void** arguments) {
  try {
    return enqueue(stream, options, kernel, arguments);
  } catch (const error& failure) {
    return failure;
  }
}

untyped_prepared_launch::untyped_prepared_launch(const config& options, const kernel_ref& kernel,
                                                 std::shared_ptr<const void> module)
    : declared_(kernel.declared != nullptr ? std::make_shared<const config>(*kernel.declared) : nullptr),
      options_(with_declared(kernel_record::of(kernel, current_device()), kernel.declared, options)),
      route_(options_, kernel_record::of(kernel, current_device())),
      module_(std::move(module)) {}

untyped_prepared_launch::untyped_prepared_launch(const untyped_prepared_launch& base, const config& changes)
    : declared_(base.declared_),
      options_(with_declared(*base.route_.kernel, declared_.get(), base.options_.with(changes))),
      route_(reroute(options_, *base.route_.kernel)),
      module_(base.module_) {}

launch_report untyped_prepared_launch::report() const { return make_report(options_, route_); }

int untyped_prepared_launch::device() const noexcept { return route_.kernel->device().ordinal; }

[[gnu::flatten]] launch_handle untyped_prepared_launch::enqueue(stream_ref stream, void** arguments) const {
  if (const int other = stream.device(); other != device()) {
    route_.kernel->refuse(errc::wrong_device, "the stream is on device ", other, ", and the launch was prepared for ",
                          "device ", device(), "; prepare it again with device ", other, " current");
  }
  const scoped_device on_device(device());
  route_.kernel->renew_opt_ins();
  return dispatch(stream, options_, route_, arguments);
}

}  // namespace detail

void launch_handle::wait() const {
  const scoped_device on_device(device_);  // A null stream is the current device's.
  const detail::named_subject unnamed("the launch", device_);
  const detail::subject& launched = kernel_ != nullptr ? static_cast<const detail::subject&>(*kernel_) : unnamed;
  if (stream_.is_capturing()) {
    launched.refuse(errc::capture,
                    "wait() is not possible while the stream is being captured; wait after launching the graph");
  }
  std::optional<scoped_sync_policy> policy;
  if (policy_) policy.emplace(stream_, *policy_);
  launched.check(hipStreamSynchronize(stream_.get()), "waiting for it, and for the work before it,");
  detail::rethrow_from_host_callbacks(stream_);
}

launch_handle launch_result::value() const {
  if (!handle_) throw gantry::error(error());
  return *handle_;
}

}  // namespace gantry
