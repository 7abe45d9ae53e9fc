// The memory that the runtime knows, by address. What it allocates lies between guard pages, and what it has freed
// stays unmapped for a while, so that a stray access faults.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace gantry::detail::host {

enum class memory_kind { device, pinned, managed, registered, variable, shared, freed };

struct memory_region {
  std::byte* begin;
  std::size_t bytes;
  memory_kind kind;
  int device;
  std::span<std::byte> surroundings;  ///< It and its guards, if it has any.
  std::string name{};                 ///< A variable has one.
  std::shared_ptr<void> shadow{};     ///< This is the checker's.

  /// Whether a kernel may touch all of those bytes.
  [[nodiscard]] bool holds(const void* address, std::size_t count) const {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(begin);
    return kind != memory_kind::freed && offset <= bytes && count <= bytes - offset;
  }
};

/// Returns null where there is no room. The memory is aligned to 256 bytes, and ends as near its guard as that allows.
std::byte* map_memory(std::size_t bytes, memory_kind kind);

/// For memory that the program owns. It fails where the runtime knows some of it already.
bool adopt_memory(void* begin, std::size_t bytes, memory_kind kind, std::string name = {});

/// It undoes either of those, and fails unless a region of that kind begins there.
bool unmap_memory(void* begin, memory_kind kind);

/// The region whose surroundings hold an address, or else the gap between two regions that does.
struct address_lookup {
  std::shared_ptr<memory_region> region;
  std::uintptr_t gap_begin = 0, gap_end = 0;
};

address_lookup look_up(const void* address);

/// It grows whenever a lookup may have another answer.
std::uint64_t address_space_version();

/// Such as "byte 404 of a device allocation of 400 bytes, which is past the end".
std::string describe_address(const void* address);

/// The same, for an offset from the start of something that has that name and size.
std::string describe_offset(std::ptrdiff_t offset, const std::string& name, std::size_t bytes);

}  // namespace gantry::detail::host
