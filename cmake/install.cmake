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
