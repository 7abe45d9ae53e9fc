gantry_c_library(hipblas 0 copies.cpp ex_types.cpp handle.cpp level1.cpp mixed_types.cpp routines.cpp solvers.cpp
                 status.cpp)

option(GANTRY_INSTALL_AS_HIPBLAS "Also install gantry::hipblas under hipBLAS's own file names" OFF)
if(GANTRY_INSTALL_AS_HIPBLAS)
  foreach(name libhipblas.so libhipblas.so.3)
    file(CREATE_LINK libgantry_hipblas.so.0 "${CMAKE_CURRENT_BINARY_DIR}/${name}" SYMBOLIC)
    install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}" TYPE LIB)
  endforeach()
endif()
