// Without MISTAKE, this compiles.
#include <gantry/backend.hpp>

void describe(gantry::backend::tensor& tensor, gantry::backend::operation& operation) {
  operation.set<GANTRY_ATTR_OPERATION_X>(tensor).set<GANTRY_ATTR_OPERATION_ALPHA>(0.5f);
#if MISTAKE == 1
  tensor.set<GANTRY_ATTR_TENSOR_UNIQUE_ID>(1.5);
#elif MISTAKE == 2
  tensor.set<GANTRY_ATTR_TENSOR_DATA_TYPE>(GANTRY_POINTWISE_ADD);
#elif MISTAKE == 3
  operation.set<GANTRY_ATTR_OPERATION_X>(operation);
#elif MISTAKE == 4
  tensor.set<GANTRY_ATTR_OPERATION_AXIS>(1);
#elif MISTAKE == 5
  tensor.set<GANTRY_ATTR_TENSOR_SIZE_BYTES>(1);
#endif
}
