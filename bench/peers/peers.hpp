// The vendor's ways to the same result, on the same buffers. CMake links one BLAS library's files, and one DNN's.
#pragma once

#include <gantry/blas.hpp>

#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/stopwatch.hpp"

namespace gantry::bench {

struct peer {
  std::string name;
  work run;
};

struct peer_list {
  std::vector<peer> candidates;
  std::string why_none;
};

struct gemm_shape : blas::gemm_attributes {
  data_type output_type = type;
  bool accumulates_fast = false;
  const void* bias_before_gelu = nullptr;  ///< With one for each row, the output is gelu(the product + bias).
  const void* addend = nullptr;            ///< Laid out like the output, and added to the product.

  /// For 8-bit floats: an f32 for each 128 by 128 of A, with K fastest, and for each 128 by 1 of B, with N fastest.
  const void *scales_of_a = nullptr, *scales_of_b = nullptr;
};

enum class blas_routine { syrk, trsm, trsv, symv, gemv, axpy, scal, nrm2, iamax };

/// In f32 or f64, with dense vectors and a dense output, alpha = 1 and beta = 0. syrk's n and k are m and n here.
struct blas_call {
  blas_routine routine;
  data_type type;
  blas::side side = blas::side::left;
  blas::fill uplo = blas::fill::lower;
  blas::op transpose = blas::op::none;
  std::int64_t m = 0, n = 0, lda = 0;
  const void *a = nullptr, *x = nullptr;
  void* output = nullptr;
  const void* device_alpha = nullptr;  ///< For axpy and scal, in place of 1.
};

/// Dense matrices in f32 or f64, side by side.
struct lu_call {
  data_type type;
  std::int64_t count, n;
  void* a;
  int *pivots, *info;
};

std::string blas_peer_version();
peer_list getrf_peers(stream_ref stream, const lu_call& call);
peer_list gemm_peers(stream_ref stream, const gemm_shape& shape, const void* a, const void* b, void* c);
peer_list blas_peers(stream_ref stream, const blas_call& call);
peer_list dot_peers(stream_ref stream, const blas::dot_attributes& shape, const void* x, const void* y, void* result);

struct row_shape {
  data_type type;
  std::int64_t rows, columns;

  [[nodiscard]] bool fits_int() const { return rows * columns <= std::numeric_limits<int>::max(); }
};

/// Stored with the channels last.
struct image_shape {
  data_type type;
  std::int64_t count, channels, height, width;
};

/// `statistics` has room for two floats a channel.
struct norm_call {
  float epsilon;
  const void *src, *gamma, *beta;
  void *dst, *statistics = nullptr;
};

enum class convolution_pass { forward, backward_data, backward_weights };

/// Square windows. The weights are an image for each output. The pass says which of the three tensors is written.
struct convolution_call {
  convolution_pass pass;
  image_shape src_shape, weights_shape, dst_shape;
  std::int64_t stride, pad;
  void *src, *weights, *dst;
};

/// Dense, with the usual scale. A causal one has as many queries as keys.
struct attention_call {
  data_type type;
  std::int64_t batches, heads, key_heads, queries, keys, width;
  bool is_causal;
  const void *query, *key, *value;
  void* dst;
  std::int64_t window = 0;  ///< Above 0, a causal query sees this many keys, its own among them.
};

struct attention_gradients {
  const void *log_sum_exp, *diff_dst;
  void *diff_query, *diff_key, *diff_value;
};

std::string dnn_peer_version();
peer_list softmax_peers(stream_ref stream, const row_shape& shape, const void* src, void* dst);
peer_list rms_norm_peers(stream_ref stream, const row_shape& shape, float epsilon, const void* src, const void* gamma,
                         void* dst);
peer_list layer_norm_peers(stream_ref stream, const row_shape& shape, const norm_call& call);
peer_list batch_norm_peers(stream_ref stream, const image_shape& shape, const norm_call& call);
peer_list convolution_peers(stream_ref stream, const convolution_call& call);
peer_list attention_peers(stream_ref stream, const attention_call& call);
peer_list attention_backward_peers(stream_ref stream, const attention_call& call, const attention_gradients& gradients);

// For the files that implement those.

inline constexpr float one = 1;
inline constexpr double zero = 0;  ///< Its bits are 0 in any type.

/// In the type of the sums.
inline const void* one_for(const gemm_shape& shape) {
  static constexpr std::int32_t integer_one = 1;
  static constexpr double wide_one = 1;
  if (shape.type == data_type::f64) return &wide_one;
  return shape.type == data_type::s8 ? static_cast<const void*>(&integer_one) : &one;
}

/// In each of these libraries, success is 0.
template <class Status>
void require(Status status, const char* call) {
  if (status != Status{}) throw std::runtime_error(std::string(call) + " answered " + std::to_string(int(status)));
}

/// Creates a library's handle or descriptor, to be destroyed with its last user.
template <class Object, class Status, class Destroy, class... Parameters, class... Arguments>
std::shared_ptr<Object> create(Status (*make)(Object**, Parameters...), Destroy destroy, Arguments... arguments) {
  Object* object = nullptr;
  require(make(&object, arguments...), "creating one of the peer's objects");
  return {object, destroy};
}

/// gemv as a product with one column.
inline gemm_shape as_gemm(const blas::gemv_attributes& shape) {
  const bool transposes = shape.transpose != blas::op::none;
  const std::int64_t outputs = transposes ? shape.n : shape.m, terms = transposes ? shape.m : shape.n;
  return {{shape.type, shape.transpose, blas::op::none, outputs, 1, terms, shape.lda, terms, outputs}};
}

}  // namespace gantry::bench
