#include "platform/host/runtime/kernels.hpp"
#include <gantry/platform/hip/runtime_api.hpp>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "platform/host/execution/kernel_call.hpp"
#include "platform/host/runtime/streams.hpp"

namespace gantry::detail::host {
namespace {

struct kernel_table {
  std::mutex mutex;
  std::map<const void*, known_kernel> entries;
  std::map<const void*, const kernel_facts*> facts;  ///< Static initialisers add to these after a kernel is declared.
};

kernel_table& table() {
  static auto& instance = *new kernel_table;
  return instance;
}

template <class Use>
auto with_entry(const void* kernel, Use use) {
  const std::scoped_lock lock(table().mutex);
  known_kernel& entry = table().entries[kernel];
  if (const auto found = table().facts.find(kernel); found != table().facts.end()) entry.facts = *found->second;
  return use(entry);
}

}  // namespace

known_kernel::opt_ins known_kernel::allowed_now() const {
  const opt_ins& made = allowed.at(current_device());
  return made.context == current_context() ? made : opt_ins{.context = current_context()};
}

std::int64_t known_kernel::max_dynamic_shared_bytes() const {
  return std::max(allowed_now().dynamic_shared_bytes,
                  model().capabilities.default_shared_bytes - facts.static_shared_bytes);
}

int known_kernel::max_cluster_size() const {
  const int largest = model().capabilities.max_cluster_size;
  return allowed_now().large_clusters ? largest : std::min(largest, platform::portable_cluster_size);
}

int known_kernel::blocks_per_multiprocessor(std::int64_t threads, std::size_t dynamic_shared_bytes) const {
  const device_model& device = model();
  if (threads < 1 || threads > std::min(facts.max_threads, device.capabilities.max_threads_per_block)) return 0;
  if (std::cmp_greater(dynamic_shared_bytes, max_dynamic_shared_bytes())) return 0;
  if (facts.static_shared_bytes > device.capabilities.default_shared_bytes) return 0;
  const std::int64_t lanes = device.capabilities.warp_size;
  const std::int64_t shared = facts.static_shared_bytes + static_cast<std::int64_t>(dynamic_shared_bytes);
  return static_cast<int>(std::min({std::int64_t{device.blocks_per_multiprocessor},
                                    device.threads_per_multiprocessor / ((threads + lanes - 1) / lanes * lanes),
                                    device.shared_bytes_per_multiprocessor / std::max<std::int64_t>(shared, 1)}));
}

std::int64_t known_kernel::resident_clusters(const hipLaunchConfig_t& launch, std::int64_t cluster_size) const {
  const platform::multiprocessor_set usable = multiprocessors_of(launch.stream);
  if (cluster_size > usable.max_cluster_size) return 0;
  const std::int64_t blocks =
      std::int64_t{usable.count} * blocks_per_multiprocessor(volume(launch.blockDim), launch.dynamicSmemBytes);
  // A cluster that fits the real device fits this one, however few its multiprocessors.
  return blocks == 0 ? 0 : std::max<std::int64_t>(1, blocks / cluster_size);
}

hipError_t find_kernel(const void* kernel, known_kernel& found) {
  if (find_model() == nullptr) return fail(hipErrorNoDevice);
  found = with_entry(kernel, [](const known_kernel& entry) { return entry; });
  if (found.signature == nullptr) return fail(hipErrorInvalidDeviceFunction);
  if (found.traits.has_code) return hipSuccess;
  return fail(model().rules == vendor::amd ? hipErrorInvalidKernelFile : hipErrorNoBinaryForGpu);
}

bool declare_kernel(const void* kernel, const platform::kernel_signature* signature, const kernel_facts& facts) {
  const std::scoped_lock lock(table().mutex);
  table().entries[kernel].signature = signature;
  table().facts[kernel] = &facts;
  return true;
}

void declare_traits(const void* kernel, const compiled_traits& traits) {
  with_entry(kernel, [&](known_kernel& entry) { entry.traits = traits; });
}

int opt_in_count(const void* kernel) {
  return with_entry(kernel, [](const known_kernel& entry) { return entry.opt_in_count; });
}

}  // namespace gantry::detail::host

using namespace gantry::detail;

hipError_t platform::describe_kernel(const void* kernel, const kernel_signature* signature, kernel_limits& limits) {
  if (const auto injected = host::injected_failure()) return injected;
  host::with_entry(kernel, [&](host::known_kernel& entry) { entry.signature = signature; });
  host::known_kernel known;
  if (const auto status = host::find_kernel(kernel, known)) return status;
  limits = {known.facts.max_threads, known.facts.static_shared_bytes, known.traits.cluster,
            known.traits.cuda_architecture};
  return hipSuccess;
}

hipError_t hipFuncSetAttribute(const void* kernel, hipFuncAttribute attribute, int value) {
  if (const auto injected = host::injected_failure()) return injected;
  return host::with_entry(kernel, [&](host::known_kernel& entry) {
    if (entry.signature == nullptr) return host::fail(hipErrorInvalidDeviceFunction);
    auto& allowed = entry.allowed.at(host::current_device()) = entry.allowed_now();
    if (attribute == hipFuncAttributeNonPortableClusterSizeAllowed) {
      allowed.large_clusters = value != 0;
    } else if (attribute == hipFuncAttributePreferredSharedMemoryCarveout) {  // A CPU has no cache to carve.
      return value >= -1 && value <= 100 ? hipSuccess : host::fail(hipErrorInvalidValue);
    } else if (value >= 0 && entry.facts.static_shared_bytes + value <= host::model().capabilities.max_shared_bytes) {
      allowed.dynamic_shared_bytes = value;
    } else {
      return host::fail(hipErrorInvalidValue);
    }
    ++entry.opt_in_count;
    return hipSuccess;
  });
}

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* kernel) {
  host::known_kernel known;
  if (const auto status = host::find_kernel(kernel, known)) return status;
  *attributes = {};
  attributes->maxDynamicSharedSizeBytes = static_cast<int>(known.max_dynamic_shared_bytes());
  attributes->maxThreadsPerBlock = known.facts.max_threads;
  attributes->sharedSizeBytes = known.facts.static_shared_bytes;
  return hipSuccess;
}

// The largest of the blocks that fill a multiprocessor best.
hipError_t hipOccupancyMaxPotentialBlockSize(int* blocks, int* threads, const void* kernel, std::size_t dynamic_shared,
                                             int most_threads) {
  host::known_kernel known;
  if (const auto status = host::find_kernel(kernel, known)) return status;
  // AMD's runtime overlooks __launch_bounds__ here, and may suggest a block that it then refuses.
  const host::device_model& device = host::model();
  if (device.rules == host::vendor::amd) known.facts.max_threads = device.capabilities.max_threads_per_block;
  const int limit = most_threads > 0 ? std::min(most_threads, known.facts.max_threads) : known.facts.max_threads;
  *blocks = *threads = 0;
  for (int size = limit; size > 0; size = (size - 1) / warpSize * warpSize) {
    const int resident = known.blocks_per_multiprocessor(size, dynamic_shared) * device.capabilities.multiprocessors;
    if (resident * size <= *blocks * *threads) continue;
    *blocks = resident;
    *threads = size;
  }
  return hipSuccess;
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads,
                                                        std::size_t dynamic_shared) {
  if (const auto injected = host::injected_failure()) return injected;
  host::known_kernel known;
  if (const auto status = host::find_kernel(kernel, known)) return status;
  *blocks = known.blocks_per_multiprocessor(threads, dynamic_shared);
  return hipSuccess;
}

hipError_t hipOccupancyMaxActiveClusters(int* clusters, const void* kernel, const hipLaunchConfig_t* launch) {
  if (const auto injected = host::injected_failure()) return injected;
  host::known_kernel known;
  if (const auto status = host::find_kernel(kernel, known)) return status;
  std::int64_t size = known.traits.cluster ? gantry::detail::volume(*known.traits.cluster) : 0;
  for (const hipLaunchAttribute& attribute : std::span(launch->attrs, launch->numAttrs)) {
    if (attribute.id != hipLaunchAttributeClusterDimension) continue;
    size = gantry::detail::volume({attribute.val.clusterDim.x, attribute.val.clusterDim.y, attribute.val.clusterDim.z});
  }
  if (size < 1 || size > known.max_cluster_size()) return host::fail(hipErrorInvalidClusterSize);
  *clusters = static_cast<int>(known.resident_clusters(*launch, size));
  return hipSuccess;
}

hipError_t hipOccupancyMaxPotentialClusterSize(int* blocks, const void* kernel, const hipLaunchConfig_t* launch) {
  if (const auto injected = host::injected_failure()) return injected;
  host::known_kernel known;
  if (const auto status = host::find_kernel(kernel, known)) return status;
  *blocks = known.resident_clusters(*launch, 1) > 0
                ? std::min(known.max_cluster_size(), host::multiprocessors_of(launch->stream).max_cluster_size)
                : 0;
  return hipSuccess;
}
