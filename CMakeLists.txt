cmake_minimum_required(VERSION 3.25)
project(gantry VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Typed GPU launch attributes, and BLAS and DNN kernels that use them")

option(GANTRY_BUILD_KERNELS "Build gantry::kernels, the BLAS and DNN suite" ON)
option(GANTRY_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GANTRY_BUILD_BENCH "Build gantry-bench" ${PROJECT_IS_TOP_LEVEL})
option(GANTRY_BUILD_SAMPLES "Build the samples" ${PROJECT_IS_TOP_LEVEL})
option(GANTRY_WARNINGS_AS_ERRORS "Fail the build on a warning" OFF)
set(GANTRY_SANITIZE "" CACHE STRING "Sanitizers for the host platform, as -fsanitize takes them")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  enable_testing()
endif()

include(GNUInstallDirs)
include(cmake/platform.cmake)
include(cmake/kernel_sources.cmake)
include(cmake/compiler_flags.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(launch)
if(GANTRY_BUILD_SAMPLES)
  add_subdirectory(samples)
endif()

include(cmake/install.cmake)
