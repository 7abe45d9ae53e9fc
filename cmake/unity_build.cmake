# A source spends most of its time in the standard headers, and under nvcc it reads them three times. So with
# GANTRY_UNITY_BUILD, a target's sources with one extension compile as one unit for each of its top-level folders, so
# their private names must differ. A source that is alone in its folder joins those beside the target itself, and one
# from outside the target's folder stays apart. CMake's own unity builds would leave out CUDA, HIP and any source with
# flags of its own.
#
# SKIP_UNITY_BUILD_INCLUSION keeps a source apart, such as one that is slow enough to hold up a parallel build.

# gantry_share_unit(<target> <folder>...) lets the sources that those folders have so far share the first one's units.
function(gantry_share_unit target first)
  get_target_property(sources ${target} SOURCES)
  list(JOIN ARGN "|" others)
  list(FILTER sources INCLUDE REGEX "^(${first}|${others})/")
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${first})
endfunction()

function(_gantry_unify_target target)
  get_target_property(sources ${target} SOURCES)
  get_target_property(source_dir ${target} SOURCE_DIR)
  get_target_property(binary_dir ${target} BINARY_DIR)
  list(FILTER sources INCLUDE REGEX "\\.(cpp|hip|cu)$")

  set(units "")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${source_dir}" NORMALIZE)
    get_source_file_property(is_apart "${source}" TARGET_DIRECTORY ${target} SKIP_UNITY_BUILD_INCLUSION)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${source_dir}" OUTPUT_VARIABLE relative)
    if(NOT is_apart AND NOT relative MATCHES "^\\.\\./")
      cmake_path(GET source EXTENSION extension)
      string(REGEX MATCH "^[^/.]+/" folder "${relative}")
      file(GLOB_RECURSE alike "${source_dir}/${folder}*${extension}")
      get_source_file_property(group "${source}" TARGET_DIRECTORY ${target} UNITY_GROUP)
      if(group)
        set(folder "${group}/")
      elseif(alike STREQUAL source)
        set(folder "")
      endif()
      string(MAKE_C_IDENTIFIER "UnifiedSource/${folder}" unit) # By this name Clang's analyser looks into the sources.
      string(APPEND unit ${extension})
      list(APPEND units ${unit})
      list(APPEND in_${unit} "${source}")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES units)

  foreach(unit IN LISTS units)
    list(LENGTH in_${unit} count)
    if(count GREATER 1)
      set(file "${binary_dir}/${target}.units/${unit}")
      list(TRANSFORM in_${unit} REPLACE ".+" "#include \"\\0\"  // NOLINT(bugprone-suspicious-include)\n"
           OUTPUT_VARIABLE lines)
      string(JOIN "" text ${lines})
      file(CONFIGURE OUTPUT "${file}" CONTENT "@text@" @ONLY)
      set_source_files_properties(${in_${unit}} TARGET_DIRECTORY ${target} PROPERTIES HEADER_FILE_ONLY ON)
      if(NOT unit MATCHES "\\.cpp$")
        list(GET in_${unit} 0 first)
        get_source_file_property(language "${first}" TARGET_DIRECTORY ${target} LANGUAGE)
        get_source_file_property(options "${first}" TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
        set(check "")
        if(options MATCHES "-DGANTRY_CHECK")
          set(check CHECK)
        endif()
        _gantry_add_kernel_sources(${target} ${language} ${check} "${file}")
      else()
        target_sources(${target} PRIVATE "${file}")
      endif()
    endif()
  endforeach()
endfunction()

# gantry_unify(<directory>) does that for every target in it and below it.
function(gantry_unify directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    _gantry_unify_target(${target})
  endforeach()
  get_directory_property(below DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(each IN LISTS below)
    gantry_unify("${each}")
  endforeach()
endfunction()
