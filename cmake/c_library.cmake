# gantry_c_library(<name> <version> <sources>...) builds gantry::<name>: a shared library, with a C interface, over the
# kernels. The version is that of its ABI, and goes up when a program that was compiled before would be misunderstood.
function(gantry_c_library name version)
  set(target gantry_${name})
  add_library(${target} SHARED ${ARGN})
  add_library(gantry::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} SOVERSION ${version})
  target_link_libraries(${target} PRIVATE gantry::kernels $<BUILD_INTERFACE:gantry_internals>)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/bindings/include>")
  gantry_warnings(${target})

  # Its users get HIP's C names, and nothing that needs C++.
  target_include_directories(${target} INTERFACE
    "$<BUILD_INTERFACE:$<TARGET_PROPERTY:gantry_kernels,INTERFACE_INCLUDE_DIRECTORIES>>")
  if(GANTRY_ACTIVE_PLATFORM STREQUAL "host")
    # Here the runtime is ours. It is exported whole, so that a program which also links gantry::launch has only one.
    target_link_libraries(${target} PRIVATE gantry_launch)
    set_property(TARGET ${target} PROPERTY LINK_LIBRARY_OVERRIDE_gantry_launch WHOLE_ARCHIVE)
  else()
    target_link_options(${target} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/c_exports.map")
  endif()
  if(GANTRY_ACTIVE_PLATFORM STREQUAL "cuda")
    target_sources(${target} PRIVATE "${PROJECT_SOURCE_DIR}/launch/platform/cuda/c_names.cpp")
    target_link_libraries(${target} INTERFACE CUDA::cudart_static stdc++)
  elseif(GANTRY_ACTIVE_PLATFORM STREQUAL "rocm")
    target_link_libraries(${target} INTERFACE hip::host)
  endif()

  install(TARGETS ${target} EXPORT gantry-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
endfunction()
