// hipBLAS's arguments, and how each becomes the type of a routine's parameter.
#pragma once

#include <gantry/blas.hpp>

#include <cstring>

#include "bindings/hipblas/handle.hpp"
#include "kernels/blas/checks.hpp"
#include "kernels/core/codes.hpp"

namespace gantry::detail::hipblas {

template <class T>
inline constexpr data_type type_of = data_type_of<T>;
template <>
inline constexpr data_type type_of<hipblasHalf> = data_type::f16;
template <>
inline constexpr data_type type_of<hipblasBfloat16> = data_type::bf16;
template <>
inline constexpr data_type type_of<hipComplex> = data_type::c32;
template <>
inline constexpr data_type type_of<hipDoubleComplex> = data_type::c64;

/// A pointer or an array of pointers, with the type of the elements.
struct operand {
  const void* address;
  data_type type;
  bool is_array = false;
  std::int64_t stride = 0;
};

/// An Ex routine's operand, whose type is still the caller's number.
struct ex_operand {
  operand untyped;
  hipDataType type;

  [[nodiscard]] operand as(data_type checked) const {
    return {untyped.address, checked, untyped.is_array, untyped.stride};
  }
};

struct vector_length {
  std::int64_t n;
};

template <class Parameter>
using as = std::type_identity<Parameter>;

template <class Same>
Same convert(as<Same> /*to*/, const handle_state& /*handle*/, std::type_identity_t<Same> value) {
  return value;
}

inline std::int64_t convert(as<std::int64_t> /*to*/, const handle_state& /*handle*/, vector_length given) {
  return std::max<std::int64_t>(given.n, 0);
}

// FILL_MODE_FULL and SIDE_BOTH are known values, which the routines then refuse.

inline blas::fill convert(as<blas::fill> /*to*/, const handle_state& /*handle*/, hipblasFillMode_t value) {
  return blas::fill{known("uplo", value, HIPBLAS_FILL_MODE_UPPER, HIPBLAS_FILL_MODE_FULL)};
}

inline blas::side convert(as<blas::side> /*to*/, const handle_state& /*handle*/, hipblasSideMode_t value) {
  return blas::side{known("side", value, HIPBLAS_SIDE_LEFT, HIPBLAS_SIDE_BOTH)};
}

inline blas::diagonal convert(as<blas::diagonal> /*to*/, const handle_state& /*handle*/, hipblasDiagType_t value) {
  return blas::diagonal{known("diag", value, HIPBLAS_DIAG_NON_UNIT, HIPBLAS_DIAG_UNIT)};
}

/// A transpose argument with its name, since a routine may take two.
struct named_operation {
  const char* field;
  hipblasOperation_t value;
};

inline blas::op convert(as<blas::op> /*to*/, const handle_state& /*handle*/, named_operation given) {
  return blas::op{known(given.field, given.value, HIPBLAS_OP_N, HIPBLAS_OP_C)};
}

template <class Void>
typed_pointer<Void> convert(as<typed_pointer<Void>> /*to*/, const handle_state& /*handle*/, operand given) {
  return typed<Void>(const_cast<void*>(given.address), given.type);
}

template <class Void>
batched_operand<Void> convert(as<batched_operand<Void>> /*to*/, const handle_state& /*handle*/, operand given) {
  batched_operand<Void> converted = typed<Void>(const_cast<void*>(given.address), given.type);
  converted.is_array = given.is_array;
  converted.stride = given.stride;
  return converted;
}

inline blas::scalar scalar_on_host(operand given) {
  const auto part = [&](int i) { return load_value(given.address, real_type_of(given.type), i); };
  return std::complex(part(0), is_complex(given.type) ? part(1) : 0);
}

/// A null scalar is refused only if the routine turns out to need it.
inline blas::scalar convert(as<blas::scalar> /*to*/, const handle_state& handle, operand given) {
  if (handle.takes_host_pointers() && given.address != nullptr) return scalar_on_host(given);
  return blas::scalar::on_device(typed(given.address, given.type));
}

}  // namespace gantry::detail::hipblas
