// A graph of operations, checked and sorted.
#pragma once

#include <gantry/core/tensor.hpp>
#include <gantry/dnn/activation.hpp>

#include "bindings/backend/operations/operation_kind.hpp"

namespace gantry::detail::backend {

/// Where an operand starts.
struct place {
  /// This stands for the memory that holds one operation's temporaries.
  static constexpr int own_memory = -1;

  int tensor;  ///< The index of the graph's tensor whose memory it is in.
  std::int64_t first_byte = 0;
};

struct operand {
  place at;
  tensor_layout layout;

  [[nodiscard]] const dimensions& shape() const { return layout.shape(); }

  /// Views the same memory with another shape and strides.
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

  /// Returns a label such as "tensor 3 (weights)".
  [[nodiscard]] std::string label() const;
};

struct graph_tensor : tensor_facts {
  static constexpr int none = -1;

  int producer = none;  ///< An index into the graph's nodes.
  int readers = 0;
  bool is_updated = false;  ///< One or more operations update it in place.
  bool has_views = false;   ///< Some virtual tensors are views of its memory.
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
  int index;  ///< Its position in the caller's list.
  const descriptor* given;
  const operation_kind* kind;
  std::vector<port> ports;

  // A fused node lists the operations that it is made of.
  std::vector<int> parts;  ///< Indices into the graph's nodes.
  dnn::activation_function activation = dnn::activation_function::none;

  /// Returns graph_tensor::none if the node has no such port.
  [[nodiscard]] int tensor(attribute_name name) const;

  /// Returns a label such as "operation 2 (matmul)".
  [[nodiscard]] std::string label() const;
};

struct operation_graph {
  /// The descriptors must outlive it.
  operation_graph(int ordinal, const descriptor_list& operations);

  /// Returns null if no tensor has that id.
  [[nodiscard]] const graph_tensor* find(std::int64_t id) const;

  int device;
  std::vector<graph_tensor> tensors;  ///< They are sorted by id.
  std::vector<node> nodes;  ///< They keep the caller's order, except that each follows those whose results it reads.
};

/// Fuses a bias and an activation into a MatMul or a convolution, and a residual into an RMS norm. The graph's shapes
/// must have been inferred.
std::vector<node> fused_nodes(const operation_graph& graph);

}  // namespace gantry::detail::backend
