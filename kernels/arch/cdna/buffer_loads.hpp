// Buffer loads check each lane's offset against a range, and give zeros past it. So an edge costs no branch.
#pragma once

#include "kernels/arch/common/instructions.hpp"
#include "kernels/arch/common/shuffle.hpp"

namespace gantry::detail::cdna {

#if defined(__gfx950__)
inline constexpr bool can_load_to_lds = true;
#else
inline constexpr bool can_load_to_lds = false;
#endif

/// Tells the compiler that all lanes hold the same value, so that it can stay in a scalar register.
template <class T>
__device__ __forceinline__ T uniform(T value) {
#if defined(__HIP_DEVICE_COMPILE__)
  return shuffle_words(value, [](unsigned word) { return __builtin_amdgcn_readfirstlane(word); });
#else
  return value;
#endif
}

class bounded_buffer {
 public:
  /// No buffer is longer, so this offset reads zeros. It still does when any offset inside the buffer is added to it.
  static constexpr std::uint32_t most_bytes = 1u << 31;

  /// All lanes must give the same start and length, which are whole packs.
  __device__ bounded_buffer(const std::byte* start, std::uint32_t bytes)
      : start_(uniform(start)), bytes_(uniform(bytes)) {}

  [[nodiscard]] __device__ __forceinline__ pack load(std::uint32_t offset) const {
#if defined(__GFX9__)
    const auto resource = __builtin_amdgcn_make_buffer_rsrc(const_cast<std::byte*>(start_), 0, bytes_, of_32_bit_words);
    return std::bit_cast<pack>(__builtin_amdgcn_raw_buffer_load_b128(resource, offset, 0, 0));
#else
    return offset < bytes_ ? load_pack(start_ + offset) : pack{};
#endif
  }

  /// Lane i's pack goes to `to + i`, where `to` is the same in all lanes. It lands by wait_for_loads_to_lds.
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static)
  __device__ __forceinline__ void start_load_to_lds([[maybe_unused]] pack* to,
                                                    [[maybe_unused]] std::uint32_t offset) const {
#if defined(__gfx950__)
    // After its own builtin for this, Clang waits before the next read of LDS, even of another stage. It sees no
    // hazards inside assembly, hence the pause for the scalar operands.
    using words = std::uint32_t __attribute__((ext_vector_type(4)));
    const auto address = reinterpret_cast<std::uint64_t>(start_);
    const words resource{static_cast<std::uint32_t>(address), static_cast<std::uint32_t>(address >> 32), bytes_,
                         of_32_bit_words};
    asm volatile("s_nop 4\n\tbuffer_load_dwordx4 %0, %1, 0 offen lds" ::"v"(offset), "s"(resource),
                 "{m0}"(static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(to)))
                 : "memory");
#else
    platform::trap();
#endif
  }

  __device__ __forceinline__ static void wait_for_loads_to_lds() {
#if defined(__gfx950__)
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
#endif
  }

 private:
  [[maybe_unused]] static constexpr std::uint32_t of_32_bit_words = 4 << 15;  // The descriptor's DATA_FORMAT.

  const std::byte* start_;
  std::uint32_t bytes_;
};

}  // namespace gantry::detail::cdna
