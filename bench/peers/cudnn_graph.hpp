// cuDNN's graph interface: from operations to the plans that its heuristics propose.
#pragma once

#include <cudnn.h>

#include <gantry/core/tensor.hpp>

#include "bench/peers/peers.hpp"

namespace gantry::bench {

cudnnDataType_t native(data_type type);
std::shared_ptr<cudnnContext> handle_on(stream_ref stream);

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

  descriptor& set(cudnnBackendAttributeName_t name, const descriptor& child) { return set_children(name, {child}); }

  descriptor& set_children(cudnnBackendAttributeName_t name, const std::vector<descriptor>& children) {
    std::vector<cudnnBackendDescriptor_t> raw;
    for (const descriptor& child : children) raw.push_back(children_.emplace_back(child).get());
    return set_each(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw);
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

class cudnn_graph {
 public:
  explicit cudnn_graph(stream_ref stream) : handle_(handle_on(stream)) {}

  /// Dense without `strides`, and virtual without `data`.
  descriptor tensor(cudnnDataType_t type, const dimensions& shape, const dimensions& strides = {},
                    const void* data = nullptr, bool is_by_value = false);
  descriptor images(const image_shape& shape, const void* data);
  descriptor scalar(float value, cudnnDataType_t type = CUDNN_DATA_FLOAT);  ///< The other type is CUDNN_DATA_INT32.

  void add(const descriptor& operation) { operations_.push_back(operation.finalized()); }

  /// The plans that build, of the first `count` from each heuristic. With `keeps_f32`, none that would use tf32.
  [[nodiscard]] peer_list peers(int count, bool keeps_f32 = false) const;

 private:
  std::shared_ptr<cudnnContext> handle_;
  std::vector<descriptor> operations_;
  std::int64_t next_id_ = 1;
  std::vector<std::int64_t> ids_;
  std::vector<const void*> addresses_;
  std::vector<std::shared_ptr<float>> scalars_;
};

}  // namespace gantry::bench
