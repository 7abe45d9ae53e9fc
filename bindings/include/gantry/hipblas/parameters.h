// The parameters that each kind of argument in routines.def stands for. forms.def supplies the macros that differ by
// form.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
#define GANTRY_PARAMETER_value(T, name) , T name
#define GANTRY_PARAMETER_op(name) , hipblasOperation_t name
#define GANTRY_PARAMETER_fill(name) , hipblasFillMode_t name
#define GANTRY_PARAMETER_side(name) , hipblasSideMode_t name
#define GANTRY_PARAMETER_diagonal(name) , hipblasDiagType_t name
#define GANTRY_PARAMETER_integer(name) , GANTRY_INTEGER name
#define GANTRY_PARAMETER_length(name) , GANTRY_INTEGER name
#define GANTRY_PARAMETER_batches(name) GANTRY_IF_BATCHED(, GANTRY_INTEGER name)

// All batches share a scalar, and their results lie side by side.
#define GANTRY_PARAMETER_scalar(T, name) , const T* name
#define GANTRY_PARAMETER_result(T, name) , T* name

// Each batch has its own of these.
#define GANTRY_PARAMETER_stride(name) GANTRY_IF_STRIDED(, hipblasStride stride_##name)
#define GANTRY_PARAMETER_array(T, name) , T* GANTRY_IF_LISTED(const*) name GANTRY_PARAMETER_stride(name)
#define GANTRY_PARAMETER_vector(T, name) \
  , T* GANTRY_IF_LISTED(const*) name, GANTRY_INTEGER inc##name GANTRY_PARAMETER_stride(name)
#define GANTRY_PARAMETER_matrix(T, name) \
  , T* GANTRY_IF_LISTED(const*) name, GANTRY_INTEGER ld##name GANTRY_PARAMETER_stride(name)
#define GANTRY_PARAMETER_pivots(T, name) , T* name GANTRY_PARAMETER_stride(name)

// hipBLAS spells these two in ways of their own.
#define GANTRY_PARAMETER_gemm_matrix(T, name) \
  , T* GANTRY_IF_LISTED(const*) name, GANTRY_INTEGER ld##name GANTRY_IF_STRIDED(, long long stride_##name)
#define GANTRY_PARAMETER_inverse(T, name) \
  , T* GANTRY_IF_LISTED(*) name, GANTRY_INTEGER ld##name GANTRY_PARAMETER_stride(name)

// In the Ex routines, V is void or const void.
#define GANTRY_PARAMETER_ex_scalar(V, name) , V* name, hipDataType name##Type
#define GANTRY_PARAMETER_ex_vector(V, name) \
  , V* name, hipDataType name##Type, GANTRY_INTEGER inc##name GANTRY_PARAMETER_stride(name)
#define GANTRY_PARAMETER_ex_matrix(V, name) \
  , V* GANTRY_IF_LISTED(*) name, hipDataType name##Type, GANTRY_INTEGER ld##name GANTRY_PARAMETER_stride(name)
#define GANTRY_PARAMETER_untyped_matrix(V, name) , V* name, GANTRY_INTEGER ld##name GANTRY_PARAMETER_stride(name)

// Two macros take turns along a row's (kind, ...)(kind, ...), and the one that is left over is joined to _END.
#define GANTRY_PARAMETERS(arguments) GANTRY_END_ROW(GANTRY_ODD_PARAMETER arguments)
#define GANTRY_ODD_PARAMETER(kind, ...) GANTRY_PARAMETER_##kind(__VA_ARGS__) GANTRY_EVEN_PARAMETER
#define GANTRY_EVEN_PARAMETER(kind, ...) GANTRY_PARAMETER_##kind(__VA_ARGS__) GANTRY_ODD_PARAMETER
#define GANTRY_ODD_PARAMETER_END
#define GANTRY_EVEN_PARAMETER_END
#define GANTRY_END_ROW(...) GANTRY_JOIN_END(__VA_ARGS__)
#define GANTRY_JOIN_END(...) __VA_ARGS__##_END
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)
