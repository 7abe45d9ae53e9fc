// Defines every routine of the table. Each kind of argument becomes the values that an entry takes.
#include "bindings/hipblas/entries.hpp"

using namespace gantry::detail::hipblas;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): types as arguments, and hipBLAS's names
// clang-format off
#define GANTRY_OPERAND(type, name) operand{name, type, GANTRY_IF_LISTED(!) false GANTRY_IF_STRIDED(, stride_##name)}
#define GANTRY_TYPED(T, name) GANTRY_OPERAND(type_of<std::remove_const_t<T>>, name)
#define GANTRY_UNTYPED(name) GANTRY_OPERAND(gantry::data_type::undef, name)

#define GANTRY_ARGUMENT_value(T, name) , name
#define GANTRY_ARGUMENT_op(name) , named_operation{#name, name}
#define GANTRY_ARGUMENT_fill(name) , name
#define GANTRY_ARGUMENT_side(name) , name
#define GANTRY_ARGUMENT_diagonal(name) , name
#define GANTRY_ARGUMENT_integer(name) , std::int64_t{name}
#define GANTRY_ARGUMENT_length(name) , vector_length{name}
#define GANTRY_ARGUMENT_batches(name)
#define GANTRY_ARGUMENT_scalar(T, name) , operand{name, type_of<T>}
#define GANTRY_ARGUMENT_result(T, name) , operand{name, type_of<T>}
#define GANTRY_ARGUMENT_stride(name)
#define GANTRY_ARGUMENT_array(T, name) , GANTRY_TYPED(T, name)
#define GANTRY_ARGUMENT_vector(T, name) , GANTRY_TYPED(T, name), std::int64_t{inc##name}
#define GANTRY_ARGUMENT_matrix(T, name) , GANTRY_TYPED(T, name), std::int64_t{ld##name}
#define GANTRY_ARGUMENT_pivots(T, name) \
  , operand{name, type_of<int>, false GANTRY_IF_LISTED(, n) GANTRY_IF_STRIDED(, stride_##name)}
#define GANTRY_ARGUMENT_gemm_matrix GANTRY_ARGUMENT_matrix
#define GANTRY_ARGUMENT_inverse GANTRY_ARGUMENT_matrix
#define GANTRY_ARGUMENT_ex_scalar(V, name) , ex_operand{{name}, name##Type}
#define GANTRY_ARGUMENT_ex_vector(V, name) , ex_operand{GANTRY_UNTYPED(name), name##Type}, std::int64_t{inc##name}
#define GANTRY_ARGUMENT_ex_matrix(V, name) , ex_operand{GANTRY_UNTYPED(name), name##Type}, std::int64_t{ld##name}
#define GANTRY_ARGUMENT_untyped_matrix(V, name) , ex_operand{GANTRY_UNTYPED(name)}, std::int64_t{ld##name}

#define GANTRY_ODD_ARGUMENT(kind, ...) GANTRY_ARGUMENT_##kind(__VA_ARGS__) GANTRY_EVEN_ARGUMENT
#define GANTRY_EVEN_ARGUMENT(kind, ...) GANTRY_ARGUMENT_##kind(__VA_ARGS__) GANTRY_ODD_ARGUMENT
#define GANTRY_ODD_ARGUMENT_END
#define GANTRY_EVEN_ARGUMENT_END

#define GANTRY_ROUTINE(name, entry, arguments) \
  hipblasStatus_t name(hipblasHandle_t handle GANTRY_PARAMETERS(arguments)) { \
    return enter(handle, {GANTRY_IF_BATCHED(batchCount) GANTRY_IF_STRIDED(, true)}, \
                 &entries::entry GANTRY_END_ROW(GANTRY_ODD_ARGUMENT arguments)); \
  }
// clang-format on

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"  // TrsmStridedBatchedEx has a stride for what it does not read.
#include <gantry/hipblas/forms.def>
#pragma GCC diagnostic pop
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
