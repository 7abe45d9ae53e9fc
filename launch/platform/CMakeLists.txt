set(features STREAM_ATTRIBUTES CLUSTERS CLUSTER_OCCUPANCY NVIDIA_EXTENSIONS)
foreach(feature IN LISTS features)
  set(has_${feature} TRUE)
endforeach()

if(GANTRY_ACTIVE_PLATFORM STREQUAL "cuda")
  target_sources(gantry_launch PRIVATE cuda/services.cpp)
  target_link_libraries(gantry_launch PUBLIC CUDA::cudart_static)
elseif(GANTRY_ACTIVE_PLATFORM STREQUAL "rocm")
  target_sources(gantry_launch PRIVATE rocm/services.cpp)
  target_link_libraries(gantry_launch PUBLIC hip::host)
  include(rocm/probes.cmake)
else()
  find_package(Threads REQUIRED GLOBAL)
  target_sources(gantry_launch PRIVATE
    host/block_run.cpp host/device_model.cpp host/events.cpp host/fiber.cpp host/gang.cpp host/graphs.cpp
    host/grid_run.cpp host/intrinsics.cpp host/kernels.cpp host/launch.cpp host/memory.cpp host/queue.cpp
    host/services.cpp host/streams.cpp host/symbols.cpp)
  target_link_libraries(gantry_launch PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endif()

foreach(feature IN LISTS features)
  target_compile_definitions(gantry_internals INTERFACE GANTRY_HIP_HAS_${feature}=$<BOOL:${has_${feature}}>)
endforeach()
