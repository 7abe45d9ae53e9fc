# The package that find_package(gantry) finds.

include(CMakePackageConfigHelpers)
set(package_directory "${CMAKE_INSTALL_LIBDIR}/cmake/gantry")

configure_package_config_file(cmake/gantry-config.cmake.in gantry-config.cmake
                              INSTALL_DESTINATION "${package_directory}")
write_basic_package_version_file(gantry-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(EXPORT gantry-targets NAMESPACE gantry:: DESTINATION "${package_directory}")
install(FILES "${PROJECT_BINARY_DIR}/gantry-config.cmake" "${PROJECT_BINARY_DIR}/gantry-config-version.cmake"
              cmake/kernel_sources.cmake
        DESTINATION "${package_directory}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}")

# `cpack` in the build folder makes an archive and a Debian package of the same files.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_FILE_NAME "gantry-${PROJECT_VERSION}-${GANTRY_ACTIVE_PLATFORM}-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_PACKAGE_CONTACT "The Gantry authors")
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Built for the ${GANTRY_ACTIVE_PLATFORM} platform.")
  # It depends on the packages of the libraries that are linked. A GPU's toolkit need not have come from one, but
  # dpkg-shlibdeps fails if it cannot find the files.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CUDAToolkit_LIBRARY_DIR} ${hip_LIB_INSTALL_DIR})
  include(CPack)
endif()
