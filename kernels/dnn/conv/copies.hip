// Copies an image into a layout that a GEMM can read, or a GEMM's sums to where they belong.
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/one_output.hpp"

namespace gantry::detail {

/// A group of `to` holds a group of `from` for each of `over`'s rows of taps, and then zeros.
struct channel_copy {
  image_walk walk;
  image from, to;
  windows over;
  divisor by_kept, by_width;  ///< These divide by the channels in a group of `from`, and of `to`.
};

/// Each thread writes one pack.
template <class Code>
__global__ void __launch_bounds__(image_walk::most_threads)
    copy_channels(const GANTRY_GRID_CONSTANT channel_copy given) {
  constexpr int width = sizeof(pack) / sizeof(Code), per_word = width / 4;
  const auto& [walk, from, to, over, by_kept, by_width] = in_place(&given);
  const image_place own = walk.own_place();
  if (!own.exists) return;
  const std::uint32_t first = own.channel % by_width, kept = by_kept.value();
  std::uint32_t channel = first % by_kept;
  auto tap = static_cast<int>(first / by_kept);
  point at{own.at[0], over.coordinate(1, own.at[1], tap), over.coordinate(2, own.at[2], 0)};
  const Code* source = static_cast<const Code*>(from.data) + own.batch * from.batch_stride + from.offset_of(at) +
                       (own.channel / by_width * kept + channel) * from.channel_stride;
  const std::int64_t to_next_tap = over.dilations[1] * from.strides[1] - (kept - 1) * from.channel_stride;
  const bool has_column = at[2] >= 0 && at[2] < from.extents[2];
  const auto exists = [&] {
    return has_column && tap < over.kernel[1] && static_cast<unsigned>(at[1]) < static_cast<unsigned>(from.extents[1]);
  };
  wait_and_allow_next_launch();

  pack copied{};
  if (channel + width <= kept && from.channel_stride == 1 &&
      reinterpret_cast<std::uintptr_t>(source) % sizeof(pack) == 0) {
    copied = load_if(exists(), reinterpret_cast<const pack*>(source));
  } else {
    const auto codes = run_of<std::uint32_t, width>([&](int) {
      const std::uint32_t code = load_code_if(exists(), source);
      const bool ends_tap = ++channel == kept;
      source += ends_tap ? to_next_tap : from.channel_stride;
      if (ends_tap) channel = 0, ++tap, at[1] += over.dilations[1];
      return code;
    });
#pragma unroll
    for (int i = 0; i < width; ++i) copied.words[i / per_word] |= codes[i] << i % per_word * 8 * sizeof(Code);
  }
  store_pack_for_reuse(static_cast<Code*>(to.data) + own.start_in(to) + to.offset_of(own.at), copied);
}

bound_launch<convolution> plan_channel_copy(const tensor_checks& require, const convolution& shape) {
  const element_type type = shape.output.type;
  const image_walk walk(require, shape.output, type.per_pack());
  return {
      walk.options(),
      type.bits == 8    ? copy_channels<std::uint8_t>
      : type.bits == 16 ? copy_channels<std::uint16_t>
                        : copy_channels<std::uint32_t>,
      [=](const convolution& bound) {
        return channel_copy{
            walk, bound.input, bound.output, bound.over, divisor(bound.group_inputs()), divisor(bound.group_outputs())};
      }};
}

struct spreading_problem {
  image_walk walk;
  divisor by_stride[3];
  phase_sums given;
};

GANTRY_SLOW_PATH void convolve_channels(const spreading_problem& problem) {
  image_place own = problem.walk.own_place();
#pragma unroll 1
  for (unsigned i = 0; i < own.count; ++i, own.channel += own.spacing) convolve_one(problem.given.common, own);
}

template <class Channels>
__global__ void __launch_bounds__(image_walk::most_threads, 4)
    spread_phases(const GANTRY_GRID_CONSTANT spreading_problem given) {
  const spreading_problem& problem = in_place(&given);
  const auto& [sums, common] = problem.given;
  constexpr int width = Channels::width;
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  wait_and_allow_next_launch();

  fragment<width> values{};
  if (sums.data != nullptr) {
    std::int64_t phase = 0;
    const point window = run_of<int, 3>([&](int axis) {
      phase = phase * problem.by_stride[axis].value() + own.at[axis] % problem.by_stride[axis];
      return static_cast<int>(own.at[axis] / problem.by_stride[axis]);
    });
    const auto from = channels_of<Channels>(sums, own);
    values = from.widen(from.load(sums.offset_of(window) + phase * common.output.channels));

    // The GEMM has multiplied by zeros, for taps that do not exist and for padding. An infinity makes a NaN of those.
    bool is_spoiled = false;
    for (const float value : values) is_spoiled |= std::isnan(value);
    if (is_spoiled) [[unlikely]]
      return convolve_channels(problem);
  }
  const fragment<width> biases = biases_of<width>(common, own);
  channels_of<Channels>(common.output, own)
      .store(common.output.offset_of(own.at),
             activated(common.activation, run_of<float, width>([&](int e) { return values[e] + biases[e]; })));
}

bound_launch<phase_sums> plan_spreading(const tensor_checks& require, const convolution& shape, bool takes_packs) {
  const auto planned = [&]<class Channels>(std::type_identity<Channels>) -> bound_launch<phase_sums> {
    const image_walk walk(require, shape.output, Channels::width, Channels::is_interleaved);
    const point strides = shape.task == convolution_task::scatter ? shape.over.strides : point{1, 1, 1};
    return {walk.options(), spread_phases<Channels>, [=](const phase_sums& bound) {
              return spreading_problem{walk, {divisor(strides[0]), divisor(strides[1]), divisor(strides[2])}, bound};
            }};
  };
  return takes_packs ? with_packed_channels(shape.output.type, planned)
                     : planned(std::type_identity<interleaved_channels<>>());
}

}  // namespace gantry::detail
