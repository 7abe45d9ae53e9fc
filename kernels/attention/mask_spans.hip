// Most masks that programs give as tensors are padding, a triangle or a band. This kernel finds that out, so that the
// others need not read the mask, or even the keys, where it says the same throughout.
#include "kernels/attention/problem.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int spanning_threads = 1024;

/// What is known of part of a row: where its visible keys lie, and where and how many its addends of 0 are.
struct row_span {
  mask_span span;
  int zeros;
};

/// A block takes one span, and its y are that span's rows.
__global__ void __launch_bounds__(spanning_threads) find_mask_spans(const GANTRY_GRID_CONSTANT attention given) {
  const attention& problem = in_place(&given);
  const matrix_view& mask = problem.mask.addends;
  const mask_spans& spans = problem.mask.spans;
  if (index_along_yz() >= spans.count()) return;
  const auto index = static_cast<int>(index_along_yz());
  const int query = min(index % spans.groups * mask_span::rows + static_cast<int>(threadIdx.y), problem.queries - 1);
  const std::int64_t start =
      start_of_row(mask, index / spans.groups / spans.heads, index / spans.groups % spans.heads, query);
  wait_and_allow_next_launch();

  const row_span none{{problem.keys, 0, problem.keys, 0}, 0};
  const auto merge = [](const row_span& a, const row_span& b) {
    return row_span{{min(a.span.first, b.span.first), max(a.span.end, b.span.end),
                     min(a.span.plain_first, b.span.plain_first), max(a.span.plain_end, b.span.plain_end)},
                    a.zeros + b.zeros};
  };
  row_span own = none;
#pragma unroll 2
  for (int key = static_cast<int>(threadIdx.x) * run_size; key < problem.keys;
       key += static_cast<int>(blockDim.x) * run_size) {
    const unsigned present = present_from(key, problem.keys);
    const loaded_run loaded =
        run_place<true>(mask.data, mask.type, start + key * mask.column_stride, mask.column_stride, present).load();
    unsigned visible = 0, zeros = 0;
    if (mask.type.has_bits(8)) {
#pragma unroll
      for (int e = 0; e < run_size; ++e) visible |= loaded[e] != 0 ? 1u << e : 0;
      zeros = visible;
    } else {
      const run_values addends = values_of(mask.type, loaded);
#pragma unroll
      for (int e = 0; e < run_size; ++e) {
        visible |= addends[e] != no_score ? present & 1u << e : 0;
        zeros |= addends[e] == 0 ? present & 1u << e : 0;
      }
    }
    const auto first_of = [&](unsigned bits) {
      return bits != 0 ? key + static_cast<int>(__ffs(bits) - 1u) : problem.keys;
    };
    const auto end_of = [&](unsigned bits) { return bits != 0 ? key + static_cast<int>(32u - __clz(bits)) : 0; };
    const int plain_keys = __popc(zeros);
    own = merge(own, {{first_of(visible), end_of(visible), first_of(zeros), end_of(zeros)}, plain_keys});
  }
  own = reduce_across_team(own, none, merge);

  __shared__ mask_span of_rows[mask_span::rows];
  if (own.zeros != own.span.plain_end - own.span.plain_first) own.span.plain_end = 0;
  if (threadIdx.x == 0) of_rows[threadIdx.y] = own.span;
  block_sync();
  const auto thread = static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
  if (thread >= warp_size()) return;
  static_assert(mask_span::rows <= 2 * 32, "A warp of 32 lanes takes two rows in each.");
  const mask_span of_lane = of_rows[thread % blockDim.y].with(of_rows[(thread + 32) % blockDim.y]);
  const mask_span whole = warp_reduce(of_lane, [](const mask_span& a, const mask_span& b) { return a.with(b); });
  if (thread == 0) spans.data[index] = whole;
}

bound_launch<attention> plan_mask_spans(const attention& shape) {
  const int rows = shape.mask.addends.row_stride != 0 ? mask_span::rows : 1;
  return {blocks_along_yz(shape.mask.spans.count(), block(spanning_threads / rows, rows)), find_mask_spans,
          std::identity()};
}

}  // namespace gantry::detail
