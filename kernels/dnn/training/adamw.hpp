// AdamW as its kernels see it. All tensors are cut into chunks, and a block takes one.
#pragma once

#include <gantry/dnn/adamw.hpp>

#include "kernels/core/strided_matrix.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

/// One parameter's tensors.
struct adamw_entry {
  enum role { parameter, gradient, first_moment, second_moment, copy, roles };

  void* data[roles];
  std::int64_t count;
  int first_chunk;
  std::uint8_t types[roles];  ///< Each is a working type, or undef.
  bool decays, is_aligned;
};

/// What is the same for all elements in a step.
struct adamw_factors {
  float of_gradients, of_decayed, step_size, of_deviation;
};

struct adamw_problem {
  static constexpr int threads = 256, chunk = 8 * threads;

  double learning_rate, beta_1, beta_2, weight_decay, max_norm;
  float epsilon, taken_1, kept_2, taken_2;
  int tensors, chunks;
  int norm_blocks;  ///< It is 0 if the norm is not needed.
  strided_matrix step, rate_factor, gradient_norm;

  // These three are the workspace.
  adamw_factors* factors;
  adamw_entry* entries;
  double* squares;
};

class adamw_kernels {
 public:
  explicit adamw_kernels(const adamw_problem& shape);

  void run(const context& on, const adamw_problem& problem, std::span<const adamw_entry> entries) const;
  [[nodiscard]] std::vector<launch_report> launches() const;

  /// The list reaches the workspace as the arguments of small launches, which a graph can capture. Arguments may take 4
  /// KiB.
  struct listing {
    static constexpr int most = 56;

    adamw_entry* to;
    int count;
    adamw_entry entries[most];
  };

 private:
  int listings_;
  planned_launch<listing> list_;
  planned_launch<adamw_problem> begin_;
  std::optional<planned_launch<adamw_problem>> sum_squares_, update_;
};

}  // namespace gantry::detail
