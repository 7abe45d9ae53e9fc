#include "kernels/dnn/matmul/types.hpp"

#include <cmath>

#include "kernels/dnn/matmul/epilogue_checks.hpp"
#include "kernels/dnn/matmul/to_gemm.hpp"

namespace gantry::detail {
namespace {

constexpr std::array output_types{
    data_type::f32,          data_type::f16,          data_type::bf16, data_type::f8_e5m2, data_type::f8_e4m3,
    data_type::f8_e5m2_fnuz, data_type::f8_e4m3_fnuz, data_type::s32,  data_type::s8,      data_type::u8};

void check_inputs(data_type src, data_type weights) {
  const auto is_byte = [](data_type type) { return type == data_type::s8 || type == data_type::u8; };
  const bool is_offered = (bits_of(src) == 16 && (weights == src || bits_of(weights) == 4)) ||
                          (src == data_type::f32 && weights == src) || (is_ocp_f8(src) && is_ocp_f8(weights)) ||
                          (is_fnuz_f8(src) && is_fnuz_f8(weights)) || (is_byte(src) && is_byte(weights));
  if (is_offered) return;
  matmul_checks.refuse_unsupported(
      name_of(src), " src with ", name_of(weights), " weights is not offered; cast to one of these pairs: ",
      "f32 with f32; f16 with f16; bf16 with bf16; f16 or bf16 with s4, u4, f4_e2m1 or f4_e3m0; ",
      "f8_e4m3 or f8_e5m2 with either; f8_e4m3_fnuz or f8_e5m2_fnuz with either; s8 or u8 with either");
}

}  // namespace

void check_matmul_types(const dnn::matmul_attributes& attributes, const dnn::matmul_layouts& layouts) {
  const data_type weights = layouts.weights.type(), dst = layouts.dst.type();
  check_inputs(layouts.src.type(), weights);
  matmul_checks.type("dst's type", dst, output_types);
  if (layouts.bias) matmul_checks.type("bias's type", layouts.bias->type(), working_types);
  if (layouts.src_scales) matmul_checks.type("src_scales' type", layouts.src_scales->type(), scale_types);
  if (layouts.weight_scales) matmul_checks.type("weight_scales' type", layouts.weight_scales->type(), scale_types);
  check_zero_points(matmul_checks, "src_zps", layouts.src_zps, layouts.src.type());
  check_zero_points(matmul_checks, "weight_zps", layouts.weight_zps, weights);

  if (const std::int64_t size = attributes.block_size; size != 0) {
    if (bits_of(weights) != 4)
      matmul_checks.refuse("block_size = ", size, " needs 4-bit weights, and these are ", name_of(weights));
    if (size < 0 || size % 32 != 0)
      matmul_checks.refuse("block_size = ", size, " is not a multiple of 32 above 0; use 32, 64, 96 or 128");
  }
  if (!std::isfinite(attributes.scale)) matmul_checks.refuse("scale = ", attributes.scale, " is not finite");
  check_finish(matmul_checks, attributes.activation, attributes.dst_scale, attributes.dst_zp, dst);
}

}  // namespace gantry::detail
