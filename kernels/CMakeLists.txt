# Nearly all the host code here runs once for a plan, and GCC takes a sixth longer over it at -O3. nvcc does not apply the
# level to device code.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
string(REPLACE -O3 -O2 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

add_library(gantry_kernels STATIC
  core/checks.cpp core/tensor.cpp
  planning/context.cpp planning/overlap.cpp planning/plan.cpp planning/plan_cache.cpp planning/planner.cpp
  planning/workspace.cpp
  gemm/long_k.cpp gemm/plan.cpp gemm/heuristics/configs.cpp gemm/heuristics/cost_model.cpp gemm/loaders/preparation.cpp
  attention/checks.cpp attention/forward/plan.cpp attention/backward/plan.cpp attention/serving/paged_attention.cpp
  blas/checks.cpp blas/overlap.cpp blas/level3/blas_gemm.cpp blas/level3/gemm.cpp blas/level3/symm_trmm.cpp
  blas/level3/syrk.cpp blas/solvers/lu.cpp blas/solvers/planned_solver.cpp blas/solvers/qr.cpp
  dnn/conv/checks.cpp dnn/conv/choice.cpp dnn/conv/plan.cpp dnn/conv/shared_steps.cpp dnn/conv/steps.cpp
  dnn/conv/taps.cpp dnn/conv/depthwise/steps.cpp dnn/conv/halo/steps.cpp dnn/conv/small_groups/steps.cpp
  dnn/conv/implicit_gemm/builder.cpp
  dnn/conv/implicit_gemm/correlation.cpp dnn/conv/implicit_gemm/rewrites.cpp dnn/conv/implicit_gemm/steps.cpp
  dnn/image/image.cpp dnn/image/windows.cpp dnn/matmul/linear.cpp dnn/matmul/matmul.cpp
  dnn/matmul/block_scales.cpp dnn/matmul/grouped_matmul.cpp dnn/matmul/vector_products.cpp
  dnn/norm/batch_norm.cpp dnn/pointwise/binary.cpp dnn/pointwise/per_channel.cpp dnn/pointwise/unary.cpp
  dnn/reduce/reduce.cpp dnn/rows/row_staging.cpp dnn/rows/row_tuning.cpp dnn/training/adamw.cpp
  convert/cast.cpp convert/quantize.cpp convert/rearrange.cpp)
add_library(gantry::kernels ALIAS gantry_kernels)
set_target_properties(gantry_kernels PROPERTIES EXPORT_NAME kernels)
gantry_kernel_sources(gantry_kernels ${gantry_check}
  arch/common/loaded_code.hip
  gemm/f64_mma_gemm.hip gemm/finishing_kernels.hip gemm/fma_gemm.hip gemm/gathering_gemm.hip gemm/mma_gemm.hip
  gemm/shallow_gemm.hip gemm/streaming_gemm.hip gemm/loaders/repack.hip
  attention/forward/exact_rows.hip attention/forward/flash_attention_f32.hip attention/forward/flash_attention_mma.hip
  attention/mask_scan.hip attention/forward/balanced_shares.hip
  attention/serving/merge_attention.hip attention/serving/paged_append.hip
  attention/backward/exact_gradients.hip attention/backward/f32_gradients.hip attention/backward/statistics.hip
  blas/level1/reductions.hip blas/level1/rotations.hip blas/level1/vector_updates.hip blas/level2/gemv.hip
  blas/level2/rank_updates.hip blas/level2/stored_gemv.hip blas/level2/symv.hip blas/level3/matrix_sum.hip
  blas/level3/trmm_repair.hip blas/solvers/householder.hip blas/solvers/lu_kernels.hip
  blas/solvers/trsm.hip blas/solvers/trsv.hip
  dnn/conv/copies.hip dnn/conv/direct.hip dnn/conv/repairs.hip
  dnn/conv/depthwise/column_correlation.hip dnn/conv/depthwise/columns.hip dnn/conv/depthwise/packs.hip
  dnn/conv/depthwise/strips.hip
  dnn/conv/small_groups/convolution.hip dnn/conv/small_groups/correlation.hip dnn/conv/small_groups/few_inputs.hip
  dnn/interpolate/interpolate.hip dnn/matmul/few_rows.hip dnn/matmul/repack_weights.hip
  dnn/norm/channel_norm.hip dnn/norm/group_norm.hip dnn/norm/layer_norm.hip dnn/norm/rms_norm.hip
  dnn/pointwise/pointwise.hip dnn/pool/pool.hip dnn/reduce/reduction.hip dnn/rotary/rotary_append.hip
  dnn/rotary/rotary_embedding.hip dnn/rows/row_gradients.hip dnn/softmax/softmax.hip
  dnn/gather/embedding.hip dnn/gather/grouping.hip dnn/gather/permute_tokens.hip dnn/pointwise/swiglu.hip
  dnn/sampling/route_tokens.hip dnn/sampling/sample.hip dnn/training/adamw_kernels.hip dnn/training/cross_entropy.hip
  convert/conversion.hip convert/fitting.hip convert/interleave.hip convert/pack_copy.hip convert/tile_scaling.hip
  convert/transposition.hip)
# A program that only uses BLAS links nothing of attention or dnn, so those two stay apart from the rest.
gantry_share_unit(gantry_kernels blas arch core planning convert)
gantry_share_unit(gantry_kernels dnn/rows dnn/norm dnn/softmax) # As one unit, dnn would hold up a parallel build.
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
  # Addresses that are hoisted out of the MMA loop would push its largest tile's registers to memory.
  set_property(SOURCE gemm/mma_gemm.hip APPEND PROPERTY COMPILE_OPTIONS "-mllvm;-sink-insts-to-avoid-spills")
endif()

if(NOT GANTRY_ACTIVE_PLATFORM STREQUAL "cuda")
  gantry_kernel_sources(gantry_kernels ${gantry_check} gemm/mfma_gemm.hip attention/forward/flash_attention_mfma.hip)
  target_compile_definitions(gantry_kernels PRIVATE GANTRY_BUILDS_CDNA)
  # The assembly of each of these is checked.
  set_source_files_properties(gemm/mma_gemm.hip gemm/f64_mma_gemm.hip gemm/mfma_gemm.hip
    attention/forward/flash_attention_mfma.hip PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

# wgmma exists in sm_90a alone, so Hopper's kernels are built on their own, whatever else is.
if(GANTRY_ACTIVE_PLATFORM STREQUAL "cuda" AND GANTRY_ARCHITECTURES MATCHES "(^|;)(90|all|native)")
  add_library(gantry_sm90 OBJECT)
  set_target_properties(gantry_sm90 PROPERTIES CUDA_ARCHITECTURES 90a-real)
  gantry_kernel_sources(gantry_sm90 gemm/dequantising_gemm.cu gemm/wgmma_gemm.cu
    attention/forward/flash_attention_wgmma.cu attention/backward/wgmma_gradients.cu gemm/grouped/wgmma_grouped_gemm.cu
    dnn/conv/halo/convolution.cu dnn/conv/halo/correlation.cu)
  gantry_share_unit(gantry_sm90 gemm dnn)
  # Together with the other GEMMs, this one would hold up a parallel build.
  set_source_files_properties(gemm/wgmma_gemm.cu PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(gantry_sm90 PRIVATE include)
  target_link_libraries(gantry_sm90 PRIVATE gantry::launch gantry_internals)
  target_compile_definitions(gantry_sm90 PRIVATE GANTRY_BUILDS_SM90)
  gantry_warnings(gantry_sm90)
  target_sources(gantry_kernels PRIVATE $<TARGET_OBJECTS:gantry_sm90>)
  target_compile_definitions(gantry_kernels PUBLIC $<BUILD_INTERFACE:GANTRY_BUILDS_SM90>)
endif()

install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS gantry_kernels EXPORT gantry-targets)
