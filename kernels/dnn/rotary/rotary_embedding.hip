#include <gantry/dnn/rotary_embedding.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/image/image.hpp"

namespace gantry::detail {

/// Each tensor is seen as an image. Its height is the heads, its width is the positions, and its channels are the head
/// dimension.
struct rotary_problem {
  image_walk walk;  ///< It covers half the head dimension, rounded up.
  image src, dst, cos, sin, positions;
  int pairs, table_rows;
  bool is_interleaved;
};

/// A thread takes two loads from a head. They are `Access::width` whole pairs, or else elements that are only copied.
template <class Access>
__global__ void __launch_bounds__(256) rotate_pairs(const GANTRY_GRID_CONSTANT rotary_problem given) {
  const rotary_problem& problem = in_place(&given);
  constexpr int width = Access::width;
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const int first_pair = static_cast<int>(own.channel);
  const bool rotates = first_pair < problem.pairs, are_apart = rotates && !problem.is_interleaved;
  const int first = are_apart ? first_pair : 2 * first_pair, second = first + (are_apart ? problem.pairs : width);
  const bool has_second = second < problem.src.channels;
  const auto offset_in = [&](const image& of, int column) {
    return own.batch * of.batch_stride + of.offset_of(own.at) + column * of.channel_stride;
  };
  const auto load = [&](int column) {
    return Access::widen(Access{problem.src.type}.load(problem.src.data, offset_in(problem.src, column)));
  };
  wait_and_allow_next_launch();

  std::array steps{load(first), load(has_second ? second : first)};
  if (rotates) {
    const image& positions = problem.positions;
    const int row =
        positions.data == nullptr ? own.at[2] : static_cast<const int*>(positions.data)[offset_in(positions, 0)];
    const bool has_row = row >= 0 && row < problem.table_rows;
    const auto angles_in = [&](const image& table) {
      if (!has_row) return run_of<float, width>([](int) { return std::numeric_limits<float>::quiet_NaN(); });
      const std::int64_t start = own.batch * table.batch_stride + row * table.strides[2];
      return load_working<width>(table.data, table.type,
                                 [&](int i) { return start + (first_pair + i) * table.channel_stride; });
    };
    const auto cos = angles_in(problem.cos), sin = angles_in(problem.sin);
    const auto rotate = [&](int i, float& x, float& y) {
      const float rotated_x = x * cos[i] - y * sin[i];
      y = x * sin[i] + y * cos[i];
      x = rotated_x;
    };
#pragma unroll
    for (int i = 0; i < width; ++i) {
      are_apart ? rotate(i, steps[0][i], steps[1][i])
                : rotate(i, steps[2 * i / width][2 * i % width], steps[(2 * i + 1) / width][(2 * i + 1) % width]);
    }
  }
  const Access access{problem.dst.type};
  access.store(problem.dst.data, offset_in(problem.dst, first), steps[0]);
  if (has_second) access.store(problem.dst.data, offset_in(problem.dst, second), steps[1]);
}

namespace {

constexpr tensor_checks rotary_checks{"rotary_embedding"};

image as_image(const char* field, const tensor_layout& layout) {
  return {rotary_checks, dnn::data_format::nxc, field, layout};
}

/// The result's rows are those of the table or, without `positions`, the positions.
image checked_table(const char* field, const tensor_layout& table, const dnn::rotary_embedding_op::layouts& layouts,
                    std::int64_t pairs) {
  rotary_checks.working_type(field, table);
  rotary_checks.shape(field, table, layouts.cos.shape());
  const dimensions& shape = layouts.src.shape();
  return as_image(
      field, rotary_checks.broadcast(field, table, {shape[0], layouts.positions ? table.shape()[0] : shape[2], pairs}));
}

}  // namespace

template <>
auto builder<dnn::rotary_embedding_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const dimensions &shape = of.src.shape(), &table = of.cos.shape();
  if (shape.size() != 4)
    plan.refuse("src has shape ", shape, ", and needs the axes batch, head, position and head dimension");
  plan.working_type("src", of.src);
  plan.working_type("dst", of.dst);
  plan.output("dst", of.dst, shape);
  if (table.size() == 0 || (of.positions && table.size() != 2))
    plan.refuse("cos has shape ", table, ", and needs an axis of pairs; with positions, one of rows before it");
  const std::int64_t pairs = table[table.size() - 1];
  if (2 * pairs > shape[3])
    plan.refuse("cos has ", pairs, " pairs, and src's head dimension of ", shape[3], " holds ", shape[3] / 2);

  rotary_problem problem{.src = as_image("src", of.src),
                         .dst = as_image("dst", of.dst),
                         .cos = checked_table("cos", of.cos, of, pairs),
                         .sin = checked_table("sin", of.sin, of, pairs),
                         .pairs = static_cast<int>(pairs),
                         .is_interleaved = given.interleaved};
  problem.table_rows = problem.cos.extents[2];
  if (of.positions) {
    plan.type("the type of positions", of.positions->type(), std::array{data_type::s32});
    problem.positions =
        as_image("positions", widened(plan.broadcast("positions", *of.positions, {shape[0], shape[2]}), 3, 1));
  }
  plan.allow_in_place({"src", "dst"});
  kernel_choice<walking_launch<rotary_problem>> kernels;

  const auto planned = [&]<class Access>(std::type_identity<Access>) {
    image walked = problem.dst;
    walked.channels = divide_up(walked.channels, 2 * Access::width) * Access::width;
    const image_walk walk(plan, walked, Access::width);
    return walking_launch<rotary_problem>{{walk.options(), rotate_pairs<Access>}, walk};
  };
  if (!problem.dst.is_empty()) kernels.general = planned(std::type_identity<scalar_access>());
  const element_type type = of.src.type();
  if (kernels.general && problem.src.is_vectorizable(type) && problem.dst.is_vectorizable(type) &&
      pairs % type.per_pack() == 0)
    kernels.tuned = with_vectorized_access(type, planned);
  return {kernels, [problem](const auto& choice, const context& on, const addresses& at) {
            rotary_problem bound = problem;
            bound.src.data = at.src;
            bound.dst.data = at.dst;
            bound.cos.data = at.cos;
            bound.sin.data = at.sin;
            bound.positions.data = at.positions;
            choice.pick(are_pack_aligned(at.src, at.dst)).run(on, bound);
          }};
}

}  // namespace gantry::detail
