// The gradient of the weights. A block sums 64 outputs by 64 inputs over its share of the tiles, whose windows are K.
//
// Each column of taps has a warpgroup. To wgmma its three taps are the three boxes of one operand, though they lie only
// a row of pixels apart. One more warp loads. The grid's x are the boxes of outputs, its y those of a lone group's
// inputs, and its z the parts.
#include "kernels/arch/sm90/tma_pipeline.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/halo/maps.hpp"
#include "kernels/dnn/conv/one_output.hpp"

namespace gantry::detail::halo {

using namespace sm90;

constexpr int most_correlating_stages = 8;
using column_sums = accumulator<float, correlated_rows * box_channels>;

struct correlation_problem {
  loader input;
  CUtensorMap output;
  int stages;
  divisor group_inputs, group_outputs;
  convolution common;

  [[nodiscard]] __device__ static int first_output() { return static_cast<int>(blockIdx.x) * box_channels; }
  [[nodiscard]] __device__ int first_input() const {
    return static_cast<int>(common.groups > 1 ? blockIdx.x : blockIdx.y) * box_channels;
  }
};

struct alignas(operand_box) correlation_storage {
  tma_pipeline<most_correlating_stages> pipeline;

  /// A stage is a box of the output's gradient, and then the inputs.
  static constexpr int stage_bytes(const tiling& tiles) { return sizeof(operand_box) + tiles.stage_bytes(); }
  [[nodiscard]] __device__ operand_box* stage_at(const tiling& tiles, unsigned stage) {
    return reinterpret_cast<operand_box*>(reinterpret_cast<std::byte*>(this + 1) + stage * stage_bytes(tiles));
  }
};

/// A thread's weights of one of its two outputs. They lie as in an accumulator, with 64 columns for each row of taps.
class own_weights {
 public:
  __device__ __forceinline__ own_weights(const correlation_problem& problem, int half)
      : output(problem.first_output() + threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4 + half * 8),
        first_input(problem.first_input() + threadIdx.x % 4 * 2),
        parts_(problem.common.weights),
        in_group_(static_cast<int>(first_input - output / problem.group_outputs * problem.group_inputs.value())),
        inputs_(output < problem.common.output.channels ? problem.group_inputs.value() : 0),
        first_((blockIdx.z * problem.common.output.channels + output) * parts_.output_stride + in_group_) {}

  __device__ static point tap_of(int row) { return {0, row, static_cast<int>(threadIdx.x / warpgroup_threads)}; }

  /// These take a distance from the first input.
  [[nodiscard]] __device__ bool has(int input) const { return static_cast<unsigned>(in_group_ + input) < inputs_; }
  [[nodiscard]] __device__ float* sum_of(int tap_row, int input) const {
    return static_cast<float*>(parts_.data) + (first_ + parts_.offset_of(tap_of(tap_row))) + input;
  }

  const std::uint32_t output, first_input;

 private:
  const filter& parts_;
  int in_group_;
  unsigned inputs_;
  std::int64_t first_;
};

/// An infinity may have met a 0 that stood for the padding, or for a window past the image's edge.
GANTRY_SLOW_PATH void mend_sums(const correlation_problem& problem) {
  const tiling& tiles = problem.input.tiles;
#pragma unroll 1
  for (int i = 0; i < column_sums::size; ++i) {
    const own_weights own(problem, i / 2 % 2);
    const int tap_row = i / 32, input = i / 4 % 8 * 8 + i % 2;
    if (!own.has(input) || !std::isnan(*own.sum_of(tap_row, input))) continue;
    float sum = 0;
#pragma unroll 1
    for (auto tile = static_cast<int>(blockIdx.z); tile < tiles.count() && !std::isnan(sum);
         tile += static_cast<int>(gridDim.z)) {
      const auto [column, row, image] = tiles.corner_of(tile);
#pragma unroll 1
      for (int window = 0; window < side * side && !std::isnan(sum); ++window) {
        const image_place at{
            true, static_cast<std::uint32_t>(image), own.output, {0, row + window / side, column + window % side}};
        sum += product_in_window(problem.common, at, own.tap_of(tap_row), own.first_input + input);
      }
    }
    *own.sum_of(tap_row, input) = sum;
  }
}

template <data_type Type>
__global__ void __launch_bounds__(most_correlated_columns* warpgroup_threads + 32, 1)
    correlate(const __grid_constant__ correlation_problem problem) {
  extern __shared__ correlation_storage correlation_memory[];
  correlation_storage& shared = correlation_memory[0];
  const windows& over = problem.common.over;
  const tiling& tiles = problem.input.tiles;
  const int tap_column = __shfl_sync(~0u, threadIdx.x / warpgroup_threads, 0);
  const auto first_tile = static_cast<int>(blockIdx.z), step = static_cast<int>(gridDim.z);
  if (threadIdx.x < most_correlating_stages) {
    if (threadIdx.x < 2) prefetch(threadIdx.x == 0 ? problem.input.map : problem.output);
    shared.pipeline.initialise(static_cast<int>(threadIdx.x), 1, 4 * over.kernel[2]);
    mbarrier::publish();
  }
  block_sync();
  wait_and_allow_next_launch();

  pipeline_state at{problem.stages};
  if (tap_column == over.kernel[2]) {
    if (!is_elected()) return;
#pragma unroll 1
    for (int tile = first_tile; tile < tiles.count(); tile += step, at.advance()) {
      const tiling::corner corner = tiles.corner_of(tile);
      operand_box* const stage = shared.stage_at(tiles, at.stage);
      mbarrier& full = shared.pipeline.acquire(at, sizeof(operand_box) + tiles.loaded_bytes());
      tma_load_rectangle(stage, problem.output, {problem.first_output(), corner.column, corner.row, corner.image},
                         full);
      problem.input.start(stage[1].bytes, over, corner, problem.first_input(), full);
    }
    return;
  }

  column_sums sums;
  unsigned previous = 0;
  int tile = first_tile;
#pragma unroll 1
  do {
    shared.pipeline.wait(at);
    const box_address gradients(shared.stage_at(tiles, at.stage)),
        pixels = (gradients + 1).below(tiles.row_of(tap_column * over.dilations[2]));
    wgmma_fence();
#pragma unroll
    for (int slice = 0; slice < slices_per_box; ++slice) {
      sums.multiply_add<correlated_rows * box_channels, Type, Type, false, false>(
          gradients.describe<false>(slice),
          pixels.describe<false>(slice, over.strides[1] * tiles.width, over.dilations[1] * tiles.width),
          tile > first_tile || slice > 0);
    }
    wgmma_commit();
    wgmma_wait<1>();
    if (tile > first_tile) shared.pipeline.release(previous);
    previous = at.stage;
    at.advance();
  } while ((tile += step) < tiles.count());
  sums.wait_for_all();

#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const own_weights own(problem, half);
#pragma unroll
    for (int i = 2 * half; i < column_sums::size; i += 4) {
      if (const int input = i / 4 % 8 * 8; own.has(input))
        *reinterpret_cast<float2*>(own.sum_of(i / 32, input)) = {sums.values[i], sums.values[i + 1]};
    }
  }
  if (nan_unless_finite<column_sums::size>([&](int i) { return sums.values[i]; }) != 0) [[unlikely]]
    mend_sums(problem);
}

direct_correlation plan_correlation(const convolution& shape) {
  constexpr int least_tiles = 4;  // A part's sums take as many bytes as seven tiles' operands.
  const device_capabilities& device = capabilities();
  const tiling tiles(shape);
  const std::int64_t outputs = divide_up(shape.output.channels, box_channels),
                     inputs = divide_up(shape.group_inputs(), box_channels);
  const std::int64_t deepest = most_depth({shape.input.type}, {shape.input.type}, shape.weights.type) / (side * side);
  const std::int64_t sharers = std::max<std::int64_t>(device.multiprocessors / (outputs * inputs), 1);
  const std::int64_t parts =
      std::min(round_up(divide_up(tiles.count(), deepest), sharers), divide_up(tiles.count(), least_tiles));
  const int stage_bytes = correlation_storage::stage_bytes(tiles);
  const int stages = std::min(static_cast<int>(device.max_shared_bytes - sizeof(correlation_storage)) / stage_bytes,
                              most_correlating_stages);
  const divisor group_inputs(shape.group_inputs()), group_outputs(shape.group_outputs());
  return {.parts = parts,
          .launch = {config(grid(outputs, inputs, parts), block(shape.over.kernel[2] * warpgroup_threads + 32),
                            dynamic_shared(sizeof(correlation_storage) + stages * stage_bytes)),
                     shape.input.type == data_type::f16 ? correlate<data_type::f16> : correlate<data_type::bf16>,
                     [=](const convolution& bound) {
                       return correlation_problem{{bound, tiles}, map_of(bound.output, side, side),
                                                  stages,         group_inputs,
                                                  group_outputs,  bound};
                     }},
          .are_inputs_fastest = true,
          .mends_padding = true};
}

}  // namespace gantry::detail::halo
