gantry_test(bench LIBRARIES gantry_bench_rows SOURCES bench_test.cpp)
gantry_device_test(bench.command_line "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:gantry-bench>
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/command_line.cmake")

add_test(NAME bench.methods COMMAND gantry-bench-methods gemm/bf16/24x40x64/nt)
set_tests_properties(bench.methods PROPERTIES RESOURCE_LOCK gpu
  PASS_REGULAR_EXPRESSION "24x40x64/nt\t[a-z_]*mma [^\t]+\t[0-9]+\t[0-9.]+\n")
