# Runs PROGRAM with the remaining arguments, and leaves what it printed in `output`. `status` is a pattern too.
function(expect_run status pattern)
  execute_process(COMMAND "${PROGRAM}" ${ARGN} RESULT_VARIABLE got OUTPUT_VARIABLE output ERROR_VARIABLE errors)
  if(NOT got MATCHES "^(${status})$" OR NOT "${output}${errors}" MATCHES "${pattern}")
    message(FATAL_ERROR "${ARGN}: expected status ${status} and '${pattern}', and got ${got}:\n${output}${errors}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()
