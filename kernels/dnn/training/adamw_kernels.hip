#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/search.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/training/adamw.hpp"

namespace gantry::detail {

__global__ void __launch_bounds__(64) list_parameters(const GANTRY_GRID_CONSTANT adamw_kernels::listing given) {
  const adamw_kernels::listing& part = in_place(&given);
  wait_and_allow_next_launch();
  if (static_cast<int>(threadIdx.x) < part.count) part.to[threadIdx.x] = part.entries[threadIdx.x];
}

/// One chunk of a parameter's tensors. A thread takes four neighbours at a time, so that a warp's accesses have no gaps
/// in any type.
class parameter_chunk {
 public:
  static constexpr int quads = adamw_problem::chunk / adamw_problem::threads / 4;
  using quad = std::array<float, 4>;

  __device__ parameter_chunk(const adamw_problem& problem, int chunk) {
    entry = problem.entries[last_where(0, problem.tensors - 1,
                                       [&](int i) { return problem.entries[i].first_chunk <= chunk; })];
    first_ = std::int64_t{chunk - entry.first_chunk} * adamw_problem::chunk + threadIdx.x * 4;
  }

  /// Nothing waits for it until values_of() is called. Elements that do not exist are zeros.
  [[nodiscard]] __device__ __forceinline__ pack load(int role, int index) const {
    const std::int64_t first = first_of(index);
    pack loaded{};
    if (!is_whole(index)) {
#pragma unroll
      for (int e = 0; e < 4; ++e)
        loaded.words[e] = first + e < entry.count ? __float_as_uint(access(role).load(entry.data[role], first + e)) : 0;
    } else if (access(role).type == data_type::f32) {
      loaded = load_pack(static_cast<const float*>(entry.data[role]) + first);
    } else {
      const half_pack words = static_cast<const half_pack*>(entry.data[role])[first / 4];
      loaded = {{words.words[0], words.words[1]}};
    }
    return loaded;
  }

  [[nodiscard]] __device__ __forceinline__ quad values_of(int role, int index, const pack& loaded) const {
    const data_type type = access(role).type;
    if (!is_whole(index) || type == data_type::f32) return std::bit_cast<quad>(loaded);
    const auto wide =
        type == data_type::bf16 ? vectorized_access<bf16>::widen(loaded) : vectorized_access<f16>::widen(loaded);
    return {wide[0], wide[1], wide[2], wide[3]};
  }

  __device__ __forceinline__ void store(int role, int index, const quad& values) const {
    const std::int64_t first = first_of(index);
    const data_type type = access(role).type;
    if (!is_whole(index)) {
#pragma unroll
      for (int e = 0; e < 4; ++e) {
        if (first + e < entry.count) access(role).store_element(entry.data[role], first + e, values[e]);
      }
    } else if (type == data_type::f32) {
      store_pack(static_cast<float*>(entry.data[role]) + first, std::bit_cast<pack>(values));
    } else {
      const fragment<8> wide{values[0], values[1], values[2], values[3]};
      const pack narrow =
          type == data_type::bf16 ? vectorized_access<bf16>::narrow(wide) : vectorized_access<f16>::narrow(wide);
      static_cast<half_pack*>(entry.data[role])[first / 4] = {{narrow.words[0], narrow.words[1]}};
    }
  }

  adamw_entry entry;

 private:
  [[nodiscard]] __device__ scalar_access access(int role) const { return {static_cast<data_type>(entry.types[role])}; }
  [[nodiscard]] __device__ std::int64_t first_of(int index) const {
    return first_ + index * adamw_problem::threads * 4;
  }
  [[nodiscard]] __device__ bool is_whole(int index) const {
    return entry.is_aligned && first_of(index) + 4 <= entry.count;
  }

  std::int64_t first_;
};

/// The squares are f64, so that no gradient's overflows.
__global__ void __launch_bounds__(adamw_problem::threads)
    sum_squared_gradients(const GANTRY_GRID_CONSTANT adamw_problem given) {
  const adamw_problem& problem = in_place(&given);
  wait_and_allow_next_launch();
  double sum = 0;
  for (auto chunk = static_cast<int>(blockIdx.x); chunk < problem.chunks; chunk += problem.norm_blocks) {
    const parameter_chunk own(problem, chunk);
    const auto loaded = run_of<pack, parameter_chunk::quads>([&](int i) { return own.load(adamw_entry::gradient, i); });
#pragma unroll
    for (int i = 0; i < parameter_chunk::quads; ++i) {
#pragma unroll
      for (const double value : own.values_of(adamw_entry::gradient, i, loaded[i])) sum += value * value;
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
  const parameter_chunk own(problem, static_cast<int>(index_along_yz()));
  const float kept = own.entry.decays ? factors.of_decayed : 1;

#pragma unroll 1
  for (int i = 0; i < parameter_chunk::quads; ++i) {
    const auto loaded = run_of<pack, copy>([&](int role) GANTRY_INLINE_LAMBDA { return own.load(role, i); });
    auto x = run_of<parameter_chunk::quad, copy>(
        [&](int role) GANTRY_INLINE_LAMBDA { return own.values_of(role, i, loaded[role]); });
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const float clipped = x[gradient][e] * factors.of_gradients;
      float &first = x[first_moment][e], &second = x[second_moment][e];
      first += problem.taken_1 * (clipped - first);
      second = problem.kept_2 * second + problem.taken_2 * clipped * clipped;
      x[parameter][e] = kept * x[parameter][e] -
                        factors.step_size * __fdividef(first, sqrtf(second) * factors.of_deviation + problem.epsilon);
    }
    own.store(parameter, i, x[parameter]);
    own.store(first_moment, i, x[first_moment]);
    own.store(second_moment, i, x[second_moment]);
    if (own.entry.data[copy] != nullptr) own.store(copy, i, x[parameter]);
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
