#include "bindings/backend/kernels/operations.hpp"
#include "kernels/core/index_map.hpp"

#include <cmath>

#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/random.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

constexpr int generating_threads = 256;

struct generate_problem : backend::generate_attributes {
  void* dst;
  data_type type;
  std::int64_t count;
  index_map places;
  std::int64_t repeats, period;  ///< An index along `axis` stays for `repeats` elements, and runs up to `period`.
  const std::uint32_t* step;
};

/// Box and Muller: each pair of words is a radius and an angle.
__device__ __forceinline__ float standard_normal(const four_words& words, int i) {
  const float radius = sqrtf(-2 * logf(1 - unit_interval(words[i & 2]))),
              angle = 6.28318531f * unit_interval(words[i | 1]);
  return radius * (i % 2 == 0 ? cosf(angle) : sinf(angle));
}

__global__ void __launch_bounds__(generating_threads) generate(const GANTRY_GRID_CONSTANT generate_problem given) {
  const generate_problem& problem = in_place(&given);
  using enum generate_problem::pattern;
  const std::int64_t group = index_along_yz() * generating_threads + threadIdx.x;
  if (4 * group >= problem.count) return;
  wait_and_allow_next_launch();

  four_words drawn{};
  if (problem.makes >= bernoulli)
    drawn = philox(problem.offset + group, problem.subsequence + (problem.step != nullptr ? *problem.step : 0),
                   problem.seed);

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const std::int64_t element = 4 * group + i;
    if (element >= problem.count) return;
    std::int64_t whole = drawn[i];
    if (problem.makes <= band) whole = element / problem.repeats % problem.period;
    if (problem.makes == bernoulli) whole = drawn[i] < problem.probability * 0x1p32 ? 1 : 0;
    auto value = static_cast<float>(whole);
    if (problem.makes == band) {
      const std::int64_t diagonal = whole - element / problem.period;
      const bool is_hidden = diagonal < problem.lowest || diagonal > problem.highest;
      value = is_hidden ? -std::numeric_limits<float>::infinity() : 0;
    }
    if (problem.makes >= uniform)
      value = problem.shift +
              problem.scale * (problem.makes == uniform ? unit_interval(drawn[i]) : standard_normal(drawn, i));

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

template <>
auto builder<backend::generate_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  using enum generate_problem::pattern;
  const tensor_layout& dst = of.dst;
  if (of.step && (of.step->type() != data_type::s32 || of.step->element_count() != 1))
    plan.refuse("the step must be one s32");
  if (std::isnan(given.probability) || given.probability < 0 || given.probability > 1)
    plan.refuse("the probability ", given.probability, " is outside 0 to 1");
  if (!std::isfinite(given.scale) || !std::isfinite(given.shift) || given.scale < 0)
    plan.refuse("a spread of ", given.scale, " from ", given.shift, " is negative or not finite");
  if (given.makes == uniform && dst.type() == data_type::s32 && (given.scale != 1 || given.shift != 0))
    plan.refuse("s32 takes whole words, and no bounds");
  const std::array types{data_type::f32, data_type::f16, data_type::bf16,
                         given.makes == bernoulli ? data_type::u8 : data_type::s32};
  plan.type("dst's type", dst.type(), std::span(types).first(given.makes == band || given.makes == normal ? 3 : 4));
  plan.output("dst", dst, dst.shape());
  const int indexed = given.makes <= band ? plan.axis("axis", given.axis, dst.rank()) : -1;
  if (dst.element_count() == 0) return no_launches();

  generate_problem problem{given, nullptr, dst.type(), dst.element_count(), {}, 1};
  for (int axis = dst.rank() - 1; axis >= 0; --axis) {
    problem.places.add_outer(dst.shape()[axis], dst.strides()[axis]);
    if (axis > indexed) problem.repeats *= dst.shape()[axis];
    if (axis == indexed) problem.period = dst.shape()[axis];
  }
  const std::int64_t blocks = divide_up(problem.count, 4 * generating_threads);
  return {planned_launch(blocks_along_yz(blocks, block(generating_threads)), generate),
          [problem](const auto& launch, const context& on, const addresses& at) {
            generate_problem bound = problem;
            bound.dst = at.dst;
            bound.step = static_cast<const std::uint32_t*>(at.step);
            launch(on, bound);
          }};
}

}  // namespace gantry::detail
