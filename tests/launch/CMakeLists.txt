add_library(gantry_test_probes STATIC)
gantry_kernel_sources(gantry_test_probes probes.hip)
target_link_libraries(gantry_test_probes PUBLIC gantry::launch gantry_internals)
gantry_warnings(gantry_test_probes)

gantry_test(launch LIBRARIES gantry_test_probes
  SOURCES capture_test.cpp geometry_test.cpp graph_test.cpp handles_test.cpp hints_test.cpp launch_test.cpp
          load_test.cpp module_test.cpp process_test.cpp scopes_test.cpp tune_test.cpp
  KERNELS control_flow_test.hip in_kernel_test.hip kernel_forms_test.hip lifetimes_test.hip partition_test.hip
          task_graph_test.hip transfers_test.hip)
gantry_test(allocation LIBRARIES gantry_test_probes SOURCES allocation_test.cpp ../support/counted_new.cpp)

if(GANTRY_ACTIVE_PLATFORM STREQUAL "host")
  gantry_test(platform LIBRARIES gantry_test_probes
    SOURCES platform/host_failures_test.cpp platform/host_loading_test.cpp
    KERNELS platform/hopper_answers_test.hip platform/host_runtime_test.hip platform/host_seam_test.hip)
  set_target_properties(test-platform PROPERTIES ENABLE_EXPORTS ON)  # The plugins use its runtime.
  foreach(number 1 2)
    set(plugin gantry_test_plugin_${number})
    add_library(${plugin} MODULE)
    gantry_kernel_sources(${plugin} platform/plugin.hip)
    target_include_directories(${plugin} PRIVATE $<TARGET_PROPERTY:gantry_launch,INTERFACE_INCLUDE_DIRECTORIES>)
    target_compile_features(${plugin} PRIVATE cxx_std_20)
    target_compile_definitions(${plugin} PRIVATE GANTRY_PLUGIN_NUMBER=${number})
    # A library that has a unique symbol can never be unloaded.
    target_compile_options(${plugin} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
    add_dependencies(test-platform ${plugin})
    target_compile_definitions(test-platform PRIVATE GANTRY_PLUGIN_${number}="$<TARGET_FILE:${plugin}>")
  endforeach()
elseif(GANTRY_ACTIVE_PLATFORM STREQUAL "cuda")
  add_library(gantry_test_another_gpu STATIC)
  set_target_properties(gantry_test_another_gpu PROPERTIES CUDA_ARCHITECTURES 75-real)
  gantry_kernel_sources(gantry_test_another_gpu platform/another_gpu.cu)
  gantry_test(platform LIBRARIES gantry_test_probes gantry_test_another_gpu CUDA::nvrtc
    SOURCES platform/cuda_modules_test.cpp
    KERNELS platform/cuda_test.cu platform/hopper_answers_test.hip)
endif()

add_subdirectory(compile_errors)
