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

/// Packs lie in the order of their runs. Each 8 span the banks, and are permuted among themselves, so that the 8 which
/// are read together span them too. Beside 4-bit weights, neighbouring lanes read packs that lie 4 apart.
template <class Core, int Threads, int Lines, int Slabs, bool IsBeside4Bits = false>
class operand_stage {
 public:
  static constexpr int line_packs = 4 * Slabs, depth_packs = Lines / 8, packs = Lines * line_packs;

  __device__ operand_stage(const product& problem, const product_operand& operand, const staging& how,
                           std::uint32_t batch, std::int64_t first_line)
      : problem_(problem), operand_(operand), how_(how), batch_(batch), first_line_(first_line) {
    const unsigned run = is_across_k() ? threadIdx.x / depth_packs : threadIdx.x / line_packs;
    const unsigned chunk = is_across_k() ? threadIdx.x % depth_packs : threadIdx.x % line_packs;
    const std::int64_t first =
        operand.values.offset_of(problem.batches, batch) + first_line * operand.values.row_stride;
    source_ = static_cast<const std::byte*>(operand.values.data) + bytes_of(operand.values.type, first) +
              run * how.run_stride_bytes + chunk * 16;
    pass_stride_bytes_ = (is_across_k() ? Threads / depth_packs : Threads / line_packs) * how.run_stride_bytes;
    place_ = is_across_k() ? across_k(run, chunk) : along_k(run, chunk);
    const int own_packs = is_across_k() ? (8 * static_cast<int>(chunk) < lines() ? packs : 0) : lines() * line_packs;
    packs_from_own_ = own_packs - static_cast<int>(threadIdx.x);
  }

  /// The steps below this can be filled by copy().
  [[nodiscard]] __device__ int whole_steps() const { return is_across_k() && lines() % 8 != 0 ? 0 : how_.whole_steps; }

  // Lines that the operand lacks are left as they were, since their sums go nowhere.

  __device__ __forceinline__ void copy(pack* stage, int step, bool is_wanted = true) const {
    const int limit = is_wanted ? packs_from_own_ : 0;
    const auto start_each = [&](auto start) GANTRY_INLINE_LAMBDA {
#pragma unroll
      for (int pass = 0; pass * Threads < packs; ++pass)
        start(pass * Threads < limit, stage + place_ + pass * Threads, source_of(step, pass));
    };
    constexpr bool may_be_large = Lines > 16;
    if (may_be_large && operand_.is_streamed) return start_each([](auto... to) { start_last_copy_if(to...); });
    start_each([](auto... to) { start_copy_if(to...); });
  }

  /// Any step. Past the end of k it gets zeros.
  __device__ __forceinline__ void fill(pack* stage, int step) const {
    if (step < whole_steps()) return copy(stage, step);
    const int step_depth = line_packs * how_.type.per_pack();
    const std::int64_t first_k = std::int64_t{step} * step_depth;
    if (how_.source == arrangement::scattered) return gather(stage, first_k);
    if (operand_.is_windowed) return copy_windows(stage, first_k);

    const auto depths = static_cast<int>(min(problem_.k - first_k, std::int64_t{step_depth}));
    const int run_packs = is_across_k() ? depth_packs : line_packs, runs = is_across_k() ? depths : lines();
    const auto run_bytes = static_cast<int>(bytes_of(how_.type, is_across_k() ? lines() : depths));
    const bool ends_operand = is_across_k() ? first_k + depths == problem_.k : first_line_ + runs == operand_.lines;
    const int first_of_last_run = (ends_operand ? runs - 1 : runs) * run_packs;
#pragma unroll 1
    for (int pass = 0, i = static_cast<int>(threadIdx.x); i < packs; ++pass, i += Threads) {
      const int bytes = i < runs * run_packs ? max(min(run_bytes - 16 * (i & (run_packs - 1)), 16), 0) : 0;
      pack* const to = stage + place_ + pass * Threads;
      const bool is_inside = bytes == 16 || (bytes > 0 && i < first_of_last_run);
      is_inside ? start_partial_copy(to, source_of(step, pass), bytes)
                : copy_partial_pack(to, source_of(step, pass), bytes);
    }
  }

  /// Lines `first` to `first + 15`, as one side of the instruction takes them.
  template <bool IsLeft, bool IsAcrossK>
  __device__ __forceinline__ static auto slab(const pack* stage, int first, int slab) {
    if constexpr (IsAcrossK) {
      return Core::template load_across_k<IsLeft>(
          [&](int depth, int half) { return stage + across_k(32 * slab + depth, first / 8 + half); });
    } else {
      return Core::template load_along_k<IsLeft>(
          [&](int line, int chunk) { return stage + along_k(first + line, 4 * slab + chunk); });
    }
  }

  /// The same lines, with one whole chunk of each in a lane.
  __device__ __forceinline__ static auto chunks(const pack* stage, int first, int chunk) {
    return run_of<pack, Core::packs>(
        [&](int i) { return load_pack(stage + along_k(first + Core::line_of(i), chunk)); });
  }

 private:
  [[nodiscard]] __device__ bool is_across_k() const { return how_.source == arrangement::across_k; }
  [[nodiscard]] __device__ int lines() const {
    return static_cast<int>(min(operand_.lines - first_line_, std::int64_t{Lines}));
  }

  [[nodiscard]] __device__ const std::byte* source_of(int step, int pass) const {
    return source_ + static_cast<unsigned>(step) * how_.step_stride_bytes + pass * pass_stride_bytes_;
  }

  // Both repeat from one pass of the block's threads to the next.

  __device__ static unsigned along_k(unsigned line, unsigned chunk) {
    const unsigned flip = IsBeside4Bits ? chunk / 8 % 2 + line % 4 * 2 : line % 2 * 4 + line / 2 % 4;
    return line * line_packs + (chunk ^ flip);
  }

  __device__ static unsigned across_k(unsigned depth, unsigned chunk) {
    return depth * depth_packs + (chunk ^ (depth_packs >= 8 ? depth % 8 : depth / 4 % 2));
  }

  /// Each run is a window, and a thread takes the same tap of each of its own.
  __device__ __forceinline__ void copy_windows(pack* stage, std::int64_t first_k) const {
    const window_view& windows = problem_.windows;
    const unsigned run = is_across_k() ? threadIdx.x / depth_packs : threadIdx.x / line_packs;
    const unsigned chunk = is_across_k() ? threadIdx.x % depth_packs : threadIdx.x % line_packs;
    const window_view::tap tap = windows.tap_of((is_across_k() ? first_line_ : first_k) + chunk * how_.type.per_pack());
    const std::int64_t group = operand_.values.offset_of(problem_.batches, batch_);
    std::uint32_t window = (is_across_k() ? first_k : first_line_) + run;
#pragma unroll 1
    for (int pass = 0; pass * Threads + threadIdx.x < packs; ++pass) {
      const auto [exists, offset] = windows.place_of(windows.corner_of(window), tap);
      const std::int64_t bytes = exists ? (group + offset) * (how_.type.bits / 8) : 0;
      start_partial_copy(stage + place_ + pass * Threads, static_cast<const std::byte*>(operand_.values.data) + bytes,
                         exists ? 16 : 0);
      window += is_across_k() ? Threads / depth_packs : Threads / line_packs;
    }
  }

  __device__ __forceinline__ void gather(pack* stage, std::int64_t first_k) const {
    const operand_reader reader(problem_, operand_, problem_.batches, batch_);
    const bool follows_lines = operand_.values.column_stride == 1;
    const int width = how_.type.per_pack();
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < packs; i += Threads) {
      const unsigned line = follows_lines ? i / line_packs : i % Lines;
      const unsigned chunk = follows_lines ? i % line_packs : i / Lines;
      store_pack_for_reuse(stage + along_k(line, chunk),
                           reader.gather(how_.type, first_line_ + line, first_k + chunk * width));
    }
  }

  const product& problem_;
  const product_operand& operand_;
  const staging& how_;
  std::uint32_t batch_;
  std::int64_t first_line_;

  // Of this thread's first pack.
  const std::byte* source_;
  std::int64_t pass_stride_bytes_;
  unsigned place_;
  int packs_from_own_;
};

}  // namespace gantry::detail
