#include <miopen/miopen.h>
#include <miopen/version.h>

#include "bench/peers/peers.hpp"

namespace gantry::bench {
namespace {

constexpr const char* too_large = "MIOpen's descriptors stop at 2^31 elements";

auto handle_on(stream_ref stream) { return create(miopenCreateWithStream, miopenDestroy, stream.get()); }

auto tensor(data_type type, const std::vector<std::int64_t>& shape) {
  const miopenDataType_t native = type == data_type::f16    ? miopenHalf
                                  : type == data_type::bf16 ? miopenBFloat16
                                                            : miopenFloat;
  const std::vector<int> extents(shape.begin(), shape.end());
  auto layout = create(miopenCreateTensorDescriptor, miopenDestroyTensorDescriptor);
  require(miopenSetTensorDescriptor(layout.get(), native, static_cast<int>(extents.size()), extents.data(), nullptr),
          "miopenSetTensorDescriptor");
  return layout;
}

}  // namespace

std::string dnn_peer_version() {
  return "MIOpen " + std::to_string(MIOPEN_VERSION_MAJOR) + "." + std::to_string(MIOPEN_VERSION_MINOR);
}

peer_list softmax_peers(stream_ref stream, const row_shape& shape, const void* src, void* dst) {
  if (!shape.fits_int()) return {{}, too_large};
  const auto run = [=, handle = handle_on(stream), layout = tensor(shape.type, {shape.rows, shape.columns, 1, 1})] {
    require(miopenSoftmaxForward_V2(handle.get(), &one, layout.get(), src, &zero, layout.get(), dst,
                                    MIOPEN_SOFTMAX_ACCURATE, MIOPEN_SOFTMAX_MODE_INSTANCE),
            "miopenSoftmaxForward");
  };
  return {{{"MIOpen", run}}};
}

peer_list rms_norm_peers([[maybe_unused]] stream_ref stream, [[maybe_unused]] const row_shape& shape,
                         [[maybe_unused]] float epsilon, [[maybe_unused]] const void* src,
                         [[maybe_unused]] const void* gamma, [[maybe_unused]] void* dst) {
#ifdef MIOPEN_BETA_API
  if (!shape.fits_int()) return {{}, too_large};
  const auto layout = tensor(shape.type, {shape.rows, shape.columns});
  const auto of_gamma = tensor(shape.type, {shape.columns}), of_scales = tensor(shape.type, {shape.rows});
  const auto scales = std::make_shared<buffer<float>>(shape.rows);  // It insists on writing them.
  const auto run = [=, handle = handle_on(stream)] {
    require(miopenT5LayerNormForward(handle.get(), MIOPEN_WEIGHT_BIAS_T5, layout.get(), src, of_gamma.get(), gamma,
                                     epsilon, layout.get(), dst, of_scales.get(), scales->data()),
            "miopenT5LayerNormForward");
  };
  return {{{"MIOpen", run}}};
#else
  return {{}, "this MIOpen was built without RMS norm"};
#endif
}

peer_list layer_norm_peers(stream_ref /*stream*/, const row_shape& /*shape*/, const norm_call& /*call*/) {
  return {{}, "the benchmark does not call MIOpen's layer norm"};
}

peer_list batch_norm_peers(stream_ref /*stream*/, const image_shape& /*shape*/, const norm_call& /*call*/) {
  return {{}, "the benchmark does not call MIOpen's batch norm"};
}

peer_list convolution_peers(stream_ref /*stream*/, const convolution_call& /*call*/) {
  return {{}, "the benchmark does not call MIOpen's convolution"};
}

peer_list attention_peers(stream_ref /*stream*/, const attention_call& /*call*/) {
  return {{}, "the benchmark does not call MIOpen's attention"};
}

peer_list attention_backward_peers(stream_ref stream, const attention_call& call,
                                   const attention_gradients& /*gradients*/) {
  return attention_peers(stream, call);
}

}  // namespace gantry::bench
