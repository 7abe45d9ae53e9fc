// Quantize with scales that fit the data. Short, contiguous groups take one pass; the others take two.
#include <limits>

#include "kernels/convert/conversion_launch.hpp"
#include "kernels/convert/dense_runs.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

using fitting = fitting_launch::problem;

/// As integers, magnitudes keep their order, and a NaN is larger than all.
__device__ inline std::uint32_t magnitude_bits(float value) { return __float_as_uint(fabsf(value)); }

using thread_values = std::array<float, dense_runs::elements>;

/// Only the width matters to the load, and naming it leaves out the code for the narrow ones.
__device__ __forceinline__ thread_values values_of(const conversion& task, const dense_runs& runs) {
  return widen_scales(task.src.type, task.src.type.bits == 16 ? runs.load({task.src.data, data_type::f16})
                                                              : runs.load({task.src.data, data_type::f32}));
}

__device__ __forceinline__ code_run<dense_runs::count> largest_of_each(const thread_values& values) {
  return run_of<std::uint32_t, dense_runs::count>([&](int run) {
    float largest = values[run * run_size];
#pragma unroll
    for (int i = 1; i < run_size; ++i) largest = max_or_nan(fabsf(largest), fabsf(values[run * run_size + i]));
    return magnitude_bits(largest);
  });
}

__device__ __forceinline__ std::uint32_t largest_in_block(std::uint32_t own) {
  const auto larger = [](std::uint32_t a, std::uint32_t b) { return max(a, b); };
  return block_reduce(own, 0u, [&](std::uint32_t value) { return warp_reduce(value, larger); });
}

/// Finds the largest within each group of `lanes` neighbouring lanes, which must be a power of two.
template <std::size_t N>
__device__ __forceinline__ code_run<N> largest_in_lanes(code_run<N> largest, int lanes) {
  for (int distance = 1; distance < lanes; distance *= 2) {
    largest = run_of<std::uint32_t, N>([&](int i) { return max(largest[i], exchange(largest[i], distance)); });
  }
  return largest;
}

/// A group of zeros gets a scale of 1. Any other gets one that is neither 0 nor so large that dequantising overflows.
template <std::size_t N>
__device__ __forceinline__ code_run<N> scale_codes(const fitting& problem, const code_run<N>& largest) {
  const auto limited = [&](float scale) {
    return scale > problem.largest_scale ? problem.largest_scale : scale;  // This comparison keeps a NaN.
  };
  const element_type type = problem.quantization.scales.type;
  if (type == data_type::e8m0) {  // Its divisor is a power of two, and its code is a float's exponent.
    const float inverse = __uint_as_float((254u << 23) - __float_as_uint(problem.divisor));
    return run_of<std::uint32_t, N>(
        [&](int i) { return magnitude_bits(limited(__uint_as_float(largest[i]) * inverse)) >> 23; });
  }
  const auto exact = run_of<float, N>([&](int i) { return limited(__uint_as_float(largest[i]) / problem.divisor); });

  const code_run<N> codes = narrow_working(type, exact);
  const auto scales = widen_scales(type, codes);
  const std::uint32_t one = narrow_working(type, std::array{1.0f})[0];
  const float smallest_normal = type == data_type::f16 ? 0x1p-14f : 0x1p-126f;
  return run_of<std::uint32_t, N>([&](int i) {
    // Subnormal scales lie far apart, and one that was rounded down would saturate much of its group.
    const bool falls_short = scales[i] < smallest_normal && scales[i] * problem.divisor < __uint_as_float(largest[i]);
    return largest[i] == 0 ? one : codes[i] + (falls_short ? 1 : 0);
  });
}

/// This is for groups whose count of runs is a power of two, up to the lanes of a warp. Neighbouring lanes hold
/// one group.
__device__ __forceinline__ void fit_block(const fitting& problem) {
  const conversion& task = problem.quantization;
  const dense_runs runs(index_along_yz() * dense_block_runs + threadIdx.x, conversion_threads, task.dense_run_count);
  const int lanes = problem.team_threads, shift = __ffs(lanes) - 1;
  wait_and_allow_next_launch();

  thread_values values = values_of(task, runs);
  const auto codes = scale_codes(problem, largest_in_lanes(largest_of_each(values), lanes));
  const int stored = (threadIdx.x & (lanes - 1)) == 0 ? runs.size() : 0;
  store_codes(task.scales.data, task.scales.type, runs[0] >> shift, conversion_threads >> shift, stored, codes);

  if (task.scales.type == data_type::e8m0) {  // A power of two has an exact reciprocal.
    const auto inverses = widen(
        data_type::e8m0, run_of<std::uint32_t, dense_runs::count>([&](int i) { return (254 - codes[i]) & 0xFF; }));
    values = run_of<float, dense_runs::elements>([&](int i) { return values[i] * inverses[i / run_size]; });
  } else {
    const auto scales = widen_scales(task.scales.type, codes);
    for_each_run(values, [&](int i, const auto& run) { return divided(run, scales[i]); });
  }
  runs.store(task.dst, narrowed(task, values));
}

__global__ void __launch_bounds__(conversion_threads, 3) fit_blocks(const GANTRY_GRID_CONSTANT fitting problem) {
  fit_block(problem);
}

/// Rounding to 4 bits takes so many instructions that choosing the types at run time would show in the time.
template <data_type Src>
__global__ void __launch_bounds__(conversion_threads, 4) fit_mxfp4_blocks(const GANTRY_GRID_CONSTANT fitting given) {
  fitting problem = given;
  problem.quantization.src.type = Src;
  problem.quantization.dst.type = data_type::f4_e2m1;
  problem.quantization.scales.type = data_type::e8m0;
  fit_block(problem);
}

/// A team is some lanes of a warp, or the block. It keeps the last runs that it reads, and finds the rest in cache.
__global__ void __launch_bounds__(conversion_threads, 3) fit_rows(const GANTRY_GRID_CONSTANT fitting problem) {
  const conversion& task = problem.quantization;
  const int threads = problem.team_threads, member = static_cast<int>(threadIdx.x) % threads;
  const int pass = dense_runs::count * threads;
  const std::int64_t group =
      index_along_yz() * (conversion_threads / threads) + static_cast<int>(threadIdx.x) / threads;
  const std::int64_t first = group * task.runs_per_group + member;
  const std::int64_t end = group < task.groups ? (group + 1) * task.runs_per_group : 0;
  wait_and_allow_next_launch();

  thread_values values;
  std::uint32_t largest = 0;
  std::int64_t at = first - pass;
  do {
    values = values_of(task, {at += pass, threads, end});
    for (const std::uint32_t of_run : largest_of_each(values)) largest = max(largest, of_run);
  } while (at + pass < end);
  largest = threads == conversion_threads ? largest_in_block(largest) : largest_in_lanes<1>({largest}, threads)[0];

  const code_run<1> code = scale_codes<1>(problem, {largest});
  store_codes(task.scales.data, task.scales.type, group, 0, member == 0 && first < end ? 1 : 0, code);
  const float scale = widen_scales(task.scales.type, code)[0];
  while (true) {
    dense_runs(at, threads, end).store(task.dst, narrowed(task, divided(values, scale)));
    if (at == first) return;
    values = values_of(task, {at -= pass, threads, end});
  }
}

/// The order of the atomics does not change a maximum, so the result still repeats bit for bit.
__global__ void __launch_bounds__(conversion_threads) find_largest(const GANTRY_GRID_CONSTANT fitting problem) {
  const conversion& task = problem.quantization;
  std::int64_t held_group = 0;
  std::uint32_t held = 0;
  const auto note = [&](std::int64_t group, std::uint32_t magnitude) {
    if (group != held_group && held != 0) atomicMax(&problem.largest[held_group], held);
    held = group == held_group ? max(held, magnitude) : magnitude;
    held_group = group;
  };
  wait_and_allow_next_launch();

  const grid_group grid = this_grid();
  for (auto first = grid.block_rank() * dense_block_runs; first < task.dense_run_count;
       first += grid.block_count() * dense_block_runs) {
    const dense_runs runs(first + threadIdx.x, conversion_threads, task.dense_run_count);
    const thread_values values = values_of(task, runs);
    const auto largest = largest_of_each(values);
    for (int i = 0; i < dense_runs::count; ++i) note(task.group_of(runs[i]), largest[i]);
  }
  for (auto i = task.dense_run_count * run_size + grid.thread_rank(); i < task.count; i += grid.thread_count()) {
    const auto at = task.walk.offsets(i);
    note(at[conversion::of_scales], magnitude_bits(load_scale(task.src.data, task.src.type, at[conversion::of_src])));
  }

  if (problem.scale_count == 1) {
    held = largest_in_block(held);
    if (threadIdx.x > 0) return;
  }
  if (held != 0) atomicMax(&problem.largest[held_group], held);
}

__global__ void __launch_bounds__(conversion_threads) write_scales(const GANTRY_GRID_CONSTANT fitting problem) {
  wait_and_allow_next_launch();
  const conversion::operand& scales = problem.quantization.scales;
  for (auto i = this_grid().thread_rank(); i < problem.scale_count; i += this_grid().thread_count()) {
    store_codes(scales.data, scales.type, i, 0, 1, scale_codes<1>(problem, {problem.largest[i]}));
  }
}

namespace {

float largest_of(data_type type) {
  if (type == data_type::f32) return std::numeric_limits<float>::max();
  return is_integer(type) ? static_cast<float>(range_of(type).highest)
                          : format_of(type).decode(format_of(type).largest_code());
}

float divisor_for(const conversion& shape) {
  const float largest = largest_of(shape.dst.type);
  return shape.scales.type == data_type::e8m0 ? float(e8m0(largest)) : largest;
}

/// The largest value of the scales' type under which every quantised value comes back finite in src's.
float largest_scale_for(const conversion& shape) {
  const data_type type = shape.scales.type;
  const double limit =
      std::min<double>(double{largest_of(shape.src.type)} / largest_of(shape.dst.type), largest_of(type));
  const std::uint64_t nearest = code_of(type, limit);
  return static_cast<float>(value_of(type, value_of(type, nearest) > limit ? nearest - 1 : nearest));
}

}  // namespace

fitting_launch::fitting_launch(const conversion& shape, std::int64_t scale_count)
    : shape_{shape, scale_count, divisor_for(shape), largest_scale_for(shape)},
      find_largest_(striding_launch(shape.count, conversion_threads * run_size), find_largest),
      write_scales_(striding_launch(scale_count, conversion_threads), write_scales),
      quantize_(shape) {
  constexpr std::int64_t longest_group = 1 << 16;  // A group should fit in one block's share of L2.
  const std::int64_t group_length = shape.runs_per_group * run_size;
  if (shape.dense_run_count == 0 || group_length * shape.groups != shape.count || group_length > longest_group) return;

  const auto runs = static_cast<std::uint64_t>(shape.runs_per_group);
  const int lanes = capabilities().warp_size;
  if (std::has_single_bit(runs) && shape.runs_per_group <= lanes) {
    shape_.team_threads = static_cast<int>(runs);
    const bool is_mxfp4 = shape.dst.type == data_type::f4_e2m1 && shape.scales.type == data_type::e8m0;
    in_one_pass_.emplace(covering_launch(shape.dense_run_count, dense_block_runs),
                         !is_mxfp4 || shape.src.type.bits != 16 ? fit_blocks
                         : shape.src.type == data_type::f16     ? fit_mxfp4_blocks<data_type::f16>
                                                                : fit_mxfp4_blocks<data_type::bf16>);
    return;
  }
  const auto wanted = static_cast<int>(std::bit_ceil((runs + dense_runs::count - 1) / dense_runs::count));
  shape_.team_threads = 2 * wanted >= conversion_threads ? conversion_threads : std::min(wanted, lanes);
  in_one_pass_.emplace(covering_launch(shape.groups, conversion_threads / shape_.team_threads), fit_rows);
}

void fitting_launch::operator()(const context& on, const checks& require, const conversion& quantization) const {
  problem task = shape_;
  task.quantization = quantization;
  const bool is_aligned = are_pack_aligned(quantization.src.data, quantization.dst.data);
  if (in_one_pass_ && is_aligned) return (*in_one_pass_)(on, task);

  const run_workspace workspace(require, on, workspace_bytes());
  task.largest = workspace.as<std::uint32_t>();
  if (!is_aligned) task.quantization.dense_run_count = 0;
  check(hipMemsetAsync(task.largest, 0, workspace_bytes(), on.stream().get()), "clearing a workspace");
  find_largest_(on, task);
  write_scales_(on, task);
  quantize_(on, quantization);
}

std::vector<launch_report> fitting_launch::launches() const {
  return in_one_pass_ ? in_one_pass_->launches() : reports_of(find_largest_, write_scales_, quantize_);
}

}  // namespace gantry::detail
