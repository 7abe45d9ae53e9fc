// The combinations of types that the Ex routines take, which are those of hipBLAS on ROCm. Any other is NOT_SUPPORTED,
// and a value that names no type is INVALID_ENUM.
#pragma once

#include <gantry/hipblas.h>

#include <gantry/core/data_type.hpp>

namespace gantry::detail::hipblas {

struct ex_types {
  data_type input;
  data_type scalar;  ///< The type of alpha and beta, or of the result.
  data_type output;  ///< The type of C.
};

ex_types axpy_types(hipDataType alpha, hipDataType x, hipDataType y, hipDataType execution);
ex_types scal_types(hipDataType alpha, hipDataType x, hipDataType execution);
ex_types dot_types(hipDataType x, hipDataType y, hipDataType result, hipDataType execution);
ex_types rot_types(hipDataType x, hipDataType y, hipDataType scalars, hipDataType execution);
data_type trsm_type(hipDataType compute);
ex_types nrm2_types(hipDataType x, hipDataType result, hipDataType execution);
ex_types gemm_types(hipDataType a, hipDataType b, hipDataType c, hipblasComputeType_t compute, hipblasGemmAlgo_t algo);

}  // namespace gantry::detail::hipblas
