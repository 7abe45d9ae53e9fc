#include "platform/host/runtime/address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "launch/core/message.hpp"
#include "platform/host/execution/sanitizers.hpp"
#include "platform/host/runtime/controls.hpp"
#include "platform/host/runtime/device_model.hpp"

namespace gantry::detail::host {
namespace {

constexpr std::size_t guard_bytes = std::size_t{256} << 10;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;
constexpr std::size_t most_freed = 1024;

/// Guards take two of the process's 65,530 mappings. Past this many regions, they are only gaps.
constexpr std::size_t most_guarded = 6000;

struct address_space {
  // A checked program's copy of an inline function may stand in for ours, and that looks addresses up.
  std::recursive_mutex mutex;
  std::map<std::uintptr_t, std::shared_ptr<memory_region>> regions;  ///< The key is where its surroundings end.
  std::deque<std::span<std::byte>> freed;
  std::size_t allocated = 0;

  void insert(memory_region region);
  void erase(std::span<std::byte> range);
};

constinit std::atomic<std::uint64_t> version = 0;

address_space& space() {
  static auto& instance = *new address_space;
  return instance;
}

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

void address_space::erase(std::span<std::byte> range) {
  auto next = regions.upper_bound(number_of(range.data()));
  while (next != regions.end() && number_of(next->second->surroundings.data()) < number_of(range.data()) + range.size())
    regions.erase(next++);
  ++version;
}

void address_space::insert(memory_region region) {
  erase(region.surroundings);  // A library that had variables there may have been unloaded.
  const std::uintptr_t end = number_of(region.surroundings.data()) + region.surroundings.size();
  regions.emplace(end, std::make_shared<memory_region>(std::move(region)));
}

std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

std::span<std::byte> pages_in(std::span<std::byte> surroundings) {
  return surroundings.subspan(guard_bytes, surroundings.size() - 2 * guard_bytes);
}

}  // namespace

std::byte* map_memory(std::size_t bytes, memory_kind kind) {
  address_space& all = space();
  const std::scoped_lock lock(all.mutex);
  const std::size_t counted = kind == memory_kind::shared ? 0 : bytes;
  if (counted > static_cast<std::size_t>(model().capabilities.memory_bytes) - all.allocated) return nullptr;

  const std::size_t length = round_up(bytes, sysconf(_SC_PAGESIZE)) + 2 * guard_bytes;
  const int guards = all.regions.size() < most_guarded ? PROT_NONE : PROT_READ | PROT_WRITE;
  void* const mapping = mmap(nullptr, length, guards, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const std::span surroundings(static_cast<std::byte*>(mapping), length), pages = pages_in(surroundings);
  if (mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, length);
    return nullptr;
  }
  if (counted >= huge_page_bytes) madvise(pages.data(), pages.size(), MADV_HUGEPAGE);

  std::byte* const begin = pages.last(round_up(bytes, 256)).data();
  forbid_access(pages.data(), begin - pages.data());
  forbid_access(begin + bytes, round_up(bytes, 256) - bytes);
  all.insert({begin, bytes, kind, current_device(), surroundings});
  all.allocated += counted;
  return begin;
}

bool adopt_memory(void* begin, std::size_t bytes, memory_kind kind, std::string name) {
  const std::scoped_lock lock(space().mutex);
  const address_lookup found = look_up(begin);
  const bool is_free = !found.region && number_of(begin) + bytes <= found.gap_end;
  if (bytes == 0 || (kind != memory_kind::variable && !is_free)) return false;
  const std::span memory(static_cast<std::byte*>(begin), bytes);
  space().insert({memory.data(), bytes, kind, current_device(), memory, std::move(name)});
  return true;
}

bool unmap_memory(void* begin, memory_kind kind) {
  address_space& all = space();
  const std::scoped_lock lock(all.mutex);
  const std::shared_ptr<memory_region> region = look_up(begin).region;
  if (!region || region->begin != begin || region->kind != kind) return false;
  all.erase(region->surroundings);
  if (kind == memory_kind::registered) return true;

  if (kind != memory_kind::shared) all.allocated -= region->bytes;
  const std::span<std::byte> range = region->surroundings;
  allow_access(pages_in(range).data(), pages_in(range).size());
  // NOLINTNEXTLINE(bugprone-unused-return-value): if it fails, the pages only stay in use
  mmap(range.data(), range.size(), PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  all.insert({region->begin, region->bytes, memory_kind::freed, region->device, range});
  all.freed.push_back(range);
  if (all.freed.size() > most_freed) {
    all.erase(all.freed.front());
    munmap(all.freed.front().data(), all.freed.front().size());
    all.freed.pop_front();
  }
  return true;
}

address_lookup look_up(const void* address) {
  address_space& all = space();
  const std::scoped_lock lock(all.mutex);
  const auto next = all.regions.upper_bound(number_of(address));
  const std::uintptr_t start = next != all.regions.end() ? number_of(next->second->surroundings.data()) : UINTPTR_MAX;
  if (start <= number_of(address)) return {next->second};
  return {nullptr, next != all.regions.begin() ? std::prev(next)->first : 0, start};
}

std::uint64_t address_space_version() { return version.load(std::memory_order_relaxed); }

std::size_t live_bytes() {
  const std::scoped_lock lock(space().mutex);
  return space().allocated;
}

std::string describe_offset(std::ptrdiff_t offset, const std::string& name, std::size_t bytes) {
  const char* const side = offset < 0 ? "before the start" : "past the end";
  const std::string place = concatenate("byte ", offset, " of ", name, " of ", bytes, " bytes");
  return static_cast<std::size_t>(offset) < bytes ? place : concatenate(place, ", which is ", side);
}

std::string describe_address(const void* address) {
  const std::shared_ptr<memory_region> region = look_up(address).region;
  if (!region) {
    return concatenate("address 0x", std::hex, number_of(address),
                       number_of(address) < guard_bytes ? ", through a null pointer" : ", which is in no allocation");
  }
  constexpr std::array names{"a device allocation", "a pinned allocation", "a managed allocation",
                             "registered memory",   "the device variable", "the range for shared memory",
                             "a freed allocation"};
  const std::string name = names.at(static_cast<std::size_t>(region->kind));
  return describe_offset(static_cast<const std::byte*>(address) - region->begin,
                         region->name.empty() ? name : name + " '" + region->name + "'", region->bytes);
}

bool declare_memory(const volatile void* variable, std::size_t bytes, const char* name) {
  return adopt_memory(const_cast<void*>(variable), bytes, memory_kind::variable, name);
}

}  // namespace gantry::detail::host

bool gantry::detail::platform::is_known_memory(const void* address) {
  const auto region = host::look_up(address).region;
  return region && region->holds(address, 1);
}
