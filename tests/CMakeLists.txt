gantry_find_googletest()

# Assertions expand to a great deal of code, and optimising it takes longer than running it.
string(REGEX REPLACE "-O[23]" -O1 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_library(gantry_test_main STATIC support/main.cpp)
target_link_libraries(gantry_test_main PUBLIC GTest::gtest gantry::launch gantry_internals)
gantry_warnings(gantry_test_main)

# Adds a test that needs a device. On the host platform it runs once as each device that can be played.
function(gantry_device_test name)
  if(NOT GANTRY_ACTIVE_PLATFORM STREQUAL "host")
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES RESOURCE_LOCK gpu)
    return()
  endif()
  foreach(device hopper cdna3)
    add_test(NAME ${name}.${device} COMMAND ${ARGN})
    set_tests_properties(${name}.${device} PROPERTIES ENVIRONMENT GANTRY_HOST_DEVICE=${device})
  endforeach()
endfunction()

# Builds bin/test-<name> from plain SOURCES and from KERNELS, which hold kernels of their own.
function(gantry_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;KERNELS;LIBRARIES")
  add_executable(test-${name} ${test_SOURCES})
  if(test_KERNELS)
    gantry_kernel_sources(test-${name} ${test_KERNELS})
  endif()
  target_link_libraries(test-${name} PRIVATE gantry_test_main ${test_LIBRARIES})
  gantry_warnings(test-${name})
  gantry_device_test(${name} test-${name})
endfunction()

# gantry_compile_errors(<group> <source> <library> [<name> <message>]...)
# The source compiles as it is. With MISTAKE = 1, 2 and so on, it must fail each static_assert in turn.
function(gantry_compile_errors group source library)
  list(LENGTH ARGN words)
  math(EXPR mistakes "${words} / 2")
  foreach(number RANGE ${mistakes})
    set(target gantry_${group}_mistake_${number})
    add_library(${target} OBJECT)
    gantry_kernel_sources(${target} ${source})
    target_link_libraries(${target} PRIVATE ${library})
    target_compile_features(${target} PRIVATE cxx_std_20)
    if(number GREATER 0)
      list(POP_FRONT ARGN name message)
      target_compile_definitions(${target} PRIVATE MISTAKE=${number})
      set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
      add_test(NAME compile_error.${name} COMMAND "${CMAKE_COMMAND}" --build "${CMAKE_BINARY_DIR}" --target ${target})
      set_tests_properties(compile_error.${name} PROPERTIES
        PASS_REGULAR_EXPRESSION "error[^\n]*gantry: ${message}" RESOURCE_LOCK build_tree LABELS no_device)
    endif()
  endforeach()
endfunction()

add_subdirectory(launch)
add_subdirectory(bindings/hip)
if(TARGET gantry_kernels)
  add_subdirectory(kernels)
  add_subdirectory(bindings/hipblas)
  add_subdirectory(conformance)
  add_subdirectory(bindings/backend)
endif()
if(TARGET gantry-bench)
  add_subdirectory(bench)
endif()
if(GANTRY_BUILD_SAMPLES)
  get_directory_property(samples DIRECTORY ../samples BUILDSYSTEM_TARGETS)
  foreach(sample IN LISTS samples)
    gantry_device_test(${sample} ${sample})
  endforeach()

  get_target_property(definitions sample-conjugate_gradient COMPILE_DEFINITIONS)
  if(WITH_MPI IN_LIST definitions AND MPIEXEC_EXECUTABLE)
    add_test(NAME two_ranks COMMAND "${MPIEXEC_EXECUTABLE}" -n 2 $<TARGET_FILE:sample-conjugate_gradient>)
    # Open MPI's settings for one machine with few cores and no ssh, as root.
    set(settings OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
                 OMPI_MCA_plm=isolated OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 OMPI_MCA_hwloc_base_binding_policy=none)
    set_tests_properties(two_ranks PROPERTIES ENVIRONMENT "${settings}" FAIL_REGULAR_EXPRESSION "an iteration")
  elseif(GANTRY_ORACLES AND NOT GANTRY_SANITIZE AND NOT CMAKE_DISABLE_FIND_PACKAGE_MPI)
    message(FATAL_ERROR "the test of two ranks needs MPI (Debian's libopenmpi-dev)")
  endif()
endif()
if(TARGET gantry-info)
  gantry_device_test(info "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:gantry-info>
                     -P "${CMAKE_CURRENT_SOURCE_DIR}/tools/info.cmake")
endif()

# A sanitised library cannot be linked into a plain program.
if(TARGET gantry_kernels AND NOT GANTRY_SANITIZE)
  add_test(NAME package COMMAND "${CMAKE_COMMAND}" "-DBUILD=${PROJECT_BINARY_DIR}" "-DGENERATOR=${CMAKE_GENERATOR}"
           "-DCXX=${CMAKE_CXX_COMPILER}" "-DHIP=${CMAKE_HIP_COMPILER}"
           "-DRUNS=$<STREQUAL:${GANTRY_ACTIVE_PLATFORM},host>"
           -P "${CMAKE_CURRENT_SOURCE_DIR}/package/check.cmake")
  set_tests_properties(package PROPERTIES LABELS no_device)

  # Built in the tree as well, so that they are linted, and run on a GPU.
  add_executable(test-user)
  gantry_kernel_sources(test-user package/user.hip)
  target_link_libraries(test-user PRIVATE gantry::kernels)
  gantry_device_test(user test-user)
  add_executable(test-solver package/solver.cpp)
  target_link_libraries(test-solver PRIVATE gantry::hipblas)
  gantry_device_test(solver test-solver)
endif()
