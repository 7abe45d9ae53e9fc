// How a warp of the wgmma loop gets its 16 rows out.
#pragma once

#include "kernels/product/wgmma_problem.hpp"

namespace gantry::detail::hopper {

template <class Sum, int MostColumns>
class warp_output : public outgoing_boxes {
 public:
  using tile_sums = accumulator<Sum, MostColumns>;

  /// It reads its parameters now, while the first loads are under way.
  __device__ warp_output(const wgmma_problem& problem, wgmma_storage& shared, int warp)
      : outgoing_boxes(problem.output_map, shared.outgoing[warp]),
        problem_(problem),
        of_rows_(shared.of_rows[warp]),
        type_(problem.common.output.type),
        alpha_(problem.common.alpha.get()),
        beta_(problem.common.beta.get()) {}

  __device__ __forceinline__ void store(tile_sums& sums, block_tile at) {
    at.columns = min(at.columns, problem_.right.lines - at.column);
    if (at.row >= problem_.left.lines || at.columns <= 0) return;
    if (at.column + at.columns > problem_.mapped_columns) return store_by_epilogue(sums, at);

    const auto batch = static_cast<int>(problem_.output_batches.offset_of(problem_.common.batches, at.batch));
    if constexpr (std::is_same_v<Sum, float>) {
      if (problem_.route == output_route::blended) {
        return type_ == data_type::bf16 ? store_blended<bf16>(sums, at, batch) : store_blended<f16>(sums, at, batch);
      }
    }
    if (problem_.route == output_route::fused) return store_fused(sums, at, batch);
#pragma unroll
    for (int piece = 0; piece < pieces; ++piece) {
      if (32 * piece >= at.columns) break;
      stage(sums, piece, free_box());
      send_box({at.column + 32 * piece, at.row, batch});
    }
  }

 private:
  static constexpr int pieces = MostColumns / 32;

  template <class T>
  __device__ __forceinline__ void store_blended(tile_sums& sums, block_tile at, int batch) {
    if (alpha_ != 1) {
#pragma unroll
      for (int i = 0; i < tile_sums::size; ++i) sums.values[i] = alpha_ == 0 ? 0 : alpha_ * sums.values[i];
    }
    if (beta_ != 0) blend<T>(sums, at);

#pragma unroll
    for (int piece = 0; piece < MostColumns / 64; ++piece) {
      if (64 * piece >= at.columns) break;
      send_16_bits<T>([&](int i) { return sums.values[32 * piece + i]; }, {at.column + 64 * piece, at.row, batch});
    }
  }

  template <class T>
  __device__ __forceinline__ void blend(tile_sums& sums, block_tile at) const {
    const product& common = problem_.common;
    const int first_column = at.column + lane() % 4 * 2;
    const int columns = at.column + at.columns - first_column;
    const T* matrix = static_cast<const T*>(common.output.data) + common.output.offset_of(common.batches, at.batch);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = at.row + lane() / 4 + 8 * half, columns_here = row < common.left.lines ? columns : 0;
      const T* old = matrix + row * common.output.row_stride + first_column;
#pragma unroll
      for (int i = 0; i < tile_sums::size / 2; ++i) {
        const int column = i / 2 * 8 + i % 2, index = i / 2 * 4 + 2 * half + i % 2;
        sums.values[index] += beta_ * (column < columns_here ? float(old[column]) : 0.0f);
      }
    }
  }

  /// A lane fetches the terms of one column in 32, and the others get them by a shuffle.
  __device__ __forceinline__ void store_fused(const tile_sums& sums, block_tile at, int batch) {
    const epilogue output(problem_.common, at.batch);
    const auto of_columns = terms_of_columns(output, at);
    const auto of_rows =
        output.terms_of<2>(true, [&](int half) { return std::int64_t{at.row + lane() / 4 + 8 * half}; });
#pragma unroll 1
    for (int piece = 0; 64 * piece < at.columns; ++piece) {
      std::array<Sum, 32> held{};
      std::array<line_terms, 2> own{};
#pragma unroll
      for (int candidate = 0; candidate < pieces / 2; ++candidate) {
        if (candidate != piece) continue;
        held = run_of<Sum, 32>([&](int i) { return sums.values[32 * candidate + i]; });
        own = {of_columns[2 * candidate], of_columns[2 * candidate + 1]};
      }
      auto values = run_of<float, 32>([&](int i) { return alpha_ == 0 ? 0 : as_float(held[i]); });
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const int holder = i / 2 % 4 * 8 + lane() % 4 * 2 + i % 2;
        const float scale = __shfl_sync(~0u, own[i / 8].scale, holder);
        const float bias = __shfl_sync(~0u, own[i / 8].bias, holder);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          float& value = values[i / 2 * 4 + 2 * half + i % 2];
          value = value * of_rows[half].scale * scale + bias;
        }
      }
      values = activated(problem_.common.activation, values);
      const auto value_at = [&](int i) { return values[i]; };
      const box_origin to{at.column + 64 * piece, at.row, batch};
      type_ == data_type::bf16 ? send_16_bits<bf16>(value_at, to) : send_16_bits<f16>(value_at, to);
    }
  }

  __device__ __forceinline__ static std::array<line_terms, pieces> terms_of_columns(const epilogue& output,
                                                                                    block_tile at) {
    return output.terms_of<pieces>(false, [&](int piece) { return std::int64_t{at.column + 32 * piece + lane()}; });
  }

  /// Puts 32 columns of sums in a box, as they are.
  __device__ __forceinline__ static void stage(const tile_sums& sums, int piece, output_box& box) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = lane() / 4 + i % 2 * 8, column = i / 2 * 8 + lane() % 4 * 2, first = 16 * piece + 2 * i;
      store_shared_pair(shared_address(word_in(box, row, column)), sums.values[first], sums.values[first + 1]);
    }
  }

  /// A box turns the sums around, so that a lane has one column of each piece.
  __device__ __forceinline__ void store_by_epilogue(const tile_sums& sums, block_tile at) const {
    const epilogue output(problem_.common, at.batch);
    const auto of_columns = terms_of_columns(output, at);
    if (output.has_row_terms() && lane() < warp_rows) {
      of_rows_[lane()] = output.terms_of<1>(true, [&](int) { return std::int64_t{at.row + lane()}; })[0];
    }

    output_box& box = free_box();
#pragma unroll 1
    for (int piece = 0; 32 * piece < at.columns; ++piece) {
      // Registers cannot be indexed at run time, so each piece has its own stores.
      line_terms of_column{};
#pragma unroll
      for (int candidate = 0; candidate < pieces; ++candidate) {
        if (candidate != piece) continue;
        stage(sums, candidate, box);
        of_column = of_columns[candidate];
      }
      __syncwarp();
      const auto column =
          run_of<Sum, warp_rows>([&](int row) { return std::bit_cast<Sum>(*word_in(box, row, lane())); });
      __syncwarp();
      output.finish(column, at.row, at.column + 32 * piece + lane(), of_column, [&](int row) { return of_rows_[row]; });
    }
    __syncwarp();
  }

  __device__ static std::uint32_t* word_in(output_box& box, int row, int column) {
    return reinterpret_cast<std::uint32_t*>(box.bytes + swizzled(row, column / 4)) + column % 4;
  }

  const wgmma_problem& problem_;
  line_terms (&of_rows_)[warp_rows];
  data_type type_;
  float alpha_, beta_;
};

}  // namespace gantry::detail::hopper
