gantry_test(bench LIBRARIES gantry_bench_rows SOURCES bench_test.cpp)
gantry_device_test(bench.command_line "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:gantry-bench>
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/command_line.cmake")
gantry_device_test(bench.configs "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:gantry-bench-configs>
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/configs.cmake")
