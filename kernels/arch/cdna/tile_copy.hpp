// Copies a tile from a buffer to LDS, with MFMAs running meanwhile, and reads it back as slabs.
#pragma once

#include "kernels/arch/cdna/lds_layout.hpp"
#include "kernels/arch/cdna/mfma.hpp"
#include "kernels/arch/cdna/wave_turns.hpp"
#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::detail::cdna {

inline constexpr int rows_per_pass = threads / row_packs;

/// The packs wait in registers unless `IsDirect`. A direct load can only put them in the order of the lanes, so a
/// thread takes the chunk that the swizzle puts in its place.
template <int Passes, bool IsDirect = false>
class tile_copy {
 public:
  __device__ static unsigned row() { return threadIdx.x / row_packs; }
  __device__ static unsigned chunk() { return threadIdx.x % row_packs ^ swizzle_of(row()); }

  /// `offset_of(pass)` is that of this thread's chunk, in its row of that pass. Only a direct copy writes to `tile`
  /// yet.
  template <class OffsetOf>
  __device__ __forceinline__ void start(pack* tile, const bounded_buffer& from, OffsetOf offset_of) {
#pragma unroll
    for (int pass = 0; pass < Passes; ++pass) {
      if constexpr (IsDirect) {
        from.start_load_to_lds(tile + pass * threads + wave() * lanes, offset_of(pass));
      } else {
        held_[pass] = from.load(offset_of(pass));
      }
    }
  }

  /// After this and a barrier, the tile can be read.
  __device__ __forceinline__ void land(pack* tile) const {
    if constexpr (IsDirect) {
      bounded_buffer::wait_for_loads_to_lds();
    } else {
#pragma unroll
      for (int pass = 0; pass < Passes; ++pass) store_pack_for_reuse(tile + pass * threads + threadIdx.x, held_[pass]);
    }
  }

 private:
  pack held_[Passes];
};

/// Reads `Groups` groups of 16 rows from `first_row` on, which must be a multiple of all their rows.
template <int Groups>
__device__ __forceinline__ std::array<mfma_core::slab, Groups> load_slabs(const pack* tile, int first_row, int slab) {
  const unsigned own = place_of(first_row + mfma_core::row_of(0), mfma_core::chunk());
  return run_of<mfma_core::slab, Groups>(
      [&](int group) { return mfma_core::slab{load_pack(tile + place_after(own, 16 * group, 4 * slab))}; });
}

}  // namespace gantry::detail::cdna
