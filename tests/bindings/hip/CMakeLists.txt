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

if(GANTRY_ACTIVE_PLATFORM STREQUAL "host")
  gantry_kernel_sources(test-hip host_faults_test.hip)
  gantry_device_test(planted_bugs "${CMAKE_COMMAND}" -DPROGRAM=$<TARGET_FILE:planted-bugs>
                     -P "${CMAKE_CURRENT_SOURCE_DIR}/planted_bugs.cmake")
  add_subdirectory(checked)
endif()
