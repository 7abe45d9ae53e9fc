add_subdirectory(backend)
add_subdirectory(hipblas)

install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
