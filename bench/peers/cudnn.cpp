#include <cudnn.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <span>
#include <thread>

#include "bench/peers/peers.hpp"

namespace gantry::bench {
namespace {

cudnnDataType_t native(data_type type) {
  return type == data_type::f16 ? CUDNN_DATA_HALF : type == data_type::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

std::shared_ptr<cudnnContext> handle_on(stream_ref stream) {
  auto handle = create(cudnnCreate, cudnnDestroy);
  require(cudnnSetStream(handle.get(), stream.get()), "cudnnSetStream");
  return handle;
}

/// A descriptor of cuDNN's graph interface.
class descriptor {
 public:
  explicit descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t raw = nullptr;
    require(cudnnBackendCreateDescriptor(type, &raw), "cudnnBackendCreateDescriptor");
    raw_.reset(raw, cudnnBackendDestroyDescriptor);
  }

  [[nodiscard]] cudnnBackendDescriptor_t get() const { return raw_.get(); }

  template <class T>
  descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::initializer_list<T> values) {
    return set_each(name, type, values);
  }

  template <class Range>
  descriptor& set_each(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const Range& values) {
    require(cudnnBackendSetAttribute(get(), name, type, std::ssize(values), std::data(values)),
            "cudnnBackendSetAttribute");
    return *this;
  }

  descriptor& set(cudnnBackendAttributeName_t name, const descriptor& child) {
    children_.push_back(child);
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, {child.get()});
  }

  [[nodiscard]] bool try_finalize() const { return cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS; }

  [[nodiscard]] descriptor finalized() const {
    require(cudnnBackendFinalize(get()), "cudnnBackendFinalize");
    return *this;
  }

 private:
  std::vector<descriptor> children_;  // Declared first, so that they outlive their parent.
  std::shared_ptr<void> raw_;
};

/// One tensor of a norm. Its attribute is also its ID.
struct norm_operand {
  cudnnBackendAttributeName_t attribute;
  image_shape shape;
  const void* data;

  [[nodiscard]] descriptor tensor() const {
    const auto [type, count, channels, height, width] = shape;
    const std::int64_t step = height * width > 1 ? channels : 1;
    return descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set<std::int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, {attribute})
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, {native(type)})
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, {count, channels, height, width})
        .set<std::int64_t>(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64,
                           {height * width * channels, 1, width * step, step})
        .set<std::int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, {16})
        .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN,
             {attribute == CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC})
        .finalized();
  }
};

/// The plans that build, of the first few that each heuristic proposes. Each may compile a kernel.
std::vector<descriptor> search_plans(cudnnHandle_t handle, const descriptor& graph) {
  std::vector<descriptor> plans;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, {mode});
    if (!heuristic.try_finalize()) continue;

    std::vector<descriptor> configs;
    std::array<cudnnBackendDescriptor_t, 4> slots{};
    for (auto& slot : slots) slot = configs.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
    std::int64_t count = 0;
    require(cudnnBackendGetAttribute(heuristic.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                     slots.size(), &count, slots.data()),
            "reading cuDNN's heuristic");
    for (const descriptor& config : std::span(configs).first(std::min<std::size_t>(count, slots.size()))) {
      descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, {handle})
          .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
      if (plan.try_finalize()) plans.push_back(plan);
    }
  }
  return plans;
}

/// For some long rows cuDNN's search takes minutes, and it cannot be interrupted: it is left to run on.
std::optional<std::vector<descriptor>> search_plans_in_time(const std::shared_ptr<cudnnContext>& handle,
                                                            const descriptor& graph) {
  std::packaged_task search([=, device = current_device()] {
    check(hipSetDevice(device), "selecting the device");
    return search_plans(handle.get(), graph);
  });
  auto plans = search.get_future();
  std::thread(std::move(search)).detach();
  if (plans.wait_for(std::chrono::seconds(30)) == std::future_status::ready) return plans.get();

  // cuDNN's own destructors must not run under that thread.
  on_exit(
      [](int status, void*) {
        std::fflush(nullptr);
        std::_Exit(status);
      },
      nullptr);
  return std::nullopt;
}

peer_list norm_peers(stream_ref stream, cudnnBackendNormMode_t mode, const image_shape& shape, const norm_call& call) {
  const auto handle = handle_on(stream);
  const bool trains = mode == CUDNN_BATCH_NORM;
  const image_shape per_channel{trains ? data_type::f32 : shape.type, 1, shape.channels, 1, 1};
  const auto by_value = std::make_shared<float>(call.epsilon);
  const auto* const means = static_cast<const float*>(call.statistics);
  const norm_operand operands[] = {
      {CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, shape, call.src},
      {CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, shape, call.dst},
      {CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, per_channel, call.gamma},
      {CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, per_channel, call.beta},
      {CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, {data_type::f32, 1, 1, 1, 1}, by_value.get()},
      {CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, per_channel, means},
      {CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, per_channel, trains ? means + shape.channels : nullptr}};

  descriptor norm(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR);
  norm.set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, {mode})
      .set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE,
           {trains ? CUDNN_NORM_FWD_TRAINING : CUDNN_NORM_FWD_INFERENCE});
  std::vector<std::int64_t> ids;
  std::vector<const void*> addresses;
  for (const norm_operand& operand : operands) {
    if (operand.data == nullptr) continue;
    norm.set(operand.attribute, operand.tensor());
    ids.push_back(operand.attribute);
    addresses.push_back(operand.data);
  }
  const descriptor graph = descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                               .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, {handle.get()})
                               .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, norm.finalized())
                               .finalized();

  const auto plans = search_plans_in_time(handle, graph);
  if (!plans) return {{}, "cuDNN was still building its plans after 30 s"};

  peer_list peers{{}, "cuDNN has no engine for this shape"};
  for (const descriptor& plan : *plans) {
    std::int64_t bytes = 0;
    require(cudnnBackendGetAttribute(plan.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, nullptr,
                                     &bytes),
            "reading cuDNN's workspace size");
    const auto workspace = std::make_shared<buffer<std::byte>>(bytes);
    const descriptor pointers = descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                                    .set_each(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids)
                                    .set_each(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
                                    .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, {workspace->data()})
                                    .finalized();
    peers.candidates.push_back({"cuDNN", [handle, plan, pointers, workspace, by_value] {
                                  require(cudnnBackendExecute(handle.get(), plan.get(), pointers.get()),
                                          "cudnnBackendExecute");
                                }});
  }
  return peers;
}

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

}  // namespace gantry::bench
