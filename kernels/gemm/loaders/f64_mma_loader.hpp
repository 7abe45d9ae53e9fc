// Loads one operand's part of a stage for the f64 MMA loop. The operand lies in shared memory as it does in global
// memory, along K or across it.
//
// A warp issues little else while its f64 matrix instruction runs, so every instruction here takes time from those.
#pragma once

#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/arch/sm80/cp_async.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/gemm/heuristics/f64_mma_tiles.hpp"

namespace gantry::detail {

/// In memory, an operand consists of contiguous runs. They are its rows if it lies along K, and otherwise its places
/// along K. The block's threads follow those runs, and pass over a stage several times.
struct f64_mma_source {
  bool is_along_k;
  int whole_steps;  ///< The steps that can be copied 16 bytes at a time.
  std::uint32_t pass_bytes;
  std::int64_t step_bytes;

  f64_mma_source(const gemm_problem& problem, const gemm_operand& operand, int rows, int threads)
      : is_along_k(follows_k(operand)) {
    const matrix_view& values = operand.values;
    const int per_pack = values.type.per_pack(), depth = f64_mma_tile::step_bytes / 16 * per_pack;
    const int runs_per_pass = threads * per_pack / (is_along_k ? depth : rows);
    const std::int64_t pass =
        bytes_of(values.type, runs_per_pass * (is_along_k ? values.row_stride : values.column_stride));
    pass_bytes = static_cast<std::uint32_t>(pass);
    const bool is_whole = arrangement_of(operand) != arrangement::scattered && pass == pass_bytes;
    whole_steps = is_whole ? static_cast<int>(problem.k / depth) : 0;
    step_bytes = bytes_of(values.type, depth * values.column_stride);
  }
};

template <class Core, class T, int Rows, bool IsLeft, bool IsAlongK>
class f64_mma_loader {
 public:
  static constexpr int depth = f64_mma_tile::step_bytes / sizeof(T), bytes = Rows * f64_mma_tile::step_bytes;
  static constexpr int threads = f64_mma_tile::warps * Core::lanes, held = IsLeft ? Core::held_left : Core::held_right;

  /// The warp's slabs start at `warp_row` of the tile.
  __device__ f64_mma_loader(const gemm_problem& problem, const f64_mma_source& source, std::uint32_t batch,
                            std::int64_t first_row, int first_step, int warp_row)
      : problem_(problem),
        operand_(IsLeft ? problem.left : problem.right),
        source_(source),
        rows_(static_cast<int>(min(operand_.rows - first_row, std::int64_t{Rows}))),
        whole_steps_(rows_ == Rows ? source.whole_steps : 0),
        from_(static_cast<const std::byte*>(operand_.values.data) + first_step * source.step_bytes +
              std::int64_t{sizeof(T)} * (operand_.values.first_of(problem.batches, batch) +
                                         first_row * operand_.values.row_stride + offset_of(own_pack()))),
        copy_place_(place_of(own_pack())),
        lane_place_(moved(place_of(Core::template first_held<IsLeft>()), {warp_row, 0})) {}

  [[nodiscard]] __device__ int whole_steps() const { return whole_steps_; }

  /// Copies a step that is below whole_steps().
  __device__ __forceinline__ void copy(std::byte* stage, bool is_wanted = true) const {
#pragma unroll
    for (int pass = 0, first = 0; first < Rows * depth; ++pass, first += threads * per_pack) {
      start_copy_if(is_wanted, reinterpret_cast<pack*>(stage + moved(copy_place_, position_of(first))),
                    from_ + std::uint64_t{source_.pass_bytes} * pass);
    }
  }

  /// Copies any step, with zeros past the operand's edges.
  __device__ __forceinline__ void fill(std::byte* stage, int step) const {
    step < whole_steps_ ? copy(stage) : copy_elements(stage, step);
  }

  __device__ void advance() { from_ += source_.step_bytes; }

  /// Returns a lane's elements of the slab that starts at `corner`, which is counted from the warp's first row.
  __device__ __forceinline__ std::array<T, held> slab(const std::byte* stage, slab_position corner) const {
    return run_of<T, held>([&](int i) {
      const slab_position further = Core::template next_held<IsLeft>(i);
      const unsigned place = moved(lane_place_, {corner.row + further.row, corner.depth + further.depth});
      return conjugate_if(operand_.conjugates, *reinterpret_cast<const T*>(stage + place));
    });
  }

 private:
  static constexpr int per_pack = sizeof(pack) / sizeof(T);

  __device__ static slab_position position_of(unsigned element) {
    constexpr unsigned run = IsAlongK ? depth : Rows;
    const auto in_run = static_cast<int>(element % run), runs = static_cast<int>(element / run);
    return IsAlongK ? slab_position{runs, in_run} : slab_position{in_run, runs};
  }

  __device__ static slab_position own_pack() { return position_of(threadIdx.x * per_pack); }

  [[nodiscard]] __device__ std::int64_t offset_of(slab_position at) const {
    return at.row * operand_.values.row_stride + at.depth * operand_.values.column_stride;
  }

  /// Returns an offset in bytes. Each 128 bytes are swizzled, so that reading a slab has no bank conflict.
  __device__ static unsigned place_of(slab_position at) {
    const unsigned row = at.row, k = at.depth;
    return sizeof(T) * (IsAlongK ? row * depth + (k ^ row % (depth / 4) * 4) : k * Rows + (row ^ k % 4 * (depth / 4)));
  }

  /// Moves a place by a position that shares no bit with the place's own. If that position is constant, most of it
  /// becomes an immediate offset.
  __device__ static unsigned moved(unsigned place, slab_position by) {
    return (place ^ place_of(by) % 128) + place_of(by) / 128 * 128;
  }

  /// Copies element by element, which suits any strides and any edge.
  __device__ __forceinline__ void copy_elements(std::byte* stage, int step) const {
    const int depths = static_cast<int>(min(problem_.k - std::int64_t{step} * depth, std::int64_t{depth}));
    const slab_position own = position_of(threadIdx.x);
    const bool is_in_run = IsAlongK ? own.depth < depths : own.row < rows_;
    const int end = !is_in_run ? 0 : IsAlongK ? rows_ * depth : depths * Rows;
    const T* from = reinterpret_cast<const T*>(from_) + (offset_of(own) - offset_of(own_pack()));
#pragma unroll 4
    for (int first = 0; first < Rows * depth; first += threads, from += offset_of(position_of(threads))) {
      start_element_copy(reinterpret_cast<T*>(stage + moved(place_of(own), position_of(first))), from,
                         first + static_cast<int>(threadIdx.x) < end);
    }
  }

  const gemm_problem& problem_;
  const gemm_operand& operand_;
  const f64_mma_source& source_;
  int rows_, whole_steps_;

  // These two say where this thread's first 16 bytes come from and go to.
  const std::byte* from_;
  unsigned copy_place_;

  unsigned lane_place_;  ///< The place of the first element that this lane multiplies.
};

}  // namespace gantry::detail
