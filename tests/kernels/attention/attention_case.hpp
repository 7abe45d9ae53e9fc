// Attention with random operands, held to its formula in f64.
#pragma once

#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {

/// The heads of one position lie together, as a projection leaves them.
inline tensor_layout by_position(data_type of, const dimensions& shape) {
  return {of, shape, {shape[2] * shape[1] * shape[3], shape[3], shape[1] * shape[3], 1}};
}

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
  std::vector<double> query_offsets{}, key_offsets{};  ///< With these there is one batch, which holds all tokens.
  bool has_slopes = false, has_sinks = false;
  plan_options options{};

  void expect_right() const;
  void expect_right_gradients() const;

  /// The keys and values of packed sequences are spread over shuffled pages of the type `cache`. If the values are
  /// narrower than the keys, they are the keys' first columns.
  void expect_right_from_pages(std::int64_t page_size, data_type cache) const;

  /// For each query and key, whether dropout leaves their weight.
  [[nodiscard]] std::vector<double> kept() const;
};

}  // namespace gantry::test
