// One operand's part of a stage of the wide loop. It lies in shared memory as it does in global memory, along k or
// across it.
//
// A warp issues little else while its f64 matrix instruction runs, so every instruction here counts against those.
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
  std::uint32_t pass_bytes;
  std::int64_t step_bytes;

  wide_source(const product& problem, const product_operand& operand, int lines, int threads)
      : is_along_k(follows_k(operand)) {
    const matrix_view& values = operand.values;
    const int per_pack = values.type.per_pack(), depth = wide_tile::step_bytes / 16 * per_pack;
    const int runs_per_pass = threads * per_pack / (is_along_k ? depth : lines);
    const std::int64_t pass =
        bytes_of(values.type, runs_per_pass * (is_along_k ? values.row_stride : values.column_stride));
    pass_bytes = static_cast<std::uint32_t>(pass);
    const bool is_whole = arrangement_of(operand) != arrangement::scattered && pass == pass_bytes;
    whole_steps = is_whole ? static_cast<int>(problem.k / depth) : 0;
    step_bytes = bytes_of(values.type, depth * values.column_stride);
  }
};

template <class Core, class T, int Lines, bool IsLeft, bool IsAlongK>
class wide_stage {
 public:
  static constexpr int depth = wide_tile::step_bytes / sizeof(T), bytes = Lines * wide_tile::step_bytes;
  static constexpr int threads = wide_tile::warps * Core::lanes, held = IsLeft ? Core::held_left : Core::held_right;

  /// The warp's slabs start at `warp_line` of the tile.
  __device__ wide_stage(const product& problem, const wide_source& source, std::uint32_t batch, std::int64_t first_line,
                        int first_step, int warp_line)
      : problem_(problem),
        operand_(IsLeft ? problem.left : problem.right),
        source_(source),
        lines_(static_cast<int>(min(operand_.lines - first_line, std::int64_t{Lines}))),
        whole_steps_(lines_ == Lines ? source.whole_steps : 0),
        from_(static_cast<const std::byte*>(operand_.values.data) + first_step * source.step_bytes +
              std::int64_t{sizeof(T)} * (operand_.values.first_of(problem.batches, batch) +
                                         first_line * operand_.values.row_stride + offset_of(own_pack()))),
        copy_place_(place_of(own_pack())),
        lane_place_(moved(place_of(Core::template first_held<IsLeft>()), {warp_line, 0})) {}

  [[nodiscard]] __device__ int whole_steps() const { return whole_steps_; }

  /// A whole step.
  __device__ __forceinline__ void copy(std::byte* stage, bool is_wanted = true) const {
#pragma unroll
    for (int pass = 0, first = 0; first < Lines * depth; ++pass, first += threads * per_pack) {
      start_copy_if(is_wanted, reinterpret_cast<pack*>(stage + moved(copy_place_, position_of(first))),
                    from_ + std::uint64_t{source_.pass_bytes} * pass);
    }
  }

  /// Any step. Past the operand's edges it gets zeros.
  __device__ __forceinline__ void fill(std::byte* stage, int step) const {
    step < whole_steps_ ? copy(stage) : copy_elements(stage, step);
  }

  __device__ void advance() { from_ += source_.step_bytes; }

  /// A lane's elements of the slab that starts at `corner`, counted from the warp's first.
  __device__ __forceinline__ std::array<T, held> slab(const std::byte* stage, slab_position corner) const {
    return run_of<T, held>([&](int i) {
      const slab_position further = Core::template next_held<IsLeft>(i);
      const unsigned place = moved(lane_place_, {corner.line + further.line, corner.depth + further.depth});
      return conjugate_if(operand_.conjugates, *reinterpret_cast<const T*>(stage + place));
    });
  }

 private:
  static constexpr int per_pack = sizeof(pack) / sizeof(T);

  __device__ static slab_position position_of(unsigned element) {
    constexpr unsigned run = IsAlongK ? depth : Lines;
    const auto in_run = static_cast<int>(element % run), runs = static_cast<int>(element / run);
    return IsAlongK ? slab_position{runs, in_run} : slab_position{in_run, runs};
  }

  __device__ static slab_position own_pack() { return position_of(threadIdx.x * per_pack); }

  [[nodiscard]] __device__ std::int64_t offset_of(slab_position at) const {
    return at.line * operand_.values.row_stride + at.depth * operand_.values.column_stride;
  }

  /// In bytes. Each 128 are permuted, so that a slab spans the banks.
  __device__ static unsigned place_of(slab_position at) {
    const unsigned line = at.line, k = at.depth;
    return sizeof(T) *
           (IsAlongK ? line * depth + (k ^ line % (depth / 4) * 4) : k * Lines + (line ^ k % 4 * (depth / 4)));
  }

  /// By a position that shares no bit with the place's own. Of a constant one, most becomes an immediate offset.
  __device__ static unsigned moved(unsigned place, slab_position by) {
    return (place ^ place_of(by) % 128) + place_of(by) / 128 * 128;
  }

  /// For any strides and any edge.
  __device__ __forceinline__ void copy_elements(std::byte* stage, int step) const {
    const int depths = static_cast<int>(min(problem_.k - std::int64_t{step} * depth, std::int64_t{depth}));
    const slab_position own = position_of(threadIdx.x);
    const bool is_in_run = IsAlongK ? own.depth < depths : own.line < lines_;
    const int end = !is_in_run ? 0 : IsAlongK ? lines_ * depth : depths * Lines;
    const T* from = reinterpret_cast<const T*>(from_) + (offset_of(own) - offset_of(own_pack()));
#pragma unroll 4
    for (int first = 0; first < Lines * depth; first += threads, from += offset_of(position_of(threads))) {
      start_element_copy(reinterpret_cast<T*>(stage + moved(place_of(own), position_of(first))), from,
                         first + static_cast<int>(threadIdx.x) < end);
    }
  }

  const product& problem_;
  const product_operand& operand_;
  const wide_source& source_;
  int lines_, whole_steps_;

  // Of this thread's first 16 bytes.
  const std::byte* from_;
  unsigned copy_place_;

  unsigned lane_place_;  ///< Of the first element that it multiplies.
};

}  // namespace gantry::detail
