# GoogleTest and Google Benchmark: the installed ones, or else pinned downloads.

include(FetchContent)

macro(gantry_find_googletest)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(googletest SYSTEM
    GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.15.2 GIT_SHALLOW ON
    FIND_PACKAGE_ARGS NAMES GTest)
  FetchContent_MakeAvailable(googletest)
endmacro()

macro(gantry_find_google_benchmark)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  set(BENCHMARK_ENABLE_WERROR OFF)
  FetchContent_Declare(benchmark SYSTEM
    GIT_REPOSITORY https://github.com/google/benchmark.git GIT_TAG v1.9.1 GIT_SHALLOW ON
    FIND_PACKAGE_ARGS 1.7)
  FetchContent_MakeAvailable(benchmark)
  if(NOT benchmark_VERSION)
    set(benchmark_VERSION 1.9.1)
  endif()
endmacro()
