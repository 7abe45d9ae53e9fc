#include <gantry/dnn/rotary_embedding.hpp>

#include <gantry/launch/scopes.hpp>

#include "kernels/core/access.hpp"
#include "kernels/core/arithmetic.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/dnn/image.hpp"

namespace gantry::detail {

/// Each is an image whose height is the heads, whose length is the positions, and whose channels are the width.
struct rotary_problem {
  image_walk walk;  ///< Over half the width, rounded up.
  image src, dst, cos, sin, positions;
  int pairs, table_rows;
  bool is_interleaved;
};

/// A thread has two steps of a head: `Access::width` whole pairs, or elements that are only copied.
template <class Access>
__global__ void __launch_bounds__(256) rotate_pairs(const GANTRY_GRID_CONSTANT rotary_problem given) {
  const rotary_problem& problem = in_place(&given);
  constexpr int width = Access::width;
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const int first_pair = static_cast<int>(own.channel);
  const bool turns = first_pair < problem.pairs, are_apart = turns && !problem.is_interleaved;
  const int first = are_apart ? first_pair : 2 * first_pair, second = first + (are_apart ? problem.pairs : width);
  const bool has_second = second < problem.src.channels;
  const auto offset_in = [&](const image& of, int column) {
    return own.batch * of.batch_stride + of.offset_of(own.at) + column * of.channel_stride;
  };
  const auto load = [&](int column) {
    return Access::widen(Access{problem.src.type}.load(problem.src.data, offset_in(problem.src, column)));
  };
  take_turn();

  std::array steps{load(first), load(has_second ? second : first)};
  if (turns) {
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
    const auto turn = [&](int i, float& x, float& y) {
      const float turned_x = x * cos[i] - y * sin[i];
      y = x * sin[i] + y * cos[i];
      x = turned_x;
    };
#pragma unroll
    for (int i = 0; i < width; ++i) {
      are_apart ? turn(i, steps[0][i], steps[1][i])
                : turn(i, steps[2 * i / width][2 * i % width], steps[(2 * i + 1) / width][(2 * i + 1) % width]);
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

/// Its rows are those of the table, or the positions.
image checked_table(const char* field, const tensor_layout& table, const dnn::rotary_embedding_layouts& layouts,
                    std::int64_t pairs) {
  rotary_checks.working_type(field, table);
  rotary_checks.shape(field, table, layouts.cos.shape());
  const dimensions& shape = layouts.src.shape();
  return as_image(
      field, rotary_checks.broadcast(field, table, {shape[0], layouts.positions ? table.shape()[0] : shape[2], pairs}));
}

class rotary_state final : public plan_state {
 public:
  rotary_state(const dnn::rotary_embedding_attributes& given, const dnn::rotary_embedding_layouts& layouts) {
    const dimensions &shape = layouts.src.shape(), &table = layouts.cos.shape();
    if (shape.size() != 4)
      rotary_checks.refuse("src has shape ", shape, ", and needs the axes batch, head, position and width");
    rotary_checks.working_type("src", layouts.src);
    rotary_checks.working_type("dst", layouts.dst);
    rotary_checks.output("dst", layouts.dst, shape);
    if (table.size() == 0 || (layouts.positions && table.size() != 2))
      rotary_checks.refuse("cos has shape ", table,
                           ", and needs an axis of pairs; with positions, one of rows before it");
    const std::int64_t pairs = table[table.size() - 1];
    if (2 * pairs > shape[3])
      rotary_checks.refuse("cos has ", pairs, " pairs, and src's width of ", shape[3], " holds ", shape[3] / 2);

    shape_ = {.src = as_image("src", layouts.src),
              .dst = as_image("dst", layouts.dst),
              .cos = checked_table("cos", layouts.cos, layouts, pairs),
              .sin = checked_table("sin", layouts.sin, layouts, pairs),
              .pairs = static_cast<int>(pairs),
              .is_interleaved = given.interleaved};
    shape_.table_rows = shape_.cos.extents[2];
    if (layouts.positions) {
      rotary_checks.type("the type of positions", layouts.positions->type(), std::array{data_type::s32});
      shape_.positions = as_image(
          "positions", widened(rotary_checks.broadcast("positions", *layouts.positions, {shape[0], shape[2]}), 3, 1));
    }
    if (shape_.dst.is_empty()) return;
    operands_ = {operand_memory("src", layouts.src).in_place(),
                 operand_memory("dst", layouts.dst).written().in_place(),
                 {"cos", layouts.cos},
                 {"sin", layouts.sin},
                 {"positions", layouts.positions}};

    const auto planned = [&]<class Access>(std::type_identity<Access>) {
      image walked = shape_.dst;
      walked.channels = divide_up(walked.channels, 2 * Access::width) * Access::width;
      const image_walk walk(rotary_checks, walked, Access::width);
      return walking_launch<rotary_problem>{{walk.options(), rotate_pairs<Access>}, walk};
    };
    kernels_.general = planned(std::type_identity<scalar_access>());
    const element_type type = layouts.src.type();
    if (shape_.src.is_packed(type) && shape_.dst.is_packed(type) && pairs % type.per_pack() == 0)
      kernels_.tuned = with_packed_access(type, planned);
  }

  void run(const context& on, const dnn::rotary_embedding_pointers& given) const {
    if (!kernels_.has_work()) return;
    rotary_problem bound = shape_;
    bound.src.bind(rotary_checks, "src", given.src);
    bound.dst.bind(rotary_checks, "dst", as_input(given.dst));
    bound.cos.bind(rotary_checks, "cos", given.cos);
    bound.sin.bind(rotary_checks, "sin", given.sin);
    bound.positions.data =
        const_cast<void*>(rotary_checks.optional_pointer("positions", given.positions, bound.positions.type));
    check_overlaps(rotary_checks, on,
                   {bound.src.data, bound.dst.data, bound.cos.data, bound.sin.data, bound.positions.data});
    kernels_.pick(are_pack_aligned(given.src.address, given.dst.address)).run(on, bound);
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return kernels_.launches(); }

 private:
  rotary_problem shape_{};
  kernel_choice<walking_launch<rotary_problem>> kernels_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::dnn {

rotary_embedding_plan::rotary_embedding_plan(const rotary_embedding_attributes& attributes,
                                             const rotary_embedding_layouts& layouts)
    : plan(std::make_shared<detail::rotary_state>(attributes, layouts)) {}

void rotary_embedding_plan::run(const context& on, const rotary_embedding_pointers& pointers) const {
  state<detail::rotary_state>().run(on, pointers);
}

void rotary_embedding(const context& on, const rotary_embedding_attributes& attributes,
                      const rotary_embedding_tensors& tensors) {
  const auto& [src, dst, cos, sin, positions] = tensors;
  detail::plan_and_run_members<rotary_embedding_plan>(on, attributes, src, dst, cos, sin, positions);
}

}  // namespace gantry::dnn
