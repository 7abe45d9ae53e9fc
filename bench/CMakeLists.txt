gantry_find_google_benchmark()

# Everything but main, so that tests can hand the checks a wrong result.
add_library(gantry_bench_rows STATIC
  cases.cpp contest.cpp headline.cpp kernel_row.cpp stopwatch.cpp sweep.cpp
  rows/attention.cpp rows/attributes.cpp rows/blas_matrices.cpp rows/blas_vectors.cpp rows/convolution.cpp rows/dnn.cpp
  rows/fused.cpp rows/gemm.cpp rows/quantize.cpp rows/solvers.cpp rows/tensors.cpp rows/training.cpp)
gantry_kernel_sources(gantry_bench_rows
  random_array.hip rows/chains.hip rows/clusters.hip rows/conjugate_gradient.hip rows/contention.hip
  rows/decode.hip rows/launch.hip rows/orchestration.hip rows/window.hip)
target_link_libraries(gantry_bench_rows PUBLIC gantry::backend gantry::kernels gantry_internals)
gantry_warnings(gantry_bench_rows)

set(blas_peer no_blas)
set(dnn_peer no_dnn)
if(GANTRY_ACTIVE_PLATFORM STREQUAL "cuda")
  set(blas_peer cublas)
  target_link_libraries(gantry_bench_rows PRIVATE CUDA::cublas CUDA::cublasLt CUDA::cusolver)
  find_path(GANTRY_CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDNN_ROOT PATH_SUFFIXES include)
  find_library(GANTRY_CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR} ENV CUDNN_ROOT
               PATH_SUFFIXES lib lib64)
  if(GANTRY_CUDNN_INCLUDE_DIR AND GANTRY_CUDNN_LIBRARY)
    set(dnn_peer cudnn)
    target_sources(gantry_bench_rows PRIVATE peers/cudnn_attention.cpp peers/cudnn_graph.cpp)
    target_include_directories(gantry_bench_rows SYSTEM PRIVATE "${GANTRY_CUDNN_INCLUDE_DIR}")
    target_link_libraries(gantry_bench_rows PRIVATE "${GANTRY_CUDNN_LIBRARY}")
  endif()
elseif(GANTRY_ACTIVE_PLATFORM STREQUAL "rocm")
  find_package(hipblas QUIET)
  if(hipblas_FOUND)
    set(blas_peer hipblas)
    target_link_libraries(gantry_bench_rows PRIVATE roc::hipblas)
  endif()
  find_package(miopen QUIET)
  if(miopen_FOUND)
    set(dnn_peer miopen)
    target_link_libraries(gantry_bench_rows PRIVATE MIOpen)
  endif()
endif()
target_sources(gantry_bench_rows PRIVATE peers/${blas_peer}.cpp peers/${dnn_peer}.cpp)
set_source_files_properties(peers/${blas_peer}.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # Each has its native().
message(STATUS "Gantry's benchmark peers: ${blas_peer}, ${dnn_peer}")

add_custom_target(gantry_commit
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/commit.hpp"
          -P "${PROJECT_SOURCE_DIR}/cmake/commit.cmake"
  BYPRODUCTS commit.hpp VERBATIM)

add_executable(gantry-bench main.cpp runner.cpp)
add_dependencies(gantry-bench gantry_commit)
target_include_directories(gantry-bench PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(gantry-bench PRIVATE gantry_bench_rows benchmark::benchmark)
gantry_warnings(gantry-bench)
# From 1.8 on the flag wants a unit, and before that it takes none.
target_compile_definitions(gantry-bench PRIVATE
  GANTRY_BENCH_TIME_UNIT="$<$<VERSION_GREATER_EQUAL:${benchmark_VERSION},1.8>:s>")

file(RELATIVE_PATH to_libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(gantry-bench PROPERTIES INSTALL_RPATH "$ORIGIN/${to_libraries}" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS gantry-bench)

add_executable(gantry-bench-configs configs.cpp)
target_link_libraries(gantry-bench-configs PRIVATE gantry_bench_rows)
gantry_warnings(gantry-bench-configs)

add_custom_target(run-bench COMMAND gantry-bench USES_TERMINAL)
