# It is a library of its own, since it defines the names that ThreadSanitizer's runtime does.
add_library(gantry_checker STATIC
  barriers.cpp block_checker.cpp callbacks.cpp checker.cpp findings.cpp launch_checker.cpp serial_checker.cpp shadow.cpp
  timeline.cpp)
add_library(gantry::checker ALIAS gantry_checker)
set_target_properties(gantry_checker PROPERTIES EXPORT_NAME checker)
target_link_libraries(gantry_checker PUBLIC gantry::launch PRIVATE $<BUILD_INTERFACE:gantry_internals>)
# It runs at every access, in a debug build too.
target_compile_options(gantry_checker PRIVATE -O2 -ftls-model=initial-exec -fno-semantic-interposition -fno-sanitize=all)
gantry_warnings(gantry_checker)
install(TARGETS gantry_checker EXPORT gantry-targets)
