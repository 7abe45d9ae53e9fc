# Builds the package in <build>/python/gantry, from where it can be imported. pip also makes a wheel of it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package "${PROJECT_BINARY_DIR}/python/gantry")
file(MAKE_DIRECTORY "${package}")
file(GLOB written CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/gantry" gantry/*)
foreach(name IN LISTS written)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/gantry/${name}" "${package}/${name}" SYMBOLIC)
endforeach()

set(generated "${package}/dnn.py" "${package}/blas.py")
file(GLOB_RECURSE described CONFIGURE_DEPENDS generator/*.py "${PROJECT_SOURCE_DIR}/kernels/include/*.hpp"
     "${PROJECT_SOURCE_DIR}/launch/include/*.hpp")
add_custom_command(OUTPUT ${generated} descriptions.hpp DEPENDS ${described}
  COMMAND Python::Interpreter -B -m generator "${PROJECT_SOURCE_DIR}" "${package}" "${CMAKE_CURRENT_BINARY_DIR}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
add_custom_target(gantry_python_sources DEPENDS ${generated} descriptions.hpp
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${package}/_build.py"
          -P "${PROJECT_SOURCE_DIR}/cmake/commit.cmake" VERBATIM)

nanobind_add_module(gantry_python NOMINSIZE NB_SUPPRESS_WARNINGS
  native/array.cpp native/call.cpp native/config.cpp native/kernel.cpp native/module.cpp native/operations.cpp
  native/routines.cpp native/streams.cpp)
add_dependencies(gantry_python gantry_python_sources)
set_target_properties(gantry_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}")
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # It is not ours to lint.
target_include_directories(gantry_python SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(gantry_python PRIVATE GANTRY_PLATFORM_NAME="${GANTRY_ACTIVE_PLATFORM}")
target_link_libraries(gantry_python PRIVATE gantry::kernels gantry_internals)
# The process may hold other copies of the runtime, such as PyTorch's.
target_link_options(gantry_python PRIVATE LINKER:--exclude-libs,ALL)
gantry_warnings(gantry_python)

install(TARGETS gantry_python DESTINATION gantry COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${generated} "${package}/_build.py" DESTINATION gantry COMPONENT python EXCLUDE_FROM_ALL)
