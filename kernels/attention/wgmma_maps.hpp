// The tensor maps through which Hopper's attention kernels reach their heads.
#pragma once

#include "kernels/attention/wgmma_problem.hpp"
#include "kernels/gemm/loaders/tma_limits.hpp"

namespace gantry::detail::sm90 {

inline batch_axis heads_axis(const attention& shape, const matrix_view& view, int heads) {
  return {{2, {static_cast<std::uint32_t>(heads), static_cast<std::uint32_t>(shape.batches)}}, view};
}

inline mapped_heads map_of(const attention& shape, const matrix_view& view, int heads, int rows, int head_dim,
                           int box_rows) {
  const batch_axis axis = heads_axis(shape, view, heads);
  return {make_tensor_map(view.data, 2, head_dim, {rows, view.row_stride}, {axis.extent, axis.stride}, box_rows,
                          map_type(2)),
          static_cast<int>(axis.coordinates.batch_strides[0]), static_cast<int>(axis.coordinates.batch_strides[1])};
}

/// Returns whether TMA's strides reach these tensors, which have the query's heads and the key's.
inline bool can_map(const attention& shape, std::initializer_list<const matrix_view*> of_queries,
                    std::initializer_list<const matrix_view*> of_keys) {
  const auto fits = [&](int heads) {
    return [&shape, heads](const matrix_view* view) {
      return view->row_stride < std::int64_t{1} << 37 && heads_axis(shape, *view, heads).fits();
    };
  };
  return std::ranges::all_of(of_queries, fits(shape.heads)) && std::ranges::all_of(of_keys, fits(shape.key_heads()));
}

}  // namespace gantry::detail::sm90
