# Installs the build in BUILD, and builds the project in this folder against it. With RUNS, it also runs it.

set(work "${BUILD}/package-test")
file(REMOVE_RECURSE "${work}")

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run("${CMAKE_COMMAND}" --install "${BUILD}" --prefix "${work}/staged")
file(RENAME "${work}/staged" "${work}/moved") # Nothing in the package may know where it was installed.
if(EXISTS "${work}/moved/include/hip")
  message(FATAL_ERROR "the package would hide the platform's own hip/ headers")
endif()

run("${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_LIST_DIR}" -B "${work}/user" -G "${GENERATOR}"
    "-DCMAKE_PREFIX_PATH=${work}/moved" "-DCMAKE_CXX_COMPILER=${CXX}" "-DCMAKE_HIP_COMPILER=${HIP}"
    "-DBACKEND_SAMPLE=${CMAKE_CURRENT_LIST_DIR}/../../samples/backend_attention.cpp" --no-warn-unused-cli)
run("${CMAKE_COMMAND}" --build "${work}/user")
file(COPY "${CMAKE_CURRENT_LIST_DIR}/ported" DESTINATION "${work}")
run(make -C "${work}/ported" "HIPCC='${work}/moved/bin/gantry-hipcc' --check")
if(RUNS)
  run("${work}/ported/reverse")
  run("${work}/user/reverse")
  run("${work}/user/user")
  run("${work}/user/solver")
  run("${work}/user/block")
endif()
