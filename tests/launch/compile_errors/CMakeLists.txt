add_library(gantry_no_mistake OBJECT)
gantry_kernel_sources(gantry_no_mistake mistakes.hip)
target_link_libraries(gantry_no_mistake PRIVATE gantry::launch)

# Each is a target that nothing builds but its test. The message stands in a static_assert, so it implies the failure.
function(expect_compile_error number name message)
  add_library(gantry_mistake_${number} OBJECT EXCLUDE_FROM_ALL)
  gantry_kernel_sources(gantry_mistake_${number} mistakes.hip)
  target_link_libraries(gantry_mistake_${number} PRIVATE gantry::launch)
  target_compile_definitions(gantry_mistake_${number} PRIVATE MISTAKE=${number})
  set_target_properties(gantry_mistake_${number} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME compile_error.${name}
           COMMAND "${CMAKE_COMMAND}" --build "${CMAKE_BINARY_DIR}" --target gantry_mistake_${number})
  set_tests_properties(compile_error.${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "error[^\n]*gantry: ${message}" RESOURCE_LOCK build_tree LABELS no_device)
endfunction()

expect_compile_error(1 option_twice "an option is given twice")
expect_compile_error(2 option_twice_through_optional "an option is given twice")
expect_compile_error(3 not_an_option "a config takes launch options only")
expect_compile_error(4 too_few_arguments "the number of arguments")
expect_compile_error(5 too_many_arguments "the number of arguments")
expect_compile_error(6 drops_const "an argument does not convert")
expect_compile_error(7 buffer_for_pointer "an argument does not convert")
expect_compile_error(8 not_trivially_copyable "a kernel's parameters are copied as bytes")
