#include "bindings/hipblas/ex_types.hpp"

#include <algorithm>
#include <vector>

#include "bindings/hipblas/status.hpp"
#include "kernels/core/types.hpp"

namespace gantry::detail::hipblas {
namespace {

using enum data_type;
using combination = std::vector<data_type>;

struct named_type {
  int value, older_value;
  data_type type;  ///< It is undef for a type that no routine takes.
};

constexpr named_type named_types[] = {
    {HIP_R_16F, HIPBLAS_R_16F, f16},   {HIP_R_32F, HIPBLAS_R_32F, f32},   {HIP_R_64F, HIPBLAS_R_64F, f64},
    {HIP_C_16F, HIPBLAS_C_16F, undef}, {HIP_C_32F, HIPBLAS_C_32F, c32},   {HIP_C_64F, HIPBLAS_C_64F, c64},
    {HIP_R_8I, HIPBLAS_R_8I, s8},      {HIP_R_8U, HIPBLAS_R_8U, u8},      {HIP_R_32I, HIPBLAS_R_32I, s32},
    {HIP_R_32U, HIPBLAS_R_32U, undef}, {HIP_C_8I, HIPBLAS_C_8I, undef},   {HIP_C_8U, HIPBLAS_C_8U, undef},
    {HIP_C_32I, HIPBLAS_C_32I, undef}, {HIP_C_32U, HIPBLAS_C_32U, undef}, {HIP_R_16BF, HIPBLAS_R_16B, bf16},
    {HIP_C_16BF, HIPBLAS_C_16B, undef}};

data_type type_named(const char* field, int value) {
  for (const named_type& each : named_types) {
    if (value == each.value || value == each.older_value) return each.type;
  }
  // HIP's 4-bit, 16-bit and 64-bit integers, and its narrow floats.
  if ((value > HIP_C_16BF && value <= 33) || value == HIP_R_8F_E4M3_FNUZ || value == HIP_R_8F_E5M2_FNUZ) return undef;
  throw refusal(HIPBLAS_STATUS_INVALID_ENUM, field, " = ", value, " is no hipDataType, and not one of 150 to 169");
}

data_type compute_type_named(int value) {
  if (value == HIPBLAS_COMPUTE_16F || value == HIPBLAS_COMPUTE_16F_PEDANTIC) return f16;
  if (value >= HIPBLAS_COMPUTE_32F && value <= HIPBLAS_COMPUTE_32F_FAST_TF32) return f32;
  if (value == HIPBLAS_COMPUTE_64F || value == HIPBLAS_COMPUTE_64F_PEDANTIC) return f64;
  if (value == HIPBLAS_COMPUTE_32I || value == HIPBLAS_COMPUTE_32I_PEDANTIC) return s32;
  if (value >= 100 && value <= 103) return undef;
  if (value >= HIPBLAS_R_16F && value <= HIPBLAS_C_16B) return real_type_of(type_named("computeType", value));
  throw refusal(HIPBLAS_STATUS_INVALID_ENUM, "computeType = ", value, " is no hipblasComputeType_t");
}

struct argument {
  const char* field;
  int value;
  data_type type = type_named(field, value);
};

/// Returns the combination, which must be one of `all`.
combination offered(const char* routine, std::initializer_list<argument> arguments,
                    const std::vector<combination>& all) {
  combination given;
  for (const argument& each : arguments) given.push_back(each.type);
  if (std::ranges::count(all, given) > 0) return given;

  std::vector<std::string> asked, choices;
  for (const argument& each : arguments) asked.push_back(concatenate(each.field, " = ", each.value));
  for (const combination& each : all) {
    std::vector<std::string_view> names(each.size());
    std::ranges::transform(each, names.begin(), name_of);
    choices.push_back("(" + join(names, ", ") + ")");
  }
  throw refusal(HIPBLAS_STATUS_NOT_SUPPORTED, routine, ": ", join(asked, ", "), " is not offered; use ",
                join(choices, ", ", " or "));
}

}  // namespace

ex_types axpy_types(hipDataType alpha, hipDataType x, hipDataType y, hipDataType execution) {
  static const std::vector<combination> all{{f16, f16, f16, f16},    {f16, f16, f16, f32},   {f32, f16, f16, f32},
                                            {bf16, bf16, bf16, f32}, {f32, bf16, bf16, f32}, {f32, f32, f32, f32},
                                            {f64, f64, f64, f64},    {c32, c32, c32, c32},   {c64, c64, c64, c64}};
  const auto types =
      offered("AxpyEx", {{"alphaType", alpha}, {"xType", x}, {"yType", y}, {"executionType", execution}}, all);
  return {types[1], types[0]};
}

ex_types scal_types(hipDataType alpha, hipDataType x, hipDataType execution) {
  static const std::vector<combination> all{{f16, f16, f16},  {f16, f16, f32}, {f32, f16, f32}, {bf16, bf16, f32},
                                            {f32, bf16, f32}, {f32, f32, f32}, {f64, f64, f64}, {c32, c32, c32},
                                            {f32, c32, c32},  {c64, c64, c64}, {f64, c64, c64}};
  const auto types = offered("ScalEx", {{"alphaType", alpha}, {"xType", x}, {"executionType", execution}}, all);
  return {types[1], types[0]};
}

ex_types dot_types(hipDataType x, hipDataType y, hipDataType result, hipDataType execution) {
  static const std::vector<combination> all{{f16, f16, f16, f16}, {f16, f16, f16, f32}, {bf16, bf16, bf16, f32},
                                            {f32, f32, f32, f32}, {f32, f32, f64, f64}, {f64, f64, f64, f64},
                                            {c32, c32, c32, c32}, {c64, c64, c64, c64}};
  const auto types =
      offered("DotEx", {{"xType", x}, {"yType", y}, {"resultType", result}, {"executionType", execution}}, all);
  return {types[0], types[2]};
}

ex_types rot_types(hipDataType x, hipDataType y, hipDataType scalars, hipDataType execution) {
  static const std::vector<combination> all{{f16, f16, f16, f32}, {bf16, bf16, bf16, f32}, {f32, f32, f32, f32},
                                            {f64, f64, f64, f64}, {c32, c32, f32, c32},    {c32, c32, c32, c32},
                                            {c64, c64, f64, c64}, {c64, c64, c64, c64}};
  const auto types =
      offered("RotEx", {{"xType", x}, {"yType", y}, {"csType", scalars}, {"executionType", execution}}, all);
  return {types[0], types[2]};
}

data_type trsm_type(hipDataType compute) {
  return offered("TrsmEx", {{"computeType", compute}}, {{f32}, {f64}, {c32}, {c64}})[0];
}

ex_types nrm2_types(hipDataType x, hipDataType result, hipDataType execution) {
  static const std::vector<combination> all{{f16, f16, f32}, {bf16, bf16, f32}, {f32, f32, f32},
                                            {f64, f64, f64}, {c32, f32, f32},   {c64, f64, f64}};
  const auto types = offered("Nrm2Ex", {{"xType", x}, {"resultType", result}, {"executionType", execution}}, all);
  return {types[0], types[1]};
}

ex_types gemm_types(hipDataType a, hipDataType b, hipDataType c, hipblasComputeType_t compute, hipblasGemmAlgo_t algo) {
  static const std::vector<combination> all{
      {f16, f16, f16, f16}, {f16, f16, f16, f32}, {f16, f16, f32, f32}, {bf16, bf16, bf16, f32}, {bf16, bf16, f32, f32},
      {f32, f32, f32, f32}, {f64, f64, f64, f64}, {s8, s8, s32, s32},   {c32, c32, c32, f32},    {c64, c64, c64, f64}};
  known("algo", algo, HIPBLAS_GEMM_DEFAULT, HIPBLAS_GEMM_DEFAULT);
  const auto types = offered(
      "GemmEx", {{"aType", a}, {"bType", b}, {"cType", c}, {"computeType", compute, compute_type_named(compute)}}, all);
  return {types[0], is_complex(types[0]) ? types[0] : types[3], types[2]};
}

}  // namespace gantry::detail::hipblas
