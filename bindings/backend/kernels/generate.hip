#include "bindings/backend/kernels/generate.hpp"

#include <cmath>

#include "kernels/core/access.hpp"
#include "kernels/core/checks.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail::backend {

constexpr int generating_threads = 256;

using four_words = std::array<std::uint32_t, 4>;

/// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011.
__device__ __forceinline__ four_words philox(std::uint64_t low, std::uint64_t high, std::uint64_t key) {
  const auto word = [](std::uint64_t pair, int half) { return static_cast<std::uint32_t>(pair >> 32 * half); };
  four_words x{word(low, 0), word(low, 1), word(high, 0), word(high, 1)};
#pragma unroll
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD251'1F53} * x[0], second = std::uint64_t{0xCD9E'8D57} * x[2];
    x = {word(second, 1) ^ x[1] ^ (word(key, 0) + round * 0x9E37'79B9), word(second, 0),
         word(first, 1) ^ x[3] ^ (word(key, 1) + round * 0xBB67'AE85), word(first, 0)};
  }
  return x;
}

/// Returns a number from 0 up to, but not including, 1.
__device__ __forceinline__ float unit_interval(std::uint32_t word) { return static_cast<float>(word >> 8) * 0x1p-24f; }

/// Box and Muller: each pair of words is a radius and an angle.
__device__ __forceinline__ float standard_normal(const four_words& words, int i) {
  const float radius = sqrtf(-2 * logf(1 - unit_interval(words[i & 2]))),
              angle = 6.28318531f * unit_interval(words[i | 1]);
  return radius * (i % 2 == 0 ? cosf(angle) : sinf(angle));
}

__global__ void __launch_bounds__(generating_threads) generate(const GANTRY_GRID_CONSTANT generator_problem given) {
  const generator_problem& problem = in_place(&given);
  using enum generator_problem::pattern;
  const std::int64_t group = index_along_yz() * generating_threads + threadIdx.x;
  if (4 * group >= problem.count) return;
  wait_and_allow_next_launch();

  const random_pattern& random = problem.random;
  four_words drawn{};
  if (problem.makes >= words)
    drawn =
        philox(random.offset + group, random.subsequence + (problem.step != nullptr ? *problem.step : 0), random.seed);

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const std::int64_t element = 4 * group + i;
    if (element >= problem.count) return;
    std::int64_t whole = drawn[i];
    if (problem.makes <= band) whole = element / problem.repeats % problem.period;
    if (problem.makes == bernoulli) whole = drawn[i] < random.probability * 0x1p32 ? 1 : 0;
    auto value = static_cast<float>(whole);
    if (problem.makes == band) {
      const std::int64_t diagonal = whole - element / problem.period;
      const bool is_hidden = diagonal < problem.diagonals.lowest || diagonal > problem.diagonals.highest;
      value = is_hidden ? -std::numeric_limits<float>::infinity() : 0;
    }
    if (problem.makes >= uniform)
      value = random.shift +
              random.scale * (problem.makes == uniform ? unit_interval(drawn[i]) : standard_normal(drawn, i));

    const std::int64_t offset = problem.places.offset(element);
    if (problem.type == data_type::s32) {
      static_cast<std::uint32_t*>(problem.dst)[offset] = static_cast<std::uint32_t>(whole);
    } else if (problem.type == data_type::u8) {
      static_cast<std::uint8_t*>(problem.dst)[offset] = static_cast<std::uint8_t>(whole);
    } else {
      scalar_access{problem.type}.store_element(problem.dst, offset, value);
    }
  }
}

namespace {
constexpr checks require{"generate"};
}

generator_plan::generator_plan(const index_pattern& pattern, const tensor_layout& dst,
                               const optional_layout& /*no_step*/) {
  const int axis = require.axis("axis", pattern.axis, dst.rank());
  problem_.period = dst.shape()[axis];
  problem_.repeats = 1;
  for (int inner = axis + 1; inner < dst.rank(); ++inner) problem_.repeats *= dst.shape()[inner];
  plan(generator_problem::pattern::index, dst, data_type::s32);
}

generator_plan::generator_plan(const band_pattern& pattern, const tensor_layout& dst,
                               const optional_layout& /*no_step*/) {
  problem_ = {.repeats = 1, .period = dst.shape()[1], .diagonals = pattern};
  plan(generator_problem::pattern::band, dst, data_type::undef);
}

generator_plan::generator_plan(const random_pattern& pattern, const tensor_layout& dst, const optional_layout& step) {
  if (step && (step->type() != data_type::s32 || step->element_count() != 1))
    require.refuse("the step must be one s32");
  if (std::isnan(pattern.probability) || pattern.probability < 0 || pattern.probability > 1)
    require.refuse("the probability ", pattern.probability, " is outside 0 to 1");
  if (!std::isfinite(pattern.scale) || !std::isfinite(pattern.shift) || pattern.scale < 0)
    require.refuse("a spread of ", pattern.scale, " from ", pattern.shift, " is negative or not finite");
  problem_.random = pattern;

  using enum generator_problem::pattern;
  if (pattern.distribution == GANTRY_RNG_DISTRIBUTION_BERNOULLI) {
    plan(bernoulli, dst, data_type::u8);
  } else if (pattern.distribution == GANTRY_RNG_DISTRIBUTION_NORMAL) {
    plan(normal, dst, data_type::undef);
  } else if (dst.type() != data_type::s32) {
    plan(uniform, dst, data_type::s32);
  } else {
    if (pattern.scale != 1 || pattern.shift != 0) require.refuse("s32 takes whole words, and no bounds");
    plan(words, dst, data_type::s32);
  }
}

void generator_plan::plan(generator_problem::pattern makes, const tensor_layout& dst, data_type integer_type) {
  const std::array types{data_type::f32, data_type::f16, data_type::bf16, integer_type};
  require.type("dst's type", dst.type(), std::span(types).first(integer_type == data_type::undef ? 3 : 4));
  require.output("dst", dst, dst.shape());
  problem_.makes = makes;
  problem_.type = dst.type();
  problem_.count = dst.element_count();
  if (problem_.count == 0) return;
  for (int axis = dst.rank() - 1; axis >= 0; --axis) problem_.places.add_outer(dst.shape()[axis], dst.strides()[axis]);
  launch_.emplace(
      clusters_along_yz(divide_up(problem_.count, 4 * generating_threads), 1).with(block(generating_threads)),
      generate);
}

void generator_plan::run(const context& on, void* dst, const void* step) const {
  generator_problem bound = problem_;
  bound.dst = dst;
  bound.step = static_cast<const std::uint32_t*>(step);
  launch(on, bound);
}

}  // namespace gantry::detail::backend
