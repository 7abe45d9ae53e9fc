// ONNX's test cases: a folder with a model.onnx of one node, and its data sets.
#pragma once

#include <gantry/core/tensor.hpp>

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>

#include "tests/support/guarded_tensor.hpp"

namespace gantry::test {

/// The case asks for something that is not one of Gantry's operations.
struct not_offered : std::runtime_error {
  using runtime_error::runtime_error;
};

struct onnx_tensor {
  data_type type;  ///< undef where Gantry has none like it. A truth value is a u8.
  dimensions shape;
  std::vector<double> values;
};

struct onnx_attribute {
  std::vector<double> numbers;
  std::string text;
};

/// A node with one set of data. It notes what an operator reads, so that nothing else goes unnoticed.
class onnx_case {
 public:
  std::string op_type;
  std::int64_t opset = 0;
  std::map<std::string, onnx_attribute> attributes;
  std::vector<std::optional<onnx_tensor>> inputs, expected;

  double number(const std::string& name, double otherwise);
  std::int64_t integer(const std::string& name, std::int64_t otherwise);
  indices integers(const std::string& name);
  std::string text(const std::string& name, const std::string& otherwise);

  /// Throws not_offered.
  void require_no_other_attributes() const;

  [[nodiscard]] bool has_input(std::size_t index) const { return index < inputs.size() && inputs[index]; }
  [[nodiscard]] bool has_output(std::size_t index) const { return index < expected.size() && expected[index]; }
  [[nodiscard]] const onnx_tensor& input(std::size_t index) const;
  onnx_tensor& wanted(std::size_t index = 0);

  /// On the device. An output starts poisoned.
  tensor_view source(std::size_t index);
  tensor_view result(std::size_t index = 0);

  /// `tolerance` is relative to 1 plus each value's magnitude. With 0, results must be exact.
  [[nodiscard]] testing::AssertionResult matches(double tolerance);

 private:
  const onnx_attribute* find(const std::string& name);

  std::set<std::string> read_;
  std::map<std::size_t, guarded_tensor> sources_, results_;
};

/// One for each data set. Throws not_offered, or std::runtime_error where the folder cannot be read.
std::vector<onnx_case> load_onnx_cases(const std::filesystem::path& folder);

}  // namespace gantry::test
