# Checks against other people's implementations and test data. docs/architecture.md says how to install them.
set(GANTRY_ORACLES "$ENV{GANTRY_ORACLES}" CACHE PATH "A conda prefix with oneDNN 3.11.1 and ONNX 1.22")
if(NOT GANTRY_ORACLES)
  add_test(NAME conformance COMMAND "${CMAKE_COMMAND}" -E echo "skipped: GANTRY_ORACLES is not set")
  set_tests_properties(conformance PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()

find_library(GANTRY_DNNL_LIBRARY dnnl PATHS "${GANTRY_ORACLES}/lib" NO_DEFAULT_PATH REQUIRED)
file(GLOB onnx_cases "${GANTRY_ORACLES}/lib/python3.[0-9][0-9]/site-packages/onnx/backend/test/data/node")
if(NOT onnx_cases)
  message(FATAL_ERROR "GANTRY_ORACLES = ${GANTRY_ORACLES} holds no ONNX test data")
endif()
find_library(GANTRY_ONNX_LIBRARY onnx_proto REQUIRED)
find_library(GANTRY_PROTOBUF_LIBRARY protobuf REQUIRED)

gantry_test(conformance SOURCES formats_test.cpp onnx_case.cpp onnx_test.cpp
  LIBRARIES gantry_test_tensors "${GANTRY_DNNL_LIBRARY}" "${GANTRY_ONNX_LIBRARY}" "${GANTRY_PROTOBUF_LIBRARY}")
# After the system's headers, since the prefix has another protobuf. Its libstdc++ is newer, and is found at run time.
target_compile_options(test-conformance PRIVATE "SHELL:-idirafter \"${GANTRY_ORACLES}/include\"")
target_link_options(test-conformance PRIVATE LINKER:--allow-shlib-undefined)
target_compile_definitions(test-conformance PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx
  GANTRY_ONNX_CASES="${onnx_cases}" GANTRY_ORACLE_PYTHON="${GANTRY_ORACLES}/bin/python"
  GANTRY_ML_DTYPES_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/ml_dtypes_oracle.py")
