#include <array>

#include "bench/peers/cudnn_graph.hpp"

namespace gantry::bench {
namespace {

peer_list norm_peers(stream_ref stream, cudnnBackendNormMode_t mode, const image_shape& shape, const norm_call& call) {
  const bool trains = mode == CUDNN_BATCH_NORM;
  const image_shape per_channel{trains ? data_type::f32 : shape.type, 1, shape.channels, 1, 1};
  const auto* const means = static_cast<const float*>(call.statistics);
  cudnn_graph graph(stream);
  descriptor norm(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR);
  norm.set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, {mode})
      .set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE,
           {trains ? CUDNN_NORM_FWD_TRAINING : CUDNN_NORM_FWD_INFERENCE})
      .set(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, graph.scalar(call.epsilon));
  const auto add = [&](cudnnBackendAttributeName_t name, const image_shape& of, const void* data) {
    if (data != nullptr) norm.set(name, graph.images(of, data));
  };
  add(CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, shape, call.src);
  add(CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, shape, call.dst);
  add(CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, per_channel, call.gamma);
  add(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, per_channel, call.beta);
  add(CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, per_channel, means);
  add(CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, per_channel, trains ? means + shape.channels : nullptr);
  graph.add(norm);
  return graph.peers(4);
}

/// The names of one direction's attributes.
struct convolution_names {
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t alpha, beta, geometry, src, weights, dst;
};

#define GANTRY_NAMES(operation, prefix, src, weights, dst)                                                        \
  convolution_names {                                                                                             \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##operation##_DESCRIPTOR, prefix##ALPHA, prefix##BETA, prefix##CONV_DESC, \
        prefix##src, prefix##weights, prefix##dst                                                                 \
  }
constexpr std::array names_by_pass{
    GANTRY_NAMES(FORWARD, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_, X, W, Y),
    GANTRY_NAMES(BACKWARD_DATA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_, DX, W, DY),
    GANTRY_NAMES(BACKWARD_FILTER, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_, X, DW, DY)};
#undef GANTRY_NAMES

}  // namespace

std::string dnn_peer_version() {
  return "cuDNN " + std::to_string(cudnnGetVersion() / 10000) + "." + std::to_string(cudnnGetVersion() / 100 % 100);
}

peer_list softmax_peers(stream_ref stream, const row_shape& shape, const void* src, void* dst) {
  if (!shape.fits_int()) return {{}, "cuDNN's softmax stops at 2^31 elements"};
  const auto layout = create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  require(cudnnSetTensor4dDescriptor(layout.get(), CUDNN_TENSOR_NCHW, native(shape.type), static_cast<int>(shape.rows),
                                     static_cast<int>(shape.columns), 1, 1),
          "cudnnSetTensor4dDescriptor");
  peer_list peers;
  for (const cudnnSoftmaxMode_t mode : {CUDNN_SOFTMAX_MODE_INSTANCE, CUDNN_SOFTMAX_MODE_CHANNEL}) {  // Alike here.
    peers.candidates.push_back({"cuDNN", [=, handle = handle_on(stream)] {
                                  require(cudnnSoftmaxForward(handle.get(), CUDNN_SOFTMAX_ACCURATE, mode, &one,
                                                              layout.get(), src, &zero, layout.get(), dst),
                                          "cudnnSoftmaxForward");
                                }});
  }
  return peers;
}

peer_list rms_norm_peers(stream_ref stream, const row_shape& shape, float epsilon, const void* src, const void* gamma,
                         void* dst) {
  return norm_peers(stream, CUDNN_RMS_NORM, {shape.type, shape.rows, shape.columns, 1, 1},
                    {epsilon, src, gamma, nullptr, dst});
}

peer_list layer_norm_peers(stream_ref stream, const row_shape& shape, const norm_call& call) {
  return norm_peers(stream, CUDNN_LAYER_NORM, {shape.type, shape.rows, shape.columns, 1, 1}, call);
}

peer_list batch_norm_peers(stream_ref stream, const image_shape& shape, const norm_call& call) {
  return norm_peers(stream, CUDNN_BATCH_NORM, shape, call);
}

peer_list convolution_peers(stream_ref stream, const convolution_call& call) {
  const descriptor geometry =
      descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, {CUDNN_DATA_FLOAT})
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, {CUDNN_CROSS_CORRELATION})
          .set<std::int64_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, {2})
          .set<std::int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, {1, 1})
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, {call.stride, call.stride})
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, {call.pad, call.pad})
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, {call.pad, call.pad})
          .finalized();
  const convolution_names& names = names_by_pass.at(static_cast<std::size_t>(call.pass));
  cudnn_graph graph(stream);
  graph.add(descriptor(names.operation)
                .set(names.alpha, CUDNN_TYPE_FLOAT, {1.0f})
                .set(names.beta, CUDNN_TYPE_FLOAT, {0.0f})
                .set(names.geometry, geometry)
                .set(names.src, graph.images(call.src_shape, call.src))
                .set(names.weights, graph.images(call.weights_shape, call.weights))
                .set(names.dst, graph.images(call.dst_shape, call.dst)));
  return graph.peers(8, call.src_shape.type == data_type::f32);
}

}  // namespace gantry::bench
