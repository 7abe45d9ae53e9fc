// Hopper's barriers in shared memory, which count both arrivals and bytes.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "kernels/arch/common/instructions.hpp"

namespace gantry::detail::sm90 {

/// Returns the address of the same shared variable in another block of the cluster.
__device__ __forceinline__ std::uint32_t twin_address(const void* pointer, unsigned block_rank) {
  std::uint32_t address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(pointer)), "r"(block_rank));
  return address;
}

/// A phase completes when all have arrived and all expected bytes have landed. The next then begins.
class mbarrier {
 public:
  /// One thread does this, then publish(), and then the cluster syncs.
  __device__ void initialise(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals));
  }

  __device__ static void publish() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

  __device__ void arrive() { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory"); }

  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes) : "memory");
  }

  /// Arrives at this barrier's twin in that block of the cluster.
  __device__ void arrive_in(unsigned block_rank) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(twin_address(this, block_rank)) : "memory");
  }

  /// Stores to the twin of `slot` in that block, and counts the bytes on this barrier's twin there.
  template <class T>
  __device__ void send_to(unsigned block_rank, T* slot, T value) {
    const auto words = std::bit_cast<std::array<std::uint32_t, sizeof(T) / 4>>(value);
#pragma unroll
    for (unsigned i = 0; i < words.size(); ++i) {
      asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(
                       twin_address(slot, block_rank) + 4 * i),
                   "r"(words[i]), "r"(twin_address(this, block_rank))
                   : "memory");
    }
  }

  /// Sends four floats in one instruction. They must stay floats, because a cast of wgmma's sums makes ptxas serialise
  /// the wgmmas (its note C7514).
  __device__ void send_to(unsigned block_rank, float4* slot, float4 value) {
    asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
                     twin_address(slot, block_rank)),
                 "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w), "r"(twin_address(this, block_rank))
                 : "memory");
  }

  /// Waits until the phase of that parity has completed. On a fresh barrier, parity 1 counts as complete.
  __device__ void wait(unsigned phase) {
    asm volatile(
        "{\n"
        "  .reg .pred done;\n"
        "again:\n"
        "  mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "  @!done bra again;\n"
        "}" ::"r"(address()),
        "r"(phase)
        : "memory");
  }

  __device__ std::uint32_t address() const { return shared_address(&state_); }

 private:
  std::uint64_t state_;
};

}  // namespace gantry::detail::sm90
