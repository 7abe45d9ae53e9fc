#include "bench/peers/peers.hpp"

namespace gantry::bench {
namespace {
peer_list no_blas() { return {{}, "built without a vendor's BLAS"}; }
}  // namespace

// NOLINTBEGIN(readability-named-parameter)
std::string blas_peer_version() { return "no BLAS library"; }
peer_list gemm_peers(stream_ref, const gemm_shape&, const void*, const void*, void*) { return no_blas(); }
peer_list getrf_peers(stream_ref, const lu_call&) { return no_blas(); }
peer_list blas_peers(stream_ref, const blas_call&) { return no_blas(); }
peer_list dot_peers(stream_ref, const blas::dot_attributes&, const void*, const void*, void*) { return no_blas(); }
// NOLINTEND(readability-named-parameter)

}  // namespace gantry::bench
