macro(kernel_sample name library)
  add_executable(sample-${name})
  gantry_kernel_sources(sample-${name} ${name}.hip)
  target_link_libraries(sample-${name} PRIVATE ${library})
  gantry_warnings(sample-${name})
endmacro()

# One with no kernel of its own. It is built where its language's compiler is found.
include(CheckLanguage)
macro(plain_sample language name extension)
  check_language(${language})
  if(CMAKE_${language}_COMPILER)
    enable_language(${language})
    add_executable(sample-${name} ${name}.${extension})
    set_target_properties(sample-${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
    target_link_libraries(sample-${name} PRIVATE ${ARGN})
    gantry_warnings(sample-${name})
    if(GANTRY_SANITIZE) # The libraries need the sanitizers' C++ runtime.
      set_target_properties(sample-${name} PROPERTIES LINKER_LANGUAGE CXX)
    endif()
  endif()
endmacro()

foreach(name quick_start access_window cluster cluster_scheduling cooperative dependent_launch graph mem_sync_domain
             priority sync_policy tune wrap_existing conjugate_gradient)
  kernel_sample(${name} gantry::launch)
endforeach()

if(NOT GANTRY_SANITIZE) # Open MPI leaks.
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(MPI_CXX_FOUND)
  target_link_libraries(sample-conjugate_gradient PRIVATE MPI::MPI_CXX)
  target_compile_definitions(sample-conjugate_gradient PRIVATE WITH_MPI)
endif()

if(TARGET gantry_kernels)
  kernel_sample(decode_layer gantry::kernels)
  kernel_sample(quantized_matmul gantry::kernels)
  plain_sample(CXX serving cpp gantry::kernels)
  plain_sample(CXX backend_attention cpp gantry::backend gantry::kernels)
  plain_sample(C backend_convolution c gantry::backend)
  plain_sample(C hipblas_c c gantry::hipblas)
  if(NOT GANTRY_SANITIZE) # gfortran cannot link Clang's sanitizers.
    plain_sample(Fortran hipblas_fortran f90 gantry::hipblas)
  endif()
endif()
