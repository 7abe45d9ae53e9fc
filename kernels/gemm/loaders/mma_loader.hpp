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
  std::int64_t run_stride_bytes, step_stride_bytes;
  int whole_steps;  ///< The steps before a ragged end of K.
};

/// Packs lie in the order of their runs. Each group of 8 spans the banks and is swizzled, so that the 8 packs which are
/// read together have no bank conflict either. Beside 4-bit weights, neighbouring lanes read packs that lie 4 apart.
template <class Core, int Threads, int Rows, int Slabs, bool IsBeside4Bits, bool Has4Bits>
class mma_loader {
 public:
  static constexpr int row_packs = 4 * Slabs, packs = Rows * row_packs;

  __device__ mma_loader(const gemm_description& problem, const gemm_operand& operand, const staging& how,
                        std::uint32_t batch, std::int64_t first_row)
      : problem_(problem), operand_(operand), how_(how), batch_(batch), first_row_(first_row) {
    const unsigned run = is_across_k() ? threadIdx.x >> depth_bits() : threadIdx.x / row_packs;
    const unsigned chunk = is_across_k() ? threadIdx.x & (depth_packs() - 1) : threadIdx.x % row_packs;
    const std::int64_t first = operand.values.offset_of(problem.batches, batch) + first_row * operand.values.row_stride;
    source_ = static_cast<const std::byte*>(operand.values.data) + bytes_of(operand.values.type, first) +
              run * how.run_stride_bytes + chunk * 16;
    pass_stride_bytes_ = (is_across_k() ? Threads >> depth_bits() : Threads / row_packs) * how.run_stride_bytes;
    place_ = !is_across_k() ? along_k(run, chunk) : is_wide() ? wide_across_k(run, chunk) : across_k(run, chunk);
    const int own_packs =
        is_across_k() ? ((is_wide() ? 4 : 8) * static_cast<int>(chunk) < rows() ? packs : 0) : rows() * row_packs;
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
    if constexpr (!Has4Bits) {
      if (how_.source == arrangement::scattered) return gather(stage, first_k);
      if (!IsBeside4Bits && problem_.is_windowed(operand_)) return copy_windows(stage, first_k);
    }

    const auto depths = static_cast<int>(min(problem_.k - first_k, std::int64_t{step_depth}));
    const int run_packs = is_across_k() ? depth_packs() : row_packs, runs = is_across_k() ? depths : rows();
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
  template <bool IsLeft, bool IsAcrossK, data_type Type>
  __device__ __forceinline__ static auto slab(const pack* stage, int first, int slab) {
    if constexpr (IsAcrossK && Type == data_type::f32) {
      // This is wide_across_k, written so that a lane's places along K differ by constants.
      const unsigned flip = 4 * wide_across_k(Core::chunk(), 0) % Rows;
      return Core::load_words([&](unsigned row, unsigned depth) {
        const std::uint32_t* const own =
            reinterpret_cast<const std::uint32_t*>(stage) + Core::chunk() * Rows + ((first + row) ^ flip);
        return own[(16 * slab + depth - Core::chunk()) * Rows];
      });
    } else if constexpr (IsAcrossK) {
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
  [[nodiscard]] __device__ bool is_wide() const { return Core::has_tf32 && !IsBeside4Bits && how_.type.has_bits(32); }

  /// The packs of one place along K, in an operand that lies across it.
  [[nodiscard]] __device__ int depth_bits() const { return std::countr_zero(unsigned{Rows / 8}) + (is_wide() ? 1 : 0); }
  [[nodiscard]] __device__ int depth_packs() const { return 1 << depth_bits(); }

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
    return depth * (Rows / 8) + (chunk ^ (Rows >= 64 ? depth % 8 : depth / 4 % 2));
  }

  /// 32-bit elements are read word by word, for 8 rows at 4 places along K.
  __device__ static unsigned wide_across_k(unsigned depth, unsigned chunk) {
    return depth * (Rows / 4) + (chunk ^ (Rows >= 32 ? depth % 4 * 2 : depth & 2));
  }

  /// Each run is a window, and a thread takes the same tap of each of its own.
  __device__ __forceinline__ void copy_windows(pack* stage, std::int64_t first_k) const {
    const im2col_view& windows = problem_.im2col;
    const unsigned run = is_across_k() ? threadIdx.x >> depth_bits() : threadIdx.x / row_packs;
    const unsigned chunk = is_across_k() ? threadIdx.x & (depth_packs() - 1) : threadIdx.x % row_packs;
    const im2col_view::tap tap = windows.tap_of((is_across_k() ? first_row_ : first_k) + chunk * how_.type.per_pack());
    const std::int64_t group = operand_.values.offset_of(problem_.batches, batch_);
    std::uint32_t window = (is_across_k() ? first_k : first_row_) + run;
#pragma unroll 1
    for (int pass = 0; pass * Threads + threadIdx.x < packs; ++pass) {
      const auto [exists, offset] = windows.place_of(windows.corner_of(window), tap);
      const std::int64_t bytes = exists ? (group + offset) * (how_.type.bits / 8) : 0;
      start_partial_copy(stage + place_ + pass * Threads, static_cast<const std::byte*>(operand_.values.data) + bytes,
                         exists ? 16 : 0);
      window += is_across_k() ? Threads >> depth_bits() : Threads / row_packs;
    }
  }

  __device__ __forceinline__ void gather(pack* stage, std::int64_t first_k) const {
    const operand_reader reader(problem_, operand_, problem_.batches, batch_);
    const bool follows_rows = operand_.values.column_stride == 1;
    const int width = how_.type.per_pack();
    const auto row_of = [&](unsigned i) { return follows_rows ? i / row_packs : i % Rows; };
    const auto chunk_of = [&](unsigned i) { return follows_rows ? i % row_packs : i / Rows; };
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < packs; i += Threads) {
      store_pack_for_reuse(stage + along_k(row_of(i), chunk_of(i)),
                           reader.gather(how_.type, first_row_ + row_of(i), first_k + chunk_of(i) * width));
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
