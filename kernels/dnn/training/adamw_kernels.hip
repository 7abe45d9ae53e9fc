#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/training/adamw.hpp"

namespace gantry::detail {

__global__ void __launch_bounds__(64) list_parameters(const GANTRY_GRID_CONSTANT adamw_kernels::listing given) {
  const adamw_kernels::listing& part = in_place(&given);
  wait_and_allow_next_launch();
  if (static_cast<int>(threadIdx.x) < part.count) part.to[threadIdx.x] = part.entries[threadIdx.x];
}

/// A thread's runs of one chunk.
class parameter_runs {
 public:
  static constexpr int count = adamw_problem::chunk / adamw_problem::threads / run_size;

  __device__ parameter_runs(const adamw_problem& problem, int chunk) {
    int low = 0, high = problem.tensors - 1;
    while (low < high) {
      const int middle = (low + high + 1) / 2;
      problem.entries[middle].first_chunk <= chunk ? low = middle : high = middle - 1;
    }
    entry = problem.entries[low];
    first_ = std::int64_t{chunk - entry.first_chunk} * adamw_problem::chunk + threadIdx.x * run_size;
  }

  [[nodiscard]] __device__ element_type type_of(int role) const {
    element_type type;
    type.id = static_cast<data_type>(entry.types[role]);
    type.bits = type.id == data_type::f32 ? 32 : 16;
    return type;
  }

  [[nodiscard]] __device__ __forceinline__ run_place<> place(int role, int run) const {
    const std::int64_t first = first_ + run * adamw_problem::threads * run_size;
    return {entry.data[role], type_of(role), first, 1, present_from(first, entry.count)};
  }

  adamw_entry entry;

 private:
  std::int64_t first_;
};

/// The squares are f64, so that no gradient's overflows.
__global__ void __launch_bounds__(adamw_problem::threads)
    sum_squared_gradients(const GANTRY_GRID_CONSTANT adamw_problem given) {
  const adamw_problem& problem = in_place(&given);
  wait_and_allow_next_launch();
  double sum = 0;
  for (auto chunk = static_cast<int>(blockIdx.x); chunk < problem.chunks; chunk += problem.norm_blocks) {
    const parameter_runs own(problem, chunk);
    const auto loaded = run_of<loaded_run, parameter_runs::count>(
        [&](int run) { return own.place(adamw_entry::gradient, run).load(); });
#pragma unroll
    for (const loaded_run& run : loaded) {
#pragma unroll
      for (const double value : values_of(own.type_of(adamw_entry::gradient), run)) sum += value * value;
    }
  }
  sum = block_reduce(sum, 0.0, [](double own) { return warp_sum(own); });
  if (threadIdx.x == 0) problem.squares[blockIdx.x] = sum;
}

/// Counts the step, and works out its factors.
__global__ void __launch_bounds__(adamw_problem::threads)
    begin_adamw_step(const GANTRY_GRID_CONSTANT adamw_problem given) {
  const adamw_problem& problem = in_place(&given);
  wait_and_allow_next_launch();
  double squares = 0;
  for (auto i = static_cast<int>(threadIdx.x); i < problem.norm_blocks; i += adamw_problem::threads)
    squares += problem.squares[i];
  const double norm = sqrt(block_reduce(squares, 0.0, [](double own) { return warp_sum(own); }));
  if (threadIdx.x != 0) return;

  if (problem.gradient_norm.exists()) problem.gradient_norm.store(0, 0, static_cast<float>(norm));
  const double clipping = problem.max_norm > 0 ? problem.max_norm / (norm + 1e-6) : 1;
  const double rate = problem.learning_rate * (problem.rate_factor.exists() ? problem.rate_factor.load(0) : 1);
  const double step = problem.step.at(0) = std::clamp(problem.step.at(0), 0, std::numeric_limits<int>::max() - 1) + 1;
  *problem.factors = {static_cast<float>(clipping > 1 ? 1 : clipping),
                      static_cast<float>(1 - rate * problem.weight_decay),
                      static_cast<float>(rate / (1 - pow(problem.beta_1, step))),
                      static_cast<float>(rsqrt(1 - pow(problem.beta_2, step)))};
}

__global__ void __launch_bounds__(adamw_problem::threads, 4)
    update_parameters(const GANTRY_GRID_CONSTANT adamw_problem given) {
  using enum adamw_entry::role;
  const adamw_problem& problem = in_place(&given);
  if (index_along_yz() >= problem.chunks) return;
  wait_and_allow_next_launch();
  const adamw_factors factors = *problem.factors;
  const parameter_runs own(problem, static_cast<int>(index_along_yz()));
  const float kept = own.entry.decays ? factors.of_decayed : 1;

#pragma unroll 1
  for (int run = 0; run < parameter_runs::count; ++run) {
    const auto loaded = run_of<loaded_run, copy>([&](int role) { return own.place(role, run).load(); });
    auto x = run_of<run_values, copy>([&](int role) { return values_of(own.type_of(role), loaded[role]); });
#pragma unroll
    for (int e = 0; e < run_size; ++e) {
      const float clipped = x[gradient][e] * factors.of_gradients;
      float &first = x[first_moment][e], &second = x[second_moment][e];
      first += problem.taken_1 * (clipped - first);
      second = problem.kept_2 * second + problem.taken_2 * clipped * clipped;
      x[parameter][e] = kept * x[parameter][e] -
                        factors.step_size * __fdividef(first, sqrtf(second) * factors.of_deviation + problem.epsilon);
    }
    own.place(parameter, run).store(x[parameter]);
    own.place(first_moment, run).store(x[first_moment]);
    own.place(second_moment, run).store(x[second_moment]);
    if (own.entry.data[copy] != nullptr) own.place(copy, run).store(x[parameter]);
  }
}

adamw_kernels::adamw_kernels(const adamw_problem& shape)
    : listings_(static_cast<int>(divide_up(shape.tensors, listing::most))),
      list_(config(grid(1), block(64)), list_parameters),
      begin_(config(grid(1), block(adamw_problem::threads)), begin_adamw_step) {
  if (shape.norm_blocks > 0)
    sum_squares_.emplace(config(grid(shape.norm_blocks), block(adamw_problem::threads)), sum_squared_gradients);
  if (shape.chunks > 0)
    update_.emplace(blocks_along_yz(shape.chunks, block(adamw_problem::threads)), update_parameters);
}

void adamw_kernels::run(const context& on, const adamw_problem& problem, std::span<const adamw_entry> entries) const {
  const context following = chained(on);
  for (int first = 0; first < problem.tensors; first += listing::most) {
    listing part{problem.entries + first, std::min(problem.tensors - first, listing::most)};
    std::ranges::copy(entries.subspan(first, part.count), part.entries);
    list_(first == 0 ? on : following, part);
  }
  if (sum_squares_) (*sum_squares_)(following, problem);
  begin_(listings_ == 0 ? on : following, problem);
  if (update_) (*update_)(following, problem);
}

std::vector<launch_report> adamw_kernels::launches() const {
  return reports_of(std::vector(listings_, list_), sum_squares_, begin_, update_);
}

}  // namespace gantry::detail
