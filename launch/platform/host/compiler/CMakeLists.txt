add_executable(gantry-hostcc main.cpp rewrite.cpp syntax.cpp token_list.cpp)
add_executable(gantry::hostcc ALIAS gantry-hostcc)
set_target_properties(gantry-hostcc PROPERTIES EXPORT_NAME hostcc)
target_compile_features(gantry-hostcc PRIVATE cxx_std_20)
target_include_directories(gantry-hostcc PRIVATE $<TARGET_PROPERTY:gantry_launch,INCLUDE_DIRECTORIES>)
target_compile_options(gantry-hostcc PRIVATE -O2) # It reads a million tokens for each source, in a debug build too.
gantry_warnings(gantry-hostcc)
install(TARGETS gantry-hostcc EXPORT gantry-targets)
