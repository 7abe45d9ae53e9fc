// hipLaunchKernelExC, as lax and as strict as the runtime that is being played.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <utility>

#include "platform/host/runtime/kernels.hpp"
#include "platform/host/runtime/streams.hpp"

namespace gantry::detail::host {
namespace {

using attribute_span = std::span<const hipLaunchAttribute>;

thread_local std::array<hipLaunchAttribute, 16> seen_attributes;
thread_local std::size_t seen_count = 0;

bool fits(dim3 extent, const std::array<std::int64_t, 3>& limit) {
  return volume(extent) > 0 && extent.x <= limit[0] && extent.y <= limit[1] && extent.z <= limit[2];
}

bool is_geometry_valid(const hipLaunchConfig_t& launch, const known_kernel& kernel) {
  const device_capabilities& device = model().capabilities;
  return fits(launch.gridDim, device.max_grid) && fits(launch.blockDim, device.max_block) &&
         kernel.blocks_per_multiprocessor(volume(launch.blockDim), launch.dynamicSmemBytes) > 0 &&
         std::int64_t{launch.gridDim.x} * launch.blockDim.x <= device.max_threads_per_dimension;
}

// As measured on an H100 under CUDA 13. A NaN hit ratio, a window on null, any priority and a repeat all pass.
bool nvidia_accepts(const hipLaunchAttribute& attribute) {
  const device_capabilities& device = model().capabilities;
  const hipLaunchAttributeValue& value = attribute.val;
  switch (attribute.id) {
    case hipLaunchAttributeSynchronizationPolicy: return false;
    case hipLaunchAttributePreferredSharedMemoryCarveout: return value.sharedMemCarveout <= 100;
    case hipLaunchAttributeMemSyncDomainMap:
      return std::max(value.memSyncDomainMap.default_, value.memSyncDomainMap.remote) < device.mem_sync_domains;
    case hipLaunchAttributeAccessPolicyWindow: {
      const hipAccessPolicyWindow& window = value.accessPolicyWindow;
      const bool is_out_of_range = window.hitRatio < 0 || window.hitRatio > 1;
      // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it misses a default member initialiser
      const bool fits = std::cmp_less_equal(window.num_bytes, device.max_window_bytes);
      return fits && !is_out_of_range && window.missProp != hipAccessPropertyPersisting;
    }
    default: return true;
  }
}

hipError_t read_as_nvidia(attribute_span attributes, const known_kernel& kernel, kernel_call& call) {
  if (!std::ranges::all_of(attributes, nvidia_accepts)) return hipErrorInvalidValue;
  call.cluster = kernel.traits.cluster.value_or(dim3());
  for (const hipLaunchAttribute& attribute : attributes) {
    if (attribute.id == hipLaunchAttributeCooperative) call.is_cooperative = attribute.val.cooperative != 0;
    if (attribute.id == hipLaunchAttributeProgrammaticStreamSerialization) call.is_dependent = true;
    if (attribute.id != hipLaunchAttributeClusterDimension) continue;
    const dim3 asked(attribute.val.clusterDim.x, attribute.val.clusterDim.y, attribute.val.clusterDim.z);
    if (kernel.traits.cluster && std::memcmp(&asked, &call.cluster, sizeof asked) != 0)
      return hipErrorInvalidClusterSize;
    call.cluster = asked;
  }
  const dim3 cluster = call.cluster;
  const bool is_valid = volume(cluster) > 0 &&
                        volume(cluster) <= std::min(kernel.max_cluster_size(), call.multiprocessors.max_cluster_size) &&
                        call.grid.x % cluster.x == 0 && call.grid.y % cluster.y == 0 && call.grid.z % cluster.z == 0;
  return is_valid ? hipSuccess : hipErrorInvalidClusterSize;
}

// As in the source of AMD's runtime before clusters: cooperative hides every other attribute, and without it any
// attribute fails the launch. A captured launch loses even that one.
hipError_t read_as_amd(attribute_span attributes, bool is_captured, kernel_call& call) {
  const bool is_cooperative = std::ranges::any_of(attributes, [](const hipLaunchAttribute& attribute) {
    return attribute.id == hipLaunchAttributeCooperative && attribute.val.cooperative != 0;
  });
  call.is_cooperative = is_cooperative && !is_captured;
  return is_cooperative || attributes.empty() ? hipSuccess : hipErrorInvalidConfiguration;
}

void copy_arguments(void** arguments, kernel_call& call) {
  const std::span sizes(call.signature->parameter_bytes, call.signature->parameter_count);
  const std::size_t total = call.argument_size();
  if (total > call.arguments.size()) call.large_arguments.resize(total);
  std::byte* next = total > call.arguments.size() ? call.large_arguments.data() : call.arguments.data();
  for (const std::size_t bytes : sizes) next = std::copy_n(static_cast<const std::byte*>(*arguments++), bytes, next);
}

hipError_t accept(const hipLaunchConfig_t& launch, kernel_call& call) {
  known_kernel kernel;
  if (const auto status = find_kernel(call.kernel, kernel)) return status;
  call.signature = kernel.signature;
  call.is_checked = kernel.facts.is_checked;

  bool is_captured = false;
  {
    stream_table table;
    const ihipStream_t* stream = table.find(launch.stream);
    if (stream == nullptr || stream->device != current_device()) return hipErrorInvalidResourceHandle;
    is_captured = stream->capturing.in != nullptr;
    call.multiprocessors = stream->multiprocessors;
  }

  const bool is_nvidia = model().rules == vendor::nvidia;
  if (!is_geometry_valid(launch, kernel)) return is_nvidia ? hipErrorInvalidValue : hipErrorInvalidConfiguration;
  const attribute_span attributes(launch.attrs, launch.numAttrs);
  if (const auto status =
          is_nvidia ? read_as_nvidia(attributes, kernel, call) : read_as_amd(attributes, is_captured, call)) {
    return status;
  }
  const std::int64_t resident = kernel.resident_clusters(launch, volume(call.cluster)) * volume(call.cluster);
  return call.is_cooperative && volume(call.grid) > resident ? hipErrorCooperativeLaunchTooLarge : hipSuccess;
}

}  // namespace

hipError_t prepare_call(const hipLaunchConfig_t& launch, const void* kernel, void** arguments, kernel_call& call) {
  call.kernel = kernel;
  call.grid = launch.gridDim;
  call.block = launch.blockDim;
  call.dynamic_shared_bytes = launch.dynamicSmemBytes;
  if (const auto status = accept(launch, call)) return fail(status);
  if (arguments == nullptr && call.signature->parameter_count > 0) return fail(hipErrorInvalidValue);
  copy_arguments(arguments, call);
  return hipSuccess;
}

pending_launch::pending_launch(dim3 grid, dim3 block, std::size_t dynamic_shared_bytes, hipStream_t stream)
    : launch_{grid, block, dynamic_shared_bytes, stream}, enclosing_(std::exchange(innermost, this)) {}

pending_launch::~pending_launch() {
  if (innermost != this) return;
  innermost = enclosing_;
  if (std::uncaught_exceptions() > 0) return;  // An argument threw.
  std::fputs(
      "gantry: a launch called a function that is no kernel; it must be __global__, and its file must be given to "
      "gantry_kernel_sources or gantry-hipcc\n",
      stderr);
  std::abort();
}

void pending_launch::enqueue(const void* kernel, void** arguments) {
  const pending_launch& taken = *std::exchange(innermost, innermost->enclosing_);
  static_cast<void>(hipLaunchKernelExC(&taken.launch_, kernel, arguments));
}

attribute_span last_launch_attributes() { return {seen_attributes.data(), seen_count}; }

}  // namespace gantry::detail::host

hipError_t hipLaunchKernelExC(const hipLaunchConfig_t* launch, const void* kernel, void** arguments) {
  if (const auto injected = gantry::detail::host::injected_failure()) return injected;
  using namespace gantry::detail::host;
  seen_count = std::min<std::size_t>(launch->numAttrs, seen_attributes.size());
  std::copy_n(launch->attrs, seen_count, seen_attributes.begin());

  kernel_call call;
  if (const auto status = prepare_call(*launch, kernel, arguments, call)) return status;
  hipError_t status = submit(launch->stream, std::move(call));
  // A GPU may fire a launch's events as late as the kernel's end, and here they always fire then.
  for (const hipLaunchAttribute& attribute : attribute_span(launch->attrs, launch->numAttrs)) {
    const bool is_event =
        attribute.id == hipLaunchAttributeLaunchCompletionEvent || attribute.id == hipLaunchAttributeProgrammaticEvent;
    if (is_event && status == hipSuccess)
      status = hipEventRecord(attribute.val.programmaticEvent.event, launch->stream);
  }
  return status;
}
