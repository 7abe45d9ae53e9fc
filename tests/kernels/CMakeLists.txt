add_library(gantry_test_tensors STATIC
  ../support/guarded_array.cpp ../support/guarded_tensor.cpp ../support/reference_formats.cpp)
target_link_libraries(gantry_test_tensors PUBLIC GTest::gtest gantry::kernels gantry_internals)
gantry_warnings(gantry_test_tensors)

gantry_test(kernels LIBRARIES gantry_test_tensors gantry::hip
  SOURCES attention/attention_case.cpp attention/attention_test.cpp attention/rotary_test.cpp
          attention/serving_test.cpp attention/variants_test.cpp
          blas/batches_test.cpp blas/dot_test.cpp blas/gemm_test.cpp blas/gemv_test.cpp blas/level1_test.cpp
          blas/level2_test.cpp blas/level3_test.cpp blas/every_batch_test.cpp blas/solvers_test.cpp blas/stored_operand.cpp
          convert/cast_test.cpp convert/quantize_test.cpp convert/rearrange_test.cpp core/tensor_test.cpp
          dnn/batch_norm_test.cpp dnn/convolution_configs_test.cpp dnn/convolution_test.cpp
          dnn/depthwise_test.cpp dnn/element_wise_test.cpp dnn/halo_test.cpp
          dnn/image_test.cpp dnn/layer_norm_test.cpp dnn/linear_test.cpp dnn/matmul_case.cpp dnn/matmul_configs_test.cpp
          dnn/matmul_test.cpp dnn/reduce_test.cpp dnn/repack_weights_test.cpp dnn/rms_norm_test.cpp dnn/row_gradients_test.cpp dnn/softmax_test.cpp
          gemm/cdna_test.cpp gemm/scheduler_test.cpp gemm/split_test.cpp
          models/experts_test.cpp models/sampling_test.cpp models/training_test.cpp
          new_operation/l1_normalize_test.cpp
          planning/fill_test.cpp planning/orchestration_test.cpp planning/plan_test.cpp large_test.cpp
  KERNELS ${gantry_check}
          core/division_test.hip core/formats_test.hip new_operation/l1_normalize.hip planning/context_test.hip)

if(GANTRY_ACTIVE_PLATFORM STREQUAL "host")
  foreach(device a100 mi300x)
    add_test(NAME fill.${device} COMMAND test-kernels --gtest_filter=fill.*)
    set_tests_properties(fill.${device} PROPERTIES ENVIRONMENT GANTRY_HOST_DEVICE=${device})
  endforeach()
endif()

gantry_test(extremes LARGE LIBRARIES gantry_test_tensors
  SOURCES extremes/attention_test.cpp extremes/blas_test.cpp extremes/overlap_test.cpp extremes/gemm_test.cpp
          extremes/statistics_test.cpp extremes/values_test.cpp)
