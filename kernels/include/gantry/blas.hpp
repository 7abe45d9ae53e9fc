// BLAS, by Netlib's rules: matrices are column-major, beta = 0 never reads the output, alpha = 0 never uses the
// inputs, and a negative increment walks a vector from its far end. Sums are kept in f32.
#pragma once

#include <gantry/blas/dot.hpp>
#include <gantry/blas/gemm.hpp>
#include <gantry/blas/gemv.hpp>
#include <gantry/launch.hpp>
