#include <hipblas/hipblas.h>

#define PEER(name) hipblas##name
#define PEER_VALUE(name) HIPBLAS_##name
#include "bench/peers/blas_routines.hpp"

namespace gantry::bench {
namespace {

hipDataType native(data_type type) {
  if (type == data_type::s8 || type == data_type::s32) return type == data_type::s8 ? HIP_R_8I : HIP_R_32I;
  if (type == data_type::f64) return HIP_R_64F;
  return type == data_type::f16 ? HIP_R_16F : type == data_type::bf16 ? HIP_R_16BF : HIP_R_32F;
}

hipblasOperation_t native(blas::op op) { return static_cast<hipblasOperation_t>(op); }

std::shared_ptr<void> handle_on(stream_ref stream, hipblasPointerMode_t scalars = HIPBLAS_POINTER_MODE_HOST) {
  auto handle = create(hipblasCreate, hipblasDestroy);
  require(hipblasSetStream(handle.get(), stream.get()), "hipblasSetStream");
  require(hipblasSetPointerMode(handle.get(), scalars), "hipblasSetPointerMode");
  return handle;
}

}  // namespace

std::string blas_peer_version() {
  return "hipBLAS " + std::to_string(hipblasVersionMajor) + "." + std::to_string(hipblasVersionMinor);
}

peer_list gemm_peers(stream_ref stream, const gemm_shape& shape, const void* a, const void* b, void* c) {
  if (shape.bias_before_gelu != nullptr || shape.addend != nullptr) return {{}, "hipBLAS has no epilogues"};
  if (bits_of(shape.type) == 8 && shape.type != data_type::s8) return {{}, "hipBLAS has no 8-bit floats"};
  const hipblasComputeType_t sums = shape.type == data_type::s8    ? HIPBLAS_COMPUTE_32I
                                    : shape.type == data_type::f64 ? HIPBLAS_COMPUTE_64F
                                                                   : HIPBLAS_COMPUTE_32F;
  const auto run = [=, handle = handle_on(stream), type = native(shape.type)] {
    require(hipblasGemmStridedBatchedEx_64(handle.get(), native(shape.transpose_a), native(shape.transpose_b), shape.m,
                                           shape.n, shape.k, one_for(shape), a, type, shape.lda, shape.batches.stride_a,
                                           b, type, shape.ldb, shape.batches.stride_b, &zero, c,
                                           native(shape.output_type), shape.ldc, shape.batches.stride_c,
                                           shape.batches.count, sums, HIPBLAS_GEMM_DEFAULT),
            "hipblasGemmStridedBatchedEx");
  };
  return {{{"hipBLAS", run}}};
}

peer_list blas_peers(stream_ref stream, const blas_call& call) {
  return {{{"hipBLAS", [=, handle = handle_on(stream)] { run_peer(handle.get(), call); }}}};
}

peer_list getrf_peers(stream_ref stream, const lu_call& call) {
  return {{{"hipBLAS", batched_getrf(handle_on(stream), call)}}};
}

peer_list dot_peers(stream_ref stream, const blas::dot_attributes& shape, const void* x, const void* y, void* result) {
  const auto run = [=, handle = handle_on(stream, HIPBLAS_POINTER_MODE_DEVICE), type = native(shape.type)] {
    require(hipblasDotEx_64(handle.get(), shape.n, x, type, 1, y, type, 1, result, type,
                            type == HIP_R_64F ? type : HIP_R_32F),
            "hipblasDotEx");
  };
  return {{{"hipBLAS", run}}};
}

}  // namespace gantry::bench
