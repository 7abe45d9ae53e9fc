cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(gantry GIT_REPOSITORY "${GANTRY_URL}" GIT_TAG "${GANTRY_COMMIT}")
FetchContent_MakeAvailable(gantry)

add_executable(user)
gantry_kernel_sources(user ../user.hip)
target_link_libraries(user PRIVATE gantry::kernels)
