#include "bench/peers/cudnn_graph.hpp"

#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <span>
#include <thread>

namespace gantry::bench {
namespace {

bool uses_tensor_cores(const descriptor& config) {
  const descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t slot = engine.get();
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  std::int64_t count = 0;
  require(cudnnBackendGetAttribute(config.get(), CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count,
                                   &slot),
          "reading cuDNN's engine");
  require(cudnnBackendGetAttribute(slot, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes.size(),
                                   &count, notes.data()),
          "reading cuDNN's notes");
  return std::count(notes.begin(), notes.begin() + count, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
}

/// Each may compile a kernel. The fallbacks, of which some run for seconds, only fill up a short list.
std::vector<descriptor> search_plans(cudnnHandle_t handle, const descriptor& graph, int most, bool keeps_f32) {
  std::vector<descriptor> plans;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, {mode});
    if (!heuristic.try_finalize() || (mode == CUDNN_HEUR_MODE_FALLBACK && std::ssize(plans) >= most)) continue;

    std::vector<descriptor> configs;
    std::vector<cudnnBackendDescriptor_t> slots(keeps_f32 ? 8 * most : most);
    for (auto& slot : slots) slot = configs.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
    std::int64_t count = 0;
    require(cudnnBackendGetAttribute(heuristic.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                     slots.size(), &count, slots.data()),
            "reading cuDNN's heuristic");
    for (const descriptor& config : std::span(configs).first(std::min<std::size_t>(count, slots.size()))) {
      if (keeps_f32 && uses_tensor_cores(config)) continue;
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
                                                            const descriptor& graph, int most, bool keeps_f32) {
  std::packaged_task search([=, device = current_device()] {
    check(hipSetDevice(device), "selecting the device");
    return search_plans(handle.get(), graph, most, keeps_f32);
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

}  // namespace

cudnnDataType_t native(data_type type) {
  return type == data_type::f16 ? CUDNN_DATA_HALF : type == data_type::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

std::shared_ptr<cudnnContext> handle_on(stream_ref stream) {
  auto handle = create(cudnnCreate, cudnnDestroy);
  require(cudnnSetStream(handle.get(), stream.get()), "cudnnSetStream");
  return handle;
}

descriptor cudnn_graph::tensor(cudnnDataType_t type, const dimensions& shape, const dimensions& strides,
                               const void* data, bool is_by_value) {
  const std::int64_t id = next_id_++;
  if (data != nullptr) {
    ids_.push_back(id);
    addresses_.push_back(data);
  }
  const tensor_layout layout(data_type::f32, shape, strides);
  return descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, {id})
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, {type})
      .set_each(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, std::span(shape))
      .set_each(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, std::span(layout.strides()))
      .set<std::int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, {16})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, {data == nullptr})
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, {is_by_value})
      .finalized();
}

descriptor cudnn_graph::images(const image_shape& shape, const void* data) {
  const auto [type, count, channels, height, width] = shape;
  const std::int64_t step = height * width > 1 ? channels : 1;
  return tensor(native(type), {count, channels, height, width}, {height * width * channels, 1, width * step, step},
                data);
}

descriptor cudnn_graph::scalar(float value, cudnnDataType_t type) {
  if (type == CUDNN_DATA_INT32) value = std::bit_cast<float>(static_cast<std::int32_t>(value));
  return tensor(type, {1, 1, 1, 1}, {}, scalars_.emplace_back(std::make_shared<float>(value)).get(), true);
}

peer_list cudnn_graph::peers(int count, bool keeps_f32) const {
  const descriptor graph = descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                               .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, {handle_.get()})
                               .set_children(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
                               .finalized();
  const auto plans = search_plans_in_time(handle_, graph, count, keeps_f32);
  if (!plans) return {{}, "cuDNN was still building its plans after 30 s"};

  peer_list peers{{}, "cuDNN has no engine for this shape"};
  for (const descriptor& plan : *plans) {
    std::int64_t bytes = 0;
    require(cudnnBackendGetAttribute(plan.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, nullptr,
                                     &bytes),
            "reading cuDNN's workspace size");
    if (bytes > capabilities().memory_bytes / 32) continue;
    const auto workspace = std::make_shared<buffer<std::byte>>(bytes);
    const descriptor pointers = descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                                    .set_each(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids_)
                                    .set_each(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses_)
                                    .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, {workspace->data()})
                                    .finalized();
    peers.candidates.push_back({"cuDNN", [handle = handle_, plan, pointers, workspace, scalars = scalars_] {
                                  require(cudnnBackendExecute(handle.get(), plan.get(), pointers.get()),
                                          "cudnnBackendExecute");
                                }});
  }
  return peers;
}

}  // namespace gantry::bench
