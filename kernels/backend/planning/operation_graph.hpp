// A graph of operations, checked and sorted.
#pragma once

#include <gantry/core/tensor.hpp>
#include <gantry/dnn/activation.hpp>

#include "kernels/backend/operations/operation_kind.hpp"

namespace gantry::detail::backend {

/// Where an operand starts.
struct place {
  /// For the temporaries of one operation.
  static constexpr int own_memory = -1;

  int tensor;  ///< The graph's tensor whose memory it is in.
  std::int64_t first_byte = 0;
};

struct operand {
  place at;
  tensor_layout layout;

  [[nodiscard]] const dimensions& shape() const { return layout.shape(); }

  /// The same memory, seen otherwise.
  [[nodiscard]] operand viewed(const dimensions& shape, const dimensions& strides = {}) const {
    return {at, {layout.type(), shape, strides}};
  }
};

/// What a tensor descriptor says.
struct tensor_facts {
  std::int64_t id = 0;
  std::string name;
  data_type type = data_type::undef;
  std::optional<tensor_layout> layout;
  bool has_own_strides = false, is_virtual = false;

  /// "tensor 3 (weights)"
  [[nodiscard]] std::string label() const;
};

struct graph_tensor : tensor_facts {
  static constexpr int none = -1;

  int producer = none;  ///< An index into the graph's nodes.
  int readers = 0;
  bool is_updated = false;  ///< In place, by any number of operations.
  bool has_views = false;   ///< Virtual tensors that are its own memory, seen otherwise.
  std::optional<operand> placed;

  [[nodiscard]] bool is_written() const { return producer != none || is_updated; }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a tensor is placed before anything reads it
  [[nodiscard]] const operand& inferred() const { return placed.value(); }
};

struct port {
  attribute_name name;
  port_role role;
  int tensor;
};

struct node {
  int index;  ///< In the caller's list.
  const descriptor* given;
  const operation_kind* kind;
  std::vector<port> ports;

  // Where it is several operations, fused.
  std::vector<int> parts;  ///< Indices into the graph's nodes.
  dnn::activation_function activation = dnn::activation_function::none;

  /// Or graph_tensor::none.
  [[nodiscard]] int tensor(attribute_name name) const;

  /// "operation 2 (matmul)"
  [[nodiscard]] std::string label() const;
};

struct operation_graph {
  /// The descriptors must outlive it.
  operation_graph(int ordinal, const descriptor_list& operations);

  /// Or null.
  [[nodiscard]] const graph_tensor* find(std::int64_t id) const;

  int device;
  std::vector<graph_tensor> tensors;  ///< By id.
  std::vector<node> nodes;            ///< As they were listed, except that each follows those whose results it reads.
};

/// With a bias and an activation in a MatMul or a convolution, and a residual in an RMS norm. It needs the shapes.
std::vector<node> fused_nodes(const operation_graph& graph);

}  // namespace gantry::detail::backend
