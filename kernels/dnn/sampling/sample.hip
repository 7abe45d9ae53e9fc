// Sampling without a sort. A team takes a row, and passes over it a few times while L2 holds it.
//
// Top-k searches for the k-th largest logit. Top-p draws from all that is left, and then weighs the classes that are
// likelier than the one drawn. If those already sum to p, it draws again among them alone, as FlashInfer does. Each
// such round halves the mass on average.
#include <gantry/dnn/sampling.hpp>

#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/random.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/strided_matrix.hpp"
#include "kernels/dnn/rows/row_plan.hpp"
#include "kernels/dnn/sampling/ranking.hpp"

namespace gantry::detail {

struct sampling_problem {
  std::int64_t rows;
  int classes;
  dnn::sample_attributes given;
  strided_matrix logits, chosen, step, temperatures, top_ks, top_ps;
};

constexpr int most_sampling_threads = 512;

class logit_row {
 public:
  __device__ logit_row(const sampling_problem& problem, std::int64_t row) : problem_(problem), row_(row) {}

  [[nodiscard]] __device__ __forceinline__ ranked_index largest() const {
    ranked_index own{};
    for_each_run([&](const run_values& values, int first) {
      float top = values[0];
#pragma unroll
      for (const float value : values) top = max_or_nan(top, value);
      own = ranked_index::larger(own, ranked_index::of(top, first));
    });
    // The run that has won is read again, to find the place within it.
    own = reduce_across_team(own, ranked_index(),
                             [](ranked_index a, ranked_index b) { return ranked_index::larger(a, b); });
    const int first = own.index();
    const run_values values = padded_values(problem_.logits.run(row_, first, problem_.classes).load(), first);
    own = {};
#pragma unroll
    for (int e = 0; e < run_size; ++e) own = ranked_index::larger(own, ranked_index::of(values[e], first + e));
    return own;
  }

  /// Returns a value that exactly the k largest logits reach, and those that tie with them. Each pass counts the
  /// logits above several pivots, and keeps one of the intervals between those.
  [[nodiscard]] __device__ __forceinline__ float floor_of_largest(int k, float top) const {
    constexpr int pivots = 7;
    using counts = std::array<int, pivots>;
    const int unused_bits = problem_.logits.type == data_type::bf16  ? 16
                            : problem_.logits.type == data_type::f16 ? 13
                                                                     : 0;
    std::uint32_t low = rank_of(absent) >> unused_bits, high = rank_of(top) >> unused_bits;
    const auto value_at = [&](std::uint32_t rank) { return fmaxf(value_of_rank(rank << unused_bits), absent); };
    while (low < high) {
      const auto pivot = [&](int i) {
        return low + static_cast<std::uint32_t>((std::uint64_t{high - low} * (i + 1) + pivots) / (pivots + 1));
      };
      const auto values = run_of<float, pivots>([&](int i) { return value_at(pivot(i)); });
      counts reached{};
      for_each_run([&](const run_values& run, int /*first*/) {
#pragma unroll
        for (int i = 0; i < pivots * run_size; ++i)
          reached[i % pivots] += run[i / pivots] >= values[i % pivots] ? 1 : 0;
      });
      reached = reduce_across_team(reached, counts{}, [](const counts& a, const counts& b) {
        return run_of<int, pivots>([&](int i) { return a[i] + b[i]; });
      });
      std::uint32_t next_low = low, next_high = high;
#pragma unroll
      for (int i = 0; i < pivots; ++i) {
        if (reached[i] == k) return values[i];
        reached[i] > k ? next_low = pivot(i) : next_high = min(next_high, pivot(i) - 1);
      }
      low = next_low, high = next_high;
    }
    return value_at(low);
  }

  struct draw {
    float mass;  ///< That of all the classes that took part.
    ranked_index drawn;
  };

  /// Draws among the logits that reach `floor`, unless their mass is below `enough`. Each thread sums its weights and
  /// enters a race with them, which it wins with just that probability. The winner then draws among its own.
  template <class WeightOf>
  [[nodiscard]] __device__ __forceinline__ draw draw_from(float floor, float enough, const four_words& random,
                                                          WeightOf weight_of) const {
    const auto weight = [&](float x) { return x >= floor ? weight_of(x) : 0; };
    float mass = 0;
    for_each_run([&](const run_values& values, int /*first*/) {
      float of_run = 0;
#pragma unroll
      for (const float value : values) of_run += weight(value);
      mass += of_run;
    });
    const float wait = -log1pf(-fmaxf(unit_interval(random[0]), 0x1p-25f));
    const draw race = reduce_across_team(
        draw{mass, mass > 0 ? ranked_index::of(mass / wait, member()) : ranked_index()}, draw{},
        [](const draw& a, const draw& b) { return draw{a.mass + b.mass, ranked_index::larger(a.drawn, b.drawn)}; });
    if (race.mass < enough || race.mass == 0) return {race.mass};

    ranked_index drawn{};
    float left = mass * unit_interval(random[1]);
    if (member() == race.drawn.index()) {
      for_each_run([&](const run_values& values, int first) {
#pragma unroll
        for (int e = 0; e < run_size; ++e) {
          if (left >= 0 && weight(values[e]) > 0) drawn = ranked_index::of(values[e], first + e);
          left -= weight(values[e]);
        }
      });
    }
    return {race.mass, reduce_across_team(drawn, ranked_index(),
                                          [](ranked_index a, ranked_index b) { return ranked_index::larger(a, b); })};
  }

  __device__ static int member() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

 private:
  static constexpr float absent = -std::numeric_limits<float>::infinity();

  [[nodiscard]] __device__ __forceinline__ run_values padded_values(const loaded_run& loaded, int first) const {
    return padded(values_of(problem_.logits.type, loaded), present_from(first, problem_.classes), absent);
  }

  /// Calls `visit(values, first_class)` for each of this thread's runs.
  template <class Visit>
  __device__ __forceinline__ void for_each_run(Visit visit) const {
    constexpr int at_once = 4;
    const int step = static_cast<int>(gridDim.x * blockDim.x) * run_size;
#pragma unroll 1
    for (int first = member() * run_size; first < problem_.classes; first += at_once * step) {
      auto loaded = run_of<loaded_run, at_once>(
          [&](int i) { return problem_.logits.run(row_, first + i * step, problem_.classes).load(); });
      // One copy of this loop's code serves all the runs, which move up through the registers.
#pragma unroll 1
      for (int own = first; own < min(first + at_once * step, problem_.classes); own += step) {
        visit(padded_values(loaded[0], own), own);
#pragma unroll
        for (int i = 1; i < at_once; ++i) loaded[i - 1] = loaded[i];
      }
    }
  }

  const sampling_problem& problem_;
  std::int64_t row_;
};

__global__ void __launch_bounds__(most_sampling_threads)
    sample_rows(const GANTRY_GRID_CONSTANT sampling_problem given) {
  const sampling_problem& problem = in_place(&given);
  const std::int64_t row = team_index();
  if (row >= problem.rows) return;
  const logit_row logits(problem, row);
  wait_and_allow_next_launch();
  const float temperature = problem.temperatures.exists() ? problem.temperatures.load(row) : problem.given.temperature;
  ranked_index chosen = logits.largest();
  const float top = chosen.value();

  if (temperature > 0 && std::isfinite(top)) {
    const std::int64_t top_k = problem.top_ks.exists() ? problem.top_ks.at(row) : problem.given.top_k;
    const float top_p = problem.top_ps.exists() ? problem.top_ps.load(row) : problem.given.top_p;
    const std::uint64_t step = problem.step.exists() ? static_cast<std::uint32_t>(problem.step.at(0)) : 0;
    const auto weight_of = [top, by = fminf(log2_e / temperature, std::numeric_limits<float>::max())](float x) {
      return fast_exp2((x - top) * by);
    };
    constexpr float lowest = std::numeric_limits<float>::lowest();
    float floor = top_k > 0 && top_k < problem.classes
                      ? fmaxf(logits.floor_of_largest(static_cast<int>(top_k), top), lowest)
                      : lowest,
          enough = 0;
#pragma unroll 1
    for (std::uint64_t round = 0;; ++round) {
      const four_words random = philox(round << 32 | logit_row::member(), step << 32 | row, problem.given.seed);
      const auto [mass, drawn] = logits.draw_from(floor, enough, random, weight_of);
      if (drawn.bits == 0) break;
      chosen = drawn;
      if (top_p >= 1 || drawn.value() == top) break;
      if (round == 0) enough = top_p * mass;
      floor = nextafterf(drawn.value(), top);
    }
  }
  if (logit_row::member() == 0) problem.chosen.at(row) = chosen.index();
}

namespace {

template <class Addresses>
implementation<Addresses> plan_sampling(planner& plan, const dnn::sample_attributes& given,
                                        const dnn::sample_op::layouts& of) {
  const auto [rows, classes] = plan.logits("src", of.src);
  if (!std::isfinite(given.temperature) || given.temperature < 0)
    plan.refuse("temperature = ", given.temperature, " must be finite and not negative");
  plan.size("top_k", given.top_k);
  plan.fraction("top_p", given.top_p);
  for (const auto& [field, layout] : {std::pair{"temperatures", of.temperatures}, {"top_ps", of.top_ps}}) {
    if (!layout) continue;
    plan.working_type(field, *layout);
    plan.shape(field, *layout, {rows});
  }
  const sampling_problem problem{rows,
                                 static_cast<int>(classes),
                                 given,
                                 of.src,
                                 plan.indices("dst", of.dst, {rows}),
                                 plan.counter("step", of.step),
                                 of.temperatures,
                                 plan.indices("top_ks", of.top_ks, {rows}),
                                 of.top_ps};
  plan.output("dst", of.dst, {rows});
  if (rows == 0) return no_launches();

  // A thread has four runs or more, and a row has as many blocks as fill the device.
  const device_capabilities& device = capabilities();
  const std::int64_t threads = divide_up(classes, 4 * run_size);
  int blocks = 1;
  while (blocks < most_splits(device) && blocks * most_sampling_threads < threads &&
         rows * blocks <= device.multiprocessors)
    blocks *= 2;
  const team_shape team{static_cast<int>(std::min<std::int64_t>(round_up(divide_up(threads, blocks), device.warp_size),
                                                                most_sampling_threads)),
                        blocks};
  return {plan_teams(rows, team, sample_rows), [problem](const auto& launch, const context& on, const Addresses& at) {
            sampling_problem bound = problem;
            bound.logits.data = at.src;
            bound.chosen.data = at.dst;
            if constexpr (std::is_same_v<Addresses, dnn::sample_op::addresses>) {
              bound.step.data = at.step;
              bound.temperatures.data = at.temperatures;
              bound.top_ks.data = at.top_ks;
              bound.top_ps.data = at.top_ps;
            }
            launch(on, bound);
          }};
}

}  // namespace

template <>
auto builder<dnn::sample_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  return plan_sampling<addresses>(plan, given, of);
}

template <>
auto builder<dnn::argmax_op>::build(planner& plan, const attributes& /*given*/, const layouts& of) -> implementation {
  return plan_sampling<addresses>(plan, {.temperature = 0}, {of.src, of.dst});
}

}  // namespace gantry::detail
