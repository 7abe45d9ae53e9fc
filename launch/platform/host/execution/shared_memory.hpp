// Each OS thread that runs blocks has a range of addresses for their shared memory. The dynamic part comes first. Every
// __shared__ variable of the program has a place of its own after that, with a gap that takes an overrun.
#pragma once

#include <cstddef>

namespace gantry::detail::host {

/// Returns the calling OS thread's shared_memory_base(), fit for a launch with that much dynamic shared memory.
std::byte* prepare_shared_memory(std::size_t dynamic_bytes);

struct shared_variable {
  std::ptrdiff_t offset;
  std::size_t bytes;
  const char* name;  ///< The dynamic part has none.
};

/// The one that holds the offset, or else the one that lies nearest to it.
shared_variable shared_variable_near(std::ptrdiff_t offset, std::size_t dynamic_bytes);

}  // namespace gantry::detail::host
