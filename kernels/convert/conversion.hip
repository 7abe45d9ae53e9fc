#include "kernels/convert/conversion_launch.hpp"
#include "kernels/convert/dense_runs.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

__global__ void __launch_bounds__(conversion_threads, 3) convert_dense(const GANTRY_GRID_CONSTANT conversion problem) {
  const dense_runs runs(index_along_yz() * dense_block_runs + threadIdx.x, conversion_threads, problem.dense_run_count);
  wait_and_allow_next_launch();

  auto codes = runs.load(problem.src);
  if (!problem.is_copy()) {
    auto values = widen(problem.src.type, codes);
    if (problem.groups == 1) {
      values = problem.rescaled(values, problem.scale_at(0), static_cast<float>(problem.zero_point_at(0)));
    } else {
      const auto groups = run_of<std::int64_t, dense_runs::count>([&](int i) { return problem.group_of(runs[i]); });
      const auto group_at = [&](int i) { return groups[i]; };
      code_run<dense_runs::count> zero_points{};
      const auto scale_codes = load_codes<dense_runs::count>(problem.scales.data, problem.scales.type, group_at);
      const conversion::operand& of_zero_points = problem.zero_points;
      if (of_zero_points.data != nullptr)
        zero_points = load_codes<dense_runs::count>(of_zero_points.data, of_zero_points.type, group_at);
      const auto scales = widen_scales(problem.scales.type, scale_codes);
      for_each_run(values, [&](int i, const auto& run) {
        const std::int32_t zero_point =
            of_zero_points.data != nullptr ? integer_of(of_zero_points.type, zero_points[i]) : 0;
        return problem.rescaled(run, scales[i], static_cast<float>(zero_point));
      });
    }
    codes = narrowed(problem, values);
  }
  runs.store(problem.dst, codes);
}

__device__ inline std::uint64_t converted_element(const conversion& problem, const std::array<std::int64_t, 4>& at) {
  const std::uint64_t code = load_code(problem.src.data, problem.src.type, at[conversion::of_src]);
  if (problem.is_copy()) return code;
  double value = value_of(problem.src.type, code);
  if (problem.kind != conversion_kind::cast) {
    // Dequantize subtracts here, where even an s32 is exact.
    const std::int32_t zero_point = problem.zero_point_at(at[conversion::of_zero_points]);
    const bool subtracts = problem.kind == conversion_kind::dequantize;
    value = problem.rescaled<1>({static_cast<float>(subtracts ? value - zero_point : value)},
                                problem.scale_at(at[conversion::of_scales]),
                                subtracts ? 0 : static_cast<float>(zero_point))[0];
  }
  return code_of(problem.dst.type, value, problem.rounding);
}

/// Converts the elements that the dense runs leave. Where two 4-bit elements share a byte, the lower one's thread
/// writes both. The walk follows dst's addresses, so they are neighbours in it.
__global__ void __launch_bounds__(conversion_threads) convert_general(const GANTRY_GRID_CONSTANT conversion problem) {
  wait_and_allow_next_launch();
  const bool is_sub_byte = problem.dst.type.bits == 4;
  const grid_group grid = this_grid();
  for (auto i = problem.dense_run_count * run_size + grid.thread_rank(); i < problem.count; i += grid.thread_count()) {
    auto at = problem.walk.offsets(i);
    const std::int64_t byte = at[conversion::of_dst] >> 1;
    if (is_sub_byte && i > 0 && problem.walk.offsets(i - 1)[conversion::of_dst] >> 1 == byte) continue;
    for (std::int64_t next = i + 1;; ++next) {
      store_code(problem.dst.data, problem.dst.type, at[conversion::of_dst], converted_element(problem, at));
      if (!is_sub_byte || next == problem.count) break;
      at = problem.walk.offsets(next);
      if (at[conversion::of_dst] >> 1 != byte) break;
    }
  }
}

config striding_launch(std::int64_t count, int per_block) {
  return {grid(std::clamp<std::int64_t>(divide_up(count, per_block), 1, 16 * capabilities().multiprocessors)),
          block(conversion_threads)};
}

config covering_launch(std::int64_t count, int per_block) {
  return blocks_along_yz(divide_up(count, per_block), block(conversion_threads));
}

void lay_out(conversion& problem, const dimensions& shape, const std::array<walked_tensor, 4>& tensors,
             int blocked_axis, std::int64_t block_size) {
  problem.walk = {shape, tensors, blocked_axis, block_size};
  const auto is_dense = [&](int tensor, data_type type) {
    const auto found = problem.walk.pattern_of(tensor);
    return found.holds && found.period == problem.count && type != data_type::f64 && type != data_type::s32;
  };
  const auto scales = problem.walk.pattern_of(conversion::of_scales);
  const auto zero_points = problem.walk.pattern_of(conversion::of_zero_points);
  const bool has_whole_runs = scales.holds && (scales.period == 1 || scales.repeats % run_size == 0);
  const bool zero_points_follow =
      problem.zero_points.type == data_type::undef ||
      (zero_points.holds && zero_points.repeats == scales.repeats && zero_points.period == scales.period);
  if (is_dense(conversion::of_dst, problem.dst.type) && is_dense(conversion::of_src, problem.src.type) &&
      has_whole_runs && zero_points_follow) {
    problem.dense_run_count = problem.count / run_size;
    problem.runs_per_group = scales.repeats / run_size;
    problem.groups = scales.period;
    if (problem.groups == 1 || !problem.has_few_runs()) return;
    problem.by_runs_per_group = divisor(problem.runs_per_group);
    problem.by_groups = divisor(problem.groups);
  }
}

conversion_launch::conversion_launch(const conversion& shape)
    : general_(striding_launch(shape.count, conversion_threads), convert_general) {
  if (shape.dense_run_count == 0) return;
  dense_.emplace(covering_launch(shape.dense_run_count, dense_block_runs), convert_dense);
  if (shape.count % run_size != 0) last_few_.emplace(striding_launch(1, 1), convert_general);
}

void conversion_launch::operator()(const context& on, conversion problem) const {
  if (dense_ && are_pack_aligned(problem.src.data, problem.dst.data)) {
    (*dense_)(on, problem);
    if (last_few_) (*last_few_)(on, problem);
  } else {
    problem.dense_run_count = 0;
    general_(on, problem);
  }
}

std::vector<launch_report> conversion_launch::launches() const {
  return dense_ ? reports_of(dense_, last_few_) : general_.launches();
}

}  // namespace gantry::detail
