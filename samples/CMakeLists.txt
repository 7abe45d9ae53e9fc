foreach(name quick_start access_window cluster cluster_scheduling cooperative dependent_launch graph mem_sync_domain
             priority sync_policy tune wrap_existing)
  add_executable(sample-${name})
  gantry_kernel_sources(sample-${name} ${name}.hip)
  target_link_libraries(sample-${name} PRIVATE gantry::launch)
  gantry_warnings(sample-${name})
endforeach()

if(NOT TARGET gantry_kernels)
  return()
endif()

add_executable(sample-quantized_matmul)
gantry_kernel_sources(sample-quantized_matmul quantized_matmul.hip)
target_link_libraries(sample-quantized_matmul PRIVATE gantry::kernels)
gantry_warnings(sample-quantized_matmul)

# A sample with no kernel of its own. It is built where its language's compiler is found.
include(CheckLanguage)
macro(plain_sample language name extension)
  check_language(${language})
  if(CMAKE_${language}_COMPILER)
    enable_language(${language})
    add_executable(sample-${name} ${name}.${extension})
    set_target_properties(sample-${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
    target_link_libraries(sample-${name} PRIVATE ${ARGN})
    gantry_warnings(sample-${name})
  endif()
endmacro()

plain_sample(CXX backend_attention cpp gantry::backend gantry::kernels)
plain_sample(C backend_convolution c gantry::backend)
plain_sample(C hipblas_c c gantry::hipblas)
if(NOT GANTRY_SANITIZE) # gfortran cannot link Clang's sanitizers.
  plain_sample(Fortran hipblas_fortran f90 gantry::hipblas)
endif()
