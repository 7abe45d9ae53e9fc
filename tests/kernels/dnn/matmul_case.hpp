// A MatMul with random operands, and its result in f64.
#pragma once

#include <gantry/dnn/matmul.hpp>

#include "tests/support/guarded_tensor.hpp"

namespace gantry::test {

class matmul_case {
 public:
  /// `offset` moves src, the weights and dst off their alignment.
  matmul_case(const dnn::matmul_attributes& attributes, const dnn::matmul_layouts& layouts, int offset = 0);

  /// Through the public call.
  void expect_right() const;

  /// By each method that differs from the others in more than its count of stages or splits, and whose name starts so.
  /// Unless `splits` is given, they take turns with those counts.
  void expect_right_by_every_config(std::string_view name_start = "", int splits = 0) const;

 private:
  using optional_tensor = std::optional<guarded_tensor>;

  /// For each batch, the lines of an input along k, as the numbers that they stand for.
  [[nodiscard]] std::vector<double> lines_of(bool is_src, const indices& batch) const;
  [[nodiscard]] expectation finished(double sum, double magnitude, const indices& at) const;
  [[nodiscard]] std::string name() const;

  dnn::matmul_attributes attributes_;
  dnn::matmul_layouts layouts_;
  int offset_;
  guarded_tensor src_, weights_;
  optional_tensor bias_, src_scales_, src_zps_, weight_scales_, weight_zps_;
  std::int64_t k_;
  std::vector<expectation> expected_;
};

}  // namespace gantry::test
