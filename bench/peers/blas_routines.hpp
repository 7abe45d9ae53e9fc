// cuBLAS and hipBLAS spell these calls alike. Whoever includes this first defines PEER(name) and PEER_VALUE(name).
#pragma once

#include "bench/peers/peers.hpp"

namespace gantry::bench {

template <class T, class Handle>
auto call_peer(Handle handle, const blas_call& call) {
  constexpr T unit = 1, none = 0;
  const auto* a = static_cast<const T*>(call.a);
  const auto* x = static_cast<const T*>(call.x);
  auto* output = static_cast<T*>(call.output);
  const T* alpha = call.device_alpha != nullptr ? static_cast<const T*>(call.device_alpha) : &unit;
  const auto side = call.side == blas::side::left ? PEER_VALUE(SIDE_LEFT) : PEER_VALUE(SIDE_RIGHT);
  const auto uplo = call.uplo == blas::fill::upper ? PEER_VALUE(FILL_MODE_UPPER) : PEER_VALUE(FILL_MODE_LOWER);
  const auto op = call.transpose == blas::op::none ? PEER_VALUE(OP_N) : PEER_VALUE(OP_T);
  const auto diag = PEER_VALUE(DIAG_NON_UNIT);
  const auto [m, n, lda] = std::tuple{call.m, call.n, call.lda};
  const auto of_type = [](auto for_f32, auto for_f64) {
    return std::get<std::is_same_v<T, double>>(std::pair{for_f32, for_f64});
  };

  switch (call.routine) {
    case blas_routine::syrk:
      return of_type(PEER(Ssyrk_64), PEER(Dsyrk_64))(handle, uplo, op, m, n, &unit, a, lda, &none, output, m);
    case blas_routine::trsm:
      return of_type(PEER(Strsm_64), PEER(Dtrsm_64))(handle, side, uplo, op, diag, m, n, &unit, a, lda, output, m);
    case blas_routine::trsv:
      return of_type(PEER(Strsv_64), PEER(Dtrsv_64))(handle, uplo, op, diag, m, a, lda, output, 1);
    case blas_routine::symv:
      return of_type(PEER(Ssymv_64), PEER(Dsymv_64))(handle, uplo, m, &unit, a, lda, x, 1, &none, output, 1);
    case blas_routine::gemv:
      return of_type(PEER(Sgemv_64), PEER(Dgemv_64))(handle, op, m, n, &unit, a, lda, x, 1, &none, output, 1);
    case blas_routine::axpy: return of_type(PEER(Saxpy_64), PEER(Daxpy_64))(handle, m, alpha, x, 1, output, 1);
    case blas_routine::scal: return of_type(PEER(Sscal_64), PEER(Dscal_64))(handle, m, alpha, output, 1);
    case blas_routine::nrm2: return of_type(PEER(Snrm2_64), PEER(Dnrm2_64))(handle, m, x, 1, output);
    default:
      return of_type(PEER(Isamax), PEER(Idamax))(handle, static_cast<int>(m), x, 1, static_cast<int*>(call.output));
  }
}

template <class Handle>
void run_peer(Handle handle, const blas_call& call) {
  const bool has_device_scalar =
      call.device_alpha != nullptr || call.routine == blas_routine::nrm2 || call.routine == blas_routine::iamax;
  require(
      PEER(SetPointerMode)(handle, has_device_scalar ? PEER_VALUE(POINTER_MODE_DEVICE) : PEER_VALUE(POINTER_MODE_HOST)),
      "setting the pointer mode");
  require(call.type == data_type::f64 ? call_peer<double>(handle, call) : call_peer<float>(handle, call), "the peer");
}

/// `handle` keeps its library's handle alive, and gives it by `get()`.
template <class Owner>
work batched_getrf(Owner handle, const lu_call& call) {
  std::vector<void*> matrices(call.count);
  for (std::int64_t i = 0; i < call.count; ++i)
    matrices[i] = static_cast<std::byte*>(call.a) + i * call.n * call.n * bits_of(call.type) / 8;
  return [=, list = std::make_shared<buffer<void*>>(matrices), n = static_cast<int>(call.n),
          count = static_cast<int>(call.count)] {
    const void* const given = list->data();
    require(
        call.type == data_type::f64
            ? PEER(DgetrfBatched)(handle.get(), n, static_cast<double* const*>(given), n, call.pivots, call.info, count)
            : PEER(SgetrfBatched)(handle.get(), n, static_cast<float* const*>(given), n, call.pivots, call.info, count),
        "getrfBatched");
  };
}

}  // namespace gantry::bench
