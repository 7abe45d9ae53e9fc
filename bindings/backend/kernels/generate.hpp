// Fills a tensor with what follows from each element's place in row-major order.
#pragma once

#include <gantry/backend/types.h>

#include "bindings/backend/kernels/one_launch.hpp"
#include "kernels/core/index_map.hpp"

namespace gantry::detail::backend {

/// Each element's index along an axis.
struct index_pattern {
  std::int64_t axis;
};

/// For a matrix: 0 where the column less the row lies from `lowest` to `highest`, and else -inf.
struct band_pattern {
  std::int64_t lowest, highest;
};

/// Element i takes word i % 4 of Philox4x32-10, whose key is the seed. The counter's low half is offset + i / 4, and
/// its high half is the subsequence plus the step.
struct random_pattern {
  gantryRngDistribution_t distribution;
  std::uint64_t seed, offset, subsequence;
  double probability = 0;
  float scale = 1, shift = 0;  ///< These are applied to the standard distribution.
};

struct generator_problem {
  enum class pattern { index, band, words, bernoulli, uniform, normal };

  pattern makes;
  void* dst;
  data_type type;
  std::int64_t count;
  index_map places;
  std::int64_t repeats, period;  ///< Only the index and band patterns use these.
  band_pattern diagonals;
  random_pattern random;
  const std::uint32_t* step;
};

class generator_plan : public one_launch<generator_problem> {
 public:
  using optional_layout = std::optional<tensor_layout>;

  generator_plan(const index_pattern& pattern, const tensor_layout& dst, const optional_layout& no_step);
  generator_plan(const band_pattern& pattern, const tensor_layout& dst, const optional_layout& no_step);
  generator_plan(const random_pattern& pattern, const tensor_layout& dst, const optional_layout& step);

  void run(const context& on, void* dst, const void* step) const;

 private:
  void plan(generator_problem::pattern makes, const tensor_layout& dst, data_type integer_type);
};

}  // namespace gantry::detail::backend
