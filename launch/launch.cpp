#include <gantry/launch/launch.hpp>
#include <gantry/launch/prepared.hpp>

#include "launch/device_guard.hpp"
#include "launch/kernel_record.hpp"
#include "launch/reporting.hpp"
#include "platform/attributes.hpp"

namespace gantry {
namespace detail {
namespace {

/// Every launch ends here. The kernel's device must be current.
launch_handle dispatch(stream_ref stream, const config& options, const route& taken, void** arguments) {
  const kernel_record& kernel = *taken.kernel;
  if (taken.lost_in_capture != nullptr && stream.is_capturing()) {
    kernel.refuse(errc::capture, taken.lost_in_capture,
                  " would be silently lost in this runtime's graphs; launch this kernel outside the capture");
  }

  static const bool is_tracing = is_switched_on("GANTRY_TRACE");
  if (is_tracing) trace(make_report(options, taken));

  hipLaunchConfig_t launch{};
  launch.gridDim = taken.grid;
  launch.blockDim = taken.block;
  launch.dynamicSmemBytes = taken.dynamic_shared_bytes;
  launch.stream = stream.get();
  launch.attrs = const_cast<hipLaunchAttribute*>(taken.attributes.data());  // The runtime only reads them.
  launch.numAttrs = taken.attribute_count;
  kernel.check(hipLaunchKernelExC(&launch, kernel.address(), arguments), "the launch");
  return {stream, kernel, taken.wait_policy};
}

}  // namespace

launch_handle enqueue(stream_ref stream, const config& options, const kernel_ref& kernel, void** arguments) {
  const int device = stream.device();
  const device_guard guard(device);
  return dispatch(stream, options, route(options, kernel_record::of(kernel, device)), arguments);
}

launch_result try_enqueue(stream_ref stream, const config& options, const kernel_ref& kernel, void** arguments) {
  try {
    return enqueue(stream, options, kernel, arguments);
  } catch (const error& failure) {
    return failure;
  }
}

untyped_prepared_launch::untyped_prepared_launch(const config& options, const kernel_ref& kernel)
    : options_(options), route_(options, kernel_record::of(kernel, current_device())) {}

launch_report untyped_prepared_launch::report() const { return make_report(options_, route_); }

int untyped_prepared_launch::device() const noexcept { return route_.kernel->device().ordinal; }

launch_handle untyped_prepared_launch::enqueue(stream_ref stream, void** arguments) const {
  if (const int other = stream.device(); other != device()) {
    route_.kernel->refuse(errc::wrong_device, "the stream is on device ", other, ", and the launch was prepared for ",
                          "device ", device(), "; prepare it again with device ", other, " current");
  }
  const device_guard guard(device());
  return dispatch(stream, options_, route_, arguments);
}

}  // namespace detail

void launch_handle::wait() const {
  const detail::device_guard guard(kernel_->device().ordinal);  // A null stream is the current device's.
  if (stream_.is_capturing()) {
    kernel_->refuse(errc::capture,
                    "wait() is not possible while the stream is being captured; wait after launching "
                    "the graph");
  }
  int previous = 0;
  if (policy_) {
    kernel_->check(detail::platform::get_sync_policy(stream_.get(), previous), "reading the sync policy");
    kernel_->check(detail::platform::set_sync_policy(stream_.get(), static_cast<int>(*policy_)),
                   "setting the sync policy");
  }
  const hipError_t waited = hipStreamSynchronize(stream_.get());
  const hipError_t restored = policy_ ? detail::platform::set_sync_policy(stream_.get(), previous) : hipSuccess;
  kernel_->check(waited, "waiting for it, and for the work before it,");
  kernel_->check(restored, "restoring the sync policy");
}

launch_handle launch_result::value() const {
  if (!handle_) throw gantry::error(error());
  return *handle_;
}

}  // namespace gantry
