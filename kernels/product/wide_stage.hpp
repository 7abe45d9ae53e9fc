// One operand's part of a stage of the wide loop. It lies in shared memory as it does in global memory, along k or
// across it.
//
// A warp issues nothing else while its f64 matrix instruction runs, so every instruction here counts against those.
#pragma once

#include "kernels/core/codes.hpp"
#include "kernels/core/primitives/async_copy.hpp"
#include "kernels/core/primitives/wide_cores.hpp"
#include "kernels/product/wide_tiles.hpp"

namespace gantry::detail {

/// In memory an operand is runs: its lines where it lies along k, and else its places along k. The block's threads
/// follow them, and pass over a stage several times.
struct wide_source {
  bool is_along_k;
  int whole_steps;  ///< Those that can be copied 16 bytes at a time.
  std::int64_t pass_bytes, step_bytes;

  wide_source(const product& problem, const product_operand& operand, int lines, int threads) {
    const matrix_view& values = operand.values;
    const arrangement found = arrangement_of(operand);
    const int per_pack = values.type.per_pack(), depth = wide_tile::step_bytes / 16 * per_pack;
    is_along_k = found == arrangement::scattered ? values.column_stride == 1 : found == arrangement::along_k;
    whole_steps = found == arrangement::scattered ? 0 : static_cast<int>(problem.k / depth);
    const int runs_per_pass = threads * per_pack / (is_along_k ? depth : lines);
    pass_bytes = bytes_of(values.type, runs_per_pass * (is_along_k ? values.row_stride : values.column_stride));
    step_bytes = bytes_of(values.type, depth * values.column_stride);
  }
};

template <class Core, class T, int Lines, bool IsLeft>
class wide_stage {
 public:
  static constexpr int depth = wide_tile::step_bytes / sizeof(T), bytes = Lines * wide_tile::step_bytes;
  static constexpr int threads = wide_tile::warps * Core::lanes, held = IsLeft ? Core::held_left : Core::held_right;

  /// The warp's slabs start at `warp_line` of the tile.
  __device__ wide_stage(const product& problem, const wide_source& source, std::uint32_t batch, std::int64_t first_line,
                        int warp_line)
      : problem_(problem),
        operand_(IsLeft ? problem.left : problem.right),
        source_(source),
        lines_(static_cast<int>(min(operand_.lines - first_line, std::int64_t{Lines}))),
        whole_steps_(source.is_along_k || lines_ % per_pack == 0 ? source.whole_steps : 0) {
    const slab_position own = position_of(source.is_along_k, threadIdx.x * per_pack),
                        lane = Core::template first_held<IsLeft>();
    first_byte_ = sizeof(T) * (operand_.values.first_of(problem.batches, batch) +
                               first_line * operand_.values.row_stride + offset_of(own));
    passes_ = source.is_along_k   ? (lines_ - own.line + threads / 8 - 1) / (threads / 8)
              : own.line < lines_ ? passes
                                  : 0;
    copy_place_ = place_of(source.is_along_k, own);
    lane_place_ = place_of(source.is_along_k, {warp_line + lane.line, lane.depth});
  }

  /// Past the end of k it gets zeros. Lines that the operand lacks may be left as they were: their sums go nowhere.
  __device__ __forceinline__ void copy(std::byte* stage, int step) const {
    const std::byte* from =
        static_cast<const std::byte*>(operand_.values.data) + first_byte_ + step * source_.step_bytes;
    if (step < whole_steps_) return source_.is_along_k ? copy_packs<true>(stage, from) : copy_packs<false>(stage, from);
    source_.is_along_k ? copy_elements<true>(stage, from, step) : copy_elements<false>(stage, from, step);
  }

  /// A lane's elements of the slab that starts at `corner`, counted from the warp's first.
  template <bool IsAlongK>
  __device__ __forceinline__ std::array<T, held> slab(const std::byte* stage, slab_position corner) const {
    return run_of<T, held>([&](int i) {
      const unsigned place = moved(lane_place_, place_of(IsAlongK, {corner.line + 16 / held * i, corner.depth}));
      return conjugate_if(operand_.conjugates, *reinterpret_cast<const T*>(stage + place));
    });
  }

 private:
  static constexpr int per_pack = sizeof(pack) / sizeof(T), passes = bytes / threads / sizeof(pack);

  __device__ static slab_position position_of(bool is_along_k, unsigned element) {
    return is_along_k ? slab_position{int(element / depth), int(element % depth)}
                      : slab_position{int(element % Lines), int(element / Lines)};
  }

  [[nodiscard]] __device__ std::int64_t offset_of(slab_position at) const {
    return at.line * operand_.values.row_stride + at.depth * operand_.values.column_stride;
  }

  /// In bytes. Each 128 are permuted, so that a slab spans the banks.
  __device__ static unsigned place_of(bool is_along_k, slab_position at) {
    const unsigned line = at.line, k = at.depth;
    return sizeof(T) *
           (is_along_k ? line * depth + (k ^ line % (depth / 4) * 4) : k * Lines + (line ^ k % 4 * (depth / 4)));
  }

  /// The place of the sum of two positions that share no bit. Of a constant `by`, most becomes an immediate offset.
  __device__ static unsigned moved(unsigned place, unsigned by) { return (place ^ by % 128) + by / 128 * 128; }

  template <bool IsAlongK>
  __device__ __forceinline__ void copy_packs(std::byte* stage, const std::byte* from) const {
#pragma unroll
    for (int pass = 0; pass < passes; ++pass, from += source_.pass_bytes) {
      const unsigned place = moved(copy_place_, place_of(IsAlongK, position_of(IsAlongK, pass * threads * per_pack)));
      start_copy_if(pass < passes_, reinterpret_cast<pack*>(stage + place), from);
    }
  }

  /// Any strides and any edge. `own_pack` is where this thread's first 16 bytes would be.
  template <bool IsAlongK>
  __device__ __forceinline__ void copy_elements(std::byte* stage, const std::byte* own_pack, int step) const {
    const int depths = static_cast<int>(min(problem_.k - std::int64_t{step} * depth, std::int64_t{depth}));
    const slab_position own = position_of(IsAlongK, threadIdx.x);
    const T* from = reinterpret_cast<const T*>(own_pack) +
                    (offset_of(own) - offset_of(position_of(IsAlongK, threadIdx.x * per_pack)));
    const int end = IsAlongK ? own.depth < depths ? lines_ * depth : 0 : own.line < lines_ ? depths * Lines : 0;
#pragma unroll 4
    for (int first = 0; first < Lines * depth; first += threads, from += offset_of(position_of(IsAlongK, threads))) {
      const unsigned place = moved(place_of(IsAlongK, own), place_of(IsAlongK, position_of(IsAlongK, first)));
      start_element_copy(reinterpret_cast<T*>(stage + place), from, first + static_cast<int>(threadIdx.x) < end);
    }
  }

  const product& problem_;
  const product_operand& operand_;
  const wide_source& source_;
  int lines_, whole_steps_;

  // Of this thread's copies.
  std::int64_t first_byte_;
  int passes_;
  unsigned copy_place_;

  unsigned lane_place_;  ///< Of the first element that it multiplies.
};

}  // namespace gantry::detail
