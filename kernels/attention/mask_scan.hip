#include "kernels/attention/mask_scan.hpp"

#include "kernels/arch/common/residency.hpp"
#include "kernels/attention/exact_rows.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {
namespace scanning {

/// A block takes `runs` neighbouring runs of keys at a time, and a thread takes `own_rows` of one run's rows.
constexpr int runs = 32, own_rows = 4, sharers = mask_span::rows / own_rows, threads = runs * sharers;

/// What is known of some keys: where those lie that any row sees, and where and how many those are that are 0 in all.
struct partial_span {
  int first, end, plain_first, plain_end, plain_keys;

  [[nodiscard]] __device__ partial_span with(const partial_span& other) const {
    return {min(first, other.first), max(end, other.end), min(plain_first, other.plain_first),
            max(plain_end, other.plain_end), plain_keys + other.plain_keys};
  }
};

/// Each has a bit for each key of a run.
struct run_findings {
  unsigned visible, nonzero;
};

__device__ __forceinline__ run_findings scan_rows(const scanned_mask& problem, const query_place& first, int key) {
  const matrix_view &mask = problem.addends, &copy = problem.copy;
  const int rows = key < problem.keys ? problem.queries - first.position : 0;
  const run_place<true> from(mask.data, mask.type, start_of_row(mask, first) + key * mask.column_stride,
                             mask.column_stride, present_from(key, problem.keys));
  const auto loaded = run_of<loaded_run, own_rows>(
      [&](int row) { return from.moved(row * mask.row_stride, row < rows ? whole_run : 0).load(); });

  run_findings found{};
#pragma unroll
  for (int row = 0; row < own_rows; ++row) {
    if (row >= rows) break;
    if (copy.exists())
      run_place<true>(copy.data, mask.type, start_of_row(copy, first) + row * copy.row_stride + key, 1, whole_run)
          .store(loaded[row]);
    const run_values addends =
        mask.type.has_bits(8) ? addends_of_truths(loaded[row]) : values_of(mask.type, loaded[row]);
#pragma unroll
    for (int e = 0; e < run_size; ++e) {
      found.visible |= addends[e] != no_score ? 1u << e : 0;
      found.nonzero |= addends[e] != 0 ? 1u << e : 0;
    }
  }
  return found;
}

/// A cluster takes one span.
__global__ void __launch_bounds__(threads, resident_bound(2, threads))
    scan_mask(const GANTRY_GRID_CONSTANT scanned_mask given) {
  const scanned_mask& problem = in_place(&given);
  const mask_spans& spans = problem.spans;
  if (index_along_yz() >= spans.count()) return;
  const partial_span none{problem.keys, 0, problem.keys, 0, 0};
  const team_reduction<partial_span> across_team(none);
  const auto index = static_cast<int>(index_along_yz()), run = static_cast<int>(threadIdx.x % runs),
             sharer = static_cast<int>(threadIdx.x / runs);
  const query_place first{index / spans.groups / spans.heads, index / spans.groups % spans.heads,
                          index % spans.groups * mask_span::rows + sharer * own_rows};
  wait_and_allow_next_launch();

  __shared__ run_findings of_sharers[sharers][runs];
  partial_span own = none;
#pragma unroll 1
  for (int first_key = static_cast<int>(blockIdx.x) * runs * run_size; first_key < problem.keys;
       first_key += static_cast<int>(gridDim.x) * runs * run_size) {
    const int key = first_key + run * run_size;
    const run_findings found = scan_rows(problem, first, key);
    of_sharers[sharer][run] = found;
    block_sync();
    run_findings all{};
#pragma unroll 4
    for (int i = 0; i < sharers && sharer == 0; ++i)
      all = {all.visible | of_sharers[i][run].visible, all.nonzero | of_sharers[i][run].nonzero};
    block_sync();

    const unsigned present = sharer == 0 ? present_from(key, problem.keys) : 0;
    const unsigned visible = all.visible & present, plain = ~all.nonzero & present;
    const auto first_of = [&](unsigned bits) {
      return bits != 0 ? key + static_cast<int>(__ffs(bits) - 1u) : problem.keys;
    };
    const auto end_of = [&](unsigned bits) { return bits != 0 ? key + static_cast<int>(32u - __clz(bits)) : 0; };
    const int plain_keys = __popc(plain);
    own = own.with({first_of(visible), end_of(visible), first_of(plain), end_of(plain), plain_keys});
  }

  const partial_span whole = across_team(own, [](const partial_span& part) {
    return warp_reduce(part, [](const partial_span& a, const partial_span& b) { return a.with(b); });
  });
  const bool is_unbroken = whole.plain_keys == whole.plain_end - whole.plain_first;
  if (threadIdx.x == 0 && blockIdx.x == 0)
    spans.data[index] = {whole.first, whole.end, whole.plain_first, is_unbroken ? whole.plain_end : 0};
}

config launch_for(const scanned_mask& shape) {
  const std::int64_t pieces = std::max<std::int64_t>(divide_up(shape.keys, runs * run_size), 1);
  const std::int64_t rounds = divide_up(pieces, most_splits(capabilities()));
  return clusters_along_yz(shape.spans.count(), static_cast<int>(divide_up(pieces, rounds))).with(block(threads));
}

}  // namespace scanning

mask_scan::mask_scan(const scanned_mask& shape)
    : shape_(shape), launch_(scanning::launch_for(shape), scanning::scan_mask) {}

std::optional<mask_scan> mask_scan::of(planner& plan, const attention& shape, std::size_t other_bytes) {
  const matrix_view& mask = shape.mask.addends;
  if (!mask.exists()) return std::nullopt;
  const bool wants_copy = shape.can_stage_addends() && !shape.has_runs_of_addends();

  // On an H100, the scan takes about as long as a block does for 256 keys. A matrix of floats is often a bias, which
  // hides nothing, so with little work it is not worth the risk.
  const std::int64_t tiles = std::int64_t{shape.batches} * shape.heads * divide_up(shape.queries, 128);
  const bool is_short = divide_up(tiles, capabilities().multiprocessors) * shape.keys < 1024;
  if (is_short && mask.row_stride != 0 && !mask.type.has_bits(8) && !wants_copy) return std::nullopt;

  const int batches = mask.batch_strides[1] != 0 ? shape.batches : 1,
            heads = mask.batch_strides[0] != 0 ? shape.heads : 1, queries = mask.row_stride != 0 ? shape.queries : 1;
  mask_scan scan({queries,
                  shape.keys,
                  mask,
                  {},
                  {nullptr, batches, heads, static_cast<int>(divide_up(queries, mask_span::rows))}});
  const auto fits = [&](std::size_t bytes, const char* otherwise) {
    const std::size_t needed = other_bytes + scan.spans_bytes() + bytes;
    if (needed > plan.options.workspace_limit)
      plan.rule_out(otherwise, "; raise workspace_limit to ", needed, " bytes");
    return needed <= plan.options.workspace_limit;
  };
  if (!fits(0, "all of the mask is read for every head")) return std::nullopt;

  const std::int64_t pitch = round_up(shape.keys, run_size), of_head = queries * pitch;
  const std::size_t copy_bytes = bytes_of(mask.type, of_head * heads * batches);
  if (wants_copy && fits(copy_bytes, "the mask's rows are not whole runs of 8, and are read element by element")) {
    scan.copy_bytes_ = copy_bytes;
    scan.shape_.copy = {
        nullptr, mask.type, queries > 1 ? pitch : 0, 1, {heads > 1 ? of_head : 0, batches > 1 ? heads * of_head : 0}};
  }
  return scan;
}

void mask_scan::run(const context& on, attention_mask& bound, std::byte* workspace) const {
  scanned_mask problem = shape_;
  problem.addends.data = bound.addends.data;
  problem.spans.data = reinterpret_cast<mask_span*>(workspace);
  if (problem.copy.exists()) {
    problem.copy.data = workspace + spans_bytes();
    bound.addends = problem.copy;
    bound.has_whole_runs = true;
  }
  bound.spans = problem.spans;
  launch_(on, problem);
}

}  // namespace gantry::detail
