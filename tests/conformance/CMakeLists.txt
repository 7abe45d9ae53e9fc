# Checks against other people's implementations and test data. docs/architecture.md says how to install them.
# With GANTRY_ORACLES set, every one of them is required.
set(GANTRY_ORACLES "$ENV{GANTRY_ORACLES}" CACHE PATH "A conda prefix with oneDNN 3.11.1 and ONNX 1.22")

function(skip_suite name reason)
  if(GANTRY_ORACLES)
    message(FATAL_ERROR "the ${name} test cannot run: ${reason}")
  endif()
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endfunction()

if(NOT GANTRY_SANITIZE) # A sanitised library cannot be preloaded into a plain program.
  add_library(gantry_f77blas SHARED f77_call.cpp f77_routines.cpp)
  target_compile_features(gantry_f77blas PRIVATE cxx_std_20)
  target_link_libraries(gantry_f77blas PRIVATE gantry::hipblas gantry_internals)
  gantry_warnings(gantry_f77blas)

  find_program(GANTRY_NETLIB_TESTER xblat1s PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas)
  find_program(GANTRY_PYTHON python3)
  if(GANTRY_NETLIB_TESTER AND GANTRY_PYTHON)
    cmake_path(GET GANTRY_NETLIB_TESTER PARENT_PATH testers)
    # They take minutes on the host platform, so there they run as one device only.
    add_test(NAME netlib COMMAND ${GANTRY_EMULATOR} "${GANTRY_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/netlib_check.py"
                                 $<TARGET_FILE:gantry_f77blas> "${testers}")
    set_tests_properties(netlib PROPERTIES RESOURCE_LOCK gpu COST 100)
  else()
    skip_suite(netlib "it needs python3, and Netlib's testers (Debian's libblas-test)")
  endif()
endif()

if(NOT GANTRY_ORACLES)
  skip_suite(conformance "GANTRY_ORACLES is not set")
  skip_suite(onnx "GANTRY_ORACLES is not set")
  return()
endif()

find_library(GANTRY_DNNL_LIBRARY dnnl PATHS "${GANTRY_ORACLES}/lib" NO_DEFAULT_PATH REQUIRED)
file(GLOB onnx_cases "${GANTRY_ORACLES}/lib/python3.[0-9][0-9]/site-packages/onnx/backend/test/data/node")
if(NOT onnx_cases)
  message(FATAL_ERROR "GANTRY_ORACLES = ${GANTRY_ORACLES} holds no ONNX test data")
endif()
find_library(GANTRY_ONNX_LIBRARY onnx_proto REQUIRED)
find_library(GANTRY_PROTOBUF_LIBRARY protobuf REQUIRED)

gantry_test(conformance SOURCES formats_test.cpp onednn_graph.cpp onednn_images_test.cpp onednn_tensors_test.cpp
            LIBRARIES gantry_test_tensors "${GANTRY_DNNL_LIBRARY}")
# After the system's headers, which the prefix has copies of. Its libstdc++ is newer, and is found at run time.
target_compile_options(test-conformance PRIVATE "SHELL:-idirafter \"${GANTRY_ORACLES}/include\"")
target_link_options(test-conformance PRIVATE LINKER:--allow-shlib-undefined)
target_compile_definitions(test-conformance PRIVATE GANTRY_ORACLE_PYTHON="${GANTRY_ORACLES}/bin/python"
  GANTRY_ML_DTYPES_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/ml_dtypes_oracle.py")

add_executable(gantry-onnx-check onnx_case.cpp onnx_check.cpp onnx_images.cpp onnx_operators.cpp onnx_sequences.cpp)
target_link_libraries(gantry-onnx-check
  PRIVATE gantry_test_tensors "${GANTRY_ONNX_LIBRARY}" "${GANTRY_PROTOBUF_LIBRARY}")
target_compile_definitions(gantry-onnx-check PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
gantry_warnings(gantry-onnx-check)
gantry_device_test(onnx "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:gantry-onnx-check> "-DCASES=${onnx_cases}"
                   "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/onnx_check.cmake")
