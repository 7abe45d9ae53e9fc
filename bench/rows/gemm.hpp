#pragma once

#include "bench/cases.hpp"
#include "bench/peers/peers.hpp"

namespace gantry::bench {

/// What a row of gemm/ or gemm_batched/ multiplies. Its matrices are dense.
gemm_shape gemm_shape_of(const bench_case& spec);

}  // namespace gantry::bench
