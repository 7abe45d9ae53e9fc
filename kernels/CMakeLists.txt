add_library(gantry_kernels STATIC
  core/checks.cpp core/context.cpp core/overlap.cpp core/plan.cpp core/planning_scope.cpp core/scratch.cpp
  core/tensor.cpp
  convert/cast.cpp convert/quantization.cpp
  product/cost_model.cpp product/methods.cpp product/parts.cpp product/preparation.cpp product/product_plan.cpp
  blas/blas_checks.cpp blas/blas_overlap.cpp blas/blas_product.cpp blas/gemm.cpp blas/square_product.cpp blas/syrk.cpp
  dnn/batch_norm.cpp dnn/binary.cpp dnn/image.cpp dnn/matmul.cpp dnn/matmul_product.cpp dnn/matmul_types.cpp
  dnn/per_channel.cpp dnn/quantize.cpp dnn/rearrange.cpp dnn/reduce.cpp dnn/row_tuning.cpp dnn/unary.cpp
  dnn/windows.cpp
  dnn/attention/plan.cpp
  dnn/convolution/as_product.cpp dnn/convolution/checks.cpp dnn/convolution/methods.cpp dnn/convolution/plans.cpp
  dnn/convolution/steps.cpp)
add_library(gantry::kernels ALIAS gantry_kernels)
set_target_properties(gantry_kernels PROPERTIES EXPORT_NAME kernels)
gantry_kernel_sources(gantry_kernels
  core/loaded_code.hip
  convert/conversion.hip convert/fitting.hip convert/transposition.hip
  product/fma_loop.hip product/mma_loop.hip product/part_sums.hip product/passes.hip product/wide_loop.hip
  blas/gemv.hip blas/matrix_sum.hip blas/rank_updates.hip blas/reductions.hip blas/rotations.hip blas/stored_product.hip
  blas/symv.hip blas/triangular_product.hip blas/trsm.hip blas/trsv.hip blas/vector_updates.hip
  dnn/channel_norm.hip dnn/interpolate.hip dnn/layer_norm.hip dnn/log_softmax.hip dnn/pointwise.hip dnn/pool.hip
  dnn/reduction.hip dnn/rms_norm.hip dnn/rotary_embedding.hip dnn/row_gradients.hip dnn/softmax.hip
  dnn/attention/by_fma.hip dnn/attention/by_mma.hip dnn/attention/exact_rows.hip
  dnn/convolution/channel_copy.hip dnn/convolution/depthwise.hip dnn/convolution/direct.hip
  dnn/convolution/padding.hip)
set_source_files_properties(product/mma_loop.hip product/wide_loop.hip PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(gantry_kernels PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(gantry_kernels PUBLIC gantry::launch PRIVATE $<BUILD_INTERFACE:gantry_internals>)
gantry_warnings(gantry_kernels)

# These two checks are 30% of a kernel's compile time, and AddressSanitizer reports the accesses that they would.
if(GANTRY_SANITIZE MATCHES address)
  target_compile_options(gantry_kernels PRIVATE -fno-sanitize=null,object-size)
endif()

if(GANTRY_ACTIVE_PLATFORM STREQUAL "rocm")
  find_package(rocprim REQUIRED)
  target_link_libraries(gantry_kernels PRIVATE $<BUILD_INTERFACE:roc::rocprim>)
  # Clang stops inlining into a large kernel, and what the calls then refer to goes to scratch memory.
  target_compile_options(gantry_kernels PRIVATE
    "$<$<COMPILE_LANGUAGE:HIP>:SHELL:-mllvm -amdgpu-early-inline-all=true -mllvm -amdgpu-function-calls=false>")
endif()

# wgmma exists in sm_90a alone, so Hopper's kernels are built on their own, whatever else is.
if(GANTRY_ACTIVE_PLATFORM STREQUAL "cuda" AND GANTRY_ARCHITECTURES MATCHES "(^|;)(90|all|native)")
  add_library(gantry_hopper OBJECT)
  set_target_properties(gantry_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real)
  gantry_kernel_sources(gantry_hopper product/wgmma_loop.cu dnn/attention/by_wgmma.cu)
  target_include_directories(gantry_hopper PRIVATE include)
  target_link_libraries(gantry_hopper PRIVATE gantry::launch gantry_internals)
  gantry_warnings(gantry_hopper)
  target_sources(gantry_kernels PRIVATE $<TARGET_OBJECTS:gantry_hopper>)
else()
  target_sources(gantry_kernels PRIVATE without_hopper.cpp)
endif()

add_subdirectory(backend)
add_subdirectory(hipblas)

install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS gantry_kernels EXPORT gantry-targets)
