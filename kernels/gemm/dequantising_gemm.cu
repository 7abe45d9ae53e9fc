// The GEMM of 16-bit activations with weights of 4 or 8 bits, on Hopper.
//
// Only wgmma's left operand can be in registers, so this computes the transposed product: each warpgroup dequantises
// 64 rows of weights into its registers, and multiplies them by the activations in shared memory. A lane takes eight
// neighbouring weights of each chunk of 32. That is not the order that wgmma expects, so a pass has interleaved the
// activations to match, which halves the instructions of a step.
//
// There is no producer warp, since a fifth warp on one scheduler would leave too few registers for each. The warps take
// turns to refill the TMA pipeline instead.
#include "kernels/arch/sm90/tma_pipeline.hpp"
#include "kernels/arch/sm90/wgmma.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/epilogues/shared_epilogue.hpp"
#include "kernels/gemm/heuristics/dequantising_tiles.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/loaders/dequantize.hpp"
#include "kernels/gemm/loaders/tma_limits.hpp"
#include "kernels/gemm/schedulers/split_k.hpp"

namespace gantry::detail {
namespace dequantising {

using namespace sm90;

constexpr int step_depth = dequantising_tile::depth, box_depth = 64, step_chunks = step_depth / interleaved_depth;
constexpr int most_stages = 12;
constexpr int warp_rows = 16, round_spans = 8;

struct problem {
  split_k_scheduler scheduler;
  int stages, stage_bytes, loaded_bytes;
  int row_bytes;  ///< Of the weights, in one step.
  int step_spans;
  std::uint32_t flip;
  int factor_offsets[step_chunks];  ///< The bytes from the factors of a step's first chunk to those of each other.
  int last_block;
  divisor spans_per_block;
  CUtensorMap activations, weights;
  matrix_view activation_batches, weight_batches;  ///< Each one's offset_of() is a batch's place in that map.
  gemm_description common;
};

/// The factors of a warp's rows for a round of spans. Those of the two rows that a lane holds lie side by side.
struct factor_table {
  pack of[round_spans][warp_rows / 2 + 1];  ///< The padding keeps the spans in different banks.
};

/// The stages follow this. Each is two boxes of activations, and then the weights.
template <dequantising_tile Tile>
struct alignas(swizzle_period_bytes) storage {
  factor_table tables[Tile.columns / warp_rows];
  tma_pipeline<most_stages> pipeline;
  box_origin activations_at, weights_at;  ///< They stand here to spare the registers.
};

/// Fetches a warp's scales and zero points a round before they are needed, and converts each just once.
template <class T>
class factor_loader {
 public:
  __device__ factor_loader(const problem& given, tile_origin tile, int warp)
      : given_(given),
        prefetch_(given.common, given.common.batches, tile.batch,
                  tile.column + warp * warp_rows + lane() / round_spans) {}

  __device__ __forceinline__ void fetch(int first_span) {
    const std::uint32_t block = static_cast<std::uint32_t>(first_span + lane() % round_spans) / given_.spans_per_block;
    prefetch_.fetch(min(static_cast<int>(block), given_.last_block));
  }

  __device__ __forceinline__ void store(factor_table& to) const {
    const auto own = prefetch_.template factors<T, true>(given_.common.right.values.type);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      store_pack_for_reuse(&to.of[lane() % round_spans][lane() / round_spans + 4 * i],
                           {{own[i].scale, own[i].offset, own[i + 2].scale, own[i + 2].offset}});
    }
    __syncwarp();
  }

 private:
  __device__ static int lane() { return static_cast<int>(threadIdx.x % 32); }

  const problem& given_;
  factor_prefetch<4, 4> prefetch_;
};

template <dequantising_tile Tile>
__device__ __forceinline__ std::byte* stage_of(const problem& given, storage<Tile>& shared, unsigned index) {
  return reinterpret_cast<std::byte*>(&shared + 1) + index * given.stage_bytes;
}

template <dequantising_tile Tile>
__device__ __forceinline__ void start_loads(const problem& given, storage<Tile>& shared, int step,
                                            const pipeline_state& at) {
  constexpr int box_bytes = Tile.rows * box_row_bytes;
  box_origin activations = shared.activations_at, weights = shared.weights_at;
  std::byte* const stage = stage_of(given, shared, at.stage);
  mbarrier& full = shared.pipeline.acquire(at, given.loaded_bytes);
  weights.element = step * given.row_bytes;
  tma_load(stage + 2 * box_bytes, given.weights, weights, full, 0, given.common.right.is_streamed);
#pragma unroll
  for (int box = 0; box < 2; ++box) {
    activations.element = step * step_depth + box * box_depth;
    tma_load(stage + box * box_bytes, given.activations, activations, full);
  }
}

/// While wgmma multiplies one chunk, the next is dequantised into the other half of `held`. That goes on from step to
/// step, so this returns with two chunks in flight, and calls `when_previous_ends()` once the step before is done.
/// `factors` are the lane's for the step's first chunk.
template <class T, data_type Weights, dequantising_tile Tile, class Notify>
__device__ __forceinline__ void multiply_step(accumulator<float, Tile.rows>& sums, std::uint32_t (&held)[2][8],
                                              const problem& given, const std::byte* stage, const std::byte* factors,
                                              Notify when_previous_ends) {
  constexpr unsigned box_bytes = Tile.rows * box_row_bytes, lane_bytes = bits_of(Weights), row_bytes = 16 * lane_bytes;
  const unsigned row = threadIdx.x / 32 * warp_rows + threadIdx.x % 32 / 4;
  const unsigned first =
      row * row_bytes + (threadIdx.x % 4 * lane_bytes ^ (lane_bytes == 4 ? row / 2 % 4 : row % 8) * 16);
  using eight = std::conditional_t<lane_bytes == 4, uint1, uint2>;
  const auto stored = run_of<eight, 2 * step_chunks>([&](int i) {
    return *reinterpret_cast<const eight*>(stage + 2 * box_bytes + i % 2 * 8 * row_bytes +
                                           (first ^ i / 2 * 4 * lane_bytes));
  });

  const box_address activations(reinterpret_cast<const operand_box*>(stage));
#pragma unroll
  for (int chunk = 0; chunk < step_chunks; ++chunk) {
    std::uint32_t(&own)[8] = held[chunk % 2];
    const pack of_rows = load_pack(factors + given.factor_offsets[chunk]);
    wgmma_wait<1>();
    if (chunk == 1) when_previous_ends();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto words = std::bit_cast<std::array<std::uint32_t, lane_bytes / 4>>(stored[2 * chunk + half]);
      const pack values = dequantised<T, Weights>(words.front(), words.back(),
                                                  {of_rows.words[2 * half], of_rows.words[2 * half + 1], given.flip});
#pragma unroll
      for (int i = 0; i < 4; ++i) own[2 * i + half] = values.words[i];
    }
    pin(own);
    wgmma_fence();
#pragma unroll
    for (int slice = 0; slice < 2; ++slice) {
      box_address box = activations;
      box.start += chunk / 2 * box_bytes / 16;
      sums.template multiply_add_held<data_type_of<T>, true>(own + 4 * slice,
                                                             box.describe<true>(chunk % 2 * 2 + slice));
    }
    wgmma_commit();
  }
}

template <class T, int TileIndex>
__global__ void __launch_bounds__(dequantising_tiles[TileIndex].threads(),
                                  dequantising_tiles[TileIndex].resident_blocks())
    gemm(const __grid_constant__ problem given) {
  constexpr dequantising_tile shape = dequantising_tiles[TileIndex];
  extern __shared__ operand_box aligned_boxes[];
  auto& shared = *reinterpret_cast<storage<shape>*>(aligned_boxes);
  const gemm_description& common = given.common;
  if (!given.scheduler.has_tile()) return;
  const tile_origin tile = given.scheduler.tile();
  const step_range steps = given.scheduler.steps(common, tile);
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = static_cast<int>(threadIdx.x % 32);

  // 1. Every stage is filled, and the first factors set out.
  if (threadIdx.x == 32) prefetch(given.weights), prefetch(given.activations);
  if (warp == 0 && lane < given.stages) {
    shared.pipeline.initialise(lane, 1, shape.threads() / 32);
    mbarrier::publish();
  }
  if (threadIdx.x == 64) {
    const auto origin = [&](std::int64_t row, const matrix_view& batches) {
      return box_origin{0, static_cast<int>(row), static_cast<int>(batches.offset_of(common.batches, tile.batch))};
    };
    shared.activations_at = origin(tile.row, given.activation_batches);
    shared.weights_at = origin(tile.column, given.weight_batches);
  }
  factor_loader<T> factors(given, tile, warp);
  __syncthreads();
  wait_and_allow_next_launch();
  factors.fetch(steps.first * given.step_spans);
  if (warp == 0 && is_elected()) {
#pragma unroll 1
    for (int stage = 0; stage < min(given.stages, steps.end - steps.first); ++stage)
      start_loads(given, shared, steps.first + stage, {given.stages, static_cast<unsigned>(stage)});
  }

  // 2. Each step refills the previous one's stage, which the other warpgroups have most likely released by then.
  accumulator<float, shape.rows> sums{};
  factor_table& table = shared.tables[warp];
  with_weight_type(common.right.values.type, [&]<data_type Weights>(type_constant<Weights>) GANTRY_INLINE_LAMBDA {
    pipeline_state at{given.stages}, before = at;
    std::uint32_t held[2][8];
    int span = 0;  // The step's first, within its round.
#pragma unroll 1
    for (int step = steps.first; step < steps.end; ++step, span = (span + given.step_spans) % round_spans) {
      if (span == 0) {
        factors.store(table);
        factors.fetch(step * given.step_spans + round_spans);
      }
      shared.pipeline.wait(at);
      const pack& own_factors = table.of[span + lane % 4 * given.step_spans / 16][lane / 4];
      multiply_step<T, Weights, shape>(sums, held, given, stage_of(given, shared, at.stage),
                                       reinterpret_cast<const std::byte*>(&own_factors), [&] {
                                         if (step > steps.first) shared.pipeline.release(before.stage);
                                       });
      if (warp == step % (shape.threads() / 32) && step > steps.first && step - 1 + given.stages < steps.end) {
        if (is_elected())
          start_loads(given, shared, step - 1 + given.stages, {given.stages, before.stage, before.phase ^ 1});
        __syncwarp();
      }
      before = at;
      at.advance();
    }
    sums.wait_for_all();
  });

  // 3. The sums are transposed back on their way through shared memory.
  __syncthreads();
  auto& output = *reinterpret_cast<shared_epilogue<float, shape.rows, shape.columns>*>(stage_of(given, shared, 0));
#pragma unroll
  for (int i = 0; i < sums.size; ++i)
    output.store(0, i / 4 * 8 + lane % 4 * 2 + i % 2, warp * warp_rows + i / 2 % 2 * 8 + lane / 4, sums.values[i]);
  output.template finish<std::is_same_v<T, f16>>(common, tile);
}

namespace {

struct kernel_of_tile {
  void (*kernel)(problem);
  int storage_bytes;
};

template <int Index = 0>
kernel_of_tile kernel_for(int tile_index, data_type activations) {
  if constexpr (Index + 1 < dequantising_tiles.size()) {
    if (tile_index != Index) return kernel_for<Index + 1>(tile_index, activations);
  }
  return {activations == data_type::f16 ? gemm<f16, Index> : gemm<bf16, Index>,
          sizeof(storage<dequantising_tiles[Index]>)};
}

/// The map counts bytes, since TMA has no 4-bit elements.
CUtensorMap map_of_weights(const gemm_description& shape, const batch_axis& batches, int rows, int row_bytes) {
  const matrix_view& values = shape.right.values;
  return make_tensor_map(values.data, 1, bytes_of(values.type, shape.k),
                         {shape.n(), bytes_of(values.type, values.row_stride)},
                         {batches.extent, bytes_of(values.type, batches.stride)}, rows, map_type(1), row_bytes);
}

}  // namespace
}  // namespace dequantising

bound_launch<gemm_description> plan_dequantising_gemm(const gemm_description& shape, const gemm_config& config) {
  using namespace dequantising;
  const dequantising_tile tile = dequantising_tiles.at(config.mma_tile);
  const auto [kernel, storage_bytes] = kernel_for(config.mma_tile, shape.left.values.type);
  const split_k_scheduler scheduler(shape, tile.rows, tile.columns, step_depth);
  const auto row_bytes = static_cast<int>(bytes_of(shape.right.values.type, step_depth));
  const int stage_bytes = 2 * tile.rows * box_row_bytes + tile.columns * row_bytes;

  // Blocks that have a multiprocessor to themselves take all its memory. The driver keeps 1 KiB for each.
  const device_capabilities& device = capabilities();
  const int sharers = scheduler.tile_count() * config.splits > device.multiprocessors ? tile.resident_blocks() : 1;
  const auto room = static_cast<int>((device.max_shared_bytes + 1024) / sharers - 1024) - storage_bytes;
  const int stages = std::min(room / stage_bytes, most_stages);

  // TMA is slow to fill in zeros, so a box is no taller than its operand. The sums of the other rows go nowhere.
  const auto rows = static_cast<int>(std::min<std::int64_t>(shape.m(), tile.rows)),
             columns = static_cast<int>(std::min<std::int64_t>(shape.n(), tile.columns));
  const int spans = dequantising_tile::spans_in_step(shape);
  const std::int64_t block_size = std::min(shape.quantization.right.block_size, round_up(shape.k, step_depth));
  return {scheduler.grid_of(config.splits)
              .with(block(tile.threads()), dynamic_shared(storage_bytes + stages * stage_bytes)),
          kernel, [=](const gemm_description& common) {
            const matrix_view& left = common.left.values;
            const batch_axis left_batches(common.batches, left), right_batches(common.batches, common.right.values);
            problem bound{.scheduler = scheduler,
                          .stages = stages,
                          .stage_bytes = stage_bytes,
                          .loaded_bytes = 2 * rows * box_row_bytes + columns * row_bytes,
                          .row_bytes = row_bytes,
                          .step_spans = spans,
                          .flip = flip_of(common.right.values.type),
                          .last_block = static_cast<int>((common.k - 1) / block_size),
                          .spans_per_block = divisor(divide_up(block_size, step_depth)),
                          .activations = make_tensor_map(left.data, 2, round_up(common.k, interleaved_depth),
                                                         {common.m(), left.row_stride},
                                                         {left_batches.extent, left_batches.stride}, rows, map_type(2)),
                          .weights = map_of_weights(common, right_batches, columns, row_bytes),
                          .activation_batches = left_batches.coordinates,
                          .weight_batches = right_batches.coordinates,
                          .common = common};
            for (int chunk = 0; chunk < step_chunks; ++chunk)
              bound.factor_offsets[chunk] = chunk * spans / step_chunks * int{sizeof(factor_table::of[0])};
            return bound;
          }};
}

}  // namespace gantry::detail
