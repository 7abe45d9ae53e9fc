// Calls a routine of <gantry/blas.hpp> with hipBLAS's arguments, each converted by the type of its parameter.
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

/// A pointer, or an array of pointers, with the type of the elements.
struct operand {
  const void* address;
  data_type type;

  operand(const void* data, data_type of) : address(data), type(of) {}

  template <class T>
  operand(T* data) : address(data), type(type_of<std::remove_const_t<std::remove_pointer_t<T>>>) {}
};

/// Level 1 treats a negative length as 0.
inline std::int64_t length(std::int64_t n) { return std::max<std::int64_t>(n, 0); }

template <class Parameter>
using as = std::type_identity<Parameter>;

inline std::int64_t convert(as<std::int64_t> /*to*/, const handle_state& /*handle*/, std::int64_t value) {
  return value;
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

/// A transpose argument with its name, for a routine that takes two.
struct named_operation {
  hipblasOperation_t value;
  const char* field = "transpose";

  named_operation(hipblasOperation_t given) : value(given) {}
  named_operation(const char* name, hipblasOperation_t given) : value(given), field(name) {}
};

inline blas::op convert(as<blas::op> /*to*/, const handle_state& /*handle*/, named_operation given) {
  return blas::op{known(given.field, given.value, HIPBLAS_OP_N, HIPBLAS_OP_C)};
}

inline named_operation of_a(hipblasOperation_t given) { return {"transpose_a", given}; }
inline named_operation of_b(hipblasOperation_t given) { return {"transpose_b", given}; }

template <class Void>
typed_pointer<Void> convert(as<typed_pointer<Void>> /*to*/, const handle_state& /*handle*/, operand given) {
  return typed<Void>(const_cast<void*>(given.address), given.type);
}

template <class Void>
typed_pointers<Void> convert(as<typed_pointers<Void>> /*to*/, const handle_state& /*handle*/, operand given) {
  typed_pointers<Void> array = static_cast<Void* const*>(given.address);
  array.type = given.type;
  return array;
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

template <class Parameter>
bool is_null(const Parameter& given) {
  if constexpr (requires { given.addresses; }) return given.addresses == nullptr;
  if constexpr (requires { given.address == nullptr; }) return given.address == nullptr;
  return false;
}

/// Reads a scalar that is on the device, after the stream's work so far. Any other argument is returned unchanged.
template <class Parameter>
Parameter fetched(const handle_state& handle, const Parameter& given) {
  if constexpr (std::is_same_v<Parameter, blas::scalar>) {
    if (const input_pointer at = given.address(); at.address != nullptr) {
      check(hipMemcpyAsync(handle.result.get(), at.address, bytes_of(at.type, 1), hipMemcpyDeviceToHost, handle.stream),
            "reading a scalar");
      stream_ref(handle.stream).wait();
      return scalar_on_host({handle.result.get(), at.type});
    }
  }
  return given;
}

/// hipBLAS returns at once where one of the first two sizes is 0, or where alpha is 0 and any beta is 1.
template <class... Parameters>
bool is_quick_return(const Parameters&... given) {
  int sizes = 0, scalars = 0;
  bool is_empty = false, changes_nothing = true;
  const auto take = [&]<class Parameter>(const Parameter& each) {
    if constexpr (std::is_same_v<Parameter, std::int64_t>) is_empty |= scalars == 0 && sizes++ < 2 && each == 0;
    if constexpr (std::is_same_v<Parameter, blas::scalar>) {
      const double idle = scalars++ == 0 ? 0 : 1;
      changes_nothing &= !each.is_on_device() && each.value() == idle && each.imaginary_part() == 0;
    }
  };
  (take(given), ...);
  return is_empty || (scalars > 0 && changes_nothing);
}

/// A call that lacks an operand is valid if its sizes or its scalars leave that operand unread, however large it is.
/// So scalars that are on the device are waited for, where the call would otherwise be refused.
template <class... Parameters>
void call_converted(const handle_state& handle, void (*routine)(const context&, Parameters...), Parameters... given) {
  if (!(is_null(given) || ...)) return routine(handle.stream, given...);
  const auto attempt = [&](Parameters... own) {
    try {
      routine(handle.stream, own...);
    } catch (const limit_error&) {
      if (!is_quick_return(own...)) throw;
    }
  };
  try {
    attempt(given...);
  } catch (const error& failure) {
    const bool may_fetch = !handle.takes_host_pointers() && !stream_ref(handle.stream).is_capturing();
    if (failure.code() != errc::invalid_argument || !may_fetch) throw;
    attempt(fetched(handle, given)...);
  }
}

template <class... Parameters, class... Arguments>
hipblasStatus_t call(hipblasHandle_t handle, void (*routine)(const context&, Parameters...), Arguments... arguments) {
  return guarded([&] {
    const handle_state& state = state_of(handle);
    call_converted<Parameters...>(state, routine, convert(as<Parameters>(), state, arguments)...);
  });
}

/// Calls `enqueue(address)` to produce a result. In the host pointer mode, it then waits for the result and copies it
/// out.
template <class Enqueue>
void deliver(const handle_state& state, void* result, std::size_t bytes, Enqueue enqueue) {
  if (!state.takes_host_pointers() || result == nullptr) return enqueue(result);
  const stream_ref stream = state.stream;
  if (stream.is_capturing()) {
    throw refusal(HIPBLAS_STATUS_NOT_SUPPORTED,
                  "result is on the host, which a captured call cannot wait for; use HIPBLAS_POINTER_MODE_DEVICE");
  }
  enqueue(state.result.get());
  stream.wait();
  std::memcpy(result, state.result.get(), bytes);
}

/// Calls a routine whose last parameter is its result, which is a number or an index.
template <class... Parameters, class Result, class... Arguments>
hipblasStatus_t call_for_result(hipblasHandle_t handle, void (*routine)(const context&, Parameters...), Result result,
                                Arguments... arguments) {
  return guarded([&] {
    const handle_state& state = state_of(handle);
    const auto run = [&]<std::size_t... I>(std::index_sequence<I...>, auto last) {
      routine(state.stream, convert(as<std::tuple_element_t<I, std::tuple<Parameters...>>>(), state, arguments)...,
              last);
    };
    constexpr std::index_sequence_for<Arguments...> before_it;
    if constexpr (std::is_convertible_v<Result, blas::index_pointer>) {
      deliver(state, result, sizeof *result, [&](void* to) { run(before_it, static_cast<Result>(to)); });
    } else {
      const operand typed_result = result;
      deliver(state, const_cast<void*>(typed_result.address), bytes_of(typed_result.type, 1),
              [&](void* to) { run(before_it, typed(to, typed_result.type)); });
    }
  });
}

/// Here hipBLAS differs from Netlib, and from blas::nrm2.
inline void nrm2_of_positive_increment(const context& on, std::int64_t n, input_pointer x, std::int64_t incx,
                                       output_pointer result) {
  blas::nrm2(on, incx > 0 ? n : 0, x, incx, result);
}

}  // namespace gantry::detail::hipblas
