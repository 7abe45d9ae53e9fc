# gantry_kernel_sources(<target> [CHECK] <file>...)
#
# Adds sources that hold kernels, whatever their extension, compiled as the platform needs. They are built for the
# caller's CMAKE_CUDA_ARCHITECTURES or CMAKE_HIP_ARCHITECTURES, or else for Gantry's own. With CHECK, a run on the
# host platform reports their races and stray accesses. A GPU platform ignores it.
#
# A macro, since a language can only be enabled at file scope, and the caller's project may not have done so.
macro(gantry_kernel_sources target)
  if(GANTRY_ACTIVE_PLATFORM STREQUAL "cuda")
    set(_gantry_language CUDA)
  elseif(GANTRY_ACTIVE_PLATFORM STREQUAL "rocm")
    set(_gantry_language HIP)
  else()
    set(_gantry_language CXX)
  endif()
  if(NOT _gantry_language STREQUAL "CXX")
    if(NOT CMAKE_${_gantry_language}_ARCHITECTURES)
      set(CMAKE_${_gantry_language}_ARCHITECTURES ${GANTRY_ARCHITECTURES})
    endif()
    if(NOT CMAKE_${_gantry_language}_COMPILER_LOADED)
      if(_gantry_language STREQUAL "CUDA" AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
        set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
      endif()
      enable_language(${_gantry_language})
    endif()
  endif()
  _gantry_add_kernel_sources(${target} ${_gantry_language} ${ARGN})
endmacro()

cmake_policy(PUSH)
cmake_policy(VERSION 3.25)

# The compiler reports each access as it would to ThreadSanitizer, and the checker takes that one's place.
function(_gantry_check_flags result)
  set(flags -DGANTRY_CHECK -fsanitize=thread -U__SANITIZE_THREAD__ -U_FORTIFY_SOURCE
            -include gantry/platform/host/checked.hpp)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags --param=tsan-distinguish-volatile=1 --param=tsan-instrument-func-entry-exit=0 -Wno-tsan
                      -fno-crossjumping -fno-tree-tail-merge) # A finding names a line, so each keeps its own code.
  else()
    list(APPEND flags -mllvm=-tsan-distinguish-volatile -mllvm=-tsan-compound-read-before-write
                      -fno-sanitize-thread-func-entry-exit -Qunused-arguments)
  endif()
  set(${result} ${flags} -fno-optimize-sibling-calls PARENT_SCOPE)
endfunction()

# gantry-hostcc becomes the target's compiler launcher, and rewrites the sources that have GANTRY_KERNEL_SOURCE.
function(_gantry_add_host_sources target is_checked)
  get_property(launcher TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER)
  if(NOT launcher MATCHES "gantry::hostcc")
    set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER $<TARGET_FILE:gantry::hostcc> ${launcher})
    add_dependencies(${target} gantry::hostcc)
  endif()

  # A project that asks for a CMake before 3.20 does not tell the compiler a source's language.
  set(flags -xc++ -Wno-unknown-pragmas -DGANTRY_KERNEL_SOURCE)
  if(is_checked)
    _gantry_check_flags(check_flags)
    list(APPEND flags ${check_flags})
    # As properties, since target_link_libraries would bind the caller to one of its two signatures.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES gantry::checker)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES $<LINK_ONLY:gantry::checker>)
  endif()
  set_property(SOURCE ${ARGN} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS ${flags})
endfunction()

function(_gantry_add_kernel_sources target language)
  cmake_parse_arguments(PARSE_ARGV 2 kernels CHECK "" "")
  set(sources ${kernels_UNPARSED_ARGUMENTS})
  get_property(earlier TARGET ${target} PROPERTY SOURCES)
  target_sources(${target} PRIVATE ${sources})
  if(kernels_CHECK AND earlier) # Of an inline function, the linker keeps the first copy, which must be a checked one.
    get_property(all TARGET ${target} PROPERTY SOURCES)
    list(REMOVE_ITEM all ${earlier})
    set_property(TARGET ${target} PROPERTY SOURCES ${all} ${earlier})
  endif()
  set_source_files_properties(${sources} TARGET_DIRECTORY ${target} PROPERTIES LANGUAGE ${language})

  if(language STREQUAL "CXX")
    _gantry_add_host_sources(${target} ${kernels_CHECK} ${sources})
    return()
  endif()

  get_target_property(architectures ${target} ${language}_ARCHITECTURES)
  if(NOT architectures)
    set_property(TARGET ${target} PROPERTY ${language}_ARCHITECTURES ${CMAKE_${language}_ARCHITECTURES})
  endif()
  target_compile_definitions(${target} PRIVATE
    "GANTRY_KERNEL_ARCHITECTURES=\"$<JOIN:$<TARGET_PROPERTY:${language}_ARCHITECTURES>, >\"")

  if(language STREQUAL "CUDA")
    # As under HIP, constexpr functions are callable from kernels, and a lambda may be __device__.
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--extended-lambda>")
  endif()
  if(language STREQUAL "CUDA" AND CMAKE_VERSION VERSION_LESS 3.25.2) # It does not know nvcc's flag for C++20.
    set_target_properties(${target} PROPERTIES CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED OFF)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  else()
    set_target_properties(${target} PROPERTIES ${language}_STANDARD 20)
  endif()
endfunction()

cmake_policy(POP)
