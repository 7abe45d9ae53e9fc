// A block keeps its weights in shared memory. Its warpgroups each walk tiles of their own, so one multiplies while the
// other stores. The grid's x are the boxes of outputs, and its y share out the tiles.
#include "kernels/arch/sm90/tma_pipeline.hpp"
#include "kernels/arch/sm90/tma_store.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/halo/maps.hpp"
#include "kernels/dnn/conv/one_output.hpp"

namespace gantry::detail::halo {

using namespace sm90;

constexpr int convolving_threads = convolving_warpgroups * warpgroup_threads, most_convolving_stages = 4;

/// The inputs or the outputs of the weights.
struct weights_axis {
  int box_step;  ///< The channels from one block's first to the next one's.
  divisor in_group;
  std::int64_t stride;
};

struct convolution_problem {
  loader input;
  CUtensorMap output;
  int stages;
  divisor kernel_width;
  bool are_weights_along_k;    ///< A box of them then has a row for each output, and otherwise for each input.
  weights_axis rows, columns;  ///< The columns are contiguous.
  convolution common;
};

struct convolution_storage {
  output_box outgoing[4 * convolving_warpgroups][2];
  mbarrier landed[convolving_warpgroups][most_convolving_stages];

  /// The stages follow these.
  [[nodiscard]] __device__ operand_box* weights() { return reinterpret_cast<operand_box*>(this + 1); }
};
static_assert(sizeof(convolution_storage) == convolving_fixed_bytes);

template <class T>
__device__ __forceinline__ void lay_out_weights(const convolution_problem& problem, operand_box* boxes) {
  constexpr int taps_at_once = 9;
  const filter& weights = problem.common.weights;
  const weights_axis &rows = problem.rows, &columns = problem.columns;
  const unsigned chunk = threadIdx.x % 8, taps = problem.common.over.kernel[1] * problem.common.over.kernel[2];
  const auto run_in = [&](unsigned row) {
    const std::uint32_t channel = blockIdx.x * rows.box_step + row, group = channel / rows.in_group;
    const auto column = static_cast<int>(blockIdx.x * columns.box_step + 8 * chunk - group * columns.in_group.value());
    return run_place(weights.data, data_type_of<T>,
                     group * weights.group_stride + channel % rows.in_group * rows.stride + column, 1,
                     present_from(column, group < problem.common.groups ? columns.in_group.value() : 0));
  };
  const auto offset_of = [&](std::uint32_t tap) {
    return weights.offset_of(
        {0, static_cast<int>(tap / problem.kernel_width), static_cast<int>(tap % problem.kernel_width)});
  };
#pragma unroll 1
  for (unsigned first = 0; first < taps; first += taps_at_once) {
#pragma unroll 1
    for (unsigned row = threadIdx.x / 8; row < operand_box::rows; row += convolving_threads / 8) {
      const run_place own = run_in(row), later = run_in((row + convolving_threads / 8) % operand_box::rows);
      const auto runs = run_of<loaded_run, taps_at_once>([&](int i) {
        const unsigned present = first + i < taps ? whole_run : 0;
        later.moved(offset_of(first + i), present).prefetch();
        return own.moved(offset_of(first + i), present).load();
      });
#pragma unroll
      for (int i = 0; i < taps_at_once; ++i) {
        if (first + i < taps)
          *reinterpret_cast<pack*>(boxes[first + i].bytes + swizzled(row, chunk)) = pairs_of(runs[i]);
      }
    }
  }
  tma_store_fence();
}

template <class T, bool AreWeightsAlongK>
__device__ __forceinline__ void multiply_taps(accumulator<float, box_channels>& sums,
                                              const convolution_problem& problem, box_address pixels,
                                              box_address weights) {
  const windows& over = problem.common.over;
  const tiling& tiles = problem.input.tiles;
  const int taps = over.kernel[1] * over.kernel[2];
  __builtin_assume(taps > 0);
#pragma unroll 1
  for (int tap = 0, across = 0; tap < taps; ++tap) {
    const box_address corner = pixels.below(tiles.row_of(across * over.dilations[2]));
    wgmma_fence();
#pragma unroll
    for (int slice = 0; slice < slices_per_box; ++slice) {
      sums.multiply_add<box_channels, data_type_of<T>, data_type_of<T>, true, AreWeightsAlongK>(
          corner.describe<true>(slice, over.strides[1] * tiles.width),
          (weights + tap).describe<AreWeightsAlongK>(slice), tap > 0 || slice > 0);
    }
    wgmma_commit();
    if (++across == over.kernel[2]) across = 0, pixels = pixels.below(over.dilations[1] * tiles.width);
  }
  sums.wait_for_all();
}

/// A warp's outputs are two rows of a tile.
GANTRY_SLOW_PATH void convolve_rows_one_by_one(const convolution& problem, rectangle_origin first) {
  const auto lane = static_cast<int>(threadIdx.x % 32);
  const int channel = first.channel + lane / side * 16, column = first.column + lane % side;
  image_place own{
      true, static_cast<std::uint32_t>(first.image), static_cast<std::uint32_t>(channel), {0, first.row, column}};
  own.count = static_cast<std::uint32_t>(std::clamp<std::int64_t>(problem.output.channels - channel, 0, 16));
  if (column < problem.output.extents[2]) convolve_one_by_one(problem, own, warp_rows / side);
}

template <class T>
__global__ void __launch_bounds__(convolving_threads, 1) convolve(const __grid_constant__ convolution_problem problem) {
  extern __shared__ convolution_storage convolution_memory[];
  convolution_storage& shared = convolution_memory[0];
  const convolution& common = problem.common;
  const tiling& tiles = problem.input.tiles;
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), warpgroup = warp / 4;
  const auto first_tile = static_cast<int>(blockIdx.y + warpgroup * gridDim.y),
             step = static_cast<int>(gridDim.y) * convolving_warpgroups,
             first_output = static_cast<int>(blockIdx.x) * box_channels;

  const auto stage_at = [&](unsigned stage) {
    return reinterpret_cast<operand_box*>(shared.weights()[common.over.kernel[1] * common.over.kernel[2]].bytes +
                                          (warpgroup * problem.stages + stage) * tiles.stage_bytes());
  };
  const auto load = [&](unsigned stage, int tile) GANTRY_INLINE_LAMBDA {
    if (warp % 4 != 0 || tile >= tiles.count() || !is_elected()) return;
    mbarrier& landed = shared.landed[warpgroup][stage];
    landed.arrive_expecting(tiles.loaded_bytes());
    problem.input.start(stage_at(stage)->bytes, common.over, tiles.corner_of(tile),
                        common.groups > 1 ? first_output : 0, landed);
  };
  if (warp % 4 == 0 && is_elected()) {
    prefetch(warpgroup == 0 ? problem.input.map : problem.output);
    for (mbarrier& each : shared.landed[warpgroup]) each.initialise(1);
    mbarrier::publish();
  }
  __syncwarp();
  wait_and_allow_next_launch();
#pragma unroll 1
  for (int stage = 0; stage < problem.stages; ++stage) load(stage, first_tile + stage * step);

  lay_out_weights<T>(problem, shared.weights());
  const channel_numbers& bias = common.bias;
  const auto biases = !bias.exists() ? fragment<16>{} : load_working<16>(bias.data, bias.type, [&](int i) {
    return bias.offset_of(first_output + i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2);
  });
  block_sync();

  tma_store_buffer outgoing(problem.output, shared.outgoing[warp]);
  pipeline_state at{problem.stages};
#pragma unroll 1
  for (int tile = first_tile; tile < tiles.count(); tile += step, at.advance()) {
    shared.landed[warpgroup][at.stage].wait(at.phase);
    accumulator<float, box_channels> sums;
    const box_address pixels(stage_at(at.stage)), weights(shared.weights());
    problem.are_weights_along_k ? multiply_taps<T, true>(sums, problem, pixels, weights)
                                : multiply_taps<T, false>(sums, problem, pixels, weights);
    warpgroup_sync(warpgroup);
    load(at.stage, tile + problem.stages * step);

    const tiling::corner corner = tiles.corner_of(tile);
    const rectangle_origin to{first_output, corner.column, corner.row + warp % 4 * (warp_rows / side), corner.image};
    if (__any_sync(~0u, nan_unless_finite<sums.size>([&](int i) { return sums.values[i]; }) != 0)) [[unlikely]] {
      convolve_rows_one_by_one(common, to);
      __syncwarp();
      continue;
    }
    const auto values = activated(
        common.activation, run_of<float, sums.size>([&](int i) { return sums.values[i] + biases[i / 4 * 2 + i % 2]; }));
    outgoing.stage(rounded<T>([&](int i) { return values[i]; }), outgoing.free_box());
    outgoing.send_box_by([&](const CUtensorMap& map, const output_box* box) { tma_store_rectangle(map, to, box); });
  }
  outgoing.drain();
}

bound_launch<convolution> plan_convolution(const convolution& shape) {
  const device_capabilities& device = capabilities();
  const tiling tiles(shape);
  int stages = most_convolving_stages;
  while (convolving_bytes(shape, stages) > device.max_shared_bytes) --stages;
  const std::int64_t boxes = divide_up(shape.output.channels, box_channels),
                     sharers = std::clamp<std::int64_t>(device.multiprocessors / boxes, 1, tiles.count());
  const weights_axis inputs{shape.groups > 1 ? box_channels : 0, divisor(shape.group_inputs()),
                            shape.weights.input_stride},
      outputs{box_channels, divisor(shape.group_outputs()), shape.weights.output_stride};
  const bool is_along_k = inputs.stride == 1;
  const divisor kernel_width(shape.over.kernel[2]);
  return {config(grid(boxes, sharers), block(convolving_threads), dynamic_shared(convolving_bytes(shape, stages))),
          shape.input.type == data_type::f16 ? convolve<f16> : convolve<bf16>, [=](const convolution& bound) {
            return convolution_problem{{bound, tiles},
                                       map_of(bound.output, side, warp_rows / side),
                                       stages,
                                       kernel_width,
                                       is_along_k,
                                       is_along_k ? outputs : inputs,
                                       is_along_k ? inputs : outputs,
                                       bound};
          }};
}

}  // namespace gantry::detail::halo
