// The gradient of the weights of a convolution in small groups, for 16-bit images.
//
// A step is a few whole rows of windows. Its stage holds a bundle of their gradients, and of the rows of inputs that
// they meet. Each tap has a warp, which multiplies the two, and in the end keeps only the blocks on the diagonal.
// Where there are too many taps for one block, the grid's z share them out.
#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/arch/common/predicated.hpp"
#include "kernels/arch/sm80/cp_async_pipeline.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/small_groups/geometry.hpp"

namespace gantry::detail {
namespace small_groups {

constexpr int most_correlated_taps = 9, stages = 2;  // The taps are one block's.
constexpr int side = 32, pixel_packs = side / 8;     ///< A bundle has `side` channels, and a slab as many windows.
constexpr int step_windows = 128;

struct stage {
  /// For each window: the pixel of the stage on which its corner lies, and below that a bit for each of the block's
  /// taps that is inside the image. Only the sum of a corner and a tap that is inside needs to fit.
  std::uint32_t corners[step_windows];
  pack gradients[step_windows * pixel_packs];

  /// The inputs follow, and after them a pixel of zeros.
  [[nodiscard]] __device__ pack* inputs() { return reinterpret_cast<pack*>(this + 1); }
};

/// How the windows are cut into steps.
struct step_shape {
  std::int64_t size, input_pixels;  ///< The size counts windows.

  explicit step_shape(const convolution& shape) {
    const windows& over = shape.over;
    const std::int64_t rows = step_windows / over.counts[2],
                       images_crossed = divide_up(std::max<std::int64_t>(rows - 1, 0), over.counts[1]);
    const std::int64_t skipped =
        std::max<std::int64_t>(shape.input.extents[1] - std::int64_t{over.counts[1]} * over.strides[1], 0);
    const std::int64_t input_rows = (rows - 1) * over.strides[1] +
                                    std::int64_t{over.kernel[1] - 1} * over.dilations[1] + 1 + images_crossed * skipped;
    size = rows * over.counts[2];
    input_pixels = std::clamp<std::int64_t>(input_rows, 0, 1 << 20) * shape.input.extents[2];
  }

  [[nodiscard]] constexpr std::int64_t stage_bytes() const {
    return sizeof(stage) + (input_pixels + 1) * pixel_packs * sizeof(pack);
  }
};

struct correlation {
  geometry sizes;
  std::int64_t input_stride, output_stride;  ///< The packs from one pixel to the next.
  std::uint32_t all_pixels, step_size, input_pixels, stage_bytes, steps, part_steps;
  convolution common;
};

/// The swizzle puts a chunk of 8 neighbouring pixels into different banks.
__device__ __forceinline__ unsigned place_of_pack(unsigned pixel, unsigned chunk) {
  return pixel_packs * pixel + (chunk ^ pixel / 2 % pixel_packs);
}

__device__ __forceinline__ void start_stage(const correlation& given, std::uint32_t step, stage& to) {
  const convolution& common = given.common;
  const image &input = common.input, &output = common.output;
  const windows& over = common.over;
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x, threads = blockDim.y * blockDim.x;
  const std::uint32_t first_window = step * given.step_size;
  const std::uint32_t windows_here = min(given.step_size, given.sizes.windows - first_window);

  // Fills a tile with the `count` pixels from the first on, and then with zeros.
  const auto copy = [&](const image& from, std::int64_t stride, std::uint32_t first_pixel, unsigned count, pack* tile,
                        unsigned size) {
    const unsigned chunk = thread % pixel_packs, at_once = threads / pixel_packs;
    const bool has_channels = 8 * chunk < from.channels;
    const pack* const first = static_cast<const pack*>(from.data) + first_pixel * stride + blockIdx.x * pixel_packs +
                              (has_channels ? chunk : 0);
    if (!has_channels) count = 0;
#pragma unroll 1
    for (unsigned i = thread / pixel_packs; i < size; i += at_once)
      start_element_copy(tile + place_of_pack(i, chunk), first + (i < count ? i : 0) * stride, i < count);
  };

  // The rows of all the images are numbered consecutively.
  const image_place first = given.sizes.place_of(first_window, 0);
  const std::uint32_t first_row =
      first.batch * input.extents[1] + std::clamp(over.coordinate(1, first.at[1], 0), 0, input.extents[1] - 1);
  const std::uint32_t first_pixel = first_row * input.extents[2];
  copy(input, given.input_stride, first_pixel, min(given.input_pixels, given.all_pixels - first_pixel), to.inputs(),
       given.input_pixels + 1);
  copy(output, given.output_stride, first_window, windows_here, to.gradients, step_windows);

#pragma unroll 1
  for (unsigned i = threads - 1 - thread; i < step_windows; i += threads) {
    const image_place own = given.sizes.place_of(first_window + i, 0);
    const auto across = over.taps_within(2, own.at[2], 0, input.extents[2]),
               down = over.taps_within(1, own.at[1], 0, input.extents[1]);
    const std::uint32_t row = own.batch * input.extents[1] + over.coordinate(1, own.at[1], 0) - first_row;
    std::uint32_t inside = 0;
#pragma unroll 1
    for (int tap = down.first; tap < down.end && i < windows_here; ++tap)
      inside |= ((1u << across.end) - (1u << across.first)) << tap * over.kernel[2];
    to.corners[i] = (row * input.extents[2] + over.coordinate(2, own.at[2], 0)) << most_correlated_taps |
                    (inside >> blockIdx.z * blockDim.y) % (1u << most_correlated_taps);
  }
}

/// The block's y are the taps.
template <class Core, data_type Type>
__global__ void __launch_bounds__(most_correlated_taps* Core::lanes, resident_blocks)
    correlate(const GANTRY_GRID_CONSTANT correlation parameter) {
  const correlation& given = in_place(&parameter);
  const convolution& common = given.common;
  const std::uint32_t own_tap = blockIdx.z * blockDim.y + threadIdx.y;
  const point tap = given.sizes.tap_at(own_tap);
  const std::uint32_t from_corner =
      static_cast<std::uint32_t>(tap[1] * common.over.dilations[1]) * common.input.extents[2] +
      tap[2] * common.over.dilations[2];
  const std::uint32_t first_step = blockIdx.y * given.part_steps;
  const auto steps = static_cast<int>(min(given.part_steps, given.steps - first_step));
  cp_async_pipeline pipeline(shared_memory<pack>(), stages, static_cast<int>(given.stage_bytes / sizeof(pack)));
  wait_and_allow_next_launch();

  typename Core::template sums<float> sums[2][2] = {};
#pragma unroll 1
  for (int step = -pipeline.ahead(); step < steps; ++step, pipeline.advance()) {
    if (step >= 0) pipeline.wait();
    if (const int later = step + pipeline.ahead(); later < steps)
      start_stage(given, first_step + later, *reinterpret_cast<stage*>(pipeline.producer_stage()));
    pipeline.commit();
    if (step < 0) continue;

    stage& landed = *reinterpret_cast<stage*>(pipeline.consumer_stage());
#pragma unroll
    for (unsigned first = 0; first < step_windows; first += side) {
      const auto pixel_of = [&](int window) {
        const std::uint32_t corner = landed.corners[first + window];
        return (corner >> threadIdx.y & 1) != 0
                   ? (corner + (from_corner << most_correlated_taps)) >> most_correlated_taps
                   : given.input_pixels;
      };
      const auto gradients = run_of<typename Core::slab, 2>([&](int i) {
        return Core::template load_across_k<true>([&](int window, int half) {
          return landed.gradients + first * pixel_packs + place_of_pack(window, 2 * i + half);
        });
      });
      const auto inputs = run_of<typename Core::slab, 2>([&](int i) {
        return Core::template load_across_k<false>(
            [&](int window, int half) { return landed.inputs() + place_of_pack(pixel_of(window), 2 * i + half); });
      });
#pragma unroll
      for (int i = 0; i < 4; ++i)
        Core::template multiply_add<Type, Type>(sums[i / 2][i % 2], gradients[i / 2], inputs[i % 2]);
    }
  }

  const auto taps = static_cast<unsigned>(common.taps());
  if (own_tap >= taps) return;
  const unsigned inputs = given.sizes.group_inputs.value(), row_size = taps * inputs;
  auto* const to = static_cast<std::uint32_t*>(common.weights.data) +
                   (blockIdx.y * common.output.channels + blockIdx.x * side) * row_size + own_tap * inputs;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
#pragma unroll
    for (int s = 0; s < 256 / Core::lanes; ++s) {
      const unsigned output = i / 2 * 16 + Core::position_of(s).row, column = i % 2 * 16 + Core::position_of(s).column;
      const unsigned input = column - output / given.sizes.group_outputs * inputs;
      store_if(input < inputs && output < common.output.channels, to + (output * row_size + input),
               __float_as_uint(sums[i / 2][i % 2][s]));
    }
  }
}

}  // namespace small_groups

bool suits_small_group_correlation(const convolution& shape) {
  using namespace small_groups;
  const image& input = shape.input;
  const auto is_even = [](const image& of) { return !of.is_vectorizable(of.type) || pixel_stride(of); };  // A copy is.
  return input.type.bits == 16 && input.type == shape.output.type && suits_bundles(shape) &&
         input.size() / input.channels <= 1 << 30 && is_even(input) && is_even(shape.output) &&
         shape.over.counts[2] <= step_windows &&
         stages * step_shape(shape).stage_bytes() <= capabilities().max_shared_bytes;
}

direct_correlation plan_small_group_correlation(const arch_traits& arch, bool follows_copy, const convolution& shape) {
  using namespace small_groups;
  const auto kernel = with_matrix_cores(arch, [&]<class Core>(Core, auto /*f64_core*/) {
    return shape.input.type == data_type::f16 ? correlate<Core, data_type::f16> : correlate<Core, data_type::bf16>;
  });
  const device_capabilities& device = capabilities();
  const geometry sizes(shape);
  const step_shape step(shape);
  const std::int64_t bundles = divide_up(shape.output.channels, side), steps = divide_up(sizes.windows, step.size),
                     sharers = divide_up(shape.taps(), most_correlated_taps), warps = divide_up(shape.taps(), sharers);
  // A second block on each multiprocessor doubles the sums, which does not pay where they are half as large as the
  // images. Behind a copy, an H100 is still faster with two.
  const std::int64_t sums_bytes = bytes_of(data_type::f32, side * warps * shape.group_inputs());
  const bool is_short = !follows_copy && 2 * resident_blocks * device.multiprocessors * sums_bytes >
                                             bundles * sharers * steps * step.stage_bytes();
  const std::int64_t wanted =
      std::max<std::int64_t>((is_short ? 1 : resident_blocks) * device.multiprocessors / (bundles * sharers), 1);
  const std::int64_t deepest = most_depth({shape.input.type}, {shape.input.type}, shape.weights.type) / step_windows;
  const std::int64_t part_steps = std::clamp<std::int64_t>(divide_up(steps, wanted), 2, deepest),
                     parts = divide_up(steps, part_steps);
  const auto word = [](std::int64_t count) { return static_cast<std::uint32_t>(count); };
  const correlation planned{sizes,
                            pixel_stride(shape.input).value_or(0) / 8,
                            pixel_stride(shape.output).value_or(0) / 8,
                            word(shape.input.size() / shape.input.channels),
                            word(step.size),
                            word(step.input_pixels),
                            word(step.stage_bytes()),
                            word(steps),
                            word(part_steps)};
  return {parts,
          {config(grid(bundles, parts, sharers), block(device.warp_size, warps),
                  dynamic_shared(stages * step.stage_bytes())),
           kernel,
           [=](const convolution& bound) {
             correlation problem = planned;
             problem.common = bound;
             return problem;
           }},
          /*are_inputs_fastest=*/true};
}

}  // namespace gantry::detail
