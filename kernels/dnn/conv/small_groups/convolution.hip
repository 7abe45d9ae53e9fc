// The convolution in small groups, as in ResNeXt, on mma.sync and MFMA.
//
// A block lays the groups of one bundle on the diagonal of a square for each tap, and keeps those in shared memory. Its
// warps then walk the windows. A lane loads whole packs of a pixel straight into its slab, and L1 serves a pixel to all
// the taps that meet it.
#include "kernels/arch/common/chained_mma.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/one_output.hpp"
#include "kernels/dnn/conv/small_groups/geometry.hpp"

namespace gantry::detail {
namespace small_groups {

constexpr int convolving_threads = 256;
constexpr int warp_slabs = 2;  ///< A warp takes this many slabs of windows at a time.

struct problem {
  geometry sizes;
  std::int64_t lead, input_end;  ///< Both count elements. `lead` is about as far as a block's next windows lie.
  convolution common;
};

template <class T>
struct bundle {
  static constexpr int width = vectorized_access<T>::width, channels = 4 * width;
  using square = pack[channels][4];  ///< It has a row of inputs for each column of the sums.
};

template <class Core, class T>
__device__ __forceinline__ void lay_out_weights(const problem& given, typename bundle<T>::square* squares) {
  constexpr int width = bundle<T>::width, channels = bundle<T>::channels;
  const filter& weights = given.common.weights;
  const int column = static_cast<int>(threadIdx.x / 4 % channels), chunk = static_cast<int>(threadIdx.x % 4);
  const std::uint32_t output =
      blockIdx.x * channels + chained_mma<Core>::template neighbourly_place_of<channels>(column);
  const std::uint32_t group = output / given.sizes.group_outputs, inputs = given.sizes.group_inputs.value();
  const auto first_input = static_cast<int>(blockIdx.x * channels + chunk * width - group * inputs);
  const std::int64_t first = group * weights.group_stride + output % given.sizes.group_outputs * weights.output_stride +
                             first_input * weights.input_stride;
  const unsigned present = present_from(first_input, group < given.common.groups ? inputs : 0) & ((1u << width) - 1);
#pragma unroll 2
  for (std::uint32_t tap = threadIdx.x / (4 * channels); tap < given.common.taps();
       tap += blockDim.x / (4 * channels)) {
    const point at = given.sizes.tap_at(tap);
    const loaded_run run =
        run_place(weights.data, data_type_of<T>, first + weights.offset_of(at), weights.input_stride, present).load();
    squares[tap][column][chunk] = sizeof(T) == 2 ? pairs_of(run) : pack{{run[0], run[1], run[2], run[3]}};
  }
}

template <class Core, class T>
__global__ void __launch_bounds__(convolving_threads, resident_blocks)
    convolve(const GANTRY_GRID_CONSTANT problem parameter) {
  using chain = chained_mma<Core>;
  constexpr int width = bundle<T>::width, channels = bundle<T>::channels, held = warp_slabs * Core::packs;
  const unsigned warps = blockDim.x / Core::lanes;
  const problem& given = in_place(&parameter);
  const convolution& common = given.common;
  const image &input = common.input, &output = common.output;
  const windows& over = common.over;
  const std::uint32_t channel = blockIdx.x * channels + Core::chunk() * width;
  const auto outputs = static_cast<std::uint32_t>(std::clamp<std::int64_t>(output.channels - channel, 0, width));
  auto* const squares = shared_memory<typename bundle<T>::square>();
  wait_and_allow_next_launch();
  lay_out_weights<Core, T>(given, squares);
  block_sync();

#pragma unroll 1
  for (std::uint32_t first = (blockIdx.y * warps + threadIdx.x / Core::lanes) * 16 * warp_slabs;
       first < given.sizes.windows; first += gridDim.y * warps * 16 * warp_slabs) {
    const auto place_of = [&](int i) {
      image_place own = given.sizes.place_of(first + i / Core::packs * 16 + Core::row_of(i % Core::packs), channel);
      own.count = outputs;
      return own;
    };
    std::array<point, held> corners;
    std::array<const T*, held> from;
#pragma unroll
    for (int i = 0; i < held; ++i) {
      const image_place own = place_of(i);
      const bool has_inputs = own.exists && channel < input.channels;
      corners[i] = {0, has_inputs ? over.coordinate(1, own.at[1], 0) : input.extents[1],
                    over.coordinate(2, own.at[2], 0)};
      const std::int64_t start = own.batch * input.batch_stride + channel + input.offset_of(corners[i]);
      from[i] = static_cast<const T*>(input.data) + start;
      if (start + given.lead >= 0 && start + given.lead < given.input_end) prefetch_to_l2(from[i] + given.lead);
    }

    // The loads of one row of taps are under way together.
    constexpr int at_once = 3;
    float sums[warp_slabs][channels / 16 * chain::per_16_columns] = {};
#pragma unroll 1
    for (point tap{}; tap[1] < over.kernel[1];) {
      const auto loaded = run_of<std::array<pack, held>, at_once>([&](int t) {
        const point by{0, tap[1] * over.dilations[1], (tap[2] + t) * over.dilations[2]};
        const int end = tap[2] + t < over.kernel[2] ? input.extents[2] : 0;
        return run_of<pack, held>([&](int i) {
          const bool exists = static_cast<unsigned>(corners[i][1] + by[1]) < static_cast<unsigned>(input.extents[1]) &&
                              static_cast<unsigned>(corners[i][2] + by[2]) < static_cast<unsigned>(end);
          return load_if(exists, reinterpret_cast<const pack*>(from[i] + input.offset_of(by)));
        });
      });
#pragma unroll
      for (int t = 0; t < at_once; ++t) {
        if (t > 0 && tap[2] + t >= over.kernel[2]) break;
        const auto& square = squares[tap[1] * over.kernel[2] + tap[2] + t];
#pragma unroll
        for (int column = 0; column < channels; column += 16) {
          const auto weights = run_of<pack, Core::packs>(
              [&](int p) { return load_pack(&square[column + Core::row_of(p)][Core::chunk()]); });
#pragma unroll
          for (int i = 0; i < warp_slabs; ++i) {
            const auto pixels = run_of<pack, Core::packs>([&](int p) { return loaded[t][i * Core::packs + p]; });
            chain::template multiply_add<T>(sums[i], column, pixels, weights);
          }
        }
      }
      tap[2] += at_once;
      if (tap[2] >= over.kernel[2]) tap = {0, tap[1] + 1, 0};
    }

    const fragment<width> biases = biases_of<width>(common, place_of(0));
    const auto sum_at = [&](int i, int e) { return sums[i / Core::packs][chain::value_at(i % Core::packs, e)]; };
    const auto values =
        activated(common.activation,
                  run_of<float, held * width>([&](int i) { return sum_at(i / width, i % width) + biases[i % width]; }));
#pragma unroll
    for (int i = 0; i < held; ++i) {
      const image_place own = place_of(i);
      if (!own.exists || outputs == 0) break;
      const auto of_pixel = run_of<float, width>([&](int e) { return values[i * width + e]; });
      channels_of<packed_channels<T>>(output, own).store(output.offset_of(own.at), of_pixel);
    }
    if (nan_unless_finite<held * width>([&](int i) { return sum_at(i / width, i % width); }) != 0) [[unlikely]] {
#pragma unroll 1
      for (int i = 0; i < held && place_of(i).exists; ++i) convolve_one_by_one(common, place_of(i), 1);
    }
  }
}

}  // namespace small_groups

bool has_small_groups(const convolution& shape) {
  const element_type type = shape.input.type;
  return shape.has_plain_floats() && type == shape.weights.type && type == shape.output.type &&
         small_groups::suits_bundles(shape);
}

bound_launch<convolution> plan_small_groups(const arch_traits& arch, const convolution& shape) {
  using namespace small_groups;
  const auto kernel = with_matrix_cores(arch, [&]<class Core>(Core, auto /*f64_core*/) {
    if constexpr (Core::has_tf32) {
      if (shape.input.type == data_type::f32) return convolve<Core, float>;
    }
    return shape.input.type == data_type::f16 ? convolve<Core, f16> : convolve<Core, bf16>;
  });
  const device_capabilities& device = capabilities();
  const geometry sizes(shape);
  const std::int64_t channels = bundle_channels(shape), bundles = divide_up(shape.output.channels, channels);
  const auto windows_of = [&](int threads) { return threads / device.warp_size * 16 * warp_slabs; };
  const auto sharers_of = [&](int threads) {
    const std::int64_t blocks = resident_blocks * convolving_threads / threads * device.multiprocessors;
    return std::clamp<std::int64_t>(blocks / bundles, 1, divide_up(sizes.windows, windows_of(threads)));
  };
  // Smaller blocks share the device out more exactly, which may save one of a few rounds.
  const auto rounds_of = [&](int threads) {
    return divide_up(sizes.windows, sharers_of(threads) * windows_of(threads));
  };
  const bool halves = shape.taps() <= 9 && 5 * rounds_of(convolving_threads / 2) <= 4 * rounds_of(convolving_threads);
  const int threads = halves ? convolving_threads / 2 : convolving_threads;
  const std::int64_t sharers = sharers_of(threads), lead = sharers * windows_of(threads) * shape.input.strides[2];
  // At a stride of 2, every way of prefetching that was tried slowed an H100 down.
  const std::int64_t input_end = volume_of(shape.over.strides) == 1 ? shape.input.end() : 0;
  return {config(grid(bundles, sharers), block(threads), dynamic_shared(shape.taps() * channels * 4 * sizeof(pack))),
          kernel, [=](const convolution& bound) { return problem{sizes, lead, input_end, bound}; }};
}

}  // namespace gantry::detail
