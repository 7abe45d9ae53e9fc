// A matmul with so few rows that it only waits for its weights, as in decoding.
//
// Each block keeps all of src in shared memory, and streams tiles of 16 rows of weights through a cp.async pipeline
// that never drains between them. Its warps split K, and each copies just what it multiplies, so the main loop has no
// barrier. There is one block on each multiprocessor. Under dependent launch, the next such kernel's block takes its
// place as it ends, and fills its own pipeline while the slower blocks finish. So memory stays busy from launch to
// launch.
#pragma once

#include <gantry/dnn/linear.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/arch/sm80/cp_async_pipeline.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/activation.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/norm/rms_norm_rule.hpp"
#include "kernels/gemm/main_loops/line_products.hpp"

namespace gantry::detail::few_rows {

inline constexpr int threads = 256, max_warps = threads / 32, tile_rows = line_rows, max_rows = 8;
inline constexpr int scale_block = 128;  ///< This many 4-bit weights are half a line.
inline constexpr int batch_sums = 128;   ///< The sums of several tiles are finished together, one by each thread.

/// Strides count elements, except that those of the weights count packs, and those of the scales count pairs.
struct problem {
  dnn::linear_op::addresses at;
  data_type dst_type, residual_type;
  std::int64_t src_stride, dst_stride, residual_stride;
  int weight_stride, scale_stride;
  int rows, outputs, depth;
  int tiles, batch_tiles;
  int tile_steps;  ///< The steps that cover K.
  int src_pitch;   ///< The packs from one row of src to the next in shared memory.
  int stages;
  float epsilon;
  bool has_norm, is_gated, has_constant_weights;

  /// With SwiGLU, a tile holds 8 rows of the gate and the 8 rows that they multiply.
  [[nodiscard]] constexpr int tile_outputs() const { return is_gated ? tile_rows / 2 : tile_rows; }

  /// A last tile that would pass the end starts earlier instead, and repeats some sums.
  [[nodiscard]] constexpr int first_output(int tile) const {
    return std::min(tile * tile_outputs(), outputs - tile_outputs());
  }

  /// The row of weights for that row of the first tile.
  [[nodiscard]] constexpr std::int64_t weight_row(int row) const {
    return row < tile_outputs() ? row : row - tile_outputs() + outputs;
  }

  /// Shared memory holds the stages, each warp's sums for a batch of tiles, src, and then any gamma.
  [[nodiscard]] constexpr std::size_t shared_bytes(int warps) const {
    return warps * (stages * sizeof(weight_lines) + batch_sums * sizeof(float)) +
           sizeof(pack) * (rows + (has_norm ? 1 : 0)) * src_pitch;
  }
};

/// Where pack `index` of a row of src is kept. A lane's pack of 4-bit weights needs four packs of src, and this lets
/// the lanes of a row read each of them side by side.
template <bool IsSubByte>
constexpr int kept_at(int index) {
  return IsSubByte ? (index & ~15) + (index & 3) * 4 + (index >> 2 & 3) : index;
}

/// Copies src to shared memory, with zeros up to the end of the last step. `Real` sums each warp's squares of each row.
template <class T, bool IsSubByte, class Real>
__device__ __forceinline__ void keep_src(const problem& given, pack* kept, Real (&squares)[max_rows][max_warps]) {
  constexpr int together =
      std::is_same_v<Real, float> ? 2048 / threads : 1;  // These loads wait for L2 at the same time.
  const int packs = given.depth / 8, end = given.src_pitch - 4;
  for (int row = 0; row < given.rows; ++row) {
    const T* const from = static_cast<const T*>(given.at.src) + row * given.src_stride;
    Real sum = 0;
    for (int first = static_cast<int>(threadIdx.x); first < end; first += together * threads) {
      const auto loaded = run_of<pack, together>(
          [&](int i) { return first + i * threads < packs ? load_pack(from + 8 * (first + i * threads)) : pack{}; });
#pragma unroll
      for (int i = 0; i < together; ++i) {
        if (first + i * threads >= end) break;
        kept[row * given.src_pitch + kept_at<IsSubByte>(first + i * threads)] =
            IsSubByte ? in_order_of_weights(loaded[i]) : loaded[i];
        if (!given.has_norm) continue;
        for (const Real x : vectorized_access<T>::widen(loaded[i])) sum += x * x;
      }
    }
    if (!given.has_norm) continue;
    sum = warp_sum(sum);
    if (threadIdx.x % warp_size() == 0) squares[row][threadIdx.x / warp_size()] = sum;
  }
}

/// Keeps src in shared memory, after any RMS norm. Returns false if `Real` cannot hold a row's mean square.
template <class T, bool IsSubByte, class Real>
__device__ __forceinline__ bool prepare_src(const problem& given, pack* kept) {
  using access = vectorized_access<T>;
  __shared__ Real squares[max_rows][max_warps];
  keep_src<T, IsSubByte>(given, kept, squares);
  if (!given.has_norm) return true;
  block_sync();
  for (int row = 0; row < given.rows; ++row) {
    Real total = 0, scale;
    for (int warp = 0; warp < threads / warp_size(); ++warp) total += squares[row][warp];
    if constexpr (std::is_same_v<Real, float>) {
      const float mean = padded_mean(total, given.depth, given.epsilon);
      if (!is_safe_square(mean)) return false;
      scale = fast_rsqrt(mean);
    } else {
      scale = rsqrt(total / given.depth + given.epsilon);
    }
#pragma unroll 1
    for (int index = static_cast<int>(threadIdx.x); index < given.depth / 8; index += threads) {
      pack& values = kept[row * given.src_pitch + kept_at<IsSubByte>(index)];
      const pack factors = load_pack(kept + given.rows * given.src_pitch + index);
      const auto x = access::widen(load_pack(&values)),
                 gamma = access::widen(IsSubByte ? in_order_of_weights(factors) : factors);
      values = access::narrow(run_of<float, 8>([&](int e) { return static_cast<float>(x[e] * scale) * gamma[e]; }));
    }
  }
  return true;
}

/// Copies one warp's weights and scales, step by step and tile by tile. Past the end of K they are zeros.
template <class Core, bool IsSubByte>
class weight_loader {
 public:
  static constexpr int step_packs = threads / Core::lanes * line_packs;

  __device__ explicit weight_loader(const problem& given)
      : given_(given),
        row_packs_(given.depth / (IsSubByte ? 32 : 8)),
        rows_(run_of<const pack*, copies>([&](int i) {
          return static_cast<const pack*>(given.at.weights) + given.weight_row(row_of(i)) * given.weight_stride;
        })),
        scales_(static_cast<const std::uint32_t*>(given.at.weight_scales) +
                (IsSubByte ? given.weight_row(Core::lane() % tile_rows) * given.scale_stride : 0)) {}

  __device__ __forceinline__ void copy_step(weight_lines& to) {
    if (tile_ >= given_.tiles) return;
    const unsigned wanted = step_ * step_packs + threadIdx.x / Core::lanes * line_packs + threadIdx.x % line_packs;
    const bool exists = wanted < row_packs_;
    const unsigned column = exists ? wanted : 0;
    const std::int64_t first_row = given_.first_output(tile_), offset = first_row * given_.weight_stride + column;
#pragma unroll
    for (int i = 0; i < copies; ++i)
      start_last_line_copy(to.at(row_of(i), Core::lane() % line_packs), rows_[i] + offset, exists);
    if (IsSubByte && Core::lane() < tile_rows)
      start_element_copy(&to.scales[0][Core::lane()], scales_ + first_row * given_.scale_stride + column / line_packs,
                         exists);
    if (++step_ == given_.tile_steps) step_ = 0, tile_ += static_cast<int>(gridDim.x);
  }

 private:
  static constexpr int copies = tile_rows * line_packs / Core::lanes;

  __device__ static int row_of(int copy) { return (copy * Core::lanes + Core::lane()) / line_packs; }

  const problem& given_;
  unsigned row_packs_;
  std::array<const pack*, copies> rows_;  ///< These and the scales are those of the first tile.
  const std::uint32_t* scales_;
  int tile_ = static_cast<int>(blockIdx.x), step_ = 0;
};

template <class Core, class T, data_type Weights>
__global__ void __launch_bounds__(threads) linear(const GANTRY_GRID_CONSTANT problem parameter) {
  constexpr bool is_sub_byte = bits_of(Weights) == 4;
  constexpr int warps = threads / Core::lanes, src_line_packs = (is_sub_byte ? 4 : 1) * line_packs;
  const problem& given = in_place(&parameter);
  const int thread = static_cast<int>(threadIdx.x), warp = thread / Core::lanes, blocks = static_cast<int>(gridDim.x);
  cp_async_pipeline pipeline(shared_memory<weight_lines>() + warp, given.stages, warps);
  auto* const warp_sums = reinterpret_cast<float*>(shared_memory<weight_lines>() + given.stages * warps);
  pack* const src = reinterpret_cast<pack*>(warp_sums + warps * batch_sums);
  weight_loader<Core, is_sub_byte> loader(given);
  const auto refill = [&] {
    loader.copy_step(*pipeline.producer_stage());
    pipeline.commit();
  };

  // 1. Gamma and the first weights set out. If they are constant, the previous kernel may still be running.
  if (!given.has_constant_weights) wait_for_previous_launch();
  for (int index = thread; given.has_norm && index < given.depth / 8; index += threads)
    start_copy_if(true, src + given.rows * given.src_pitch + index,
                  static_cast<const std::byte*>(given.at.gamma) + sizeof(pack) * index);
#pragma unroll 1
  for (int step = 0; step < pipeline.ahead(); ++step, pipeline.advance()) refill();
  if (given.has_norm) pipeline.wait_in_warp();
  wait_and_allow_next_launch();

  // 2. src follows. Each thread reads the packs of gamma that it copied itself.
  if (!prepare_src<T, is_sub_byte, float>(given, src)) prepare_src<T, is_sub_byte, double>(given, src);
  const pack* const own_src =
      src + min(Core::row_of(0), given.rows - 1) * given.src_pitch + warp * src_line_packs + Core::chunk();

  const int own_column = thread % tile_rows, own_tile = thread / tile_rows % given.batch_tiles,
            own_row = thread / tile_rows / given.batch_tiles;
#pragma unroll 1
  for (int first_tile = static_cast<int>(blockIdx.x); first_tile < given.tiles;
       first_tile += given.batch_tiles * blocks) {
    const int finished_tile = first_tile + own_tile * blocks, output = given.first_output(finished_tile) + own_column;
    const bool has_output =
        own_row < given.rows && own_column < given.tile_outputs() && output >= finished_tile * given.tile_outputs();
    block_sync();
    const float residual = has_output && given.at.residual != nullptr
                               ? scalar_access{given.residual_type}.load_element(
                                     given.at.residual, own_row * given.residual_stride + output)
                               : 0;

    // 3. A batch of tiles, in which each warp goes at its own pace.
#pragma unroll 1
    for (int tile = 0; tile < given.batch_tiles && first_tile + tile * blocks < given.tiles; ++tile) {
      typename Core::template sums<float> sums{};
#pragma unroll 1
      for (int step = 0; step < given.tile_steps; ++step, pipeline.advance()) {
        pipeline.wait_in_warp();
        refill();
        // Only the first four sums of a lane can have a column below 8.
        multiply_lines<Core, T, Weights, false, 4>(sums, *pipeline.consumer_stage(), [&](int i) {
          const pack own = load_pack(own_src + step * warps * src_line_packs + 4 * i);
          return run_of<pack, Core::packs>([&](int) { return own; });
        });
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const auto [row, column] = Core::position_of(i);
        if (column < given.rows)
          warp_sums[warp * batch_sums + (column * given.batch_tiles + tile) * tile_rows + row] = sums[i];
      }
    }
    block_sync();

    // 4. Each thread adds up the warps' sums for one output.
    if (!has_output) continue;
    const auto total = [&](int offset) {
      float sum = 0;
#pragma unroll
      for (int each = 0; each < warps; ++each) sum += warp_sums[each * batch_sums + thread + offset];
      return sum;
    };
    float value = total(0);
    if (given.is_gated) value = activated<1>(dnn::activation_function::swish, {value})[0] * total(tile_rows / 2);
    scalar_access{given.dst_type}.store_element(given.at.dst, own_row * given.dst_stride + output, value + residual);
  }
}

}  // namespace gantry::detail::few_rows
