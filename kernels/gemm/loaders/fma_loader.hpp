// Brings the operands of the FMA main loop to shared memory, by way of registers.
#pragma once

#include "kernels/core/access.hpp"
#include "kernels/gemm/heuristics/config.hpp"
#include "kernels/gemm/loaders/operand_reader.hpp"

namespace gantry::detail {

inline constexpr int fma_threads = 256;

/// Reads any operand, one element at a time.
template <class Sum>
class general_source {
 public:
  static constexpr int width = 1, tile = 64;
  using sum = Sum;
  using raw = Sum;

  __device__ general_source(const gemm_description& problem, const gemm_operand& operand, std::uint32_t batch)
      : reader_(problem, operand, problem.batches, batch) {}

  [[nodiscard]] __device__ raw load(std::int64_t row, std::int64_t depth, bool /*is_along_k*/) const {
    if constexpr (std::is_same_v<Sum, float>) {
      return reader_.value(row, depth);
    } else {
      return reader_.integer_less_zero_point(row, depth);
    }
  }

  __device__ static std::array<Sum, 1> widen(raw value) { return {value}; }

 private:
  operand_reader reader_;
};

/// Reads 16 aligned bytes at a time, along K or across it.
template <class Access, int Tile, bool MayHaveWindows = false>
class vectorized_source {
 public:
  static constexpr int width = Access::width, tile = Tile;
  using sum = float;
  using raw = pack;

  __device__ vectorized_source(const gemm_description& problem, const gemm_operand& operand, std::uint32_t batch)
      : problem_(problem), operand_(operand), first_(operand.values.offset_of(problem.batches, batch)) {}

  [[nodiscard]] __device__ raw load(std::int64_t row, std::int64_t depth, bool is_along_k) const {
    const matrix_view& values = operand_.values;
    if (MayHaveWindows && problem_.is_windowed(operand_)) {
      const im2col_view& windows = problem_.im2col;
      const auto [exists, offset] =
          windows.place_of(windows.corner_of(is_along_k ? row : depth), windows.tap_of(is_along_k ? depth : row));
      return exists ? Access(values.type).load(values.data, first_ + offset) : raw{};
    }
    const std::int64_t offset = is_along_k ? row * values.row_stride + depth : depth * values.column_stride + row;
    const std::int64_t run = is_along_k ? problem_.k - depth : operand_.rows - row;
    return load_partial(Access(values.type), values.data, first_ + offset,
                        row < operand_.rows && depth < problem_.k ? run : 0);
  }

  __device__ static auto widen(const raw& packed) { return Access::widen(packed); }

 private:
  const gemm_description& problem_;
  const gemm_operand& operand_;
  std::int64_t first_;
};

/// One operand's share of a step. In its deeper half, groups of 16 rows swap places, which spreads a transposing store
/// over the banks. Padding would do that too, but then only one block would fit in AMD's 64 KiB.
template <class Source>
struct alignas(16) fma_slab {
  typename Source::sum values[fma_depth][Source::tile];

  /// Elements that differ only outside bit 4 of their row keep their distance.
  __device__ auto* at(int depth, int row) { return &values[depth][row ^ depth / 8 * 16]; }
};

/// Moves slabs from global memory to registers, and a step later from registers to shared memory.
template <class Source>
class slab_loader {
 public:
  __device__ slab_loader(const Source& source, std::int64_t first_row, bool is_along_k)
      : source_(source), first_row_(first_row), is_along_k_(is_along_k) {}

  __device__ void fetch(std::int64_t first_k) {
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const position own = position_of(i);
      held_[i] = source_.load(first_row_ + own.row, first_k + own.depth, is_along_k_);
    }
  }

  __device__ void deposit(fma_slab<Source>& slab) const {
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const position own = position_of(i);
      const auto values = Source::widen(held_[i]);
      if (is_along_k_) {
#pragma unroll
        for (int e = 0; e < width; ++e) *slab.at(own.depth + e, own.row) = values[e];
      } else {
#pragma unroll
        for (int e = 0; e < width; ++e) slab.at(own.depth, own.row)[e] = values[e];
      }
    }
  }

 private:
  static constexpr int width = Source::width, tile = Source::tile;
  static constexpr int loads = tile * fma_depth / width / fma_threads;

  struct position {
    int row, depth;
  };

  /// Consecutive threads read consecutive addresses.
  [[nodiscard]] __device__ position position_of(int load) const {
    const int element = (load * fma_threads + static_cast<int>(threadIdx.x)) * width;
    return is_along_k_ ? position{element / fma_depth, element % fma_depth} : position{element % tile, element / tile};
  }

  Source source_;
  std::int64_t first_row_;
  bool is_along_k_;
  typename Source::raw held_[loads] = {};
};

}  // namespace gantry::detail
