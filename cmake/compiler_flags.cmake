# Flags for Gantry's own code. None of them reaches a project that uses it.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(GANTRY_ACTIVE_PLATFORM STREQUAL "host") # At -O3, GCC takes 1.6 times as long over the kernels.
  string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
endif()

if(GANTRY_SANITIZE)
  if(NOT GANTRY_ACTIVE_PLATFORM STREQUAL "host")
    message(FATAL_ERROR "GANTRY_SANITIZE needs GANTRY_PLATFORM=host; on a GPU, use compute-sanitizer")
  endif()
  add_compile_options(-fsanitize=${GANTRY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GANTRY_SANITIZE})
endif()

# gantry_warnings(<target>)
function(gantry_warnings target)
  # Designated initialisers leave out what keeps its default, and #pragma unroll means nothing to a host compiler.
  set(warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-unknown-pragmas)
  set(nvcc_only "")
  if(GANTRY_WARNINGS_AS_ERRORS)
    list(APPEND warnings -Werror)
    set(nvcc_only -Werror=all-warnings)
  endif()
  list(JOIN warnings "," through_nvcc)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C,CXX,HIP>:${warnings}>"
    "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-pass-failed>" # Nor need it honour one.
    "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-Wall;-Wextra;$<$<BOOL:${GANTRY_WARNINGS_AS_ERRORS}>:-Werror>>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${through_nvcc};${nvcc_only}>")
endfunction()
