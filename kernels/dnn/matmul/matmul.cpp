#include "kernels/dnn/matmul/matmul.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/dnn/matmul/block_scales.hpp"
#include "kernels/dnn/matmul/epilogue_checks.hpp"
#include "kernels/dnn/matmul/vector_products.hpp"
#include "kernels/gemm/long_k.hpp"
#include "kernels/gemm/plan.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

constexpr checks matmul_checks{"matmul"};

/// Which of an input's axes is K.
constexpr int k_axis_of_src(const dnn::matmul_attributes& attributes, int rank) {
  return rank > 1 && attributes.transpose_a ? rank - 2 : rank - 1;
}

constexpr int k_axis_of_weights(const dnn::matmul_attributes& attributes, int rank) {
  return rank > 1 && !attributes.transpose_b ? rank - 2 : rank - 1;
}

constexpr std::array output_types{
    data_type::f32,          data_type::f16,          data_type::bf16, data_type::f8_e5m2, data_type::f8_e4m3,
    data_type::f8_e5m2_fnuz, data_type::f8_e4m3_fnuz, data_type::s32,  data_type::s8,      data_type::u8};

constexpr std::array weight_scale_types{data_type::f32, data_type::f16, data_type::bf16, data_type::e8m0,
                                        data_type::f8_e4m3};

constexpr bool is_byte(data_type type) { return type == data_type::s8 || type == data_type::u8; }

constexpr bool are_dequantised(data_type src, data_type weights) {
  return bits_of(src) == 16 && (bits_of(weights) == 4 || is_byte(weights) || weights == data_type::f8_e4m3);
}

void check_inputs(data_type src, data_type weights) {
  const bool is_offered = (bits_of(src) == 16 && weights == src) || are_dequantised(src, weights) ||
                          (src == data_type::f32 && weights == src) || (is_ocp_f8(src) && is_ocp_f8(weights)) ||
                          (is_fnuz_f8(src) && is_fnuz_f8(weights)) || (is_byte(src) && is_byte(weights));
  if (is_offered) return;
  matmul_checks.refuse_unsupported(
      name_of(src), " src with ", name_of(weights), " weights is not offered; cast to one of these pairs: ",
      "f32 with f32; f16 with f16; bf16 with bf16; f16 or bf16 with s8, u8, f8_e4m3, s4, u4, f4_e2m1 or f4_e3m0; ",
      "f8_e4m3 or f8_e5m2 with either; f8_e4m3_fnuz or f8_e5m2_fnuz with either; s8 or u8 with either");
}

void check_matmul_types(const dnn::matmul_attributes& attributes, const dnn::matmul_layouts& layouts) {
  const data_type weights = layouts.weights.type(), dst = layouts.dst.type();
  check_inputs(layouts.src.type(), weights);
  matmul_checks.type_of("dst", dst, output_types);
  if (layouts.bias) matmul_checks.type_of("bias", layouts.bias->type(), working_types);
  if (layouts.src_scales) matmul_checks.type("src_scales' type", layouts.src_scales->type(), scale_types);
  const bool has_blocks = are_dequantised(layouts.src.type(), weights);
  if (layouts.weight_scales) {
    matmul_checks.type("weight_scales' type", layouts.weight_scales->type(),
                       has_blocks ? std::span<const data_type>(weight_scale_types) : scale_types);
  }
  check_zero_points(matmul_checks, "src_zps", layouts.src_zps, layouts.src.type());
  check_zero_points(matmul_checks, "weight_zps", layouts.weight_zps, weights);

  if (const std::int64_t size = attributes.block_size; size != 0) {
    if (!has_blocks) {
      matmul_checks.refuse("block_size = ", size,
                           " needs weights of 4 or 8 bits beside a 16-bit src, or 8-bit floats, and these are ",
                           name_of(weights), " beside ", name_of(layouts.src.type()));
    }
    if (size < 0 || size % 16 != 0)
      matmul_checks.refuse("block_size = ", size, " is not a multiple of 16 above 0; use 16, 32, 64 or 128");
  }
  if (!std::isfinite(attributes.scale)) matmul_checks.refuse("scale = ", attributes.scale, " is not finite");
  check_finish(matmul_checks, attributes.activation, attributes.dst_scale, attributes.dst_zp, dst);
}

using numbers = std::vector<std::int64_t>;

/// The extent of the axis that is `distance` from the end, counting from 1. Axes that are missing in front have 1.
std::int64_t from_the_end(const dimensions& shape, int distance) {
  return distance <= shape.size() ? shape[shape.size() - distance] : 1;
}

/// The strides of a tensor that is broadcast to `shape`.
numbers broadcast_strides(const char* field, const tensor_layout& layout, const dimensions& shape) {
  const dimensions strides = matmul_checks.broadcast(field, layout, shape).strides();
  return {strides.begin(), strides.end()};
}

/// `row` and `column` are among the last two axes, or -1 for one that is missing. The axes before those are batches.
matrix_view view_of(data_type type, const numbers& strides, int row, int column) {
  matrix_view view{
      .type = type, .row_stride = row < 0 ? 0 : strides[row], .column_stride = column < 0 ? 0 : strides[column]};
  const auto batch_axes = std::ssize(strides) - (row >= 0 ? 1 : 0) - (column >= 0 ? 1 : 0);
  std::reverse_copy(strides.begin(), strides.begin() + batch_axes, view.batch_strides);
  return view;
}

struct optional_field {
  const char* field;
  const std::optional<tensor_layout>& layout;
};

std::pair<gemm_operand, operand_quantization> checked_operand(const tensor_layout& values, int k_axis,
                                                              std::int64_t block_size, optional_field scales,
                                                              optional_field zps) {
  const int rank = values.rank(), row_axis = rank == 1 ? -1 : 2 * rank - 3 - k_axis;
  const gemm_operand operand{
      .rows = rank == 1 ? 1 : values.shape()[row_axis],
      .values = view_of(values.type(), broadcast_strides("", values, values.shape()), row_axis, k_axis)};

  numbers blocks(values.shape().begin(), values.shape().end());
  blocks[k_axis] = block_size > 0 ? divide_up(blocks[k_axis], block_size) : 1;
  const auto beside_values = [&](optional_field given) -> matrix_view {
    if (!given.layout) return {};
    const tensor_layout& layout = *given.layout;
    if (layout.element_count() == 1 && blocks[k_axis] <= 1) return {.type = layout.type()};
    if (layout.rank() == 1 && rank > 1 && block_size == 0) {
      return {.type = layout.type(), .row_stride = broadcast_strides(given.field, layout, {operand.rows})[0]};
    }
    if (block_size > 0 && from_the_end(layout.shape(), rank - k_axis) != blocks[k_axis]) {
      matmul_checks.refuse(given.field, " has shape ", layout.shape(), ", and block_size = ", block_size, " needs ",
                           dimensions(blocks));
    }
    return view_of(layout.type(), broadcast_strides(given.field, layout, blocks), row_axis, k_axis);
  };
  operand_quantization factors{beside_values(scales), beside_values(zps)};
  if (block_size > 0) factors.block_size = block_size;
  return {operand, factors};
}

/// Drops the batch axes of extent 1. Where all batches share their weights and continue one another like rows, they
/// become more rows. That turns many small GEMMs into one large one.
void simplify_batches(gemm_description& shape) {
  const std::array by_row{
      &shape.left.values, &shape.quantization.left.scales, &shape.quantization.left.zero_points, &shape.output,
      &shape.fusion.bias, &shape.block_scales.left};
  const std::array by_column{&shape.right.values, &shape.quantization.right.scales,
                             &shape.quantization.right.zero_points, &shape.block_scales.right};
  batch_shape& batches = shape.batches;
  const auto erase = [](auto& values, int axis) {
    std::shift_left(std::begin(values) + axis, std::end(values), 1);
    values[max_batch_rank - 1] = 0;
  };
  for (int axis = 0; axis < batches.rank;) {
    const auto is_shared = [&](const matrix_view* view) { return view->batch_strides[axis] == 0; };
    const auto follows_on = [&](const matrix_view* view) {
      return shape.m() == 1 || view->batch_strides[axis] == view->row_stride * shape.m();
    };
    if (batches.extents[axis] != 1 &&
        !(std::ranges::all_of(by_column, is_shared) && std::ranges::all_of(by_row, follows_on))) {
      ++axis;
      continue;
    }
    for (matrix_view* view : by_row) {
      if (shape.m() == 1) view->row_stride = view->batch_strides[axis];
      erase(view->batch_strides, axis);
    }
    for (matrix_view* view : by_column) erase(view->batch_strides, axis);
    shape.left.rows *= batches.extents[axis];
    erase(batches.extents, axis);
    --batches.rank;
  }
}

}  // namespace

dimensions checked_matmul_shape(const dnn::matmul_attributes& attributes, const dimensions& src,
                                const dimensions& weights) {
  if (src.size() == 0 || weights.size() == 0)
    matmul_checks.refuse(src.size() == 0 ? "src" : "weights", " has rank 0; give it a shape");
  const int src_k = k_axis_of_src(attributes, src.size()), weights_k = k_axis_of_weights(attributes, weights.size());
  if (src[src_k] != weights[weights_k]) {
    matmul_checks.refuse("src ", src, " has K = ", src[src_k], ", and weights ", weights,
                         " have K = ", weights[weights_k], "; check transpose_a and transpose_b");
  }
  numbers shape;
  for (int distance = std::max(src.size(), weights.size()); distance > 2; --distance) {
    const std::int64_t a = from_the_end(src, distance), b = from_the_end(weights, distance);
    if (a != b && a != 1 && b != 1) {
      matmul_checks.refuse("the batches of src ", src, " and of weights ", weights, " do not broadcast: ", a, " meets ",
                           b);
    }
    shape.push_back(a == 1 ? b : a);
  }
  if (src.size() > 1) shape.push_back(from_the_end(src, attributes.transpose_a ? 1 : 2));
  if (weights.size() > 1) shape.push_back(from_the_end(weights, attributes.transpose_b ? 2 : 1));
  return shape;
}

gemm_description checked_gemm(const dnn::matmul_attributes& attributes, const dnn::matmul_layouts& layouts,
                              const gemm_block_scales& block_scales) {
  const tensor_layout &src = layouts.src, &weights = layouts.weights, &dst = layouts.dst;
  check_matmul_types(attributes, layouts);
  matmul_checks.output("dst", dst, checked_matmul_shape(attributes, src.shape(), weights.shape()));

  const int src_k = k_axis_of_src(attributes, src.rank()), weights_k = k_axis_of_weights(attributes, weights.rank());
  const int column = weights.rank() > 1 ? dst.rank() - 1 : -1,
            row = src.rank() > 1 ? dst.rank() - (column < 0 ? 1 : 2) : -1;
  const auto beside_dst = [&](const char* field, const tensor_layout& layout) {
    return view_of(layout.type(), broadcast_strides(field, layout, dst.shape()), row, column);
  };
  gemm_description shape{{.k = src.shape()[src_k],
                          .alpha = {attributes.scale},
                          .allows_tf32 = attributes.allow_tf32,
                          .accumulates_fast = attributes.fast_accumulation}};
  std::tie(shape.left, shape.quantization.left) =
      checked_operand(src, src_k, 0, {"src_scales", layouts.src_scales}, {"src_zps", layouts.src_zps});
  std::tie(shape.right, shape.quantization.right) =
      checked_operand(weights, weights_k, attributes.block_size, {"weight_scales", layouts.weight_scales},
                      {"weight_zps", layouts.weight_zps});
  shape.block_scales = block_scales;
  shape.right.is_dequantised = are_dequantised(src.type(), weights.type());
  shape.output = beside_dst("dst", dst);
  shape.fusion = {layouts.bias ? beside_dst("bias", *layouts.bias) : matrix_view{}, attributes.activation,
                  attributes.dst_scale, static_cast<float>(attributes.dst_zp)};
  if (dst.element_count() == 0) return shape;
  if (dst.type() == data_type::s32 && shape.sums_integers() && shape.is_plain() && attributes.scale == 1)
    check_sums_fit_s32(matmul_checks, "K", shape);

  if (const std::int64_t count = dst.element_count() / shape.m() / shape.n(); count > max_tiles) {
    matmul_checks.refuse("dst has ", count, " batches, which exceeds the limit of 2^30");
  }
  shape.batches.rank = std::max({src.rank(), weights.rank(), 2}) - 2;
  std::reverse_copy(dst.shape().begin(), dst.shape().begin() + shape.batches.rank, shape.batches.extents);
  simplify_batches(shape);
  return shape;
}

gemm_description with_addresses(gemm_description shape, const dnn::matmul_op::addresses& at) {
  shape.left.values.data = at.src;
  shape.right.values.data = at.weights;
  shape.output.data = at.dst;
  shape.fusion.bias.data = at.bias;
  shape.quantization.left.scales.data = shape.block_scales.left.data = at.src_scales;
  shape.quantization.left.zero_points.data = at.src_zps;
  shape.quantization.right.scales.data = shape.block_scales.right.data = at.weight_scales;
  shape.quantization.right.zero_points.data = at.weight_zps;
  return shape;
}

template <>
auto builder<dnn::matmul_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.allow_in_place({"dst", "bias"});
  gemm_description shape;
  if (given.block_size != 0 && bits_of(of.src.type()) == 8 && !is_integer(of.src.type())) {
    const scaled_operand src(plan, "src_scales", of.src, of.src_scales, k_axis_of_src(given, of.src.rank()),
                             given.block_size),
        weights(plan, "weight_scales", of.weights, of.weight_scales, k_axis_of_weights(given, of.weights.rank()),
                given.block_size);
    attributes unblocked = given;
    unblocked.block_size = 0;
    shape = checked_gemm(unblocked, {of.src, of.weights, of.dst, of.bias, {}, of.src_zps, {}, of.weight_zps},
                         {src.view_of_scales(), weights.view_of_scales()});
    if (of.dst.element_count() > 0 && !suits_wgmma(plan, src, weights))
      return plan_dequantised_first<dnn::matmul_op>(plan, given, of, src, weights);
  } else {
    shape = checked_gemm(given, of);
  }
  if (shape.k == 0 && shape.right.is_dequantised) plan.ignore({"weight_scales", "weight_zps"});
  if (of.dst.element_count() == 0) return no_launches();
  if (auto planned = plan_vector_product(plan, shape)) return std::move(*planned);
  return {planned_gemm(plan, shape), [shape](const planned_gemm& gemm, const context& on, const addresses& at) {
            gemm.run(on, with_addresses(shape, at),
                     run_workspace(matmul_checks, on, gemm.workspace_bytes()).as<std::byte>());
          }};
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions matmul_shape(const matmul_attributes& attributes, const dimensions& src, const dimensions& weights) {
  return detail::checked_matmul_shape(attributes, src, weights);
}

tensor_layout prepacked_layout(const matmul_attributes& attributes, const tensor_layout& weights) {
  if (weights.rank() == 0) detail::matmul_checks.refuse("weights has rank 0; give it a shape");
  const int k_axis = detail::k_axis_of_weights(attributes, weights.rank());
  std::vector<std::int64_t> strides(weights.rank(), 1);
  std::int64_t step = detail::round_up(weights.shape()[k_axis], detail::element_type(weights.type()).per_pack());
  for (int axis = weights.rank() - 1; axis >= 0; --axis) {
    if (axis != k_axis) strides[axis] = std::exchange(step, step * weights.shape()[axis]);
  }
  return {weights.type(), weights.shape(), strides};
}

}  // namespace gantry::dnn
