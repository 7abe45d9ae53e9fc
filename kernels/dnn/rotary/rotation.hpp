// What the two operations with a rotary embedding share. They see each tensor as an image, whose height is the heads,
// whose width is the positions, and whose channels are the head dimension.
#pragma once

#include <gantry/dnn/rotary_embedding.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/core/access.hpp"
#include "kernels/dnn/image/image.hpp"

namespace gantry::detail {

inline image as_heads(const planner& plan, const char* field, const tensor_layout& layout) {
  if (layout.rank() != 4)
    plan.refuse(field, " has shape ", layout.shape(), ", and needs the axes batch, head, position and head dimension");
  plan.working_type(field, layout);
  return {plan, dnn::data_format::nxc, field, layout};
}

struct rotation {
  image cos, sin, positions;
  int pairs = 0, table_rows = 0;
  bool is_interleaved = false;
  float direction = 1;  ///< It is -1 for the backward.

  rotation() = default;

  /// It takes the operands cos, sin and positions from the plan. `shape` is that of the tensor which it rotates.
  rotation(const planner& plan, const dnn::rotary_embedding_attributes& given, const dimensions& shape)
      : is_interleaved(given.interleaved) {
    const tensor_layout* const listed = plan.layout_of("positions");
    const dimensions& table = plan.layout_of("cos")->shape();
    if (table.size() == 0 || (listed != nullptr && table.size() != 2))
      plan.refuse("cos has shape ", table, ", and needs an axis of pairs; with positions, one of rows before it");
    const std::int64_t count = table[table.size() - 1];
    if (2 * count > shape[3])
      plan.refuse("cos has ", count, " pairs, and ", plan.operands[0].name, "'s head dimension of ", shape[3],
                  " holds ", shape[3] / 2);

    const auto as_image = [&](const char* field, const tensor_layout& layout) {
      return image(plan, dnn::data_format::nxc, field, layout);
    };
    const auto checked_table = [&](const char* field) {
      const tensor_layout& layout = *plan.layout_of(field);
      plan.working_type(field, layout);
      plan.shape(field, layout, table);
      return as_image(field, plan.broadcast(field, layout, {shape[0], listed != nullptr ? table[0] : shape[2], count}));
    };
    cos = checked_table("cos");
    sin = checked_table("sin");
    pairs = static_cast<int>(count);
    table_rows = cos.extents[2];
    if (listed == nullptr) return;
    plan.type("the type of positions", listed->type(), std::array{data_type::s32});
    positions = as_image("positions", widened(plan.broadcast("positions", *listed, {shape[0], shape[2]}), 3, 1));
  }

  void bind(const auto& at) {
    cos.data = at.cos;
    sin.data = at.sin;
    positions.data = at.positions;
  }

  /// The row of the tables for a thread's token. It is -1 if they have none.
  [[nodiscard]] __device__ int row_of(const image_place& own) const {
    const std::int64_t offset = own.batch * positions.batch_stride + positions.offset_of(own.at);
    const int row = positions.data == nullptr ? own.at[2] : static_cast<const int*>(positions.data)[offset];
    return row >= 0 && row < table_rows ? row : -1;
  }

  /// Moves a thread's two loads from a head of src to that batch of dst at `to`. They are `Access::width` whole pairs,
  /// which are rotated if `rotates`, or else elements that are only copied.
  template <class Access>
  __device__ __forceinline__ void apply(const image& src, const image& dst, const image_place& own,
                                        std::int64_t to_batch, const point& to, int row, bool rotates) const {
    constexpr int width = Access::width;
    const int first_pair = static_cast<int>(own.channel);
    rotates = rotates && first_pair < pairs;
    const bool are_apart = rotates && !is_interleaved;
    const int first = are_apart ? first_pair : 2 * first_pair, second = first + (are_apart ? pairs : width);
    const bool has_second = second < src.channels;
    const auto offset_in = [&](const image& of, std::int64_t batch, const point& at, int column) {
      return batch * of.batch_stride + of.offset_of(at) + column * of.channel_stride;
    };
    const auto load = [&](int column) {
      return Access::widen(Access{src.type}.load(src.data, offset_in(src, own.batch, own.at, column)));
    };

    std::array steps{load(first), load(has_second ? second : first)};
    if (rotates) {
      const auto angles_in = [&](const image& table) {
        if (row < 0) return run_of<float, width>([](int) { return std::numeric_limits<float>::quiet_NaN(); });
        const std::int64_t start = own.batch * table.batch_stride + row * table.strides[2];
        return load_working<width>(table.data, table.type,
                                   [&](int i) { return start + (first_pair + i) * table.channel_stride; });
      };
      const auto cosines = angles_in(cos), sines = angles_in(sin);
      const auto rotate = [&](int i, float& x, float& y) {
        const float sine = direction * sines[i], rotated_x = x * cosines[i] - y * sine;
        y = x * sine + y * cosines[i];
        x = rotated_x;
      };
#pragma unroll
      for (int i = 0; i < width; ++i) {
        are_apart ? rotate(i, steps[0][i], steps[1][i])
                  : rotate(i, steps[2 * i / width][2 * i % width], steps[(2 * i + 1) / width][(2 * i + 1) % width]);
      }
    }
    const Access access{dst.type};
    access.store(dst.data, offset_in(dst, to_batch, to, first), steps[0]);
    if (has_second) access.store(dst.data, offset_in(dst, to_batch, to, second), steps[1]);
  }

  /// Plans launches that give a thread to each two loads of `walked`. `kernel_of` takes the access as a
  /// std::type_identity. The vectorised launch is planned if all the tensors have whole packs of the first one's type.
  template <class Problem, class KernelOf>
  [[nodiscard]] kernel_choice<walking_launch<Problem>> plan_walks(const planner& plan, const image& walked,
                                                                  std::initializer_list<image> tensors,
                                                                  KernelOf kernel_of) const {
    const auto planned = [&]<class Access>(std::type_identity<Access>) {
      image halves = walked;
      halves.channels = divide_up(walked.channels, 2 * Access::width) * Access::width;
      const image_walk walk(plan, halves, Access::width);
      return walking_launch<Problem>{{walk.options(), kernel_of(std::type_identity<Access>())}, walk};
    };
    kernel_choice<walking_launch<Problem>> kernels;
    if (walked.is_empty()) return kernels;
    kernels.general = planned(std::type_identity<scalar_access>());
    const element_type type = tensors.begin()->type;
    if (pairs % type.per_pack() == 0 &&
        std::ranges::all_of(tensors, [&](const image& each) { return each.is_vectorizable(type); }))
      kernels.tuned = with_vectorized_access(type, planned);
    return kernels;
  }
};

}  // namespace gantry::detail
