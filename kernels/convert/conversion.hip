#include "kernels/convert/conversion_launch.hpp"
#include "kernels/convert/dense_run.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int runs_per_thread = 4;

__global__ void __launch_bounds__(conversion_threads, 4) convert_dense(const GANTRY_GRID_CONSTANT conversion problem) {
  const std::int64_t first = index_along_yz() * (runs_per_thread * conversion_threads) + threadIdx.x;
  take_turn();

  dense_run runs[runs_per_thread];
#pragma unroll
  for (int i = 0; i < runs_per_thread; ++i) {
    if (const std::int64_t run = first + i * conversion_threads; run < problem.dense_runs) runs[i].load(problem.src, run);
  }

#pragma unroll
  for (int i = 0; i < runs_per_thread; ++i) {
    const std::int64_t run = first + i * conversion_threads;
    if (run >= problem.dense_runs) return;
    auto codes = runs[i].codes(problem.src.type);
    if (!problem.is_copy()) {
      const std::int64_t group = problem.group_of(run);
      const auto values = problem.rescaled(widen(problem.src.type, codes), problem.scale_at(group),
                                           static_cast<float>(problem.zero_point_at(group)));
      codes = narrow(problem.dst.type, values, problem.rounding);
    }
    dense_run::store(problem.dst, run, codes);
  }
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

/// Takes whatever the dense runs leave. Of two 4-bit elements that share a byte, the lower one's thread writes both.
/// The walk follows dst's addresses, so they are neighbours in it.
__global__ void __launch_bounds__(conversion_threads) convert_general(const GANTRY_GRID_CONSTANT conversion problem) {
  take_turn();
  const bool is_packed = problem.dst.type.bits == 4;
  const grid_group grid = this_grid();
  for (auto i = problem.dense_runs * run_length + grid.thread_rank(); i < problem.count; i += grid.thread_count()) {
    auto at = problem.walk.offsets(i);
    const std::int64_t byte = at[conversion::of_dst] >> 1;
    if (is_packed && i > 0 && problem.walk.offsets(i - 1)[conversion::of_dst] >> 1 == byte) continue;
    for (std::int64_t next = i + 1;; ++next) {
      store_code(problem.dst.data, problem.dst.type, at[conversion::of_dst], converted_element(problem, at));
      if (!is_packed || next == problem.count) break;
      at = problem.walk.offsets(next);
      if (at[conversion::of_dst] >> 1 != byte) break;
    }
  }
}

config striding_launch(std::int64_t count, int per_block) {
  return {grid(std::clamp<std::int64_t>(divide_up(count, per_block), 1, 16 * capabilities().multiprocessors)),
          block(conversion_threads)};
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
  const bool has_whole_runs = scales.holds && (scales.period == 1 || scales.repeats % run_length == 0);
  const bool zero_points_follow = problem.zero_points.type == data_type::undef ||
                                  (zero_points.holds && zero_points.repeats == scales.repeats && zero_points.period == scales.period);
  if (is_dense(conversion::of_dst, problem.dst.type) && is_dense(conversion::of_src, problem.src.type) &&
      has_whole_runs && zero_points_follow) {
    problem.dense_runs = problem.count / run_length;
    problem.runs_per_group = scales.repeats / run_length;
    problem.groups = scales.period;
  }
}

conversion_launch::conversion_launch(const conversion& shape)
    : general_(striding_launch(shape.count, conversion_threads), convert_general) {
  if (shape.dense_runs == 0) return;
  const std::int64_t blocks = divide_up(shape.dense_runs, runs_per_thread * conversion_threads);
  dense_.emplace(clusters_along_yz(blocks, 1).with(block(conversion_threads)), convert_dense);
  if (shape.count % run_length != 0) last_few_.emplace(striding_launch(1, 1), convert_general);
}

void conversion_launch::operator()(const context& on, conversion problem) const {
  if (dense_ && are_pack_aligned(problem.src.data, problem.dst.data)) {
    (*dense_)(on, problem);
    if (last_few_) (*last_few_)(on, problem);
  } else {
    problem.dense_runs = 0;
    general_(on, problem);
  }
}

std::vector<launch_report> conversion_launch::launches() const {
  std::vector reports{dense_ ? dense_->report() : general_.report()};
  if (last_few_) reports.push_back(last_few_->report());
  return reports;
}

}  // namespace gantry::detail
