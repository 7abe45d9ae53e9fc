#include "launch/core/kernel_record.hpp"
#include "launch/core/kernel_name.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <tuple>

#include "launch/core/loaded_libraries.hpp"
#include "platform/attributes.hpp"
#include "platform/modules.hpp"

namespace gantry::detail {
namespace {

// A hash table that only grows, so readers need no lock.
constexpr int bucket_bits = 10;
constinit std::array<std::atomic<kernel_record*>, 1 << bucket_bits> buckets{};

std::atomic<kernel_record*>& bucket_of(const void* kernel) {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  return buckets[reinterpret_cast<std::uintptr_t>(kernel) * golden_ratio >> (64 - bucket_bits)];
}

/// Neither the program nor the library that holds the table can be unloaded while the table is in use.
bool can_be_unloaded(const void* address) {
  const link_map* library = address != nullptr ? library_of(address) : nullptr;
  return library != nullptr && library->l_name[0] != '\0' && library != library_of(&buckets);
}

}  // namespace

kernel_record& kernel_record::of(const kernel_ref& kernel, int device) {
  if (kernel_record* own = kernel.module_record) {
    if (own->device().ordinal == device) return *own;
    own->refuse(errc::wrong_device, "its module was loaded on device ", own->device().ordinal,
                ", and this is for device ", device, "; load it there too");
  }

  std::atomic<kernel_record*>& bucket = bucket_of(kernel.address);
  std::unique_ptr<kernel_record> fresh;
  for (kernel_record* head = bucket.load(std::memory_order_acquire);;) {
    for (kernel_record* record = head; record != nullptr; record = record->next_in_bucket_) {
      if (record->address_ != kernel.address || record->device().ordinal != device) continue;
      if (record->may_be_unloaded_ && !record->survives_unloads(kernel)) break;  // A new record will hide this one.
      record->renew_opt_ins();
      return *record;
    }
    if (!fresh) fresh = std::make_unique<kernel_record>(kernel, device);
    fresh->next_in_bucket_ = head;
    if (bucket.compare_exchange_strong(head, fresh.get(), std::memory_order_acq_rel)) return *fresh.release();
  }
}

void check_has_code(const subject& owner, hipError_t status, std::string_view built_for) {
  if (!platform::is_missing_code(status) && status != hipErrorInvalidDeviceFunction) return;
  static_cast<void>(hipGetLastError());
  throw error(errc::no_kernel_image,
              concatenate(owner.name(), ": there is no code for this device, which is ", owner.device().architecture,
                          "; it was built for ", built_for.empty() ? "other architectures" : built_for,
                          ". Rebuild it with this architecture"),
              status);
}

kernel_record::kernel_record(const kernel_ref& kernel, int device, std::string module_symbol,
                             std::weak_ptr<const void> module)
    : subject(capabilities(device)),
      address_(kernel.address),
      module_symbol_(std::move(module_symbol)),
      module_(std::move(module)),
      may_be_unloaded_(can_be_unloaded(kernel.address) || can_be_unloaded(kernel.signature)),
      unloads_seen_(unloaded_library_count()) {
  if (address_ == nullptr) detail::refuse(errc::invalid_argument, "the kernel is a null pointer");
  const hipError_t status = is_from_module() ? platform::describe_function(address_, limits_)
                                             : platform::describe_kernel(address_, kernel.signature, limits_);
  check_has_code(*this, status, kernel.architectures);
  check(status, "querying the kernel");
}

std::string kernel_record::name() const {
  return kernel_name(is_from_module() ? module_symbol_ : platform::kernel_symbol(address_), address_);
}

bool kernel_record::survives_unloads(const kernel_ref& kernel) {
  const std::uint64_t unloads = unloaded_library_count();
  if (unloads == unloads_seen_.load(std::memory_order_acquire)) return true;

  const auto facts_in = [](const platform::kernel_limits& of) {
    const dim3 cluster = of.cluster.value_or(dim3(0, 0, 0));
    return std::tuple(of.max_threads_per_block, of.static_shared_bytes, of.cuda_architecture, cluster.x, cluster.y,
                      cluster.z);
  };
  if (facts_in(kernel_record(kernel, device().ordinal).limits_) != facts_in(limits_)) return false;
  context_of_opt_ins_ = 0;  // It may be another kernel with the same limits, which has no opt-ins yet.
  unloads_seen_ = unloads;
  return true;
}

// Two threads may both find an opt-in missing. They then make the same call, which is harmless, and cheaper than a
// lock.
void kernel_record::opt_in(unsigned wanted) {
  const std::uint64_t context = platform::context_id();
  const bool is_same_context = context == context_of_opt_ins_.load(std::memory_order_acquire);
  const unsigned made = opt_ins_.load(std::memory_order_acquire);
  const unsigned missing = is_same_context ? wanted & ~made : wanted | made;
  if (missing == 0) return;

  if ((missing & large_shared_memory) != 0) {
    const auto room = static_cast<int>(device().max_shared_bytes - limits_.static_shared_bytes);
    check(hipFuncSetAttribute(address_, hipFuncAttributeMaxDynamicSharedMemorySize, room),
          "opting in to more shared memory");
  }
  if ((missing & large_clusters) != 0) check(platform::allow_large_clusters(address_), "opting in to large clusters");
  opt_ins_ |= missing;
  context_of_opt_ins_ = context;
}

}  // namespace gantry::detail
