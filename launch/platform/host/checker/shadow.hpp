// Where the records of a range of memory are. Each word has its last write, and two reads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "platform/host/checker/access.hpp"
#include "platform/host/runtime/address_space.hpp"

namespace gantry::detail::host {

/// The records take 12 bytes of address space for each byte, and memory only where they are used.
struct window {
  std::uintptr_t begin = 0;
  std::size_t bytes = 0;
  memory_kind kind = memory_kind::freed;

  // These start at `first_word`. They are null for memory that needs no check.
  access *writes = nullptr, *reads = nullptr, *other_reads = nullptr;
  bool* is_filled = nullptr;  ///< Something wrote the word that left no record.
  std::uintptr_t first_word = 0;
  std::shared_ptr<void> owner{};

  [[nodiscard]] bool holds(std::uintptr_t address, std::size_t count) const {
    return address - begin < bytes && count <= bytes - (address - begin);
  }
};

/// For the whole of a region that has not been freed.
window window_of(memory_region& region);

/// For what any kernel may touch, though the runtime does not know it: constants, thread-local storage, and static
/// variables that may be a device's.
std::optional<window> unchecked_window_at(const void* address);

}  // namespace gantry::detail::host
