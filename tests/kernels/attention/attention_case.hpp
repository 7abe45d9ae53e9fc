// Attention with random operands, held to its formula in f64.
#pragma once

#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {

struct attention_case {
  data_type of = data_type::bf16;
  std::int64_t batches = 1, key_heads = 1, group = 1, queries = 1, keys = 1, width = 8, value_width = width;
  dnn::attention_attributes given{};
  std::vector<double> query_lengths{}, key_lengths{};
  std::optional<guarded_tensor> mask{};
  std::function<tensor_layout(data_type, const dimensions&)> arrange = [](data_type t, const dimensions& shape) {
    return tensor_layout(t, shape);
  };
  int offset = 0;

  void expect_right() const;
  void expect_right_gradients() const;
};

}  // namespace gantry::test
