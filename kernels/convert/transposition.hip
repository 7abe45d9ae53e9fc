#include "kernels/convert/transposition.hpp"

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/checks.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int transposing_threads = 256;

/// Runs of 256 bytes keep DRAM's pages busy, and a tile still fits beside five others.
constexpr int tile_side(int element_bytes) { return std::min(256 / element_bytes, 128); }

/// A block reads a tile's rows, and writes its columns. `Width` elements move together in global memory.
template <class Code, int Width>
__global__ void __launch_bounds__(transposing_threads)
    transpose_tiles(const GANTRY_GRID_CONSTANT transposition_launch::problem problem) {
  constexpr int side = tile_side(sizeof(Code)), runs_across = side / Width,
                rows_at_once = transposing_threads / runs_across;
  constexpr int passes = side / rows_at_once, at_once = std::min(passes, 8);
  using run = std::array<Code, Width>;
  const std::int64_t tile = index_along_yz(), tile_row = tile / problem.tiles_across,
                     batch = tile_row / problem.tiles_down;
  if (tile >= problem.tiles) return;
  const std::int64_t top = (tile_row - batch * problem.tiles_down) * side,
                     left = (tile - tile_row * problem.tiles_across) * side;
  const int rows = static_cast<int>(min(problem.rows - top, std::int64_t{side}));
  const int columns = static_cast<int>(min(problem.columns - left, std::int64_t{side}));
  const int along = static_cast<int>(threadIdx.x % runs_across) * Width,
            own_row = static_cast<int>(threadIdx.x / runs_across);
  const auto [in_dst, in_src] = problem.batches.offsets(batch);
  const Code* src = static_cast<const Code*>(problem.src) + in_src + top * problem.src_row_stride + left + along;
  Code* dst = static_cast<Code*>(problem.dst) + in_dst + left * problem.dst_column_stride + top + along;
  wait_and_allow_next_launch();

  // The tile is swizzled: a row's runs are permuted by its position among a column's runs, so that reading a column has
  // no bank conflict.
  __shared__ struct alignas(sizeof(run)) {
    run values;
  } held[side][runs_across];
  const auto run_at = [&](int row, int column) -> run& {
    return held[row][(column / Width ^ row / Width) % runs_across].values;
  };
#pragma unroll 1
  for (int first = 0; first < rows; first += at_once * rows_at_once) {
    run loaded[at_once];
#pragma unroll
    for (int i = 0; i < at_once; ++i) {
      const Code* from = src + min(first + i * rows_at_once + own_row, rows - 1) * problem.src_row_stride -
                         (along < columns ? 0 : along);
      if constexpr (Width > 1) loaded[i] = std::bit_cast<run>(load_pack(from));
      if constexpr (Width == 1) loaded[i] = {*from};
    }
#pragma unroll
    for (int i = 0; i < at_once; ++i) {
      run& to = run_at(first + i * rows_at_once + own_row, along);
      if constexpr (Width > 1) store_pack_for_reuse(&to, std::bit_cast<pack>(loaded[i]));
      if constexpr (Width == 1) to = loaded[i];
    }
  }
  block_sync();

#pragma unroll 2
  for (int column = own_row; column < columns && along < rows; column += rows_at_once) {
    run turned;
#pragma unroll
    for (int e = 0; e < Width; ++e) turned[e] = run_at(along + e, column)[column % Width];
    if constexpr (Width > 1) store_pack(dst + column * problem.dst_column_stride, std::bit_cast<pack>(turned));
    if constexpr (Width == 1) dst[column * problem.dst_column_stride] = turned[0];
  }
}

std::optional<transposition_launch> transposition_launch::between(const tensor_layout& src, const tensor_layout& dst) {
  const element_type type = src.type();
  if (type != dst.type() || type.bits < 8 || type.bits > 32) return std::nullopt;

  // Finds a contiguous axis, together with the axes that continue it in both tensors.
  std::vector<std::int64_t> others(src.shape().begin(), src.shape().end());
  struct joined_axis {
    std::int64_t extent = 1, other_stride = 0;
  };
  const auto take_contiguous = [&](const tensor_layout& own, const tensor_layout& other) {
    joined_axis joined;
    for (int axis = 0; axis < own.rank(); ++axis) {
      const bool continues = joined.extent == 1 ? other.strides()[axis] != 1
                                                : other.strides()[axis] == joined.extent * joined.other_stride;
      if (others[axis] == 1 || own.strides()[axis] != joined.extent || !continues) continue;
      if (joined.extent == 1) joined.other_stride = other.strides()[axis];
      joined.extent *= std::exchange(others[axis], 1);
      axis = -1;
    }
    return joined;
  };
  const joined_axis columns = take_contiguous(src, dst), rows = take_contiguous(dst, src);
  if (std::min(rows.extent, columns.extent) < 16) return std::nullopt;

  transposition_launch made;
  const int side = tile_side(type.bits / 8);
  const std::int64_t down = divide_up(rows.extent, side), across = divide_up(columns.extent, side);
  made.shape_ = {nullptr,
                 nullptr,
                 rows.extent,
                 columns.extent,
                 rows.other_stride,
                 columns.other_stride,
                 down,
                 across,
                 down * across * (src.element_count() / rows.extent / columns.extent),
                 {others, {dst, src}}};
  const config options = blocks_along_yz(made.shape_.tiles, block(transposing_threads));
  std::int64_t steps = rows.extent | columns.extent | rows.other_stride | columns.other_stride;
  for (int axis = 0; axis < src.rank(); ++axis)
    steps |= others[axis] > 1 ? src.strides()[axis] | dst.strides()[axis] : 0;
  const auto plan_for = [&]<class Code>(Code) {
    made.kernels_.general.emplace(options, transpose_tiles<Code, 1>);
    if (steps % type.per_pack() == 0)
      made.kernels_.tuned.emplace(options, transpose_tiles<Code, sizeof(pack) / sizeof(Code)>);
  };
  type.bits == 8 ? plan_for(std::uint8_t{}) : type.bits == 16 ? plan_for(std::uint16_t{}) : plan_for(std::uint32_t{});
  return made;
}

void transposition_launch::run(const context& on, const void* src, void* dst) const {
  problem bound = shape_;
  bound.src = src;
  bound.dst = dst;
  kernels_.pick(are_pack_aligned(src, dst))(on, bound);
}

}  // namespace gantry::detail
