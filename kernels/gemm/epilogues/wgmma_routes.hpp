// Which route an output takes through the wgmma epilogue. The planner and the kernel both ask.
#pragma once

#include "kernels/gemm/loaders/tma_limits.hpp"
#include "kernels/gemm/schedulers/persistent.hpp"

namespace gantry::detail::sm90 {

/// The routes through the wgmma epilogue, from the quickest to the slowest.
enum class output_route {
  as_they_are,  ///< TMA stores the 32-bit sums unchanged.
  blended,      ///< It applies alpha and beta, and TMA stores 16 bits.
  transposed,   ///< Each lane stores its sums of tf32 unchanged, in an output whose columns are contiguous.
  fused,        ///< It applies scales, a bias for each column and an activation, and stores 16 bits at any alignment.
  general,
};

inline bool can_map_output(const gemm_description& shape) {
  const matrix_view& output = shape.output;
  return arrangement_of({shape.m(), output}) == arrangement::along_k && bytes_of(output.type, shape.n()) >= 16 &&
         output.row_stride < std::int64_t{1} << 37 && batch_axis(shape.batches, output).fits();
}

inline output_route route_of(const gemm_description& shape) {
  const matrix_view& output = shape.output;
  if (shape.quantization.left.row_sums.exists() || shape.quantization.right.row_sums.exists())
    return output_route::general;
  const bool ignores_output = shape.beta.is_known_to_be(0);
  const bool is_unchanged = output.type == (shape.sums_integers() ? data_type::s32 : data_type::f32) &&
                            shape.is_plain() && shape.alpha.is_known_to_be(1) && ignores_output;
  if (output.column_stride != 1) {
    const bool is_transposed = is_unchanged && output.row_stride == 1 && shape.left.values.type == data_type::f32;
    return is_transposed ? output_route::transposed : output_route::general;
  }
  if (output.type.bits == 16) {
    if (shape.is_plain() && !shape.sums_integers() && can_map_output(shape)) return output_route::blended;
    return ignores_output && shape.fusion.bias.row_stride == 0 && shape.fusion.output_scale == 1
               ? output_route::fused
               : output_route::general;
  }
  return is_unchanged && can_map_output(shape) ? output_route::as_they_are : output_route::general;
}

/// The routes that a kernel has code for. Most of the general kernel's 200 KB is its epilogue. On an H200, a kernel
/// without that is 0.6 us faster at 1024 cubed, and 14% faster on a convolution whose tiles have few steps.
enum class epilogue_kind {
  plain,  ///< TMA stores all the sums, as they are or rounded to the operands' type.
  fused,
  general,
};

inline epilogue_kind epilogue_kind_of(const gemm_description& shape) {
  const output_route route = route_of(shape);
  if (route == output_route::fused) return epilogue_kind::fused;
  const bool is_only_rounded = route == output_route::blended && shape.output.type == shape.left.values.type &&
                               shape.alpha.is_known_to_be(1) && shape.beta.is_known_to_be(0);
  const bool is_all_mapped = shape.has_padded_output || shape.n() % shape.output.type.per_pack() == 0;
  return (route == output_route::as_they_are || is_only_rounded) && is_all_mapped ? epilogue_kind::plain
                                                                                  : epilogue_kind::general;
}

/// The odd tile is for a single round that wider tiles would leave a quarter empty. Only the plain kernels of 16 bits
/// have its code. A convolution's boxes must start at multiples of 64, or they would straddle taps, groups or phases.
inline bool suits_odd_tile(const gemm_description& shape, int multiprocessors) {
  return shape.left.values.type.bits == 16 && !shape.has_windows() && epilogue_kind_of(shape) == epilogue_kind::plain &&
         tile_order::fits(shape, tile_rows, odd_tile_columns) &&
         tile_order(shape, tile_rows, odd_tile_columns).count() <= multiprocessors;
}

}  // namespace gantry::detail::sm90
