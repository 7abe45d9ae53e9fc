// The depthwise convolution. With one channel in each group there is no GEMM to speak of, and the work is to keep up
// with memory.
//
// A thread takes a pack of channels in four neighbouring rows. If the stride equals the dilation, as it usually does,
// three taps of those four windows cover only six inputs, or nine at twice that stride, and each is loaded once. The
// block's other threads have the neighbouring columns, and share those loads through L1.
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/conv/depthwise/kernels.hpp"
#include "kernels/dnn/conv/one_output.hpp"

namespace gantry::detail {

constexpr int depthwise_rows = 4;

struct depthwise_problem {
  image_walk walk;
  std::int64_t lead, input_end;  ///< Both count elements. `lead` is what one block on each multiprocessor reads.
  convolution common;
};

/// Loads the inputs that `Taps` taps down a column meet in the four windows from `window` down. Those windows start
/// `Spacing` of these inputs apart. Padding is zeros.
template <int Taps, int Spacing, class Channels>
__device__ __forceinline__ auto load_column(const convolution& problem, const Channels& input, const point& window,
                                            const point& tap) {
  const windows& over = problem.over;
  const point at = run_of<int, 3>([&](int axis) { return over.coordinate(axis, window[axis], tap[axis]); });
  const auto is_inside = [&](int axis, int coordinate) {
    return static_cast<unsigned>(coordinate) < static_cast<unsigned>(problem.input.extents[axis]);
  };
  const bool has_column = is_inside(0, at[0]) && is_inside(2, at[2]);
  const int down = over.strides[1] / Spacing;
  const std::int64_t first = problem.input.offset_of(at), step = down * problem.input.strides[1];
  return run_of<typename Channels::raw, Spacing*(depthwise_rows - 1) + Taps>(
      [&](int i) { return input.load_if(has_column && is_inside(1, at[1] + i * down), first + i * step); });
}

/// It takes `Taps` taps down a column at once.
template <class Channels, int Taps, int Spacing = 1>
__global__ void __launch_bounds__(image_walk::most_threads, 2)
    convolve_depthwise(const GANTRY_GRID_CONSTANT depthwise_problem given) {
  constexpr int width = Channels::width;
  image_place own = in_place(&given).walk.own_place();
  if (!own.exists) return;
  own.at[1] *= depthwise_rows;
  const convolution& problem = in_place(&given).common;
  const image &input = problem.input, &output = problem.output;
  const windows& over = problem.over;
  const filter& weights = problem.weights;
  const auto src = channels_of<Channels>(input, own);
  const Channels filters(weights.data, weights.type, own.channel * weights.group_stride, weights.group_stride, own);
  wait_and_allow_next_launch();

  // With up to six loads a thread, two blocks cannot keep memory busy. So each asks L2 for the inputs of a later one.
  const std::int64_t start = own.start_in(input);
  const std::int64_t later =
      in_place(&given).lead +
      input.offset_of(run_of<int, 3>([&](int axis) { return own.at[axis] * over.strides[axis]; }));
#pragma unroll
  for (int row = 0; row < depthwise_rows && Spacing == 1; ++row) {
    const std::int64_t offset = later + row * over.strides[1] * input.strides[1];
    if (start + offset >= 0 && start + offset < in_place(&given).input_end) prefetch_to_l2(src.first + offset);
  }

  fragment<width> sums[depthwise_rows] = {};
  const auto add_taps = [&](const point& tap) GANTRY_INLINE_LAMBDA {
    const auto loaded = load_column<Taps, Spacing>(problem, src, own.at, tap);
    const auto values = run_of<fragment<width>, loaded.size()>([&](int i) { return src.widen(loaded[i]); });
#pragma unroll
    for (int t = 0; t < Taps; ++t) {
      if (t > 0 && tap[1] + t >= over.kernel[1]) break;
      const auto factors = filters.widen(filters.load(weights.offset_of(tap) + t * weights.tap_strides[1]));
#pragma unroll
      for (int row = 0; row < depthwise_rows; ++row)
        sums[row] =
            run_of<float, width>([&](int e) { return sums[row][e] + values[Spacing * row + t][e] * factors[e]; });
    }
  };
#pragma unroll 1
  for (int depth = 0; depth < over.kernel[0]; ++depth) {
#pragma unroll 1
    for (int row = 0; row < over.kernel[1]; row += Taps) {
#pragma unroll 1
      for (int column = 0; column < over.kernel[2]; ++column) add_taps({depth, row, column});
    }
  }

  // An infinite weight turns the padding's zeros into NaN. It spoils every row, so testing the first is enough.
  if (nan_unless_finite<width>([&](int e) { return sums[0][e]; }) != 0) [[unlikely]]
    return convolve_one_by_one(problem, own, depthwise_rows);

  const fragment<width> biases = biases_of<width>(problem, own);
  const auto dst = channels_of<Channels>(output, own);
#pragma unroll
  for (int row = 0; row < depthwise_rows; ++row) {
    if (own.at[1] + row >= output.extents[1]) break;
    const auto values = run_of<float, width>([&](int e) { return sums[row][e] + biases[e]; });
    dst.store(output.offset_of(own.at) + row * output.strides[1], activated(problem.activation, values));
  }
}

/// A thread sums a chunk of `Taps` taps down one column of the filter, for a pack of channels, over one part of the
/// windows.
struct depthwise_correlation {
  channel_slots slots;
  std::uint32_t workers, part_places, places;  ///< A place is four windows above one another.
  divisor by_slots, by_chunks;
  divisor by_chunk[2], by_place[3];  ///< The extents of the chunks of taps, and of the places, from the fastest.
  convolution common;
};

constexpr int correlating_blocks(int taps) { return taps > 3 ? 1 : 2; }

template <class Channels, int Taps, int Spacing = 1>
__global__ void __launch_bounds__(image_walk::most_threads, correlating_blocks(Taps))
    correlate_depthwise(const GANTRY_GRID_CONSTANT depthwise_correlation given) {
  const depthwise_correlation& problem = in_place(&given);
  const convolution& common = problem.common;
  constexpr int width = Channels::width;
  const auto worker = static_cast<std::uint32_t>(index_along_yz() * blockDim.x + threadIdx.x);
  if (worker >= problem.workers) return;

  // A block has several chunks of the same windows, so that L1 serves all but the first.
  const std::uint32_t slot = worker % problem.by_slots, chunk = worker / problem.by_slots % problem.by_chunks;
  const std::uint32_t part = worker / problem.by_slots / problem.by_chunks, above = chunk / problem.by_chunk[0];
  const point tap{static_cast<int>(above / problem.by_chunk[1]), static_cast<int>(above % problem.by_chunk[1]) * Taps,
                  static_cast<int>(chunk % problem.by_chunk[0])};
  wait_and_allow_next_launch();

  fragment<width> sums[Taps] = {};
  const std::uint32_t end = min((part + 1) * problem.part_places, problem.places);
#pragma unroll 1
  for (std::uint32_t place = part * problem.part_places; place < end; ++place) {
    const std::uint32_t row = place / problem.by_place[0], plane = row / problem.by_place[1];
    const image_place own = problem.slots.place(
        true, plane / problem.by_place[2], slot,
        {static_cast<int>(plane % problem.by_place[2]), static_cast<int>(row % problem.by_place[1]) * depthwise_rows,
         static_cast<int>(place % problem.by_place[0])});
    const auto src = channels_of<Channels>(common.input, own), diff_dst = channels_of<Channels>(common.output, own);
    const int rows = common.output.extents[1] - own.at[1];
    const auto loaded = load_column<Taps, Spacing>(common, src, own.at, tap);
    const auto gradients = run_of<typename Channels::raw, depthwise_rows>([&](int i) {
      return diff_dst.load_if(i < rows, common.output.offset_of(own.at) + i * common.output.strides[1]);
    });
    const auto values = run_of<fragment<width>, loaded.size()>([&](int i) { return src.widen(loaded[i]); });
#pragma unroll
    for (int i = 0; i < depthwise_rows; ++i) {
      if (i > 0 && i >= rows) break;
      const auto factors = diff_dst.widen(gradients[i]);
#pragma unroll
      for (int t = 0; t < Taps; ++t)
        sums[t] = run_of<float, width>([&](int e) { return sums[t][e] + values[Spacing * i + t][e] * factors[e]; });
    }
  }

  const filter& parts = common.weights;
  const image_place own = problem.slots.place(true, 0, slot, {});
#pragma unroll
  for (int t = 0; t < Taps; ++t) {
    if (tap[1] + t >= common.over.kernel[1]) break;
    float* const to = static_cast<float*>(parts.data) + part * common.taps() * common.groups + parts.offset_of(tap) +
                      t * parts.tap_strides[1] + own.channel;
#pragma unroll
    for (int e = 0; e < width; e += 4)
      store_pack_for_reuse(
          to + e, vectorized_access<float>::narrow({sums[t][e], sums[t][e + 1], sums[t][e + 2], sums[t][e + 3]}));
  }
}

namespace {

/// An image of one row is better taken as one column.
convolution upright(convolution shape) {
  if (shape.output.extents[1] > 1) return shape;
  windows& over = shape.over;
  for (point* each : {&shape.input.extents, &shape.output.extents, &over.kernel, &over.strides, &over.dilations,
                      &over.pads_begin, &over.counts})
    std::swap((*each)[1], (*each)[2]);
  for (auto* each : {&shape.input.strides, &shape.output.strides, &shape.weights.tap_strides})
    std::swap((*each)[1], (*each)[2]);
  return shape;
}

/// Returns the Spacing at which a thread's windows share their inputs, or 0 if there is none.
int spacing_of(const windows& over) {
  if (over.strides[1] == over.dilations[1]) return 1;
  return over.strides[1] == 2 * over.dilations[1] && over.kernel[1] > 2 ? 2 : 0;
}

}  // namespace

bound_launch<convolution> plan_depthwise_convolution(const tensor_checks& require, const convolution& shape) {
  const convolution turned = upright(shape);
  const image& input = turned.input;
  image walked = turned.output;
  walked.extents[1] = static_cast<int>(divide_up(walked.extents[1], depthwise_rows));
  const std::int64_t lead =
      std::int64_t{image_walk::most_threads} * depthwise_rows * input.type.per_pack() * capabilities().multiprocessors;
  const std::int64_t input_end = input.end();

  return with_packed_channels(
      shape.input.type, [&]<class Channels>(std::type_identity<Channels>) -> bound_launch<convolution> {
        const image_walk walk(require, walked, Channels::width);
        // f32 has too little arithmetic for sharing to pay at the wider spacing.
        constexpr int wide_taps = Channels::width == 4 ? 1 : 3, wide_spacing = wide_taps > 1 ? 2 : 1;
        constexpr std::array kernels{convolve_depthwise<Channels, 1>, convolve_depthwise<Channels, 3>,
                                     convolve_depthwise<Channels, wide_taps, wide_spacing>};
        return {walk.options(), kernels.at(spacing_of(turned.over)),
                [=](const convolution& bound) { return depthwise_problem{walk, lead, input_end, upright(bound)}; }};
      });
}

direct_correlation plan_depthwise_correlation(const convolution& shape) {
  const convolution turned = upright(shape);
  const point &kernel = turned.over.kernel, &counts = turned.over.counts;
  // Each chunk of taps reads the images again, so a tall window takes the larger chunk.
  const int spacing = spacing_of(turned.over), taps = spacing == 0 ? 1 : spacing == 1 && kernel[1] > 3 ? 7 : 3;
  const std::int64_t chunk_rows = divide_up(kernel[1], taps), chunks = kernel[0] * chunk_rows * kernel[2];
  const std::int64_t place_rows = divide_up(counts[1], depthwise_rows);
  const std::int64_t places = shape.input.batches * counts[0] * place_rows * counts[2];

  return with_packed_channels(
      shape.input.type, [&]<class Channels>(std::type_identity<Channels>) -> direct_correlation {
        constexpr std::int64_t most_summed = 1024;  // A thread adds its places one after another, in f32.
        const channel_slots slots(shape.groups, Channels::width, false);
        const std::int64_t resident =
            std::int64_t{correlating_blocks(taps)} * image_walk::most_threads * capabilities().multiprocessors;
        const std::int64_t wanted = std::max<std::int64_t>(resident / (slots.count * chunks), 1);
        const std::int64_t part_places = std::clamp<std::int64_t>(divide_up(places, wanted), 2, most_summed);
        const std::int64_t parts = divide_up(places, part_places), workers = parts * slots.count * chunks;
        const depthwise_correlation planned{slots,
                                            static_cast<std::uint32_t>(workers),
                                            static_cast<std::uint32_t>(part_places),
                                            static_cast<std::uint32_t>(places),
                                            divisor(slots.count),
                                            divisor(chunks),
                                            {divisor(kernel[2]), divisor(chunk_rows)},
                                            {divisor(counts[2]), divisor(place_rows), divisor(counts[0])}};
        return {parts,
                {blocks_along_yz(divide_up(workers, image_walk::most_threads), block(image_walk::most_threads)),
                 taps == 7      ? correlate_depthwise<Channels, 7>
                 : spacing == 2 ? correlate_depthwise<Channels, 3, 2>
                 : taps == 3    ? correlate_depthwise<Channels, 3>
                                : correlate_depthwise<Channels, 1>,
                 [planned](const convolution& bound) {
                   depthwise_correlation problem = planned;
                   problem.common = upright(bound);
                   return problem;
                 }}};
      });
}

}  // namespace gantry::detail
