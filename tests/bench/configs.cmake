# Runs gantry-bench-configs as a user would.
include("${CMAKE_CURRENT_LIST_DIR}/../support/expect_run.cmake")

set(figures "[^\t]+\t[0-9]+\t[0-9.]+\n")
expect_run(0 "24x40x64/nt\t[a-z_]*mma ${figures}" gemm/bf16/24x40x64/nt)
expect_run(0 "24x40x64\tf64_${figures}" gemm/f64/24x40x64)
expect_run(0 "3x16x8x32\t${figures}.*24x40x64\t${figures}.*fast\t${figures}"
           gemm_batched/f16/3x16x8x32 gemm/s8/24x40x64 gemm/f8_e4m3/16x16x48/fast)
expect_run(1 "'dot/f32/9' is not a row of gemm" dot/f32/9)
expect_run(1 "name one row or more")
