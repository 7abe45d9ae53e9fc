// ONNX's single-node test cases, with their tensors on the device.
#pragma once

#include <gantry/core/tensor.hpp>

#include <map>
#include <string>

#include "tests/support/guarded_tensor.hpp"

namespace gantry::test {

struct onnx_tensor {
  tensor_layout layout;
  std::vector<double> values;
};

struct onnx_case {
  std::string name;
  std::map<std::string, std::int64_t> integers;  ///< The node's attributes of those two kinds.
  std::map<std::string, std::string> strings;
  std::vector<guarded_tensor> inputs;
  onnx_tensor expected;

  [[nodiscard]] std::int64_t integer(const std::string& attribute, std::int64_t otherwise) const {
    return integers.contains(attribute) ? integers.at(attribute) : otherwise;
  }
};

/// Those of one operator whose folder starts with `prefix`, and whose types are all among Gantry's.
std::vector<onnx_case> onnx_cases(const std::string& prefix, const std::string& op_type);

}  // namespace gantry::test
