gantry_test(bench LIBRARIES gantry_bench_rows SOURCES bench_test.cpp)
gantry_device_test(bench.command_line "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:gantry-bench>
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/command_line.cmake")
gantry_device_test(bench.methods "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:gantry-bench-methods>
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/methods.cmake")
