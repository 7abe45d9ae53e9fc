// The epilogue of the wgmma main loop, in which each warp stores its own 16 rows.
#pragma once

#include "kernels/arch/sm90/tma_im2col.hpp"
#include "kernels/gemm/wgmma_problem.hpp"

namespace gantry::detail::sm90 {

template <data_type Inputs, int MostColumns, epilogue_kind Kind>
class wgmma_epilogue : public tma_store_buffer {
  using sum_type = std::conditional_t<is_integer(Inputs), integer_sum, float>;

 public:
  using tile_sums = accumulator<sum_type, MostColumns>;

  static constexpr bool takes_odd_tile =
      Kind == epilogue_kind::plain && bits_of(Inputs) == 16 && MostColumns > odd_tile_columns;

  static constexpr bool may_keep_sums(int columns) {
    return Kind != epilogue_kind::fused && can_keep_sums(Inputs, columns);
  }

  /// It reads its parameters now, while the first loads are under way.
  __device__ wgmma_epilogue(const wgmma_problem& problem, wgmma_storage& shared, int warp)
      : tma_store_buffer(problem.maps[output_side], shared.outgoing[warp]),
        problem_(problem),
        of_rows_(shared.of_rows[warp]),
        type_(problem.common.output.type),
        alpha_(problem.common.alpha.get()),
        beta_(problem.common.beta.get()) {}

  /// With `may_keep`, a plain 16-bit GEMM only rounds its sums here, and leaves the stores to send_kept().
  __device__ __forceinline__ void store(tile_sums& sums, block_tile at, bool may_keep) {
    kept_columns_ = 0;
    const bool is_odd = takes_odd_tile && at.columns == odd_tile_columns;
    at.columns = min(at.columns, problem_.right().rows - at.column);
    if (at.row >= problem_.left().rows || at.columns <= 0) return;
    const int batch = problem_.coordinate_of(output_side, at.batch);
    const bool is_mapped = at.column + at.columns <= problem_.mapped_columns;

    if constexpr (Kind == epilogue_kind::plain && bits_of(Inputs) == 16) {
      if (problem_.route == output_route::blended) [[likely]]
        return store_rounded<std::conditional_t<Inputs == data_type::bf16, bf16, f16>>(sums, at, batch, may_keep,
                                                                                       is_odd);
    } else if constexpr (Kind == epilogue_kind::general && !is_integer(Inputs)) {
      // After each jump, a small GEMM waits about 200 clocks for its code. So the usual case takes few jumps.
      if (is_mapped && problem_.route == output_route::blended) [[likely]] {
        if (alpha_ != 1 || beta_ != 0) [[unlikely]]
          blend(sums, at);
        return type_ == data_type::bf16 ? store_rounded<bf16>(sums, at, batch, may_keep)
                                        : store_rounded<f16>(sums, at, batch, may_keep);
      }
    }
    if constexpr (Kind == epilogue_kind::plain) {
      store_as_they_are(sums, at, batch);
    } else if (Kind == epilogue_kind::fused || problem_.route == output_route::fused) {
      store_fused(sums, at, batch);
    } else if (Inputs == data_type::f32 && problem_.route == output_route::transposed) {
      store_transposed(sums, at);
    } else {
      is_mapped ? store_as_they_are(sums, at, batch) : store_by_epilogue(sums, at);
    }
    free_registers();
  }

  __device__ __forceinline__ void store_nothing() {
    kept_columns_ = 0;
    free_registers();
  }

  /// Stores the sums as they are, in the rows before the tile's end_row.
  __device__ __forceinline__ void store_to_end_row(const tile_sums& sums, block_tile at) {
    store_nothing();
    const matrix_view& output = problem_.common.output;
    const int rows = at.end_row - at.row, columns = rows > 0 ? min(at.columns, problem_.right().rows - at.column) : 0;
#pragma unroll 1
    for (int piece = 0; 32 * piece < columns; ++piece) {
      output_box& box = free_box();
      stage_piece(sums, piece, box);
      const std::int64_t first = at.row * output.row_stride + (at.column + 32 * piece + lane()) * output.column_stride;
#pragma unroll 4
      for (int row = 0; row < rows && 32 * piece + lane() < columns; ++row)
        scalar_access{type_}.store_element(output.data, first + row * output.row_stride,
                                           std::bit_cast<float>(*word_in(box, row, lane())));
      __syncwarp();
    }
  }

  /// Stores one piece of the kept sums. The main loop calls it in each of the next tile's first steps.
  __device__ __forceinline__ void send_kept(int step) {
    if (step >= rounded_pieces || 64 * step >= kept_columns_) return;
    output_box& box = free_box();
#pragma unroll
    for (int piece = 0; piece < rounded_pieces; ++piece) {
      if (piece == step) stage(kept_[piece], box);
    }
    send_box({kept_to_.element + 64 * step, kept_to_.row, kept_to_.batch});
  }

 private:
  static constexpr int pieces = MostColumns / 32, rounded_pieces = MostColumns / 64;  // Each piece fills one box.

  /// It hides the buffer's own, which knows only matrices.
  __device__ __forceinline__ void send_box(box_origin to) {
    send_box_by([&](const CUtensorMap& map, const output_box* box) {
      if (!problem_.stores_pixels) [[likely]]
        return tma_store(map, to, box);
      const pixel_rows& pixels = problem_.common.output_pixels;
      const std::uint32_t row = to.row / pixels.by_width;
      const point pixel{0, static_cast<int>(row % pixels.by_height), static_cast<int>(to.row % pixels.by_width)};
      tma_store_im2col(
          map, {to.batch * problem_.batch_channels + to.element, pixel, static_cast<int>(row / pixels.by_height)}, box);
    });
  }

  /// The kept sums have been sent by now. Clearing them shows the compiler that the code before this may use their
  /// registers.
  __device__ __forceinline__ void free_registers() { kept_ = {}; }

  __device__ __forceinline__ void store_as_they_are(const tile_sums& sums, block_tile at, int batch) {
#pragma unroll
    for (int piece = 0; piece < pieces; ++piece) {
      if (32 * piece >= at.columns) break;
      stage_32_bits(sums, piece, free_box());
      send_box({at.column + 32 * piece, at.row, batch});
    }
  }

  /// The sums pass through a box, so that each half of the warp stores a whole column of it.
  __device__ __forceinline__ void store_transposed(const tile_sums& sums, block_tile at) const {
    const matrix_view& output = problem_.common.output;
    const int row = lane() % warp_rows, first_column = lane() / warp_rows;
    const int columns = at.row + row < problem_.left().rows ? at.columns - first_column : 0;
    auto* to = static_cast<std::uint32_t*>(output.data) + output.first_of(problem_.common.batches, at.batch) + at.row +
               row + (at.column + first_column) * output.column_stride;
    output_box& box = free_box();
#pragma unroll 1
    for (int piece = 0; 32 * piece < at.columns; ++piece) {
      stage_piece(sums, piece, box);
      const auto words = run_of<std::uint32_t, 16>([&](int i) { return *word_in(box, row, 2 * i + first_column); });
      __syncwarp();
#pragma unroll
      for (int i = 0; i < 16; ++i, to += 2 * output.column_stride) store_if(32 * piece + 2 * i < columns, to, words[i]);
    }
  }

  template <class T>
  __device__ __forceinline__ void store_rounded(const tile_sums& sums, block_tile at, int batch, bool may_keep,
                                                bool is_odd = false) {
    const auto piece_at = [&](int piece) GANTRY_INLINE_LAMBDA {
      return rounded<T>([&](int i) { return sums.values[32 * piece + i]; });
    };
    if (may_keep) {
      kept_ = run_of<rounded_piece, rounded_pieces>(piece_at);
      kept_to_ = {at.column, at.row, batch};
      kept_columns_ = at.columns;
      return;
    }
#pragma unroll
    for (int piece = 0; piece < rounded_pieces; ++piece) {
      if (64 * piece >= at.columns) break;
      if constexpr (takes_odd_tile) {
        if (piece == odd_tile_columns / 64 && is_odd) {  // Its last box overlaps the one before, and not the next tile.
          constexpr int first = odd_tile_columns - 64;
          stage(rounded<T>([&](int i) { return sums.values[first / 2 + i]; }), free_box());
          return send_box({at.column + first, at.row, batch});
        }
      }
      const rounded_piece ready = piece_at(piece);
      stage(ready, free_box());
      send_box({at.column + 64 * piece, at.row, batch});
    }
  }

  __device__ __forceinline__ void blend(tile_sums& sums, block_tile at) {
#pragma unroll
    for (int i = 0; i < tile_sums::size; ++i) sums.values[i] = alpha_ == 0 ? 0 : alpha_ * sums.values[i];
    if (beta_ != 0) add_old(sums, at);
    free_registers();
  }

  /// The tile is mapped, so its columns come in aligned pairs.
  __device__ __forceinline__ void add_old(tile_sums& sums, block_tile at) const {
    constexpr int at_once = 16;
    const gemm_description& common = problem_.common;
    const int row = at.row + lane() / 4, first_column = lane() % 4 * 2;
    const std::int64_t row_pairs = common.output.row_stride / 2;
    const auto* const old = static_cast<const std::uint32_t*>(common.output.data) + row * row_pairs +
                            (common.output.offset_of(common.batches, at.batch) + at.column + first_column) / 2;
    const auto columns =
        run_of<int, 2>([&](int half) { return row + 8 * half < common.m() ? at.columns - first_column : 0; });
#pragma unroll
    for (int first = 0; first < tile_sums::size / 2; first += at_once) {
      const auto pairs = run_of<std::uint32_t, at_once>([&](int i) {
        const int column = (first + i) / 2 * 8;
        return load_if(column < columns[i % 2], old + i % 2 * 8 * row_pairs + column / 2);
      });
      const auto codes = run_of<std::uint32_t, 2 * at_once>([&](int i) { return pairs[i / 2] >> i % 2 * 16; });
      const auto values =
          type_ == data_type::bf16 ? widen_each<data_type::bf16>(codes) : widen_each<data_type::f16>(codes);
#pragma unroll
      for (int i = 0; i < 2 * at_once; ++i) sums.values[2 * first + i] += beta_ * values[i];
    }
  }

  /// A lane fetches the terms of one column in 32, and the others get them through the box that is to be filled next.
  __device__ __forceinline__ void store_fused(const tile_sums& sums, block_tile at, int batch) {
    const epilogue output(problem_.common, at.batch);
    const auto of_columns = terms_of_columns(output, at);
    const auto of_rows =
        output.terms_of<2>(true, [&](int half) { return std::int64_t{at.row + lane() / 4 + 8 * half}; });
#pragma unroll 1
    for (int piece = 0; 64 * piece < at.columns; ++piece) {
      std::array<float, 32> values{};
      std::array<epilogue_terms, 2> own{};
#pragma unroll
      for (int candidate = 0; candidate < rounded_pieces; ++candidate) {
        if (candidate != piece) continue;
        values = run_of<float, 32>(
            [&](int i) { return scaled_sum(sums.values[32 * candidate + i], of_rows[i / 2 % 2].scale); });
        own = {of_columns[2 * candidate], of_columns[2 * candidate + 1]};
      }
      if (alpha_ == 0) values = {};  // This discards even a NaN.

      output_box& box = free_box();
      if (!problem_.common.is_plain() || alpha_ != 1) {
#pragma unroll
        for (int half = 0; half < 2; ++half)
          store_shared_pair(shared_address(&box) + 8 * (32 * half + lane()), own[half].scale, own[half].bias);
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 32; i += 4) {
          const auto of_pair = std::bit_cast<std::array<float, 4>>(load_pack(box.bytes + 16 * (i + lane() % 4)));
#pragma unroll
          for (int e = 0; e < 4; ++e) values[i + e] = values[i + e] * of_pair[e % 2 * 2] + of_pair[e % 2 * 2 + 1];
        }
        __syncwarp();
        values = activated(problem_.common.fusion.activation, values);
      }

      const auto value_at = [&](int i) { return values[i]; };
      stage(type_ == data_type::bf16 ? rounded<bf16>(value_at) : rounded<f16>(value_at), box);
      const int column = at.column + 64 * piece;
      min(column + 64, problem_.right().rows) <= problem_.mapped_columns ? send_box({column, at.row, batch})
                                                                         : copy_16_bits(box, at, column);
    }
  }

  /// Stores a box that TMA cannot. Neighbouring lanes take neighbouring columns, or aligned pairs of them, which
  /// coalesces at any alignment.
  __device__ __forceinline__ void copy_16_bits(const output_box& box, block_tile at, int first_column) const {
    const matrix_view& output = problem_.common.output;
    const int columns = problem_.right().rows - first_column;
    auto* const first = static_cast<std::uint16_t*>(output.data) + output.first_of(problem_.common.batches, at.batch) +
                        at.row * output.row_stride + first_column;
    const auto copy_as = [&]<class Code>(Code, int column) GANTRY_INLINE_LAMBDA {
      const auto codes = run_of<Code, warp_rows>([&](int row) {
        return *reinterpret_cast<const Code*>(box.bytes + swizzled(row, column / 8) + column % 8 * 2);
      });
      const int rows = column < columns ? problem_.left().rows - at.row : 0;
      std::uint16_t* to = first + column;
#pragma unroll
      for (int row = 0; row < warp_rows; ++row, to += output.row_stride)
        store_if(row < rows, reinterpret_cast<Code*>(to), codes[row]);
    };
    __syncwarp();
    if ((reinterpret_cast<std::uintptr_t>(first) / 2 | output.row_stride | columns) % 2 == 0)
      return copy_as(std::uint32_t{}, 2 * lane());
#pragma unroll 1
    for (int column = lane(); column < 64; column += 32) copy_as(std::uint16_t{}, column);
  }

  /// Each route fetches its own. If they shared the code, the terms that only the general one needs would spill.
  __device__ __forceinline__ static std::array<epilogue_terms, pieces> terms_of_columns(const epilogue& output,
                                                                                        block_tile at) {
    return output.terms_of<pieces>(false, [&](int piece) { return std::int64_t{at.column + 32 * piece + lane()}; });
  }

  /// Puts 32 columns of sums in a box, as they are.
  __device__ __forceinline__ static void stage_32_bits(const tile_sums& sums, int piece, output_box& box) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = lane() / 4 + i % 2 * 8, column = i / 2 * 8 + lane() % 4 * 2, first = 16 * piece + 2 * i;
      store_shared_pair(shared_address(word_in(box, row, column)), sums.values[first], sums.values[first + 1]);
    }
  }

  /// Does that for a piece that is known only at run time, and shows the box to the whole warp.
  __device__ __forceinline__ static void stage_piece(const tile_sums& sums, int piece, output_box& box) {
#pragma unroll
    for (int candidate = 0; candidate < pieces; ++candidate) {
      if (candidate == piece) stage_32_bits(sums, candidate, box);
    }
    __syncwarp();
  }

  /// Takes the general epilogue. The sums are transposed through a box, so that a lane has one column of each piece.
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
      epilogue_terms of_column{};
#pragma unroll
      for (int candidate = 0; candidate < pieces; ++candidate) {
        if (candidate != piece) continue;
        stage_32_bits(sums, candidate, box);
        of_column = of_columns[candidate];
      }
      __syncwarp();
      const auto column =
          run_of<sum_type, warp_rows>([&](int row) { return std::bit_cast<sum_type>(*word_in(box, row, lane())); });
      __syncwarp();
      output.finish(column, at.row, at.column + 32 * piece + lane(), of_column, [&](int row) { return of_rows_[row]; });
    }
    __syncwarp();
  }

  __device__ static std::uint32_t* word_in(output_box& box, int row, int column) {
    return reinterpret_cast<std::uint32_t*>(box.bytes + swizzled(row, column / 4)) + column % 4;
  }

  const wgmma_problem& problem_;
  epilogue_terms (&of_rows_)[warp_rows];
  data_type type_;
  float alpha_, beta_;

  std::array<rounded_piece, rounded_pieces> kept_{};
  box_origin kept_to_{};
  int kept_columns_ = 0;
};

}  // namespace gantry::detail::sm90
