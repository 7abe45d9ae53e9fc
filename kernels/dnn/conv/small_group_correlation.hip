// The gradient of the weights of a convolution in small groups, for 16-bit images.
//
// Each tap has a warp, which multiplies a bundle's inputs by its outputs' gradients, 32 windows at a time. It keeps
// only the blocks on the diagonal. One more warp brings the gradients to shared memory for all of them.
#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/arch/sm80/cp_async_pipeline.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/small_groups.hpp"

namespace gantry::detail {
namespace small_groups {

constexpr int most_correlated_taps = 9, stages = 3;
constexpr int side = 32, tile_packs = side * side / 8;  ///< A tile is that many windows, of that many channels.

struct correlation {
  geometry sizes;
  std::uint32_t part_steps;
  convolution common;
};

/// The swizzle puts a chunk of 8 neighbouring windows into different banks.
__device__ __forceinline__ unsigned place_in_tile(unsigned window, unsigned chunk) {
  return 4 * window + (chunk ^ window / 2 % 4);
}

/// The block's y are its warps.
template <class Core, data_type Type>
__global__ void __launch_bounds__((most_correlated_taps + 1) * Core::lanes, resident_blocks)
    correlate(const GANTRY_GRID_CONSTANT correlation parameter) {
  const auto& [sizes, part_steps, common] = in_place(&parameter);
  const unsigned warp = threadIdx.y, taps = blockDim.y - 1, chunk = threadIdx.x % 4;
  const bool has_tap = warp < taps;
  const image& source = has_tap ? common.input : common.output;
  const point tap = sizes.tap_at(warp);
  const std::uint32_t first_step = blockIdx.y * part_steps;
  const auto steps = static_cast<int>(min(part_steps, (sizes.windows + side - 1) / side - first_step));
  cp_async_pipeline pipeline(shared_memory<pack>(), stages, static_cast<int>(blockDim.y) * tile_packs);
  wait_and_allow_next_launch();

  typename Core::template sums<float> sums[2][2] = {};
#pragma unroll 1
  for (int step = -pipeline.ahead(); step < steps; ++step, pipeline.advance()) {
    if (step >= 0) pipeline.wait();
    if (const int later = step + pipeline.ahead(); later < steps) {
#pragma unroll
      for (unsigned window = threadIdx.x / 4, i = 0; i < tile_packs / Core::lanes; ++i, window += Core::lanes / 4) {
        const image_place own = sizes.place_of((first_step + later) * side + window, blockIdx.x * side + 8 * chunk);
        const point at = has_tap ? point{0, common.over.coordinate(1, own.at[1], tap[1]),
                                         common.over.coordinate(2, own.at[2], tap[2])}
                                 : own.at;
        const bool exists = own.exists && source.contains(at);
        const std::int64_t offset = exists ? own.batch * source.batch_stride + own.channel + source.offset_of(at) : 0;
        start_element_copy(pipeline.producer_stage() + warp * tile_packs + place_in_tile(window, chunk),
                           static_cast<const pack*>(source.data) + (offset >> 3), exists);
      }
    }
    pipeline.commit();
    if (step < 0 || !has_tap) continue;

    const auto slabs_of = [&]<bool IsLeft>(std::bool_constant<IsLeft>, unsigned tile) GANTRY_INLINE_LAMBDA {
      return run_of<typename Core::slab, 2>([&](int i) {
        return Core::template load_across_k<IsLeft>([&](int window, int half) {
          return pipeline.consumer_stage() + tile * tile_packs + place_in_tile(window, 2 * i + half);
        });
      });
    };
    const auto inputs = slabs_of(std::true_type(), warp), gradients = slabs_of(std::false_type(), taps);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      Core::template multiply_add<Type, Type>(sums[i / 2][i % 2], inputs[i / 2], gradients[i % 2]);
  }
  if (!has_tap) return;

  const filter& parts = common.weights;
  const unsigned group = sizes.group_inputs.value();  // It is a power of two.
  float* const to = static_cast<float*>(parts.data) +
                    (std::int64_t{blockIdx.y} * taps + warp) * group * parts.input_stride + blockIdx.x * side;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
#pragma unroll
    for (int s = 0; s < 256 / Core::lanes; ++s) {
      const unsigned input = i / 2 * 16 + Core::position_of(s).row, output = i % 2 * 16 + Core::position_of(s).column;
      if ((input ^ output) < group) to[(input & (group - 1)) * parts.input_stride + output] = sums[i / 2][i % 2][s];
    }
  }
}

}  // namespace small_groups

bool suits_small_group_correlation(const convolution& shape) {
  using namespace small_groups;
  return shape.input.type.bits == 16 && shape.input.type == shape.output.type && has_whole_bundles(shape) &&
         is_flat_and_numbered(shape) && shape.taps() <= most_correlated_taps;
}

direct_correlation plan_small_group_correlation(const arch_traits& arch, const convolution& shape) {
  using namespace small_groups;
  const auto kernel = with_matrix_cores(arch, [&]<class Core>(Core, auto /*f64_core*/) {
    return shape.input.type == data_type::f16 ? correlate<Core, data_type::f16> : correlate<Core, data_type::bf16>;
  });
  const device_capabilities& device = capabilities();
  const geometry sizes(shape);
  const std::int64_t bundles = shape.output.channels / side, steps = divide_up(sizes.windows, side),
                     warps = shape.taps() + 1;
  const std::int64_t wanted = std::max<std::int64_t>(resident_blocks * device.multiprocessors / bundles, 1);
  const std::int64_t deepest = most_depth({shape.input.type}, {shape.input.type}, shape.weights.type) / side;
  const auto part_steps = static_cast<std::uint32_t>(std::clamp<std::int64_t>(divide_up(steps, wanted), 8, deepest));
  const std::int64_t parts = divide_up(steps, part_steps);
  return {parts,
          {config(grid(bundles, parts), block(device.warp_size, warps),
                  dynamic_shared(stages * warps * tile_packs * sizeof(pack))),
           kernel, [=](const convolution& bound) { return correlation{sizes, part_steps, bound}; }}};
}

}  // namespace gantry::detail
