#include <cublasLt.h>
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <array>

#define PEER(name) cublas##name
#define PEER_VALUE(name) CUBLAS_##name
#include "bench/peers/blas_routines.hpp"

namespace gantry::bench {
namespace {

constexpr std::size_t workspace_bytes = std::size_t{64} << 20;

cudaDataType native(data_type type) {
  switch (type) {
    case data_type::f64: return CUDA_R_64F;
    case data_type::f16: return CUDA_R_16F;
    case data_type::bf16: return CUDA_R_16BF;
    case data_type::f8_e4m3: return CUDA_R_8F_E4M3;
    case data_type::f8_e5m2: return CUDA_R_8F_E5M2;
    case data_type::s8: return CUDA_R_8I;
    case data_type::s32: return CUDA_R_32I;
    default: return CUDA_R_32F;
  }
}

cudaDataType scalars_of(data_type type) {
  return type == data_type::s8 ? CUDA_R_32I : type == data_type::f64 ? CUDA_R_64F : CUDA_R_32F;
}

cublasComputeType_t sums_of(const gemm_shape& shape) {
  if (shape.type == data_type::f64) return CUBLAS_COMPUTE_64F;
  return shape.type == data_type::s8 ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F;
}

cublasOperation_t native(blas::op op) { return op == blas::op::none ? CUBLAS_OP_N : CUBLAS_OP_T; }

/// A handle on our stream that, like our kernels, keeps partial sums in f32 and uses no atomics.
struct library {
  std::shared_ptr<buffer<std::byte>> workspace = std::make_shared<buffer<std::byte>>(workspace_bytes);
  std::shared_ptr<cublasContext> handle = create(cublasCreate, cublasDestroy);

  explicit library(stream_ref stream) {
    require(cublasSetStream(handle.get(), stream.get()), "cublasSetStream");
    require(cublasSetWorkspace(handle.get(), workspace->data(), workspace_bytes), "cublasSetWorkspace");
    require(cublasSetMathMode(handle.get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "cublasSetMathMode");
  }

  [[nodiscard]] cublasHandle_t get() const { return handle.get(); }
};

/// The algorithms that cuBLASLt's heuristic proposes.
std::vector<peer> lt_candidates(stream_ref stream, const library& cublas, const gemm_shape& shape, const void* a,
                                const void* b, void* c) {
  const auto handle = create(cublasLtCreate, cublasLtDestroy);
  const auto product =
      create(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy, sums_of(shape), scalars_of(shape.type));
  const auto describe = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    require(cublasLtMatmulDescSetAttribute(product.get(), name, &value, sizeof value), "describing the product");
  };
  describe(CUBLASLT_MATMUL_DESC_TRANSA, native(shape.transpose_a));
  describe(CUBLASLT_MATMUL_DESC_TRANSB, native(shape.transpose_b));
  if (shape.accumulates_fast) describe(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
  if (shape.scales_of_a != nullptr) {
    describe(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
    describe(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
    describe(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, shape.scales_of_a);
    describe(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, shape.scales_of_b);
  }
  if (shape.bias_before_gelu != nullptr) {
    describe(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_GELU_BIAS);
    describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, shape.bias_before_gelu);
  }
  const auto layout = [&](data_type type, blas::op op, std::int64_t rows, std::int64_t columns, std::int64_t stride) {
    if (op != blas::op::none) std::swap(rows, columns);
    auto made = create(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, native(type), rows, columns, stride);
    const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
      require(cublasLtMatrixLayoutSetAttribute(made.get(), name, &value, sizeof value), "setting a layout's batches");
    };
    if (shape.batches.count > 1) {
      set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(shape.batches.count));
      set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride * columns);
    }
    return made;
  };
  const auto of_a = layout(shape.type, shape.transpose_a, shape.m, shape.k, shape.lda);
  const auto of_b = layout(shape.type, shape.transpose_b, shape.k, shape.n, shape.ldb);
  const auto of_c = layout(shape.output_type, blas::op::none, shape.m, shape.n, shape.ldc);

  const auto preference = create(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    require(cublasLtMatmulPreferenceSetAttribute(preference.get(), name, &value, sizeof value), "setting a preference");
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

  std::array<cublasLtMatmulHeuristicResult_t, 8> found{};
  int count = 0;
  if (cublasLtMatmulAlgoGetHeuristic(handle.get(), product.get(), of_a.get(), of_b.get(), of_c.get(), of_c.get(),
                                     preference.get(), found.size(), found.data(), &count) != CUBLAS_STATUS_SUCCESS) {
    return {};
  }
  const bool adds = shape.addend != nullptr;
  std::vector<peer> candidates;
  for (int i = 0; i < count; ++i) {
    candidates.push_back({"cuBLASLt, candidate " + std::to_string(i + 1) + " of " + std::to_string(count),
                          [=, algorithm = found.at(i).algo] {
                            require(cublasLtMatmul(handle.get(), product.get(), one_for(shape), a, of_a.get(), b,
                                                   of_b.get(), adds ? one_for(shape) : &zero, adds ? shape.addend : c,
                                                   of_c.get(), c, of_c.get(), &algorithm, cublas.workspace->data(),
                                                   workspace_bytes, stream.get()),
                                    "cublasLtMatmul");
                          }});
  }
  return candidates;
}

}  // namespace

std::string blas_peer_version() {
  const std::size_t version = cublasLtGetVersion();
  return "cuBLAS " + std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100);
}

peer_list gemm_peers(stream_ref stream, const gemm_shape& shape, const void* a, const void* b, void* c) {
  const library cublas(stream);
  peer_list peers{lt_candidates(stream, cublas, shape, a, b, c),
                  "cuBLASLt offers nothing for these types and transposes"};
  if (shape.bias_before_gelu != nullptr || shape.addend != nullptr) return peers;
  if (bits_of(shape.type) == 8 && (shape.type != data_type::s8 || peers.candidates.empty())) return peers;
  peers.candidates.push_back(
      {"cuBLAS", [=, type = native(shape.type), batches = shape.batches] {
         if (batches.count > 1) {
           return require(cublasGemmStridedBatchedEx_64(
                              cublas.handle.get(), native(shape.transpose_a), native(shape.transpose_b), shape.m,
                              shape.n, shape.k, one_for(shape), a, type, shape.lda, batches.stride_a, b, type,
                              shape.ldb, batches.stride_b, &zero, c, native(shape.output_type), shape.ldc,
                              batches.stride_c, batches.count, sums_of(shape), CUBLAS_GEMM_DEFAULT),
                          "cublasGemmStridedBatchedEx");
         }
         require(cublasGemmEx_64(cublas.handle.get(), native(shape.transpose_a), native(shape.transpose_b), shape.m,
                                 shape.n, shape.k, one_for(shape), a, type, shape.lda, b, type, shape.ldb, &zero, c,
                                 native(shape.output_type), shape.ldc, sums_of(shape), CUBLAS_GEMM_DEFAULT),
                 "cublasGemmEx");
       }});
  return peers;
}

peer_list blas_peers(stream_ref stream, const blas_call& call) {
  return {{{"cuBLAS", [=, cublas = library(stream)] { run_peer(cublas.handle.get(), call); }}}};
}

peer_list getrf_peers(stream_ref stream, const lu_call& call) {
  if (call.count > 1) return {{{"cuBLAS", batched_getrf(library(stream), call)}}};
  const auto solver = create(cusolverDnCreate, cusolverDnDestroy);
  require(cusolverDnSetStream(solver.get(), stream.get()), "cusolverDnSetStream");

  // Its two algorithms.
  peer_list peers;
  for (const cusolverAlgMode_t algorithm : {CUSOLVER_ALG_0, CUSOLVER_ALG_1}) {
    const auto options = create(cusolverDnCreateParams, cusolverDnDestroyParams);
    require(cusolverDnSetAdvOptions(options.get(), CUSOLVERDN_GETRF, algorithm), "cusolverDnSetAdvOptions");
    const cudaDataType type = native(call.type);
    std::size_t device_bytes = 0, host_bytes = 0;
    require(cusolverDnXgetrf_bufferSize(solver.get(), options.get(), call.n, call.n, type, call.a, call.n, type,
                                        &device_bytes, &host_bytes),
            "cusolverDnXgetrf_bufferSize");
    const auto on_device = std::make_shared<buffer<std::byte>>(device_bytes);
    const auto on_host = std::make_shared<std::vector<std::byte>>(host_bytes);
    const auto pivots = std::make_shared<buffer<std::int64_t>>(call.n);
    peers.candidates.push_back({"cuSOLVER", [=] {
                                  require(cusolverDnXgetrf(solver.get(), options.get(), call.n, call.n, type, call.a,
                                                           call.n, pivots->data(), type, on_device->data(),
                                                           device_bytes, on_host->data(), host_bytes, call.info),
                                          "cusolverDnXgetrf");
                                }});
  }
  return peers;
}

peer_list dot_peers(stream_ref stream, const blas::dot_attributes& shape, const void* x, const void* y, void* result) {
  const library cublas(stream);
  require(cublasSetPointerMode(cublas.handle.get(), CUBLAS_POINTER_MODE_DEVICE), "cublasSetPointerMode");
  return {{{"cuBLAS", [=, type = native(shape.type)] {
              require(cublasDotEx_64(cublas.handle.get(), shape.n, x, type, 1, y, type, 1, result, type,
                                     scalars_of(shape.type)),
                      "cublasDotEx");
            }}}};
}

}  // namespace gantry::bench
