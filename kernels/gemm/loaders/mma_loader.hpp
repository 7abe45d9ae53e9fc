// Loads one operand's part of a stage for the MMA loop. It knows how the operand lies in shared memory, and so also
// reads it back as slabs.
#pragma once

#include "kernels/arch/sm80/cp_async.hpp"
#include "kernels/gemm/heuristics/mma_tiles.hpp"
#include "kernels/gemm/loaders/operand_reader.hpp"

namespace gantry::detail {

/// In memory, an operand consists of contiguous runs. They are its rows if it lies along K, and otherwise its places
/// along K.
struct staging {
  arrangement source;  ///< A scattered operand is gathered element by element, into rows along K.
  element_type type;   ///< The type in which it is multiplied.
  bool is_turned;      ///< It is scattered only in that its 32-bit elements lie across K.
  std::int64_t run_stride_bytes, step_stride_bytes;
  int whole_steps;  ///< The steps before a ragged end of K.
};

/// Packs lie in the order of their runs. Each group of 8 spans the banks and is swizzled, so that the 8 packs which are
/// read together have no bank conflict either. Beside 4-bit weights, neighbouring lanes read packs that lie 4 apart.
template <class Core, int Threads, int Rows, int Slabs, bool IsBeside4Bits = false>
class mma_loader {
 public:
  static constexpr int row_packs = 4 * Slabs, depth_packs = Rows / 8, packs = Rows * row_packs;

  __device__ mma_loader(const gemm_description& problem, const gemm_operand& operand, const staging& how,
                        std::uint32_t batch, std::int64_t first_row)
      : problem_(problem), operand_(operand), how_(how), batch_(batch), first_row_(first_row) {
    const unsigned run = is_across_k() ? threadIdx.x / depth_packs : threadIdx.x / row_packs;
    const unsigned chunk = is_across_k() ? threadIdx.x % depth_packs : threadIdx.x % row_packs;
    const std::int64_t first = operand.values.offset_of(problem.batches, batch) + first_row * operand.values.row_stride;
    source_ = static_cast<const std::byte*>(operand.values.data) + bytes_of(operand.values.type, first) +
              run * how.run_stride_bytes + chunk * 16;
    pass_stride_bytes_ = (is_across_k() ? Threads / depth_packs : Threads / row_packs) * how.run_stride_bytes;
    place_ = is_across_k() ? across_k(run, chunk) : along_k(run, chunk);
    const int own_packs = is_across_k() ? (8 * static_cast<int>(chunk) < rows() ? packs : 0) : rows() * row_packs;
    packs_from_own_ = own_packs - static_cast<int>(threadIdx.x);
    if (rows() < Rows) allow_unwritten_shared_memory();
  }

  /// The steps below this can be filled by copy().
  [[nodiscard]] __device__ int whole_steps() const { return is_across_k() && rows() % 8 != 0 ? 0 : how_.whole_steps; }

  // Rows that the operand lacks are left as they were, since their sums go nowhere.

  __device__ __forceinline__ void copy(pack* stage, int step, bool is_wanted = true) const {
    const int limit = is_wanted ? packs_from_own_ : 0;
    const auto start_each = [&](auto start) GANTRY_INLINE_LAMBDA {
#pragma unroll
      for (int pass = 0; pass * Threads < packs; ++pass)
        start(pass * Threads < limit, stage + place_ + pass * Threads, source_of(step, pass));
    };
    constexpr bool may_be_large = Rows > 16;
    if (may_be_large && operand_.is_streamed) return start_each([](auto... to) { start_last_copy_if(to...); });
    start_each([](auto... to) { start_copy_if(to...); });
  }

  /// Copies any step, with zeros past the end of K.
  __device__ __forceinline__ void fill(pack* stage, int step) const {
    if (step < whole_steps()) return copy(stage, step);
    const int step_depth = row_packs * how_.type.per_pack();
    const std::int64_t first_k = std::int64_t{step} * step_depth;
    if (Core::has_tf32 && !IsBeside4Bits && how_.is_turned) return turn(stage, first_k);
    if (how_.source == arrangement::scattered) return gather(stage, first_k);
    if (problem_.is_windowed(operand_)) return copy_windows(stage, first_k);

    const auto depths = static_cast<int>(min(problem_.k - first_k, std::int64_t{step_depth}));
    const int run_packs = is_across_k() ? depth_packs : row_packs, runs = is_across_k() ? depths : rows();
    const auto run_bytes = static_cast<int>(bytes_of(how_.type, is_across_k() ? rows() : depths));
    const bool ends_operand = is_across_k() ? first_k + depths == problem_.k : first_row_ + runs == operand_.rows;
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

  /// Reads the rows from `first` to `first + 15`, as that side of the matrix instruction takes them.
  template <bool IsLeft, bool IsAcrossK>
  __device__ __forceinline__ static auto slab(const pack* stage, int first, int slab) {
    if constexpr (IsAcrossK) {
      return Core::template load_across_k<IsLeft>(
          [&](int depth, int half) { return stage + across_k(32 * slab + depth, first / 8 + half); });
    } else {
      return Core::template load_along_k<IsLeft>(
          [&](int row, int chunk) { return stage + along_k(first + row, 4 * slab + chunk); });
    }
  }

  /// Reads the same rows, but so that a lane has one whole chunk of each.
  __device__ __forceinline__ static auto chunks(const pack* stage, int first, int chunk) {
    return run_of<pack, Core::packs>([&](int i) { return load_pack(stage + along_k(first + Core::row_of(i), chunk)); });
  }

 private:
  [[nodiscard]] __device__ bool is_across_k() const { return how_.source == arrangement::across_k; }
  [[nodiscard]] __device__ int rows() const {
    return static_cast<int>(min(operand_.rows - first_row_, std::int64_t{Rows}));
  }

  [[nodiscard]] __device__ const std::byte* source_of(int step, int pass) const {
    return source_ + static_cast<unsigned>(step) * how_.step_stride_bytes + pass * pass_stride_bytes_;
  }

  // Both swizzles repeat from one pass of the block's threads to the next.

  __device__ static unsigned along_k(unsigned row, unsigned chunk) {
    const unsigned flip = IsBeside4Bits ? chunk / 8 % 2 + row % 4 * 2 : row % 2 * 4 + row / 2 % 4;
    return row * row_packs + (chunk ^ flip);
  }

  __device__ static unsigned across_k(unsigned depth, unsigned chunk) {
    return depth * depth_packs + (chunk ^ (depth_packs >= 8 ? depth % 8 : depth / 4 % 2));
  }

  /// Each run is a window, and a thread takes the same tap of each of its own.
  __device__ __forceinline__ void copy_windows(pack* stage, std::int64_t first_k) const {
    const im2col_view& windows = problem_.im2col;
    const unsigned run = is_across_k() ? threadIdx.x / depth_packs : threadIdx.x / row_packs;
    const unsigned chunk = is_across_k() ? threadIdx.x % depth_packs : threadIdx.x % row_packs;
    const im2col_view::tap tap = windows.tap_of((is_across_k() ? first_row_ : first_k) + chunk * how_.type.per_pack());
    const std::int64_t group = operand_.values.offset_of(problem_.batches, batch_);
    std::uint32_t window = (is_across_k() ? first_k : first_row_) + run;
#pragma unroll 1
    for (int pass = 0; pass * Threads + threadIdx.x < packs; ++pass) {
      const auto [exists, offset] = windows.place_of(windows.corner_of(window), tap);
      const std::int64_t bytes = exists ? (group + offset) * (how_.type.bits / 8) : 0;
      start_partial_copy(stage + place_ + pass * Threads, static_cast<const std::byte*>(operand_.values.data) + bytes,
                         exists ? 16 : 0);
      window += is_across_k() ? Threads / depth_packs : Threads / row_packs;
    }
  }

  /// Copies word by word. 32 lanes take 8 rows at 4 places along K, which are whole sectors and all of the banks.
  __device__ __forceinline__ void turn(pack* stage, std::int64_t first_k) const {
    constexpr int tap_rows = Rows < 32 ? Rows : 32;
    const im2col_view& windows = problem_.im2col;
    const auto* const values =
        static_cast<const std::uint32_t*>(operand_.values.data) + operand_.values.offset_of(problem_.batches, batch_);
    const bool is_windowed = problem_.is_windowed(operand_);
    const unsigned own_row = threadIdx.x % 8, word = threadIdx.x / 8 % 4;
#pragma unroll 1
    for (unsigned chunk = threadIdx.x / 32; chunk < row_packs; chunk += Threads / 32) {
      const std::int64_t depth = first_k + 4 * chunk + word;
      const im2col_view::corner corner = is_windowed ? windows.corner_of(depth) : im2col_view::corner{};
#pragma unroll 1
      for (int first = 0; first < rows(); first += tap_rows) {
        const std::int64_t row = first_row_ + first + own_row;
        std::int64_t offset = depth * operand_.values.column_stride + row, left = depth < problem_.k ? operand_.rows - row : 0;
        if (is_windowed) {
          const im2col_view::tap tap = windows.tap_of(row);
          const im2col_view::place found = windows.place_of(corner, tap);
          offset = found.offset;
          left = found.exists ? windows.channels - tap.channel : 0;
        }
#pragma unroll
        for (int i = 0; i < tap_rows; i += 8)
          start_element_copy(&stage[along_k(first + own_row + i, chunk)].words[word], values + (i < left ? offset + i : 0), i < left);
      }
    }
  }

  __device__ __forceinline__ void gather(pack* stage, std::int64_t first_k) const {
    const operand_reader reader(problem_, operand_, problem_.batches, batch_);
    const bool follows_rows = operand_.values.column_stride == 1;
    const int width = how_.type.per_pack();
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < packs; i += Threads) {
      const unsigned row = follows_rows ? i / row_packs : i % Rows;
      const unsigned chunk = follows_rows ? i % row_packs : i / Rows;
      store_pack_for_reuse(stage + along_k(row, chunk),
                           reader.gather(how_.type, first_row_ + row, first_k + chunk * width));
    }
  }

  const gemm_description& problem_;
  const gemm_operand& operand_;
  const staging& how_;
  std::uint32_t batch_;
  std::int64_t first_row_;

  // These describe this thread's first pack.
  const std::byte* source_;
  std::int64_t pass_stride_bytes_;
  unsigned place_;
  int packs_from_own_;
};

}  // namespace gantry::detail
