add_library(gantry_test_fuzzing STATIC fuzz/calls.cpp fuzz/fuzzing.cpp)
target_link_libraries(gantry_test_fuzzing PUBLIC gantry::backend gantry::launch gantry_internals)
gantry_warnings(gantry_test_fuzzing)

gantry_test(backend LIBRARIES gantry_test_fuzzing gantry_test_tensors
  SOURCES engines_test.cpp execute_test.cpp life_cycle_test.cpp meanings_test.cpp operations_test.cpp
          planning_test.cpp pointwise_test.cpp saving_test.cpp sources_test.cpp test_graph.cpp
          ../../support/counted_new.cpp)

# Random123 publishes Philox's answers, and Debian ships them compressed.
set(vectors "${CMAKE_CURRENT_BINARY_DIR}/kat_vectors")
find_file(GANTRY_RANDOM123_VECTORS kat_vectors.gz PATHS /usr/share/doc/librandom123-dev/tests)
if(GANTRY_RANDOM123_VECTORS)
  execute_process(COMMAND gzip --decompress --stdout "${GANTRY_RANDOM123_VECTORS}" OUTPUT_FILE "${vectors}"
                  COMMAND_ERROR_IS_FATAL ANY)
elseif(GANTRY_ORACLES)
  message(FATAL_ERROR "the test of Philox needs Random123's kat_vectors.gz (Debian's librandom123-doc)")
endif()
target_compile_definitions(test-backend PRIVATE
  GANTRY_PHILOX_VECTORS="${vectors}" GANTRY_BACKEND_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

# The saved file must be what the schema says it is.
if(GANTRY_ORACLES AND NOT GANTRY_SAVES_PLANS)
  message(FATAL_ERROR "the tests of saved plans need libflatbuffers-dev and flatbuffers-compiler")
elseif(GANTRY_SAVES_PLANS)
  add_test(NAME saved_plan_schema COMMAND "${CMAKE_COMMAND}" "-DFLATC=${GANTRY_FLATC}"
           "-DSCHEMA=${PROJECT_SOURCE_DIR}/bindings/backend/saved_plan.fbs" "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}"
           -P "${CMAKE_CURRENT_SOURCE_DIR}/schema.cmake")
endif()

gantry_compile_errors(backend mistakes.cpp gantry::backend
  real_for_integer "the value is not of this attribute's type"
  other_enumeration "the value is not of this attribute's type"
  other_descriptor "the value is not of this attribute's type"
  foreign_attribute "this descriptor has no such attribute"
  result_is_set "a result cannot be set")

# libFuzzer is Clang's. scripts/fuzz runs these.
foreach(fuzzed calls loader)
  add_library(gantry_fuzz_${fuzzed} OBJECT fuzz/entry.cpp)
  target_compile_definitions(gantry_fuzz_${fuzzed} PRIVATE GANTRY_FUZZED=fuzz_${fuzzed})
  target_link_libraries(gantry_fuzz_${fuzzed} PUBLIC gantry_test_fuzzing)
  gantry_warnings(gantry_fuzz_${fuzzed})
  if(GANTRY_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    target_compile_options(gantry_backend PRIVATE -fsanitize=fuzzer-no-link)
    add_executable(fuzz-${fuzzed})
    target_link_libraries(fuzz-${fuzzed} PRIVATE gantry_fuzz_${fuzzed})
    target_link_options(fuzz-${fuzzed} PRIVATE -fsanitize=fuzzer)
  endif()
endforeach()
