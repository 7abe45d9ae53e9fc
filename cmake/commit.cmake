# Writes OUTPUT with the commit that SOURCE is at. The file changes only when that does.
execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=* WORKING_DIRECTORY "${SOURCE}"
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
if(OUTPUT MATCHES "\\.py$")
  file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "COMMIT = \"${commit}\"\n")
else()
  file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "inline constexpr const char* gantry_commit = \"${commit}\";\n")
endif()
