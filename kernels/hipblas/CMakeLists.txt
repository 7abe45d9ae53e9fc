gantry_c_library(hipblas copies.cpp ex_types.cpp handle.cpp routines.cpp status.cpp)
