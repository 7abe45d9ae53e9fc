// One operand's part of a stage of the mma loop: how it lies in shared memory, gets there, and is read as slabs.
#pragma once

#include "kernels/core/primitives/async_copy.hpp"
#include "kernels/product/mma_tiles.hpp"
#include "kernels/product/operand_reader.hpp"

namespace gantry::detail {

/// In memory an operand is contiguous runs: its lines where it lies along k, and else its places along k.
struct staging {
  arrangement source;  ///< What is scattered is gathered element by element, into lines along k.
  element_type type;   ///< As it is multiplied.
  std::int64_t run_stride_bytes, step_stride_bytes;
  int whole_steps;  ///< Those before a ragged end of k.
};

/// `Lines` by 8 chunks of 16 bytes. Beside 4-bit weights, 16-bit activations are four times as long, and are dealt into
/// 4 `Planes`: the activations for a chunk of weights are then the same chunk of each plane.
template <class Core, int Lines, int Planes>
class operand_stage {
 public:
  static constexpr int packs = Lines * Planes * 8;

  __device__ operand_stage(const product& problem, const product_operand& operand, const staging& how, std::uint32_t batch,
                           std::int64_t first_line)
      : problem_(problem), operand_(operand), how_(how), batch_(batch), first_line_(first_line),
        lines_(static_cast<int>(min(operand.lines - first_line, std::int64_t{Lines}))) {
    const std::int64_t first = operand.values.offset_of(problem.batches, batch) + first_line * operand.values.row_stride;
    const bool is_along_k = how.source == arrangement::along_k;
    const unsigned run = threadIdx.x / (is_along_k ? line_packs : Lines / 8), chunk = threadIdx.x % (is_along_k ? line_packs : Lines / 8);
    own_source_ = static_cast<const std::byte*>(operand.values.data) + bytes_of(operand.values.type, first) +
                  run * how.run_stride_bytes + chunk * 16;
    own_place_ = is_along_k ? along_k(run, chunk / Planes, chunk % Planes) : across_k(run, chunk);
  }

  /// Starts to fill `stage` with that step of k. Past the end of k it gets zeros. Lines that the operand lacks are
  /// left as they were, since their sums go nowhere.
  __device__ __forceinline__ void fill(pack* stage, int step) const {
    const auto depths = [&](int per_step) { return static_cast<int>(min(problem_.k - std::int64_t{step} * per_step, std::int64_t{per_step})); };
    if (how_.source == arrangement::along_k) {
      const auto place = [&](int line) { return stage + own_place_ + along_k(line, 0, 0); };
      if (step < how_.whole_steps) return copy<Lines, line_packs>(step, lines_, place);
      const auto bytes = static_cast<int>(bytes_of(how_.type, depths(line_packs * 128 / how_.type.bits)));
      copy_edge<Lines, line_packs>(step, lines_, bytes, place);
    } else if (Planes == 1 && how_.source == arrangement::across_k) {
      const auto place = [&](int depth) { return stage + (own_place_ ^ across_k(depth, 0)); };
      if (step < how_.whole_steps && lines_ == Lines) return copy<64, Lines / 8>(step, 64, place);
      copy_edge<64, Lines / 8>(step, depths(64), 2 * lines_, place);
    } else {
      gather(stage, step);
    }
  }

  /// Lines `first` to `first + 15`, in the first or the second half of the stage's k.
  [[nodiscard]] __device__ __forceinline__ auto slab(const pack* stage, int first, int half, int plane = 0) const {
    return run_of<pack, Core::packs>([&](int i) {
      return load_pack(stage + along_k(first + Core::line_of(i), 4 * half + Core::chunk(), plane));
    });
  }

  /// The same for 16-bit elements, which may lie either way.
  [[nodiscard]] __device__ __forceinline__ auto slab_of_16_bits(const pack* stage, int first, int half) const {
    if (how_.source != arrangement::across_k) return slab(stage, first, half);
    return Core::load_across_k([&](int depth, int eighth) { return stage + across_k(32 * half + depth, first / 8 + eighth); });
  }

 private:
  static constexpr int threads = mma_warps * Core::lanes, line_packs = 8 * Planes;

  // 8 packs span the banks. These place the packs so that each 8 that are read together, or written together, do.

  __device__ static unsigned along_k(unsigned line, unsigned chunk, unsigned plane) {
    return (plane * Lines + line) * 8 + (chunk ^ (line % 2 * 4 + line / 2 % 4) ^ 2 * plane);
  }

  /// A pack is 8 lines at one depth. Depths d, d + 1, d + 8, d + 9 and so on are read together.
  __device__ static unsigned across_k(unsigned depth, unsigned eighth) {
    return (eighth * 8 + depth / 32 * 4 + depth / 2 % 4) * 8 + ((depth % 2 + depth / 8 % 4 * 2) ^ eighth % 8);
  }

  /// A stage is `Runs` of `RunPacks`. This copies the first `runs`. `place(r)` is where this thread's pack goes, r
  /// runs after its first.
  template <int Runs, int RunPacks, class Place>
  __device__ __forceinline__ void copy(int step, int runs, Place place) const {
    const int own_run = static_cast<int>(threadIdx.x / RunPacks);
    const std::byte* from = own_source_ + step * how_.step_stride_bytes;
#pragma unroll
    for (int run = 0; run < Runs; run += threads / RunPacks) {
      start_copy_if(own_run + run < runs, place(run), from + run * how_.run_stride_bytes);
    }
  }

  /// The same, with zeros after `runs`, and after `run_bytes` of each.
  template <int Runs, int RunPacks, class Place>
  __device__ __forceinline__ void copy_edge(int step, int runs, int run_bytes, Place place) const {
    const int own_run = static_cast<int>(threadIdx.x / RunPacks), own_pack = static_cast<int>(threadIdx.x % RunPacks);
    const std::byte* from = own_source_ + step * how_.step_stride_bytes;
    const int bytes = max(min(run_bytes - 16 * own_pack, 16), 0);
#pragma unroll 1
    for (int run = 0; own_run + run < Runs; run += threads / RunPacks) {
      start_partial_copy(place(run), from + run * how_.run_stride_bytes, own_run + run < runs ? bytes : 0);
    }
  }

  __device__ __forceinline__ void gather(pack* stage, std::int64_t step) const {
    const operand_reader reader(problem_, operand_, problem_.batches, batch_);
    const bool follows_lines = operand_.values.column_stride == 1;
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < packs; i += threads) {
      const int line = follows_lines ? i / line_packs : i % Lines, chunk = follows_lines ? i % line_packs : i / Lines;
      const std::int64_t depth = (step * line_packs + chunk) * (128 / how_.type.bits);
      store_pack_for_reuse(stage + along_k(line, chunk / Planes, chunk % Planes), reader.gather(how_.type, first_line_ + line, depth));
    }
  }

  const product& problem_;
  const product_operand& operand_;
  const staging& how_;
  std::uint32_t batch_;
  std::int64_t first_line_;
  int lines_;

  // Of this thread's first pack.
  const std::byte* own_source_;
  unsigned own_place_;
};

}  // namespace gantry::detail
