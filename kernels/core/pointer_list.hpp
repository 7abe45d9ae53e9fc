#pragma once

#include <gantry/launch/in_kernel.hpp>

#include <cstdint>

#include "kernels/core/types.hpp"

namespace gantry::detail {

/// Device memory that holds a pointer for each batch. Kernels reach an operand by offsets from one base, so each
/// pointer is turned into an offset from the list's own address.
struct pointer_list {
  const void* const* pointers = nullptr;

  /// Stands for a list while planning.
  static pointer_list placeholder() {
    static const void* const unread = nullptr;
    return {&unread};
  }

  [[nodiscard]] constexpr bool exists() const { return pointers != nullptr; }

  /// This address is aligned for any element, and is never itself read.
  [[nodiscard]] __host__ __device__ void* base() const {
    const auto* bytes = reinterpret_cast<const std::byte*>(pointers);
    return const_cast<std::byte*>(bytes - reinterpret_cast<std::uintptr_t>(bytes) % 16);
  }

#if GANTRY_COMPILES_KERNELS
  /// Returns the batch's offset in elements, or 0 if there is no list.
  [[nodiscard]] __device__ std::int64_t offset_of(std::int64_t batch, element_type type) const {
    if (!exists()) return 0;
    wait_for_previous_launch();  // Some kernels compute their offsets before they wait.
    const auto bytes = reinterpret_cast<std::intptr_t>(pointers[batch]) - reinterpret_cast<std::intptr_t>(base());
    return bytes >> (__ffs(type.bits / 8) - 1);
  }
#endif
};

}  // namespace gantry::detail
