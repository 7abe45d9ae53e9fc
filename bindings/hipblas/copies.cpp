// The Set and Get routines. A vector is copied as a matrix of one row, whose leading dimension is its increment.
#include <gantry/launch/stream.hpp>

#include <optional>

#include "bindings/hipblas/status.hpp"
#include "kernels/core/checks.hpp"
#include "launch/runtime/side_work.hpp"
#include "platform/outside_capture.hpp"

namespace gantry::detail::hipblas {
namespace {

struct field_names {
  const char *columns, *from, *from_stride, *to, *to_stride;
};

constexpr field_names of_vector{"n", "x", "incx", "y", "incy"}, of_matrix{"cols", "A", "lda", "B", "ldb"};

/// Without a stream, the copy runs after all the device's work so far, and the call waits for it.
hipblasStatus_t copy(const char* routine, const field_names& names, hipMemcpyKind kind, int rows, int columns,
                     int element_bytes, const void* from, int from_stride, void* to, int to_stride,
                     std::optional<stream_ref> stream = {}) {
  return guarded([&] {
    if (rows == 0 || columns == 0) return;
    const checks require{routine};
    const auto at_least = [&](const char* field, int value, int least) {
      if (value < least) require.refuse(field, " = ", value, " is too small; use at least ", least);
    };
    at_least("rows", rows, 0);
    at_least(names.columns, columns, 0);
    at_least("elemSize", element_bytes, 1);
    at_least(names.from_stride, from_stride, rows);
    at_least(names.to_stride, to_stride, rows);
    if (from == nullptr || to == nullptr) require.refuse(from == nullptr ? names.from : names.to, " is null");

    const auto bytes = [&](int elements) { return std::size_t(elements) * element_bytes; };
    const outside_capture allowed;
    hipStream_t on = (stream ? *stream : side_stream()).get();
    const bool is_dense = columns == 1 || (from_stride == rows && to_stride == rows);
    hipError_t status = stream ? hipSuccess : wait_for_device();
    if (status == hipSuccess)
      status = is_dense
                   ? hipMemcpyAsync(to, from, bytes(rows) * columns, kind, on)
                   : hipMemcpy2DAsync(to, bytes(to_stride), from, bytes(from_stride), bytes(rows), columns, kind, on);
    if (status == hipSuccess && !stream) status = hipStreamSynchronize(on);
    try {
      check(status, routine);
    } catch (const error& failure) {
      throw refusal(failure.is_fatal() ? HIPBLAS_STATUS_EXECUTION_FAILED : HIPBLAS_STATUS_MAPPING_ERROR,
                    failure.what());
    }
  });
}

}  // namespace
}  // namespace gantry::detail::hipblas

using namespace gantry::detail::hipblas;

// NOLINTBEGIN(readability-identifier-naming): hipBLAS's names

hipblasStatus_t hipblasSetVector(int n, int elemSize, const void* x, int incx, void* y, int incy) {
  return copy(__func__, of_vector, hipMemcpyHostToDevice, 1, n, elemSize, x, incx, y, incy);
}

hipblasStatus_t hipblasGetVector(int n, int elemSize, const void* x, int incx, void* y, int incy) {
  return copy(__func__, of_vector, hipMemcpyDeviceToHost, 1, n, elemSize, x, incx, y, incy);
}

hipblasStatus_t hipblasSetMatrix(int rows, int cols, int elemSize, const void* A, int lda, void* B, int ldb) {
  return copy(__func__, of_matrix, hipMemcpyHostToDevice, rows, cols, elemSize, A, lda, B, ldb);
}

hipblasStatus_t hipblasGetMatrix(int rows, int cols, int elemSize, const void* A, int lda, void* B, int ldb) {
  return copy(__func__, of_matrix, hipMemcpyDeviceToHost, rows, cols, elemSize, A, lda, B, ldb);
}

hipblasStatus_t hipblasSetVectorAsync(int n, int elemSize, const void* x, int incx, void* y, int incy,
                                      hipStream_t stream) {
  return copy(__func__, of_vector, hipMemcpyHostToDevice, 1, n, elemSize, x, incx, y, incy, stream);
}

hipblasStatus_t hipblasGetVectorAsync(int n, int elemSize, const void* x, int incx, void* y, int incy,
                                      hipStream_t stream) {
  return copy(__func__, of_vector, hipMemcpyDeviceToHost, 1, n, elemSize, x, incx, y, incy, stream);
}

hipblasStatus_t hipblasSetMatrixAsync(int rows, int cols, int elemSize, const void* A, int lda, void* B, int ldb,
                                      hipStream_t stream) {
  return copy(__func__, of_matrix, hipMemcpyHostToDevice, rows, cols, elemSize, A, lda, B, ldb, stream);
}

hipblasStatus_t hipblasGetMatrixAsync(int rows, int cols, int elemSize, const void* A, int lda, void* B, int ldb,
                                      hipStream_t stream) {
  return copy(__func__, of_matrix, hipMemcpyDeviceToHost, rows, cols, elemSize, A, lda, B, ldb, stream);
}

// NOLINTEND(readability-identifier-naming)
