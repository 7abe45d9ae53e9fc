// The GEMM for 16-bit operands that cannot be copied in packs, where they are too small or too lopsided to repay a
// repacking. Such a GEMM is over in a few steps, so most of its instructions find the tile and store it.
//
// A warp therefore takes a tile by itself, and no other repeats that work. The warps of a block split K. With more
// tiles, the loads themselves are the limit. Four warps then share a tile of twice the side, which halves those.
#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/arch/common/residency.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/epilogues/shared_epilogue.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/schedulers/split_k.hpp"

namespace gantry::detail {
namespace gathering {

constexpr int side = gathering_tile::side;

/// One operand's share of a step. The padding puts a column's packs in different banks.
using square = pack[side][side / 8 + 1];

/// `Across` by `Across` warps share a tile.
template <int Across>
union tile_storage {
  square squares[Across * Across][2];
  shared_epilogue<float, Across * side, Across * side> sums;
};

struct problem {
  split_k_scheduler scheduler;
  bool only_rounds;  ///< The output is the sums, in the operands' type.
  gemm_description common;
};

/// Neighbouring lanes follow memory. Each takes its elements along the other axis, and leaves them as a row of the
/// square. So the square is the transpose of what lies in memory.
template <class Core>
class loader {
 public:
  static constexpr int held = side * side / Core::lanes;

  __device__ loader(const gemm_description& common, const gemm_operand& operand, std::uint32_t batch,
                    std::int64_t first_row)
      : values_(operand.values),
        follows_k_(std::abs(values_.column_stride) <= std::abs(values_.row_stride)),
        rows_(static_cast<int>(std::clamp<std::int64_t>(operand.rows - first_row, 0, std::int64_t{side}))),
        first_(static_cast<const std::uint16_t*>(values_.data) + values_.first_of(common.batches, batch) +
               (first_row + (follows_k_ ? slow() : fast())) * values_.row_stride +
               (follows_k_ ? fast() : slow()) * values_.column_stride) {}

  /// Nothing waits for these until they are kept. Past the operand's edges they are zeros.
  [[nodiscard]] __device__ __forceinline__ code_run<held> load(std::int64_t first_k, int depths) const {
    const int count = fast() < (follows_k_ ? depths : rows_) ? (follows_k_ ? rows_ : depths) - slow() : 0;
    const auto present = static_cast<unsigned>((std::uint64_t{1} << max(count, 0)) - 1);
    const std::int64_t stride = follows_k_ ? values_.row_stride : values_.column_stride;
    const std::uint16_t* const from = first_ + first_k * values_.column_stride;
    return std::bit_cast<code_run<held>>(run_of<code_run<8>, held / 8>([&](int i) {
      return i == 0 || 8 * i < (follows_k_ ? rows_ : depths)
                 ? load_present(from + 8 * i * stride, stride, present >> 8 * i)
                 : code_run<8>{};
    }));
  }

  __device__ __forceinline__ static void keep(const code_run<held>& codes, square& in) {
#pragma unroll
    for (int first = 0; first < held; first += 8) {
      const auto pairs = run_of<std::uint32_t, 4>(
          [&](int w) { return zip_halves(codes[first + 2 * w], codes[first + 2 * w + 1], false); });
      store_pack_for_reuse(&in[fast()][(slow() + first) / 8], std::bit_cast<pack>(pairs));
    }
  }

  template <bool IsLeft>
  [[nodiscard]] __device__ __forceinline__ auto slabs(const square& in) const {
    if (follows_k_) {
      return run_of<typename Core::slab, side / 16>([&](int i) {
        return Core::template load_across_k<IsLeft>([&](int depth, int half) { return &in[depth][2 * i + half]; });
      });
    }
    return run_of<typename Core::slab, side / 16>([&](int i) {
      return Core::template load_along_k<IsLeft>([&](int row, int chunk) { return &in[16 * i + row][chunk]; });
    });
  }

 private:
  __device__ static int fast() { return Core::lane() % side; }
  __device__ static int slow() { return Core::lane() / side * held; }

  const matrix_view& values_;
  bool follows_k_;
  int rows_;
  const std::uint16_t* first_;
};

/// Adds up the warps' sums, four rows of a column at a time. It stores them if they only have to be rounded, and
/// otherwise leaves them with the first warp.
template <data_type Type, int Across>
__device__ __forceinline__ void add_warps(const problem& given, tile_origin tile, tile_storage<Across>* shared,
                                          int warps) {
  constexpr int columns = Across * side;
  const matrix_view& output = given.common.output;
  const auto column = static_cast<int>(threadIdx.x % columns);
  const auto rows = static_cast<int>(min(given.common.m() - tile.row, std::int64_t{columns}));
  std::uint16_t* const top = static_cast<std::uint16_t*>(output.data) +
                             output.first_of(given.common.batches, tile.batch) + tile.row * output.row_stride +
                             (tile.column + column) * output.column_stride;
  const int end = tile.column + column < given.common.n() ? rows : 0;
#pragma unroll 1
  for (int row = static_cast<int>(threadIdx.x / columns) * 4; row < rows;
       row += static_cast<int>(blockDim.x / columns) * 4) {
    const auto of_warp = [&](int warp) { return &shared[warp].sums.quads[0][row / 4][column]; };
    auto sums = std::bit_cast<fragment<4>>(load_pack(of_warp(0)));
#pragma unroll 1
    for (int warp = 1; warp < warps; ++warp) {
      const auto more = std::bit_cast<fragment<4>>(load_pack(of_warp(warp)));
      sums = run_of<float, 4>([&](int i) { return sums[i] + more[i]; });
    }
    if (!given.only_rounds) {
      store_pack_for_reuse(of_warp(0), std::bit_cast<pack>(sums));
      continue;
    }
    const auto codes = run_of<std::uint32_t, 4>(
        [&](int i) { return narrow_pair<small_float<Type>>(sums[i / 2 * 2], sums[i / 2 * 2 + 1]) >> i % 2 * 16; });
    store_codes(top, Type, row * output.row_stride, output.row_stride, end - row, codes);
  }
}

/// Of the warps that share a tile, the one in row r and column c loads the left rows r at depth c, and the right rows c
/// at depth r.
template <class Core, data_type Type, int Across>
__global__ void __launch_bounds__(gathering_tile::most_warps* Core::lanes,
                                  resident_bound(2, gathering_tile::most_warps* Core::lanes))
    gemm(const GANTRY_GRID_CONSTANT problem parameter) {
  const problem& given = in_place(&parameter);
  const gemm_description& common = given.common;
  if (!given.scheduler.has_tile()) return;
  const tile_origin tile = given.scheduler.tile();
  const step_range steps = given.scheduler.steps(common, tile);
  const auto warp = static_cast<int>(threadIdx.x / Core::lanes), row = warp / Across % Across, column = warp % Across;
  const int part = Across > 1 ? 0 : warp, parts = Across > 1 ? 1 : static_cast<int>(blockDim.x / Core::lanes);
  const loader<Core> left(common, common.left, tile.batch, tile.row + row * side),
      right(common, common.right, tile.batch, tile.column + column * side);
  auto* const shared = shared_memory<tile_storage<Across>>();
  auto& squares = shared[part].squares;
  const auto sync = [] { Across > 1 ? block_sync() : warp_sync(); };
  wait_and_allow_next_launch();

  typename Core::template sums<float> sums[4] = {};
#pragma unroll 1
  for (int step = steps.first + part; step < steps.end; step += parts) {
    const std::int64_t first_k = std::int64_t{step} * Across * side;
    const auto depths = static_cast<int>(min(common.k - first_k, std::int64_t{Across * side}));
    const auto load = [&](const loader<Core>& from, int depth) GANTRY_INLINE_LAMBDA {
      return from.load(first_k + depth * side, min(depths - depth * side, int{side}));
    };
    const auto left_codes = load(left, column), right_codes = load(right, row);
    left.keep(left_codes, squares[Across * row + column][0]);
    right.keep(right_codes, squares[Across * row + column][1]);
    sync();
#pragma unroll 1
    for (int depth = 0; depth < Across && (depth == 0 || depth * side < depths); ++depth) {
      const auto rows = left.template slabs<true>(squares[Across * row + depth][0]),
                 columns = right.template slabs<false>(squares[Across * depth + column][1]);
#pragma unroll
      for (int i = 0; i < 4; ++i) Core::template multiply_add<Type, Type>(sums[i], rows[i / 2], columns[i % 2]);
    }
    sync();
  }

#pragma unroll
  for (int i = 0; i < 4; ++i)
    shared[part].sums.template store_square<Core>(0, row * side + i / 2 * 16, column * side + i % 2 * 16, sums[i]);
  block_sync();
  if (given.only_rounds || parts > 1) add_warps<Type>(given, tile, shared, parts);
  if (!given.only_rounds) shared[0].sums.finish(common, tile);
}

template <int Across>
bound_launch<gemm_description> plan_with(const gemm_description& shape, int warps) {
  const auto kernel = with_matrix_cores(arch_of(capabilities()), [&]<class Core>(Core, auto /*f64_core*/) {
    return shape.left.values.type == data_type::f16 ? gemm<Core, data_type::f16, Across>
                                                    : gemm<Core, data_type::bf16, Across>;
  });
  const split_k_scheduler scheduler(shape, Across * side, Across * side, Across * side);
  return {scheduler.grid_of(1).with(block(warps * Across * Across * capabilities().warp_size),
                                    dynamic_shared(warps * sizeof(tile_storage<Across>))),
          kernel, [=](const gemm_description& common) {
            const bool only_rounds = common.is_plain() && common.output.type == common.left.values.type &&
                                     common.alpha.is_known_to_be(1) && common.beta.is_known_to_be(0);
            return problem{scheduler, only_rounds, common};
          }};
}

}  // namespace gathering

bound_launch<gemm_description> plan_gathering_gemm(const gemm_description& shape, const gemm_config& config) {
  return config.tile_rows > gathering::side ? gathering::plan_with<2>(shape, 1)
                                            : gathering::plan_with<1>(shape, config.warps);
}

}  // namespace gantry::detail
