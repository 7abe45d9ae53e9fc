#include "kernels/dnn/gather/grouping.hpp"

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/scan.hpp"
#include "kernels/core/search.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

/// A block takes a chunk of the items, and has a thread for each digit.
constexpr int digit_bits = 8, digits = 1 << digit_bits, most_chunks = 256;

__device__ __forceinline__ keyed_item item_at(const grouping_problem& problem, int place) {
  if (problem.from != nullptr) return problem.from[place];
  const int key = problem.keys[place];
  return {key >= 0 && key < problem.groups && key != problem.skipped ? key : problem.groups, place};
}

__device__ __forceinline__ int digit_of(const grouping_problem& problem, keyed_item of) {
  return of.key >> problem.shift & (digits - 1);
}

__global__ void __launch_bounds__(digits) count_digits(const GANTRY_GRID_CONSTANT grouping_problem given) {
  const grouping_problem& problem = in_place(&given);
  const int first = static_cast<int>(blockIdx.x) * problem.chunk_items,
            end = min(first + problem.chunk_items, problem.items);
  __shared__ int counts[digits];
  counts[threadIdx.x] = 0;
  block_sync();
  wait_and_allow_next_launch();
  for (int place = first + static_cast<int>(threadIdx.x); place < end; place += digits)
    atomicAdd(&counts[digit_of(problem, item_at(problem, place))], 1);
  block_sync();
  problem.counts[blockIdx.x * digits + threadIdx.x] = counts[threadIdx.x];
}

/// Each thread goes through the chunk in order, and moves the items that have its digit.
__global__ void __launch_bounds__(digits) scatter_by_digit(const GANTRY_GRID_CONSTANT grouping_problem given) {
  const grouping_problem& problem = in_place(&given);
  const int own = static_cast<int>(threadIdx.x), chunk = static_cast<int>(blockIdx.x);
  const int end = min((chunk + 1) * problem.chunk_items, problem.items);
  wait_and_allow_next_launch();
  int all = 0, in_earlier_chunks = 0;
#pragma unroll 8
  for (int each = 0; each < problem.chunks; ++each) {
    const int count = problem.counts[each * digits + own];
    all += count;
    in_earlier_chunks += each < chunk ? count : 0;
  }
  int next = block_scan(all).before + in_earlier_chunks;

  __shared__ keyed_item staged[digits];
  for (int first = chunk * problem.chunk_items; first < end; first += digits) {
    block_sync();
    if (first + own < end) staged[own] = item_at(problem, first + own);
    block_sync();
#pragma unroll 8
    for (int i = 0; i < min(end - first, digits); ++i) {
      if (digit_of(problem, staged[i]) == own) problem.to[next++] = staged[i];
    }
  }
}

/// A thread finds one group's end, and notes one item's place.
__global__ void __launch_bounds__(digits) find_group_ends(const GANTRY_GRID_CONSTANT grouping_problem given) {
  const grouping_problem& problem = in_place(&given);
  const std::int64_t own = index_along_yz() * digits + threadIdx.x;
  wait_and_allow_next_launch();
  if (own < problem.items && problem.places.data != nullptr)
    problem.places[problem.from[own].item] = problem.from[own].key < problem.groups ? static_cast<int>(own) : -1;
  if (own >= problem.groups) return;
  problem.ends.at(own) = last_where(0, problem.items, [&](int end) { return problem.from[end - 1].key <= own; });
}

namespace {

grouping_problem in_chunks(grouping_problem shape) {
  shape.chunk_items = static_cast<int>(round_up(divide_up(std::max(shape.items, 1), most_chunks), digits));
  shape.chunks = static_cast<int>(divide_up(std::max(shape.items, 1), shape.chunk_items));
  return shape;
}

}  // namespace

planned_grouping::planned_grouping(const grouping_problem& shape)
    : shape_(in_chunks(shape)),
      passes_(
          static_cast<int>(divide_up(std::bit_width(static_cast<unsigned>(std::max(shape.groups, 1))), digit_bits))),
      count_(config(grid(shape_.chunks), block(digits)), count_digits),
      scatter_(config(grid(shape_.chunks), block(digits)), scatter_by_digit),
      finish_(blocks_along_yz(divide_up(std::max({shape.items, shape.groups, 1}), digits), block(digits)),
              find_group_ends) {}

const keyed_item* planned_grouping::run(const context& on, void* keys, void* ends, void* places,
                                        std::byte* workspace) const {
  grouping_problem bound = shape_;
  bound.keys.data = keys;
  bound.ends.data = ends;
  bound.places.data = places;
  bound.counts = reinterpret_cast<int*>(workspace);
  auto* const lists = reinterpret_cast<keyed_item*>(bound.counts + bound.chunks * digits);
  const context following = chained(on);
  for (int pass = 0; pass < passes_; ++pass) {
    bound.shift = pass * digit_bits;
    bound.to = lists + std::int64_t{pass % 2} * bound.items;
    count_(pass == 0 ? on : following, bound);
    scatter_(following, bound);
    bound.from = bound.to;
  }
  finish_(following, bound);
  return bound.from;
}

std::size_t planned_grouping::workspace_bytes() const noexcept {
  return sizeof(int) * shape_.chunks * digits + sizeof(keyed_item) * std::min(passes_, 2) * shape_.items;
}

std::vector<launch_report> planned_grouping::launches() const {
  std::vector<launch_report> reports;
  for (int pass = 0; pass < passes_; ++pass) append(reports, reports_of(count_, scatter_));
  append(reports, finish_.launches());
  return reports;
}

}  // namespace gantry::detail
