gantry_test(kernels LIBRARIES gantry::kernels
  SOURCES ../support/guarded_array.cpp blas/dot_test.cpp blas/gemm_test.cpp blas/gemv_test.cpp core/tensor_test.cpp
          dnn/rms_norm_test.cpp dnn/softmax_test.cpp large_test.cpp
  KERNELS core/context_test.hip core/formats_test.hip)
