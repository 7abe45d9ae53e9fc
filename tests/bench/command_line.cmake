# Runs gantry-bench as a user would.
include("${CMAKE_CURRENT_LIST_DIR}/../support/expect_run.cmake")

expect_run(0 "--case NAME.*gemm/TYPE/MxNxK.*--benchmark_filter" --help)
expect_run(0 "launch/prepared.*gemv/f32" --benchmark_list_tests)
expect_run(2 "'f17' is not a type.*rows that exist.*rms_norm/TYPE/ROWSxCOLUMNS" --case gemm/f17/8x8x8)
expect_run(2 "--case needs a name" --case)
expect_run(2 "'--cases' is not a flag" --cases)
expect_run(0 "attribute/cooperative.*gain=.*vs_graph=" --case attribute/cooperative)
expect_run(0 "attribute/access_window.*(gain=|skipped: .* has no access windows)" --case attribute/access_window)
expect_run(0 "GEMM: [0-9]+ of [0-9]+ shapes have a peer" --sweep --benchmark_filter=x1x)
expect_run(0 "skipped: buffer: allocating" --case dot/f32/1000000000000)

expect_run(0 "" --benchmark_format=json --benchmark_min_time=0.0001 --case launch/prepared --case launch/checked
           --case=gemm/f16/40x24x56/nt --case gemv/bf16/40x24/t --case dot/f32/999 --case softmax/f32/3x64
           --case rms_norm/bf16/3x64 --case gemm/s8/9x7x33/nt --case gemm/f8_e4m3/16x16x48/fast
           --case matmul/f4_e3m0/3x5x70/f16 --case quantize/s4/1001/mx)
string(JSON version GET "${output}" context gantry_results_version)
string(JSON count LENGTH "${output}" benchmarks)
if(NOT version EQUAL 1 OR NOT count EQUAL 11)
  message(FATAL_ERROR "expected eleven rows of version 1:\n${output}")
endif()
foreach(row RANGE 10)
  string(JSON rounds GET "${output}" benchmarks ${row} rounds)
  if(rounds LESS 30)
    message(FATAL_ERROR "row ${row} has only ${rounds} rounds")
  endif()
endforeach()
