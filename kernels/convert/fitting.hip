// Quantize with scales that fit the data. Short, contiguous groups take one pass; the others take two.
#include "kernels/convert/conversion_launch.hpp"
#include "kernels/convert/dense_run.hpp"
#include "kernels/core/scratch.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

using fitting = fitting_launch::problem;

/// As integers, magnitudes keep their order, and a NaN is larger than all.
__device__ inline std::uint32_t magnitude_bits(float value) { return __float_as_uint(fabsf(value)); }

__device__ __forceinline__ std::uint32_t largest_of(const std::array<float, run_length>& values) {
  std::uint32_t largest = 0;
#pragma unroll
  for (int i = 0; i < run_length; ++i) largest = max(largest, magnitude_bits(values[i]));
  return largest;
}

__device__ __forceinline__ std::uint32_t warp_largest(std::uint32_t own) {
  return warp_reduce(own, [](std::uint32_t a, std::uint32_t b) { return max(a, b); });
}

/// A scale that would be 0 is 1, so that a group of zeros comes back as zeros.
__device__ inline code_run<1> scale_code(const fitting& problem, std::uint32_t largest) {
  const element_type type = problem.quantization.scales.type;
  const code_run<1> code = narrow<1>(type, {__uint_as_float(largest) / problem.divisor});
  return code[0] == 0 && type != data_type::e8m0 ? narrow<1>(type, {1.0f}) : code;
}

/// A team is some lanes of a warp, or the block. It keeps its first runs in registers, and finds the rest in cache.
__global__ void __launch_bounds__(conversion_threads) fit_in_one_pass(const GANTRY_GRID_CONSTANT fitting problem) {
  const conversion& task = problem.quantization;
  const int threads = problem.team_threads, member = static_cast<int>(threadIdx.x) % threads;
  const std::int64_t group = index_along_yz() * (conversion_threads / threads) + static_cast<int>(threadIdx.x) / threads;
  const std::int64_t first = group * task.runs_per_group + member;
  const std::int64_t end = group < task.groups ? (group + 1) * task.runs_per_group : 0;
  const auto values_of = [&](std::int64_t run) {
    dense_run loaded;
    loaded.load(task.src, run);
    return widen_scales(task.src.type, loaded.codes(task.src.type));
  };
  take_turn();

  std::array<float, run_length> values{};
  if (first < end) values = values_of(first);
  std::uint32_t largest = largest_of(values);
  for (std::int64_t run = first + threads; run < end; run += threads) largest = max(largest, largest_of(values_of(run)));
  if (threads == conversion_threads) {
    largest = block_reduce(largest, 0u, [](std::uint32_t own) { return warp_largest(own); });
  } else {
    for (int distance = 1; distance < threads; distance *= 2) largest = max(largest, exchange(largest, distance));
  }

  const code_run<1> code = scale_code(problem, largest);
  if (member == 0 && first < end) store_codes(task.scales.data, task.scales.type, group, 0, 1, code);
  const float scale = widen_scales(task.scales.type, code)[0];
  for (std::int64_t run = first; run < end; run += threads) {
    if (run > first) values = values_of(run);
    dense_run::store(task.dst, run, narrow(task.dst.type, task.rescaled(values, scale, 0), task.rounding));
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
  take_turn();

  const grid_group grid = this_grid();
  for (std::int64_t run = grid.thread_rank(); run < task.dense_runs; run += grid.thread_count()) {
    dense_run loaded;
    loaded.load(task.src, run);
    note(task.group_of(run), largest_of(widen_scales(task.src.type, loaded.codes(task.src.type))));
  }
  for (auto i = task.dense_runs * run_length + grid.thread_rank(); i < task.count; i += grid.thread_count()) {
    const auto at = task.walk.offsets(i);
    note(at[conversion::of_scales], magnitude_bits(load_scale(task.src.data, task.src.type, at[conversion::of_src])));
  }

  if (problem.scale_count == 1) {
    held = block_reduce(held, 0u, [](std::uint32_t own) { return warp_largest(own); });
    if (threadIdx.x > 0) return;
  }
  if (held != 0) atomicMax(&problem.largest[held_group], held);
}

__global__ void __launch_bounds__(conversion_threads) write_scales(const GANTRY_GRID_CONSTANT fitting problem) {
  take_turn();
  const conversion::operand& scales = problem.quantization.scales;
  for (auto i = this_grid().thread_rank(); i < problem.scale_count; i += this_grid().thread_count()) {
    store_codes(scales.data, scales.type, i, 0, 1, scale_code(problem, problem.largest[i]));
  }
}

namespace {

float divisor_for(const conversion& shape) {
  const data_type type = shape.dst.type;
  const float largest =
      is_integer(type) ? static_cast<float>(range_of(type).highest) : format_of(type).decode(format_of(type).largest_code());
  return shape.scales.type == data_type::e8m0 ? float(e8m0(largest)) : largest;
}

}  // namespace

fitting_launch::fitting_launch(const conversion& shape, std::int64_t scale_count)
    : shape_{shape, scale_count, divisor_for(shape)},
      find_largest_(striding_launch(shape.count, conversion_threads * run_length), find_largest),
      write_scales_(striding_launch(scale_count, conversion_threads), write_scales),
      quantize_(shape) {
  constexpr std::int64_t longest_group = 1 << 16;  // A block's share of L2 should hold it.
  const std::int64_t group_length = shape.runs_per_group * run_length;
  if (shape.dense_runs == 0 || group_length * shape.groups != shape.count || group_length > longest_group) return;

  // Two runs a thread, for two loads in flight.
  const auto wanted = static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(divide_up(shape.runs_per_group, 2))));
  shape_.team_threads = wanted >= conversion_threads ? conversion_threads : std::min(wanted, capabilities().warp_size);
  const std::int64_t blocks = divide_up(shape.groups, conversion_threads / shape_.team_threads);
  in_one_pass_.emplace(clusters_along_yz(blocks, 1).with(block(conversion_threads)), fit_in_one_pass);
}

void fitting_launch::operator()(const context& on, const checks& require, const conversion& quantization) const {
  problem task = shape_;
  task.quantization = quantization;
  const bool is_aligned = are_pack_aligned(quantization.src.data, quantization.dst.data);
  if (in_one_pass_ && is_aligned) return (*in_one_pass_)(on, task);

  const scratch workspace(require, on, workspace_bytes());
  task.largest = workspace.as<std::uint32_t>();
  if (!is_aligned) task.quantization.dense_runs = 0;
  check(hipMemsetAsync(task.largest, 0, workspace_bytes(), on.stream().get()), "clearing a workspace");
  find_largest_(on, task);
  write_scales_(on, task);
  quantize_(on, quantization);
}

std::vector<launch_report> fitting_launch::launches() const {
  if (in_one_pass_) return {in_one_pass_->report()};
  std::vector reports = quantize_.launches();
  reports.insert(reports.begin(), {find_largest_.report(), write_scales_.report()});
  return reports;
}

}  // namespace gantry::detail
