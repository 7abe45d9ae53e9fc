add_library(gantry_hipblas SHARED copies.cpp ex_types.cpp handle.cpp routines.cpp status.cpp)
add_library(gantry::hipblas ALIAS gantry_hipblas)
set_target_properties(gantry_hipblas PROPERTIES EXPORT_NAME hipblas SOVERSION 0)
target_link_libraries(gantry_hipblas PRIVATE gantry::kernels $<BUILD_INTERFACE:gantry_internals>)
gantry_warnings(gantry_hipblas)

# Its users get HIP's C names, and nothing that needs C++.
target_include_directories(gantry_hipblas INTERFACE
  "$<BUILD_INTERFACE:$<TARGET_PROPERTY:gantry_kernels,INTERFACE_INCLUDE_DIRECTORIES>>")
if(GANTRY_ACTIVE_PLATFORM STREQUAL "host")
  # Here the runtime is ours. It is exported whole, so that a program which also links gantry::launch has only one.
  target_link_libraries(gantry_hipblas PRIVATE gantry_launch)
  set_property(TARGET gantry_hipblas PROPERTY LINK_LIBRARY_OVERRIDE_gantry_launch WHOLE_ARCHIVE)
else()
  target_link_options(gantry_hipblas PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endif()
if(GANTRY_ACTIVE_PLATFORM STREQUAL "cuda")
  target_sources(gantry_hipblas PRIVATE "${PROJECT_SOURCE_DIR}/launch/platform/cuda/c_names.cpp")
  target_link_libraries(gantry_hipblas INTERFACE CUDA::cudart_static stdc++)
elseif(GANTRY_ACTIVE_PLATFORM STREQUAL "rocm")
  target_link_libraries(gantry_hipblas INTERFACE hip::host)
endif()

install(TARGETS gantry_hipblas EXPORT gantry-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
