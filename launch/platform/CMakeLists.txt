set(features STREAM_ATTRIBUTES CLUSTERS CLUSTER_OCCUPANCY NVIDIA_EXTENSIONS)
foreach(feature IN LISTS features)
  set(has_${feature} TRUE)
endforeach()

if(GANTRY_ACTIVE_PLATFORM STREQUAL "cuda")
  target_sources(gantry_launch PRIVATE cuda/graphs.cpp cuda/helper_kernels.cpp cuda/modules.cpp cuda/partitions.cpp
    cuda/services.cpp)
  target_link_libraries(gantry_launch PUBLIC CUDA::cudart_static)
elseif(GANTRY_ACTIVE_PLATFORM STREQUAL "rocm")
  target_sources(gantry_launch PRIVATE rocm/graphs.cpp rocm/modules.cpp rocm/partitions.cpp rocm/services.cpp)
  target_link_libraries(gantry_launch PUBLIC hip::host)
  include(rocm/probes.cmake)
  find_path(GANTRY_ROCTX_INCLUDE_DIR roctracer/roctx.h)
  find_library(GANTRY_ROCTX_LIBRARY roctx64)
  if(GANTRY_ROCTX_INCLUDE_DIR AND GANTRY_ROCTX_LIBRARY)
    target_compile_definitions(gantry_launch PRIVATE GANTRY_HAS_ROCTX)
    target_include_directories(gantry_launch SYSTEM PRIVATE "${GANTRY_ROCTX_INCLUDE_DIR}")
    target_link_libraries(gantry_launch PRIVATE "${GANTRY_ROCTX_LIBRARY}")
  endif()
else()
  find_package(Threads REQUIRED GLOBAL)
  target_sources(gantry_launch PRIVATE
    host/block_run.cpp host/device_model.cpp host/events.cpp host/fiber.cpp host/gang.cpp host/graphs.cpp
    host/grid_run.cpp host/intrinsics.cpp host/kernels.cpp host/launch.cpp host/memory.cpp host/modules.cpp
    host/partitions.cpp host/queue.cpp host/replay.cpp host/services.cpp host/streams.cpp host/symbols.cpp)
  target_link_libraries(gantry_launch PRIVATE Threads::Threads)
endif()

foreach(feature IN LISTS features)
  target_compile_definitions(gantry_internals INTERFACE GANTRY_HIP_HAS_${feature}=$<BOOL:${has_${feature}}>)
endforeach()
