#include <gantry/dnn/grouped_matmul.hpp>

#include "kernels/arch/sm90/traits.hpp"
#include "kernels/dnn/matmul/block_scales.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/loaders/tma_limits.hpp"

namespace gantry::detail {
namespace {

/// The three tensors of a grouped matmul, or their gradients.
struct grouped_tensors {
  named_layout narrow, weights, wide;  ///< They have the shapes [rows, K], [groups, K, N] and [rows, N].
  const tensor_layout& offsets;
};

tensor_layout with_last_axes_swapped(const tensor_layout& of) {
  return {
      of.type(), {of.shape()[0], of.shape()[2], of.shape()[1]}, {of.strides()[0], of.strides()[2], of.strides()[1]}};
}

/// Returns the weights as [groups, K, N], and the groups.
std::pair<tensor_layout, gemm_groups> checked_groups(const tensor_checks& require, bool is_transposed,
                                                     const grouped_tensors& of) {
  require.rank(of.narrow.field, of.narrow.layout, {"rows", "K"});
  require.rank(of.wide.field, of.wide.layout, {"rows", "N"});
  require.rank(of.weights.field, of.weights.layout, {"groups", is_transposed ? "N" : "K", is_transposed ? "K" : "N"});
  const std::int64_t rows = of.narrow.layout.shape()[0], k = of.narrow.layout.shape()[1], n = of.wide.layout.shape()[1],
                     groups = of.weights.layout.shape()[0];
  require.shape(of.wide.field, of.wide.layout, {rows, n});
  require.shape(of.weights.field, of.weights.layout, {groups, is_transposed ? n : k, is_transposed ? k : n});
  require.indices("offsets", of.offsets, {groups});
  if (groups < 1 || groups > 1 << 20)
    require.refuse(of.weights.field, " has ", groups, " groups, and needs from 1 to 2^20");
  if (std::max({k, n, rows}) > 1 << 28 || groups * (rows + 1) > max_tiles * 2 ||
      divide_up(std::max(k, rows), 64) * divide_up(std::max(k, n), 64) > max_tiles / groups) {
    require.refuse(
        groups, " groups of ", rows, " rows in all, with K = ", k, " and N = ", n,
        ", pass a limit: 2^28 on each extent, 2^31 on groups times rows, or 2^30 on tiles of 64 by 64 times groups");
  }
  return {is_transposed ? with_last_axes_swapped(of.weights.layout) : of.weights.layout,
          {{of.offsets, static_cast<int>(groups - 1), static_cast<int>(rows)}}};
}

/// `row_axis` of a matrix is the GEMM's rows. Its first axis is what the groups cut.
matrix_view cut_view(const tensor_layout& of, int row_axis) {
  return {nullptr, of.type(), of.strides()[row_axis], of.strides()[1 - row_axis], {of.strides()[0]}};
}

matrix_view view_by_group(const tensor_layout& of, int row_axis) {
  return {nullptr,
          of.type(),
          of.strides()[row_axis],
          of.strides()[3 - row_axis],
          {0, of.shape()[0] > 1 ? of.strides()[0] : 0}};
}

gemm_description with_groups(const gemm_problem& problem, const gemm_groups& groups) {
  gemm_description shape{problem};
  shape.batches = {2, {static_cast<std::uint32_t>(groups.ends.tokens + 1), static_cast<std::uint32_t>(groups.count())}};
  shape.groups = groups;
  return shape;
}

/// `weights` are [groups, K, N].
gemm_description by_rows(const tensor_layout& src, const tensor_layout& weights, const tensor_layout& dst,
                         const gemm_groups& groups) {
  return with_groups({.k = src.shape()[1],
                      .left = {src.shape()[0], cut_view(src, 0)},
                      .right = {dst.shape()[1], view_by_group(weights, 2)},
                      .output = cut_view(dst, 0)},
                     groups);
}

bool can_map(const gemm_description& shape) {
  const auto suits = [&](const gemm_operand& operand) {
    const matrix_view& view = operand.values;
    return is_copied_whole(shape, operand, main_loop::wgmma) && sm90::batch_axis(shape.batches, view).fits() &&
           std::max(view.row_stride, view.column_stride) < std::int64_t{1} << 37;
  };
  return shape.k > 0 && suits(shape.left) && suits(shape.right);
}

/// Its pointers are those of the left operand, the right one, the offsets and the output, and then any scales.
class planned_grouped_gemm {
 public:
  planned_grouped_gemm(planner& plan, const gemm_description& shape) : shape_(shape) {
    if (shape.m() == 0 || shape.n() == 0) return;
    const element_type type = shape.left.values.type;
    const arch_traits arch = plan.arch();
    const bool rounds = type == data_type::f32 && plan.options.allow_tf32 && arch.has_tf32;
    plan.notes.uses_tensor_cores = rounds || (type.bits < 32 && arch.has_mma(type));
    plan.notes.rounds_inputs = rounds;
    if (!shape.block_scales.exist())
      kernels_.general = plan.notes.uses_tensor_cores ? plan_mma_grouped_gemm(shape) : plan_fma_grouped_gemm(shape);
    if constexpr (sm90::is_built) {
      if (!arch.has_wgmma || type.bits == 32) return;
      if (can_map(shape)) kernels_.tuned = plan_wgmma_grouped_gemm(shape);
      if (!kernels_.tuned) plan.rule_out("wgmma needs rows that are contiguous, and start on 16 bytes");
    }
  }

  void run(const context& on, void* left, void* right, void* offsets, void* output, void* left_scales = nullptr,
           void* right_scales = nullptr) const {
    gemm_description bound = shape_;
    bound.left.values.data = left;
    bound.right.values.data = right;
    bound.groups.ends.offsets.data = offsets;
    bound.output.data = output;
    bound.block_scales.left.data = left_scales;
    bound.block_scales.right.data = right_scales;
    kernels_.pick(are_pack_aligned(left, right)).run(on, bound);
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  gemm_description shape_;
  kernel_choice<bound_launch<gemm_description>> kernels_;
};

/// Misaligned operands are dequantised first, in borrowed memory.
struct planned_scaled_groups {
  planned_grouped_gemm aligned;
  dequantised_first<dnn::grouped_matmul_op> misaligned;

  void run(const context& on, const dnn::grouped_matmul_op::addresses& at) const {
    if (!are_pack_aligned(at.src, at.weights)) return misaligned.run(with_workspace(on, {}), at);
    aligned.run(on, at.src, at.weights, at.offsets, at.dst, at.src_scales, at.weight_scales);
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return aligned.launches(); }
};

/// The plan's first two operands are multiplied.
void check_unscaled(const planner& plan, const dnn::grouped_matmul_attributes& given) {
  const planned_operand &left = plan.operands[0], &right = plan.operands[1];
  plan.working_type(left.name, *left.layout);
  plan.type_of(right.name, right.layout->type(), std::array{left.layout->type()});
  if (given.block_size != 0 || plan.layout_of("src_scales") != nullptr || plan.layout_of("weight_scales") != nullptr)
    plan.refuse("block_size and scales are for 8-bit floats, and ", left.name, " is ", name_of(left.layout->type()));
}

void check_result(const tensor_checks& require, const char* field, const tensor_layout& layout) {
  require.working_type(field, layout);
  require.output(field, layout, layout.shape());
}

}  // namespace

template <>
auto builder<dnn::grouped_matmul_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const auto [weights, groups] =
      checked_groups(plan, given.transpose_b, {{"src", of.src}, {"weights", of.weights}, {"dst", of.dst}, of.offsets});
  check_result(plan, "dst", of.dst);
  gemm_description shape = by_rows(of.src, weights, of.dst, groups);
  if (!is_ocp_f8(of.src.type()) && !is_fnuz_f8(of.src.type())) {
    check_unscaled(plan, given);
    return planned_grouped_gemm(plan, shape);
  }

  plan.type("the type of weights", of.weights.type(),
            std::array{data_type::f8_e4m3, data_type::f8_e5m2, data_type::f8_e4m3_fnuz, data_type::f8_e5m2_fnuz});
  const scaled_operand left(plan, "src_scales", of.src, of.src_scales, 1, given.block_size),
      right(plan, "weight_scales", of.weights, of.weight_scales, given.transpose_b ? 2 : 1, given.block_size);
  if (of.dst.element_count() == 0) return no_launches();
  if (!suits_wgmma(plan, left, right))
    return plan_dequantised_first<dnn::grouped_matmul_op>(plan, given, of, left, right);
  if (!can_map(shape)) {
    plan.rule_out("both operands are dequantised first; make them contiguous along K, in rows that start on 16 bytes");
    return plan_dequantised_first<dnn::grouped_matmul_op>(plan, given, of, left, right);
  }
  auto& [of_rows, of_groups] = shape.block_scales = {left.view_of_scales(), right.view_of_scales()};
  of_rows.batch_strides[0] = of_rows.row_stride;
  std::swap(of_groups.batch_strides[0], of_groups.batch_strides[1]);
  return planned_scaled_groups{{plan, shape}, {plan, given, of, left, right}};
}

template <>
auto builder<dnn::grouped_matmul_backward_data_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const auto [weights, groups] =
      checked_groups(plan, given.transpose_b,
                     {{"diff_src", of.diff_src}, {"weights", of.weights}, {"diff_dst", of.diff_dst}, of.offsets});
  check_unscaled(plan, given);
  check_result(plan, "diff_src", of.diff_src);
  return planned_grouped_gemm(plan, by_rows(of.diff_dst, with_last_axes_swapped(weights), of.diff_src, groups));
}

template <>
auto builder<dnn::grouped_matmul_backward_weights_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  auto [weights, groups] =
      checked_groups(plan, given.transpose_b,
                     {{"src", of.src}, {"diff_weights", of.diff_weights}, {"diff_dst", of.diff_dst}, of.offsets});
  check_unscaled(plan, given);
  check_result(plan, "diff_weights", of.diff_weights);
  groups.cut_k = true;
  gemm_description shape = with_groups({.k = of.src.shape()[0],
                                        .left = {of.src.shape()[1], cut_view(of.src, 1)},
                                        .right = {of.diff_dst.shape()[1], cut_view(of.diff_dst, 1)},
                                        .output = view_by_group(weights, 1)},
                                       groups);
  const bool swaps = shape.output.row_stride == 1;  // The epilogues want contiguous rows.
  if (swaps) shape.transpose();
  return {planned_grouped_gemm(plan, shape),
          [swaps](const planned_grouped_gemm& gemm, const context& on, const addresses& at) {
            gemm.run(on, swaps ? at.diff_dst : at.src, swaps ? at.src : at.diff_dst, at.offsets, at.diff_weights);
          }};
}

}  // namespace gantry::detail
