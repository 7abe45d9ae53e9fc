gantry_c_library(hipblas 0 copies.cpp ex_types.cpp handle.cpp routines.cpp status.cpp)
