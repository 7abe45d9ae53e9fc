#include "launch/kernel_record.hpp"

#include <cxxabi.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>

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

/// "void (anonymous namespace)::scale<float>(float*, long)" becomes "scale<float>".
std::string shorten(std::string name) {
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (auto at = name.find(anonymous); at != std::string::npos; at = name.find(anonymous)) {
    name.erase(at, anonymous.size());
  }
  if (name.starts_with("void ")) name.erase(0, 5);
  int depth = 0;
  for (std::size_t at = name.size(); name.ends_with(')') && at-- > 0;) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return name.substr(0, at);
  }
  return name;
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
      if (record->address_ == kernel.address && record->device().ordinal == device) return *record;
    }
    if (!fresh) fresh = std::make_unique<kernel_record>(kernel, device);
    fresh->next_in_bucket_ = head;
    if (bucket.compare_exchange_strong(head, fresh.get(), std::memory_order_acq_rel)) return *fresh.release();
  }
}

void check_has_code(const subject& owner, hipError_t status, std::string_view built_for) {
  if (status != hipErrorNoBinaryForGpu && status != hipErrorInvalidDeviceFunction) return;
  static_cast<void>(hipGetLastError());
  throw error(errc::no_kernel_image,
              concatenate(owner.name(), ": there is no code for this device, which is ", owner.device().architecture,
                          "; it was built for ", built_for.empty() ? "other architectures" : built_for,
                          ". Rebuild it with this architecture"),
              status);
}

kernel_record::kernel_record(const kernel_ref& kernel, int device, std::string module_symbol)
    : subject(capabilities(device)), address_(kernel.address), module_symbol_(std::move(module_symbol)) {
  if (address_ == nullptr) detail::refuse(errc::invalid_argument, "the kernel is a null pointer");
  const hipError_t status = is_from_module() ? platform::describe_function(address_, limits_)
                                             : platform::describe_kernel(address_, kernel.signature, limits_);
  check_has_code(*this, status, kernel.architectures);
  check(status, "querying the kernel");
}

std::string kernel_record::name() const {
  std::string symbol = is_from_module() ? module_symbol_ : platform::kernel_symbol(address_);
  if (symbol.empty()) return concatenate("the kernel at ", address_);
  if (!symbol.starts_with("_Z")) return symbol;  // Or an extern "C" kernel named f would become "float".
  const std::unique_ptr<char, void (*)(void*)> demangled(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                         std::free);
  if (demangled) symbol = shorten(demangled.get());
  return symbol;
}

// Two threads may both find a flag unset. They then make the same call, which is harmless, and cheaper than a lock.

void kernel_record::allow_large_shared_memory() {
  if (allows_large_shared_memory_.load(std::memory_order_acquire)) return;
  const auto room = static_cast<int>(device().max_shared_bytes - limits_.static_shared_bytes);
  check(hipFuncSetAttribute(address_, hipFuncAttributeMaxDynamicSharedMemorySize, room),
        "opting in to more shared memory");
  allows_large_shared_memory_.store(true, std::memory_order_release);
}

void kernel_record::allow_large_clusters() {
  if (allows_large_clusters_.load(std::memory_order_acquire)) return;
  check(platform::allow_large_clusters(address_), "opting in to large clusters");
  allows_large_clusters_.store(true, std::memory_order_release);
}

}  // namespace gantry::detail
