# A user's project, built against the installed package by check.cmake.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(gantry REQUIRED)

add_executable(user)
gantry_kernel_sources(user user.hip)
target_link_libraries(user PRIVATE gantry::kernels)

add_executable(solver solver.cpp)
target_link_libraries(solver PRIVATE gantry::hipblas)

add_executable(reverse)
gantry_kernel_sources(reverse CHECK ported/reverse.hip)
target_link_libraries(reverse PRIVATE gantry::hip)

if(BACKEND_SAMPLE)
  add_executable(block "${BACKEND_SAMPLE}")
  target_link_libraries(block PRIVATE gantry::backend gantry::kernels)
endif()
