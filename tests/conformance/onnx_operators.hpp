// ONNX's operators, as calls of Gantry's.
#pragma once

#include "tests/conformance/onnx_case.hpp"

namespace gantry::test {

/// Throws not_offered.
testing::AssertionResult run_onnx_case(onnx_case& node);

// For the files that implement them.

using runner = std::function<void(onnx_case&)>;

/// An input of an operation that works in f32.
inline tensor_view real(onnx_case& node, std::size_t index) {
  const tensor_view view = node.source(index);
  if (std::ranges::count(float_types, view.layout.type()) == 0)
    throw not_offered(node.op_type + " of " + std::string(name_of(view.layout.type())));
  return view;
}

template <class Value>
Value choice(onnx_case& node, const std::string& name, std::vector<std::pair<std::string, Value>> first_is_default) {
  const std::string given = node.text(name, first_is_default[0].first);
  for (const auto& [word, value] : first_is_default) {
    if (word == given) return value;
  }
  throw not_offered(node.op_type + " with " + name + " = " + given);
}

inline tensor_view reshaped(const tensor_view& view, const dimensions& shape) {
  return {view.data, {view.layout.type(), shape}};
}

inline std::optional<const_tensor_view> optional_source(onnx_case& node, std::size_t index) {
  return node.has_input(index) ? std::optional<const_tensor_view>(node.source(index)) : std::nullopt;
}

struct onnx_operator {
  runner run;
  double tolerance = 0;
  double tolerance_in_f16 = tolerance;  ///< For an operator whose expected values were rounded to f16 at every step.
};

inline constexpr double close = 1e-6, of_rows = 1e-5;

using operator_table = std::map<std::string, onnx_operator>;

const operator_table& image_operators();
const operator_table& sequence_operators();

}  // namespace gantry::test
