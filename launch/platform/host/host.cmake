find_package(Threads REQUIRED GLOBAL)
set(execution block_run fiber gang gpu_thread grid_run intrinsics shared_memory signals symbols)
set(runtime address_space command copies device_model errors events graph_nodes graphs kernels launch memory modules
    partitions properties queue replay services streams)
list(TRANSFORM execution REPLACE ".+" "host/execution/\\0.cpp")
list(TRANSFORM runtime REPLACE ".+" "host/runtime/\\0.cpp")
target_sources(gantry_launch PRIVATE ${execution} ${runtime})
target_link_libraries(gantry_launch PRIVATE Threads::Threads)

add_subdirectory(host/compiler)
add_subdirectory(host/checker)
