#include "kernels/convert/pack_copy.hpp"

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int copying_threads = 128, copied_packs = 2;  ///< A thread's.

__global__ void __launch_bounds__(copying_threads) copy_packs(const GANTRY_GRID_CONSTANT pack_copy_problem given) {
  const pack_copy_problem& problem = in_place(&given);
  const std::int64_t first = index_along_yz() * copying_threads * copied_packs + threadIdx.x;
  const auto runs = run_of<run_walk<2>::run, copied_packs>(
      [&](int i) { return problem.walk.at(first + i * copying_threads, problem.walk.count(), problem.dst); });
  const launch_order order(problem.runs_beside_previous);
  const auto loaded = run_of<pack, copied_packs>([&](int i) {
    return load_if(runs[i].present != 0, static_cast<const pack*>(problem.src) + (runs[i].starts[1] >> 3));
  });
#pragma unroll
  for (int i = 0; i < copied_packs; ++i) {
    if (runs[i].present != 0) store_pack(static_cast<pack*>(problem.dst) + (runs[i].starts[0] >> 3), loaded[i]);
  }
}

pack_copy_launch::pack_copy_launch(const run_walk<2>& walk)
    : walk_(walk),
      launch_(blocks_along_yz(divide_up(walk.count(), copying_threads * copied_packs), block(copying_threads)),
              copy_packs) {}

std::optional<pack_copy_launch> pack_copy_launch::between(const tensor_layout& src, const tensor_layout& dst) {
  const element_walk<2> merged(src.shape(), {dst, src});
  const int per_pack = element_type(src.type()).per_pack();
  std::vector<std::int64_t> shape;
  std::array<walked_tensor, 2> tensors;
  for (const auto& [extent, block_size, strides] : merged.axes()) {
    const bool is_row = shape.empty();
    if (is_row && extent % per_pack != 0) return std::nullopt;
    for (int t = 0; t < 2; ++t) {
      if (is_row ? strides[t] != 1 : strides[t] % per_pack != 0) return std::nullopt;
      tensors.at(t).strides.at(shape.size()) = is_row ? 1 : strides[t] / per_pack * run_size;
    }
    shape.push_back(is_row ? extent / per_pack * run_size : extent);
  }
  if (shape.empty()) return std::nullopt;
  return pack_copy_launch({shape, tensors, data_type::f16});
}

}  // namespace gantry::detail
