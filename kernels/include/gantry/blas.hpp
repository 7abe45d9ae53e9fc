/// \file
/// BLAS, by Netlib's rules: matrices are column-major, beta = 0 never reads the output, alpha = 0 never uses the
/// inputs, and a negative increment walks a vector from its far end. Sums of 16-bit floats are kept in f32.
///
/// Each routine is a one-line call, whose type is that of its pointers. Those that choose among kernels, or need a
/// workspace, also have a plan. Each also takes many problems at once; see gantry::blas::in_batches.
#pragma once

#include <gantry/blas/dot.hpp>
#include <gantry/blas/gemm.hpp>
#include <gantry/blas/gemv.hpp>
#include <gantry/blas/magnitudes.hpp>
#include <gantry/blas/matrix_sums.hpp>
#include <gantry/blas/rank_updates.hpp>
#include <gantry/blas/solvers.hpp>
#include <gantry/blas/symmetric.hpp>
#include <gantry/blas/triangular.hpp>
#include <gantry/blas/vectors.hpp>
#include <gantry/launch.hpp>
