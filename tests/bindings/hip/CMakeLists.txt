set(portable arithmetic_test.hip groups_test.hip language_test.hip lock_free_test.hip runtime_test.hip)
gantry_test(hip LIBRARIES gantry::hip KERNELS ${portable})

# The checker and the sanitizers cannot share a program, and a sanitizer would report these faults first.
if(GANTRY_SANITIZE)
  return()
endif()

add_executable(planted-bugs)
gantry_kernel_sources(planted-bugs CHECK planted_bugs.hip)
target_link_libraries(planted-bugs PRIVATE gantry::hip)
gantry_warnings(planted-bugs)

if(PROJECT_IS_TOP_LEVEL AND NOT GANTRY_ACTIVE_PLATFORM STREQUAL "rocm") # There, gantry-hipcc is AMD's own.
  add_test(NAME hipcc COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gantry-hipcc"
           -DHAS_HIPBLAS=${GANTRY_BUILD_KERNELS} "-DRUNS=$<STREQUAL:${GANTRY_ACTIVE_PLATFORM},host>"
           -P "${CMAKE_CURRENT_SOURCE_DIR}/hipcc.cmake")
  set_tests_properties(hipcc PROPERTIES LABELS no_device)
endif()

if(GANTRY_ACTIVE_PLATFORM STREQUAL "host")
  gantry_kernel_sources(test-hip host_faults_test.hip host_language_test.hip)
  gantry_device_test(planted_bugs "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:planted-bugs>
                     -P "${CMAKE_CURRENT_SOURCE_DIR}/planted_bugs.cmake")
  add_subdirectory(checked)
endif()
