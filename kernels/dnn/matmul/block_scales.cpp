#include "kernels/dnn/matmul/block_scales.hpp"

namespace gantry::detail {

scaled_operand::scaled_operand(const tensor_checks& require, const char* field, const tensor_layout& of_values,
                               const std::optional<tensor_layout>& of_scales, int k_axis, std::int64_t block_size)
    : values(of_values),
      scales(of_scales.value_or(of_values)),
      blocks{dnn::quantization_type::per_block, k_axis, block_size} {
  if (!of_scales || values.rank() < 2)
    require.refuse("block_size = ", block_size, " beside 8-bit floats needs ", field,
                   ", and operands of two axes or more");
  if (block_size < 1 || block_size % 16 != 0)
    require.refuse("block_size = ", block_size, " is not a multiple of 16 above 0; use 128");
  require.type_of(field, scales.type(), std::array{data_type::f32});
  const dimensions of_rows = dnn::scales_shape(blocks, values.shape());
  if (scales.shape() == of_rows) return;
  blocks.second_block_size = block_size;
  if (const dimensions of_tiles = dnn::scales_shape(blocks, values.shape()); scales.shape() != of_tiles)
    require.refuse(field, " has shape ", scales.shape(), ", and block_size = ", block_size, " needs ", of_rows, " or ",
                   of_tiles);
}

matrix_view scaled_operand::view_of_scales() const {
  const int rank = scales.rank(), k_axis = static_cast<int>(blocks.axis);
  const auto stride = [&](int axis) { return scales.shape()[axis] > 1 ? scales.strides()[axis] : 0; };
  matrix_view view{nullptr, scales.type(), stride(2 * rank - 3 - k_axis), stride(k_axis)};
  for (int axis = 0; axis < rank - 2; ++axis) view.batch_strides[axis] = stride(rank - 3 - axis);
  return view;
}

bool suits_wgmma(planner& plan, const scaled_operand& src, const scaled_operand& weights) {
  const bool suits = src.values.type() == data_type::f8_e4m3 && weights.values.type() == data_type::f8_e4m3 &&
                     src.blocks.block_size == gemm_block_scales::size && src.blocks.second_block_size == 1 &&
                     weights.blocks.second_block_size > 1 && src.values.element_count() > 0;
  if (plan.arch().has_wgmma && suits) return true;
  plan.rule_out(
      "both operands are dequantised first; only Hopper takes them as they are, in f8_e4m3 with blocks of 1 by 128 in "
      "src and of 128 by 128 in weights");
  return false;
}

}  // namespace gantry::detail
