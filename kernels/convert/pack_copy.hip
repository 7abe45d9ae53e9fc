#include "kernels/convert/pack_copy.hpp"

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int copying_threads = 128, copied_packs = 2;  ///< A thread's.

/// Ragged rows are cut at dst's packs, and so only their ends move element by element.
template <bool IsRagged>
__global__ void __launch_bounds__(copying_threads) copy_packs(const GANTRY_GRID_CONSTANT pack_copy_problem given) {
  const pack_copy_problem& problem = in_place(&given);
  const std::int64_t first = index_along_yz() * copying_threads * copied_packs + threadIdx.x;
  const auto runs = run_of<run_walk<2>::run, copied_packs>(
      [&](int i) { return problem.walk.at(first + i * copying_threads, problem.walk.count(), problem.dst); });
  const auto from = [&](int i) { return static_cast<const std::uint16_t*>(problem.src) + runs[i].starts[1]; };
  const auto to = [&](int i) { return static_cast<std::uint16_t*>(problem.dst) + runs[i].starts[0]; };
  const auto is_whole = [&](int i) { return IsRagged ? runs[i].present == whole_run : runs[i].present != 0; };
  const launch_order order(problem.runs_beside_previous);
  const auto loaded = run_of<pack, copied_packs>([&](int i) {
    if (IsRagged) return load_misaligned_packs<1>(from(i), 0, [&](int) { return is_whole(i); })[0];
    return load_if(is_whole(i), reinterpret_cast<const pack*>(from(i)));
  });
#pragma unroll
  for (int i = 0; i < copied_packs; ++i) {
    if (is_whole(i)) {
      store_pack(to(i), loaded[i]);
    } else if (IsRagged && runs[i].present != 0) {
      store_present(to(i), 1, runs[i].present, load_present(from(i), 1, runs[i].present));
    }
  }
}

pack_copy_launch::pack_copy_launch(const run_walk<2>& walk, bool is_ragged)
    : walk_(walk),
      is_ragged_(is_ragged),
      launch_(blocks_along_yz(divide_up(walk.count(), copying_threads * copied_packs), block(copying_threads)),
              is_ragged ? copy_packs<true> : copy_packs<false>) {}

std::optional<pack_copy_launch> pack_copy_launch::between(const tensor_layout& src, const tensor_layout& dst) {
  constexpr std::int64_t shortest_ragged_bytes = 1024;
  const element_walk<2> merged(src.shape(), {dst, src});
  const auto axes = merged.axes();
  if (axes.empty() || axes[0].strides[0] != 1 || axes[0].strides[1] != 1) return std::nullopt;

  const std::int64_t bytes = bits_of(src.type()) / 8;
  std::vector<std::int64_t> shape{axes[0].extent * bytes / 2};
  std::array<walked_tensor, 2> tensors;
  std::int64_t steps = axes[0].extent;
  for (walked_tensor& each : tensors) each.strides[0] = 1;
  for (const auto& [extent, block_size, strides] : axes.subspan(1)) {
    for (int t = 0; t < 2; ++t) tensors.at(t).strides.at(shape.size()) = strides[t] * bytes / 2, steps |= strides[t];
    shape.push_back(extent);
  }
  const bool is_ragged = steps % 16 * bytes % 16 != 0;
  if (is_ragged && (bytes == 1 || axes[0].extent * bytes < shortest_ragged_bytes)) return std::nullopt;
  return pack_copy_launch({shape, tensors, data_type::f16}, is_ragged);
}

}  // namespace gantry::detail
