#include "bench/peers/peers.hpp"

namespace gantry::bench {
namespace {
peer_list no_dnn() { return {{}, "built without a vendor's DNN library"}; }
}  // namespace

// NOLINTBEGIN(readability-named-parameter)
std::string dnn_peer_version() { return "no DNN library"; }
peer_list softmax_peers(stream_ref, const row_shape&, const void*, void*) { return no_dnn(); }
peer_list rms_norm_peers(stream_ref, const row_shape&, float, const void*, const void*, void*) { return no_dnn(); }
peer_list layer_norm_peers(stream_ref, const row_shape&, const norm_call&) { return no_dnn(); }
peer_list batch_norm_peers(stream_ref, const image_shape&, const norm_call&) { return no_dnn(); }
peer_list convolution_peers(stream_ref, const convolution_call&) { return no_dnn(); }
peer_list attention_peers(stream_ref, const attention_call&) { return no_dnn(); }
peer_list attention_backward_peers(stream_ref, const attention_call&, const attention_gradients&) { return no_dnn(); }
// NOLINTEND(readability-named-parameter)

}  // namespace gantry::bench
