// How a warp of the wgmma loop gets its 16 rows out. They go through two boxes of its own, so it waits for no other warp.
#pragma once

#include "kernels/product/epilogue.hpp"
#include "kernels/product/wgmma_problem.hpp"

namespace gantry::detail::hopper {

template <class Sum>
class warp_output {
 public:
  using tile_sums = accumulator<Sum, most_tile_columns>;

  __device__ warp_output(const wgmma_problem& problem, output_box (&boxes)[2]) : problem_(problem), boxes_(boxes) {}

  __device__ __forceinline__ void store(tile_sums& sums, block_tile at) {
    const product& common = problem_.common;
    if (at.row >= common.left.lines) return;
    const bool is_mapped = min(at.column + at.columns, static_cast<int>(common.right.lines)) <= problem_.mapped_columns;
    if constexpr (std::is_same_v<Sum, float>) {
      if (is_mapped && common.output.type == data_type::bf16) return store_16_bits<bf16>(sums, at);
      if (is_mapped && common.output.type == data_type::f16) return store_16_bits<f16>(sums, at);
    }
    store_any(sums, at, is_mapped);
  }

  /// Before the block returns.
  __device__ void drain() const {
    if (lane() == 0) wait_for_stores<0>();
  }

 private:
  __device__ static int lane() { return static_cast<int>(threadIdx.x % 32); }

  /// The box that was not the last one sent, once TMA is done with it.
  __device__ __forceinline__ output_box& free_box() const {
    if (lane() == 0) wait_for_stores<1>();
    __syncwarp();
    return boxes_[next_box_];
  }

  __device__ __forceinline__ void send_box(block_tile at, int column) {
    fence_for_store();
    __syncwarp();
    const auto batch = static_cast<int>(problem_.output.batch_coordinates.offset_of(problem_.common.batches, at.batch));
    if (lane() == 0) store_box(problem_.output.map, {column, at.row, batch}, &boxes_[next_box_]);
    next_box_ ^= 1;
  }

  /// alpha and beta alone, in registers, and then 64 columns to a box.
  template <class T>
  __device__ __forceinline__ void store_16_bits(tile_sums& sums, block_tile at) {
    const float alpha = problem_.common.alpha.get(), beta = problem_.common.beta.get();
    if (alpha != 1) {
#pragma unroll
      for (int i = 0; i < tile_sums::size; ++i) sums.values[i] = alpha == 0 ? 0 : alpha * sums.values[i];
    }
    if (beta != 0) blend<T>(sums, at, beta);

#pragma unroll
    for (int piece = 0; piece < most_tile_columns / 64; ++piece) {
      if (64 * piece >= at.columns) break;
      const std::uint32_t box = shared_address(&free_box());
#pragma unroll
      for (int chunk = 0; chunk < 8; chunk += 2) {
        std::uint32_t pairs[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int first = 4 * (8 * piece + chunk) + 2 * i;
          pairs[i] = narrow_pair<T>(sums.values[first], sums.values[first + 1]);
        }
        store_matrices(box + swizzled(lane() % 16, chunk + lane() / 16), pairs);
      }
      send_box(at, at.column + 64 * piece);
    }
  }

  template <class T>
  __device__ __forceinline__ void blend(tile_sums& sums, block_tile at, float beta) const {
    const product& common = problem_.common;
    const int first_column = at.column + lane() % 4 * 2;
    const int columns = min(at.column + at.columns, static_cast<int>(common.right.lines)) - first_column;
    const T* matrix = static_cast<const T*>(common.output.data) + common.output.offset_of(common.batches, at.batch);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = at.row + lane() / 4 + 8 * half, columns_here = row < common.left.lines ? columns : 0;
      const T* old = matrix + row * common.output.row_stride + first_column;
#pragma unroll
      for (int i = 0; i < tile_sums::size / 2; ++i) {
        const int column = i / 2 * 8 + i % 2, index = i / 2 * 4 + 2 * half + i % 2;
        sums.values[index] += beta * (column < columns_here ? float(old[column]) : 0.0f);
      }
    }
  }

  /// The sums go to a box as they are, 32 columns at a time. From there TMA takes them, or else the common epilogue.
  __device__ __forceinline__ void store_any(const tile_sums& sums, block_tile at, bool is_mapped) {
    const int pieces = (min(at.columns, static_cast<int>(problem_.common.right.lines) - at.column) + 31) / 32;
#pragma unroll 1
    for (int piece = 0; piece < pieces; ++piece) {
      output_box& box = free_box();
      // Registers cannot be indexed at run time, so each piece has its own stores.
#pragma unroll
      for (int candidate = 0; candidate < most_tile_columns / 32; ++candidate) {
        if (candidate != piece) continue;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          const int row = lane() / 4 + i % 2 * 8, column = i / 2 * 8 + lane() % 4 * 2, first = 16 * candidate + 2 * i;
          store_shared_pair(shared_address(word_in(box, row, column)), sums.values[first], sums.values[first + 1]);
        }
      }
      if (is_mapped) {
        send_box(at, at.column + 32 * piece);
      } else {
        __syncwarp();
        finish_box(box, {at.batch, at.row, at.column + 32 * piece + lane()});
      }
    }
  }

  __device__ __forceinline__ void finish_box(output_box& box, tile_origin at) const {
    constexpr int run = 8;
    const product& common = problem_.common;
    if (at.column >= common.right.lines) return;
#pragma unroll 1
    for (int row = 0; row < warp_rows && at.row + row < common.left.lines; row += run) {
      const auto sums = run_of<Sum, run>([&](int i) { return std::bit_cast<Sum>(*word_in(box, row + i, lane())); });
      output_run<run>(common, {at.batch, at.row + row, at.column}).finish(sums);
    }
  }

  __device__ static std::uint32_t* word_in(output_box& box, int row, int column) {
    return reinterpret_cast<std::uint32_t*>(box.bytes + swizzled(row, column / 4)) + column % 4;
  }

  const wgmma_problem& problem_;
  output_box (&boxes_)[2];
  int next_box_ = 0;
};

}  // namespace gantry::detail::hopper
