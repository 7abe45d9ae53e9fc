// The convolution of few channels, such as a picture's three, on mma.sync and MFMA.
//
// A GEMM would need a copy of the windows, and another of an output that has its channels first. Here each lane gathers
// its slabs from the image as it lies, by a table of where a window's inputs are, and L1 serves most of those loads. A
// block keeps that table and the weights of 64 outputs in shared memory.
#include "kernels/arch/common/chained_mma.hpp"
#include "kernels/arch/common/matrix_cores.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/one_output.hpp"
#include "kernels/dnn/conv/small_groups/geometry.hpp"

namespace gantry::detail {
namespace few_inputs {

constexpr int threads = 256, resident_blocks = 2;
constexpr int bundle = 32, bundles = 2;  ///< A lane has a run of each bundle's outputs.
constexpr int most_slabs = 8, most_side = 15;

struct problem {
  small_groups::geometry sizes;
  int slabs;
  bool are_channels_fastest;
  divisor by_taps;
  convolution common;
};

/// One input of a window. Its row and its column each have a bit in `needs`.
struct alignas(8) window_input {
  std::int32_t offset;
  std::uint32_t needs;
};

/// One slab of the windows' depth, for each of the four lanes that share a window.
template <class T>
struct slab_tables {
  static constexpr int width = vectorized_access<T>::width;
  window_input inputs[width][4];
  pack weights[bundles * bundle][4];
};

template <std::size_t Width>
__device__ __forceinline__ pack packed(const std::array<std::uint32_t, Width>& codes) {
  return std::bit_cast<pack>(run_of<std::uint32_t, 4>(
      [&](int w) { return Width == 4 ? codes[w] : codes[2 * w % Width] | codes[(2 * w + 1) % Width] << 16; }));
}

/// A window's inputs are numbered as they lie in memory, and neighbouring lanes take neighbouring ones.
template <class Core, class T>
__device__ __forceinline__ void lay_out(const problem& given, slab_tables<T>* tables) {
  constexpr int width = slab_tables<T>::width;
  const convolution& common = given.common;
  const filter& weights = common.weights;
  const auto depth = static_cast<std::uint32_t>(common.input.channels * common.taps());
  const auto chunk = static_cast<int>(threadIdx.x % 4);
  const auto tap_of = [&](std::uint32_t k) {
    return given.sizes.tap_at(given.are_channels_fastest ? k / given.sizes.group_inputs : k % given.by_taps);
  };
  const auto channel_of = [&](std::uint32_t k) {
    return given.are_channels_fastest ? k % given.sizes.group_inputs : k / given.by_taps;
  };
  if (const std::uint32_t k = threadIdx.x; k < 4u * width * given.slabs) {
    const point tap = tap_of(k);
    const point at{0, tap[1] * common.over.dilations[1], tap[2] * common.over.dilations[2]};
    tables[k / (4 * width)].inputs[k / 4 % width][chunk] =
        k < depth
            ? window_input{static_cast<int>(common.input.offset_of(at) + channel_of(k) * common.input.channel_stride),
                           1u << tap[1] | 0x1'0000u << tap[2]}
            : window_input{0, ~0u};
  }
  const auto column = static_cast<int>(threadIdx.x / 4);
  const std::uint32_t output = blockIdx.x * bundles * bundle + column / bundle * bundle +
                               chained_mma<Core>::template neighbourly_place_of<bundle>(column % bundle);
#pragma unroll 1
  for (int slab = 0; slab < given.slabs; ++slab) {
    const auto codes = run_of<std::uint32_t, width>([&](int e) {
      const std::uint32_t k = (slab * width + e) * 4 + chunk;
      return load_code_if(k < depth && output < common.output.channels,
                          static_cast<const code_of_type<T>*>(weights.data) + output * weights.output_stride +
                              weights.offset_of(tap_of(k)) + channel_of(k) * weights.input_stride);
    });
    tables[slab].weights[column][chunk] = packed(codes);
  }
}

template <class Core, class T>
__global__ void __launch_bounds__(threads, resident_blocks) convolve(const GANTRY_GRID_CONSTANT problem parameter) {
  using chain = chained_mma<Core>;
  constexpr int width = slab_tables<T>::width, down = 2, held = down * Core::packs;
  constexpr unsigned warps = threads / Core::lanes;
  const problem& given = in_place(&parameter);
  const convolution& common = given.common;
  const image &input = common.input, &output = common.output;
  const windows& over = common.over;
  const std::uint32_t first_channel = blockIdx.x * bundles * bundle;
  const int own_bundles = first_channel + bundle < output.channels ? 2 : 1;
  auto* const tables = shared_memory<slab_tables<T>>();
  wait_and_allow_next_launch();
  lay_out<Core, T>(given, tables);
  block_sync();

#pragma unroll 1
  for (std::uint32_t first = (blockIdx.y * warps + threadIdx.x / Core::lanes) * 16 * down; first < given.sizes.windows;
       first += gridDim.y * warps * 16 * down) {
    const auto place_of = [&](int i) {
      return given.sizes.place_of(first + i / Core::packs * 16 + Core::row_of(i % Core::packs),
                                  first_channel + Core::chunk() * run_size);
    };
    std::array<const code_of_type<T>*, held> corners;
    std::array<std::uint32_t, held> lacks;  // The rows and columns that lie in the padding.
#pragma unroll
    for (int i = 0; i < held; ++i) {
      const image_place own = place_of(i);
      const auto inside = [&](int axis) {
        const auto [begin, end] = over.taps_within(axis, own.at[axis], 0, input.extents[axis]);
        return (1u << end) - (1u << begin);
      };
      lacks[i] = own.exists ? ~(inside(1) | inside(2) << 16) : ~0u;
      corners[i] = static_cast<const code_of_type<T>*>(input.data) + own.batch * input.batch_stride +
                   input.offset_of({0, over.coordinate(1, own.at[1], 0), over.coordinate(2, own.at[2], 0)});
    }

    float sums[bundles][down][bundle / 16 * chain::per_16_columns] = {};
#pragma unroll 1
    for (int slab = 0; slab < given.slabs; ++slab) {
      const slab_tables<T>& table = tables[slab];
      const auto inputs = run_of<window_input, width>([&](int e) { return table.inputs[e][Core::chunk()]; });
      const auto pixels = run_of<pack, held>([&](int i) {
        return packed(run_of<std::uint32_t, width>(
            [&](int e) { return load_code_if((inputs[e].needs & lacks[i]) == 0, corners[i] + inputs[e].offset); }));
      });
#pragma unroll
      for (int column = 0; column < bundles * bundle; column += 16) {
        if (column == bundle && own_bundles == 1) break;
        const auto weights = run_of<pack, Core::packs>(
            [&](int p) { return load_pack(&table.weights[column + Core::row_of(p)][Core::chunk()]); });
#pragma unroll
        for (int i = 0; i < down; ++i) {
          chain::template multiply_add<T>(sums[column / bundle][i], column % bundle,
                                          run_of<pack, Core::packs>([&](int p) { return pixels[i * Core::packs + p]; }),
                                          weights);
        }
      }
    }

    // One copy of this loop's code serves both bundles, whose sums move up through the registers.
#pragma unroll 1
    for (int done = 0; done < own_bundles; ++done) {
      const auto outputs_of = [&](int i) {
        image_place own = place_of(i);
        own.channel += done * bundle;
        own.count = own.exists ? std::clamp<std::int64_t>(output.channels - own.channel, 0, run_size) : 0;
        return own;
      };
      const auto sum_at = [&](int i) {
        return sums[0][i / run_size / Core::packs][chain::value_at(i / run_size % Core::packs, i % run_size)];
      };
      const run_values biases = biases_of<run_size>(common, outputs_of(0));
      const auto values = activated(
          common.activation, run_of<float, held * run_size>([&](int i) { return sum_at(i) + biases[i % run_size]; }));
#pragma unroll
      for (int i = 0; i < held; ++i) {
        const image_place own = outputs_of(i);
        run_place(output.data, data_type_of<T>, own.start_in(output) + output.offset_of(own.at), output.channel_stride,
                  (1u << own.count) - 1)
            .store(run_of<float, run_size>([&](int e) { return values[i * run_size + e]; }));
      }
      // An infinite weight turns the padding's zeros into NaN.
      if (nan_unless_finite<held * run_size>(sum_at) != 0) [[unlikely]] {
#pragma unroll 1
        for (int i = 0; i < held; ++i) convolve_one_by_one(common, outputs_of(i), 1);
      }
#pragma unroll
      for (int i = 0; i < held * run_size; ++i) sums[0][i % down][i / down] = sums[1][i % down][i / down];
    }
  }
}

int slabs_of(const convolution& shape) {
  return static_cast<int>(divide_up(shape.taps() * shape.input.channels, small_groups::bundle_channels(shape)));
}

}  // namespace few_inputs

/// Each 64 outputs gather the windows again, so a GEMM is faster for many of them, and for channels in whole packs.
bool has_few_inputs(const convolution& shape) {
  using namespace few_inputs;
  const image &input = shape.input, &output = shape.output;
  const windows& over = shape.over;
  if (shape.task != convolution_task::gather || shape.groups > 1 || !shape.has_plain_floats() ||
      !shape.is_flat_and_numbered() || input.type != shape.weights.type || input.type != output.type ||
      input.is_vectorizable(input.type) || shape.taps() == 1 || std::ranges::max(over.kernel) > most_side ||
      input.channels >= small_groups::bundle_channels(shape) || slabs_of(shape) > most_slabs)
    return false;
  double reach = static_cast<double>(input.channels) * std::abs(static_cast<double>(input.channel_stride));
  for (const int axis : {1, 2})
    reach += static_cast<double>(over.kernel.at(axis)) * over.dilations.at(axis) *
             std::abs(static_cast<double>(input.strides.at(axis)));
  return reach < 0x1p31 && slabs_of(shape) * divide_up(output.channels, bundles * bundle) <= 2 * most_slabs;
}

bound_launch<convolution> plan_few_inputs(const arch_traits& arch, const convolution& shape) {
  using namespace few_inputs;
  const auto [kernel, table_bytes] = with_matrix_cores(arch, [&]<class Core>(Core, auto /*f64_core*/) {
    if constexpr (Core::has_tf32) {
      if (shape.input.type == data_type::f32) return std::pair{&convolve<Core, float>, sizeof(slab_tables<float>)};
    }
    return std::pair{shape.input.type == data_type::f16 ? &convolve<Core, f16> : &convolve<Core, bf16>,
                     sizeof(slab_tables<f16>)};
  });
  const device_capabilities& device = capabilities();
  const problem planned{small_groups::geometry(shape), slabs_of(shape), shape.input.are_channels_fastest(),
                        divisor(shape.taps())};
  const std::int64_t strips = divide_up(shape.output.channels, bundles * bundle),
                     rounds = divide_up(planned.sizes.windows, threads / device.warp_size * 32);
  const std::int64_t sharers = std::clamp<std::int64_t>(resident_blocks * device.multiprocessors / strips, 1, rounds);
  return {config(grid(strips, sharers), block(threads), dynamic_shared(planned.slabs * table_bytes)), kernel,
          [planned](const convolution& bound) {
            problem bound_problem = planned;
            bound_problem.common = bound;
            return bound_problem;
          }};
}

}  // namespace gantry::detail
