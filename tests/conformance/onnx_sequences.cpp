#include <gantry/dnn.hpp>

#include "tests/conformance/onnx_operators.hpp"

namespace gantry::test {
namespace {

/// At rank 3 the last axis holds all the heads.
tensor_view by_heads(const tensor_view& view, std::int64_t heads) {
  const dimensions& shape = view.layout.shape();
  if (shape.size() != 3 || heads < 1) return view;
  const std::int64_t width = shape[2] / heads;
  return {view.data,
          {view.layout.type(), {shape[0], heads, shape[1], width}, {shape[1] * shape[2], width, shape[2], 1}}};
}

/// ONNX has 64-bit lengths and positions.
std::optional<const_tensor_view> as_s32(onnx_case& node, std::size_t index) {
  if (node.has_input(index))
    node.inputs[index] = onnx_tensor{data_type::s32, node.input(index).shape, node.input(index).values};
  return optional_source(node, index);
}

tensor_view first_keys(const tensor_view& view, std::int64_t count) {
  const dimensions& shape = view.layout.shape();
  return {view.data,
          {view.layout.type(), {shape[0], shape[1], std::min(shape[2], count), shape[3]}, view.layout.strides()}};
}

void run_attention(onnx_case& node) {
  if (node.has_output(3)) throw not_offered("Attention that stores its scores");
  const std::int64_t heads = node.integer("q_num_heads", 0), key_heads = node.integer("kv_num_heads", 0);
  const bool is_causal = node.integer("is_causal", 0) != 0;
  const tensor_view query = by_heads(real(node, 0), heads);
  std::array cache{by_heads(real(node, 1), key_heads), by_heads(real(node, 2), key_heads)};
  if (is_causal && node.has_input(4) && query.layout.shape()[2] != cache[0].layout.shape()[2])
    throw not_offered("Attention whose diagonal starts in neither corner");

  if (node.has_input(3) && node.input(3).type == data_type::u8) {  // A truth value says whether a key is seen.
    onnx_tensor mask = node.input(3);
    mask.type = data_type::f32;
    for (double& value : mask.values) value = value != 0 ? 0 : -infinity;
    node.inputs[3] = mask;
  }
  for (std::size_t i = 0; i < cache.size(); ++i) {
    if (node.has_input(4 + i)) {
      dnn::concat({}, {2}, std::vector<const_tensor_view>{node.source(4 + i), cache.at(i)}, node.result(1 + i));
      cache.at(i) = node.result(1 + i);
    }
    if (node.has_input(3))
      cache.at(i) = first_keys(cache.at(i), *std::prev(node.input(3).shape.end()));  // It hides the rest.
  }

  dnn::attention_attributes attributes;
  if (node.attributes.contains("scale")) attributes.scale = node.number("scale", 1);
  attributes.soft_cap = node.number("softcap", 0);
  if (is_causal) attributes.causal = node.has_input(4) ? dnn::causal_mask::bottom_right : dnn::causal_mask::top_left;
  dnn::attention(
      {}, attributes,
      {query, cache[0], cache[1], by_heads(node.result(), heads), optional_source(node, 3), {}, as_s32(node, 6)});
}

void run_rotary_embedding(onnx_case& node) {
  node.integer("rotary_embedding_dim", 0);  // The tables have it.
  const std::int64_t heads = node.integer("num_heads", 0);
  dnn::rotary_embedding(
      {}, {node.integer("interleaved", 0) != 0},
      {by_heads(real(node, 0), heads), by_heads(node.result(), heads), real(node, 1), real(node, 2), as_s32(node, 3)});
}

}  // namespace

const operator_table& sequence_operators() {
  static const operator_table all{{"Attention", {run_attention, close, 2e-4}},
                                  {"RotaryEmbedding", {run_rotary_embedding, close}}};
  return all;
}

}  // namespace gantry::test
