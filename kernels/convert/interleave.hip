#include "kernels/convert/interleave.hpp"

#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/element_walk.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int interleaving_threads = 256, interleaved_rows = 16;  ///< A thread's.

/// A block is a few rows of dst, so a thread stays in one column of one input.
template <class Element>
__global__ void __launch_bounds__(interleaving_threads)
    interleave_rows(const GANTRY_GRID_CONSTANT interleave_problem given) {
  const interleave_problem& problem = in_place(&given);
  const int column = static_cast<int>(threadIdx.x);
  int own = 0;
  while (own + 1 < problem.input_count && problem.inputs[own + 1].first_column <= column) ++own;
  const interleave_problem::input& input = problem.inputs[own];

  const std::int64_t step = blockDim.y, first = index_along_yz() * step * interleaved_rows + threadIdx.y;
  const auto exists = [&, rows = problem.rows - first](int i) { return i * step < rows; };
  const Element* const src = static_cast<const Element*>(input.rows) + first * input.stride +
                             (column - input.first_column) * input.column_stride;
  Element* const dst = static_cast<Element*>(problem.dst) + first * problem.stride + column;
  wait_and_allow_next_launch();
  const auto loaded =
      run_of<Element, interleaved_rows>([&](int i) { return exists(i) ? src[i * step * input.stride] : Element{}; });
#pragma unroll
  for (int i = 0; i < interleaved_rows; ++i) {
    if (exists(i)) dst[i * step * problem.stride] = loaded[i];
  }
}

interleave_launch::interleave_launch(const interleave_problem& problem, int bits)
    : problem_(problem),
      launch_(blocks_along_yz(divide_up(problem.rows, interleaving_threads / problem.width * interleaved_rows),
                              block(problem.width, interleaving_threads / problem.width)),
              bits == 8    ? interleave_rows<std::uint8_t>
              : bits == 16 ? interleave_rows<std::uint16_t>
                           : interleave_rows<std::uint32_t>) {}

std::optional<interleave_launch> interleave_launch::plan(std::span<const tensor_layout> srcs, const tensor_layout& dst,
                                                         int axis) {
  constexpr int most_strided_columns = 24;  // Each costs a warp's load one more line of the cache.
  const int bits = bits_of(dst.type());
  const std::int64_t inner = dst.strides()[axis], width = inner * dst.shape()[axis];
  if (bits > 32 || srcs.size() > interleave_problem::most_inputs || inner < 1 || width < 2 ||
      width > interleaving_threads / 2 || dst.element_count() <= width)
    return std::nullopt;

  interleave_problem problem{.input_count = static_cast<int>(srcs.size())};
  bool has_partial_packs = false;
  for (std::size_t i = 0; i < srcs.size(); ++i) {
    const std::int64_t columns = inner * srcs[i].shape()[axis];
    problem.inputs.at(i).first_column = problem.width;
    problem.width += static_cast<int>(columns);
    has_partial_packs |= columns * bits % 128 != 0;
    if (columns == 0) continue;

    const element_walk<2> merged(srcs[i].shape(), {tensor_layout(dst.type(), srcs[i].shape(), dst.strides()), srcs[i]});
    const auto axes = merged.axes();
    const bool has_rows = columns == 1 ? axes.size() == 1
                                       : axes.size() == 2 && axes[0].extent == columns && axes[0].strides[0] == 1 &&
                                             (axes[0].strides[1] == 1 || width <= most_strided_columns);
    if (!has_rows || axes.back().strides[0] < width) return std::nullopt;
    problem.rows = axes.back().extent;
    problem.stride = axes.back().strides[0];
    problem.inputs.at(i).column_stride = axes[0].strides[1];
    problem.inputs.at(i).stride = axes.back().strides[1];
  }
  return has_partial_packs ? std::optional(interleave_launch(problem, bits)) : std::nullopt;
}

void interleave_launch::run(const context& on, const dnn::concat_op::addresses& at) const {
  interleave_problem problem = problem_;
  problem.dst = at.dst;
  const std::span<const input_pointer> srcs = at.srcs;
  for (std::size_t i = 0; i < srcs.size(); ++i) problem.inputs.at(i).rows = srcs[i].address;
  launch_(on, problem);
}

}  // namespace gantry::detail
