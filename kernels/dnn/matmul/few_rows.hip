#include "kernels/dnn/matmul/few_rows.hpp"

#include <climits>

#include "kernels/dnn/matmul/few_rows_kernel.hpp"

namespace gantry::detail {
namespace few_rows {
namespace {

/// Whether each row is contiguous, and starts at a multiple of that many elements.
bool has_dense_rows(const std::optional<tensor_layout>& layout, std::int64_t alignment = 1) {
  if (!layout) return true;
  const std::int64_t row_stride = layout->rank() == 2 && layout->shape()[0] > 1 ? layout->strides()[0] : 0;
  return layout->strides()[layout->rank() - 1] == 1 && row_stride % alignment == 0 && std::abs(row_stride) < INT_MAX;
}

bool suits(const dnn::linear_attributes& given, const dnn::linear_op::layouts& of) {
  const element_type type = of.src.type(), weights = of.weights.type();
  const std::int64_t depth = of.src.shape()[1];
  const bool has_fit_scales = of.weight_scales && of.weight_scales->type() == type && given.block_size == scale_block &&
                              depth % (2 * scale_block) == 0 && has_dense_rows(of.weight_scales, 2);
  const bool has_fit_weights = weights == type
                                   ? !of.weight_scales
                                   : (weights == data_type::s4 || weights == data_type::f4_e2m1) && has_fit_scales;
  return type.bits == 16 && has_fit_weights && depth > 0 && depth % 8 == 0 && depth < 1 << 20 &&
         of.weights.shape()[0] >= tile_rows && of.weights.shape()[0] < 1 << 29 &&
         (!of.gamma || of.gamma->type() == type) && has_dense_rows(of.src, 8) &&
         has_dense_rows(of.weights, weights.per_pack()) && has_dense_rows(of.gamma) && has_dense_rows(of.dst) &&
         has_dense_rows(of.residual);
}

problem problem_of(const dnn::linear_attributes& given, const dnn::linear_op::layouts& of, int warps) {
  const element_type weights = of.weights.type();
  const int depth = static_cast<int>(of.src.shape()[1]), step_depth = warps * line_packs * weights.per_pack();
  const auto tile_steps = static_cast<int>(divide_up(depth, step_depth));
  return {.dst_type = of.dst.type(),
          .residual_type = of.residual.value_or(of.dst).type(),
          .src_stride = of.src.strides()[0],
          .dst_stride = of.dst.strides()[0],
          .residual_stride = of.residual.value_or(of.dst).strides()[0],
          .weight_stride = static_cast<int>(of.weights.strides()[0] / weights.per_pack()),
          .scale_stride = static_cast<int>(of.weight_scales ? of.weight_scales->strides()[0] / 2 : 0),
          .rows = static_cast<int>(of.src.shape()[0]),
          .outputs = static_cast<int>(of.dst.shape()[1]),
          .depth = depth,
          .tiles = static_cast<int>(divide_up(of.weights.shape()[0], tile_rows)),
          .batch_tiles = batch_sums / tile_rows / static_cast<int>(of.src.shape()[0]),
          .tile_steps = tile_steps,
          .src_pitch = tile_steps * step_depth / 8 + 4,
          .stages = 5,
          .epsilon = given.epsilon,
          .has_norm = of.gamma.has_value(),
          .is_gated = given.swiglu,
          .has_constant_weights = given.constant_weights};
}

template <class Core, class T>
auto kernel_for(data_type weights) {
  if (weights == data_type::s4) return linear<Core, T, data_type::s4>;
  return weights == data_type::f4_e2m1 ? linear<Core, T, data_type::f4_e2m1> : linear<Core, T, data_type_of<T>>;
}

}  // namespace
}  // namespace few_rows

std::optional<bound_launch<dnn::linear_op::addresses>> plan_few_rows(planner& plan, const dnn::linear_attributes& given,
                                                                     const dnn::linear_op::layouts& of) {
  if (!plan.arch().has_mma(of.src.type()) || of.src.shape()[0] > few_rows::max_rows) return std::nullopt;
  if (!few_rows::suits(given, of)) {
    plan.rule_out(
        "one launch needs a 16-bit src, rows in whole packs of 16 bytes, and weights of src's type, or of s4 or "
        "f4_e2m1 with a scale of that type for each 128");
    return std::nullopt;
  }
  const device_capabilities& device = capabilities();
  return with_matrix_cores(
      plan.arch(), [&]<class Core>(Core, auto /*f64_core*/) -> std::optional<bound_launch<dnn::linear_op::addresses>> {
        constexpr int warps = few_rows::threads / Core::lanes;
        few_rows::problem shape = few_rows::problem_of(given, of, warps);
        constexpr std::size_t static_bytes = 2048;
        while (std::cmp_greater(shape.shared_bytes(warps) + static_bytes, device.max_shared_bytes)) {
          if (--shape.stages < 2) return std::nullopt;
        }

        // Memory is the limit, not the count of multiprocessors. So it pays to give every block the same number of
        // tiles.
        const std::int64_t blocks = divide_up(shape.tiles, divide_up(shape.tiles, device.multiprocessors));
        // If two blocks fitted, those of a dependent launch would pair up on the multiprocessors that became free
        // first.
        const std::int64_t over_half = device.has_dependent_launch ? device.max_shared_bytes / 2 + 1024 : 0;
        const config options(grid(blocks), block(few_rows::threads),
                             dynamic_shared(std::max<std::int64_t>(shape.shared_bytes(warps), over_half)));
        const auto kernel = of.src.type() == data_type::f16 ? few_rows::kernel_for<Core, f16>(of.weights.type())
                                                            : few_rows::kernel_for<Core, bf16>(of.weights.type());
        plan.notes.uses_tensor_cores = true;
        return bound_launch<dnn::linear_op::addresses>(options, kernel, [shape](const dnn::linear_op::addresses& at) {
          few_rows::problem bound = shape;
          bound.at = at;
          return bound;
        });
      });
}

}  // namespace gantry::detail
