# gantry_kernel_sources(<target> <file>...)
#
# Adds sources that hold kernels, whatever their extension, compiled as the platform needs. They are built for the
# caller's CMAKE_CUDA_ARCHITECTURES or CMAKE_HIP_ARCHITECTURES, or else for Gantry's own.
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

function(_gantry_add_kernel_sources target language)
  target_sources(${target} PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES LANGUAGE ${language})

  if(language STREQUAL "CXX")
    # A project that asks for a CMake before 3.20 does not tell the compiler a source's language.
    set_property(SOURCE ${ARGN} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS -xc++ -Wno-unknown-pragmas)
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
