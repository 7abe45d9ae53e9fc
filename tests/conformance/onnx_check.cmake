# Runs gantry-onnx-check on every one of ONNX's node cases, and on cases that must fail.
include("${CMAKE_CURRENT_LIST_DIR}/../support/expect_run.cmake")

# The count guards against cases that are quietly skipped.
file(GLOB folders "${CASES}/test_*")
expect_run(0 "\n492 passed, 0 failed, [0-9]+ skipped\n$" ${folders})

set(wrong "${SCRATCH}/wrong-$ENV{GANTRY_HOST_DEVICE}")
file(COPY "${CASES}/test_relu/" DESTINATION "${wrong}" NO_SOURCE_PERMISSIONS)
file(COPY_FILE "${CASES}/test_abs/test_data_set_0/output_0.pb" "${wrong}/test_data_set_0/output_0.pb")
expect_run(1 "FAILED.*element.*FAILED.*cannot read.*0 passed, 2 failed" "${wrong}" "${SCRATCH}/missing")
expect_run(0 "skipped .*: the operator Sin\n0 passed, 0 failed, 1 skipped" "${CASES}/test_sin")
expect_run(2 "usage")
