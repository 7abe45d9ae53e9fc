// The checks that the operations on a paged cache share.
#pragma once

#include "kernels/attention/checks.hpp"

namespace gantry::detail {

/// Returns a cache with the axes page, head, position and column.
inline tensor_layout checked_pages(const tensor_checks& require, const char* field, const tensor_layout& cache) {
  using enum data_type;
  require.rank(field, cache, {"pages", "positions in a page", "heads", "head dimension"});
  require.type_of(field, cache.type(), std::array{f32, f16, bf16, f8_e4m3, f8_e5m2, f8_e4m3_fnuz, f8_e5m2_fnuz});
  const dimensions &shape = cache.shape(), &strides = cache.strides();
  if (shape[0] == 0 || shape[1] == 0 || std::max(shape[0], shape[1]) > most_positions)
    require.refuse(field, " has shape ", shape, ", and needs from 1 to 2^29 pages, and as many positions in each");
  return {cache.type(), {shape[0], shape[2], shape[1], shape[3]}, {strides[0], strides[2], strides[1], strides[3]}};
}

/// `cache` is as the caller gave it, and has been checked.
inline page_table checked_page_table(const tensor_checks& require, const tensor_layout& table,
                                     const tensor_layout& cache, std::int64_t sequences) {
  require.rank("page_table", table, {"sequences", "pages"});
  require.indices("page_table", table, {sequences, table.shape()[1]});
  const std::int64_t page_size = cache.shape()[1];
  if (table.shape()[1] > most_positions / page_size)
    require.refuse("page_table lists ", table.shape()[1], " pages of ", page_size,
                   " for each sequence; the limit is 2^29 positions");
  return {table, divisor(page_size), static_cast<int>(cache.shape()[0]),
          static_cast<int>(table.shape()[1] * page_size)};
}

inline void check_cache_scale(const checks& require, const char* field, float scale) {
  if (!std::isnormal(scale) || scale < 0) require.refuse(field, " = ", scale, " must be finite and above 0");
}

}  // namespace gantry::detail
