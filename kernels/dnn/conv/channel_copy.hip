// Copies an image into a layout that a GEMM can read, or a GEMM's output to where it belongs.
#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/problem.hpp"

namespace gantry::detail {

struct channel_copy {
  image_walk walk;
  image from, to;
  std::uint32_t kept;  ///< The channels in a group of `from`.
  divisor by_width;    ///< This divides by the channels in a group of `to`.
};

/// Each thread writes one pack.
template <class Code>
__global__ void __launch_bounds__(256) copy_channels(const GANTRY_GRID_CONSTANT channel_copy given) {
  constexpr unsigned width = sizeof(pack) / sizeof(Code), per_word = width / 4;
  const auto& [walk, from, to, kept, by_width] = in_place(&given);
  const image_place own = walk.own_place();
  if (!own.exists) return;
  const std::uint32_t first = own.channel % by_width;
  const Code* const source = static_cast<const Code*>(from.data) + own.batch * from.batch_stride +
                             from.offset_of(own.at) + (own.channel / by_width * kept + first) * from.channel_stride;
  wait_and_allow_next_launch();

  pack copied{};
  if (first + width <= kept && from.channel_stride == 1 &&
      reinterpret_cast<std::uintptr_t>(source) % sizeof(pack) == 0) {
    copied = load_pack(source);
  } else {
#pragma unroll
    for (unsigned i = 0; i < width; ++i) {
      const std::uint32_t code = first + i < kept ? source[i * from.channel_stride] : 0;
      copied.words[i / per_word] |= code << i % per_word * 8 * sizeof(Code);
    }
  }
  store_pack_for_reuse(static_cast<Code*>(to.data) + own.start_in(to) + to.offset_of(own.at), copied);
}

bound_launch<convolution> plan_channel_copy(const tensor_checks& require, const convolution& shape) {
  const element_type type = shape.output.type;
  const image_walk walk(require, shape.output, type.per_pack());
  return {walk.options(),
          type.bits == 8    ? copy_channels<std::uint8_t>
          : type.bits == 16 ? copy_channels<std::uint16_t>
                            : copy_channels<std::uint32_t>,
          [=](const convolution& bound) {
            return channel_copy{walk, bound.input, bound.output, static_cast<std::uint32_t>(bound.group_inputs()),
                                divisor(bound.group_outputs())};
          }};
}

}  // namespace gantry::detail
