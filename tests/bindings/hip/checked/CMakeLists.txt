# The same tests must raise no alarm. A source's flags belong to a folder, so the checked build has this one.
list(TRANSFORM portable PREPEND ../)
gantry_test(hip-checked LIBRARIES gantry::hip SOURCES unchecked_caller.cpp
  KERNELS CHECK mixed_sources_test.hip ${portable})
set_target_properties(test-hip-checked PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # They are linted once.
