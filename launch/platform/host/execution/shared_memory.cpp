#include "platform/host/execution/shared_memory.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "platform/host/execution/kernel_call.hpp"
#include "platform/host/execution/sanitizers.hpp"
#include "platform/host/execution/thread_role.hpp"
#include "platform/host/runtime/address_space.hpp"

namespace gantry::detail::host {
namespace {

constexpr std::size_t range_bytes = std::size_t{256} << 20;  // Address space: only touched pages cost memory.
constexpr std::size_t dynamic_room = std::size_t{256} << 10;
constexpr std::size_t gap_bytes = std::size_t{17} << 10;  // Not whole pages, or all would fall in the same cache sets.
constexpr std::size_t variable_alignment = 1024;

struct shared_layout {
  struct place {
    std::size_t offset, bytes;
    std::string name;  // The library that declared it may be unloaded.
  };

  std::mutex mutex;
  std::deque<place> places;
  std::vector<std::byte*> ranges;  // Each has every variable, which starts as poison.
  std::size_t end = dynamic_room;
};

shared_layout& layout() {
  static auto& instance = *new shared_layout;
  return instance;
}

struct shared_range {
  std::byte* base = map_memory(range_bytes, memory_kind::shared);
  std::size_t places_fenced = 0;

  shared_range() {
    const std::scoped_lock lock(layout().mutex);
    for (const shared_layout::place& place : layout().places)
      std::memset(base + place.offset, poison_byte, place.bytes);
    layout().ranges.push_back(base);
  }

  ~shared_range() {
    {
      const std::scoped_lock lock(layout().mutex);
      std::erase(layout().ranges, base);
    }
    unmap_memory(base, memory_kind::shared);
  }
};

shared_range& own_range() {
  thread_local shared_range range;
  return range;
}

}  // namespace

std::size_t reserve_shared(std::size_t bytes, const char* name) {
  const unwatched inside;  // A kernel calls this.
  shared_layout& all = layout();
  const std::scoped_lock lock(all.mutex);
  const std::size_t offset = (all.end + gap_bytes) / variable_alignment * variable_alignment;
  all.end = offset + bytes;
  if (all.end + gap_bytes > range_bytes) {
    std::fprintf(stderr, "gantry: with '%s', the program's __shared__ variables take more than 256 MiB\n", name);
    std::abort();
  }
  all.places.push_back({offset, bytes, name});
  for (std::byte* const base : all.ranges) std::memset(base + offset, poison_byte, bytes);
  return offset;
}

std::byte* shared_memory_base() {
  shared_range& range = own_range();
  if constexpr (has_address_sanitizer) {
    const std::scoped_lock lock(layout().mutex);
    for (; range.places_fenced < layout().places.size(); ++range.places_fenced) {
      const shared_layout::place& place = layout().places[range.places_fenced];
      forbid_access(range.base + place.offset + place.bytes, gap_bytes - variable_alignment);
    }
  }
  return range.base;
}

std::byte* prepare_shared_memory(std::size_t dynamic_bytes) {
  std::byte* const base = shared_memory_base();
  forbid_access(base, dynamic_room);
  allow_access(base, dynamic_bytes);
  return base;
}

shared_variable shared_variable_near(std::ptrdiff_t offset, std::size_t dynamic_bytes) {
  shared_layout& all = layout();
  const std::scoped_lock lock(all.mutex);
  const auto after = std::ranges::partition_point(all.places, [&](const shared_layout::place& place) {
    return static_cast<std::ptrdiff_t>(place.offset - gap_bytes / 4) <= offset;
  });
  if (after == all.places.begin()) return {0, dynamic_bytes, nullptr};
  return {static_cast<std::ptrdiff_t>(after[-1].offset), after[-1].bytes, after[-1].name.c_str()};
}

}  // namespace gantry::detail::host
