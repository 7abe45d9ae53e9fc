// Clusters and their scheduling, on the suite's RMS norm.
#include <gantry/dnn.hpp>

#include <cmath>

#include "bench/random_array.hpp"
#include "bench/rows/attributes.hpp"
#include "kernels/dnn/norm/rms_norm_rule.hpp"
#include "kernels/dnn/rows/row_kernel.hpp"
#include "kernels/dnn/rows/row_tuning.hpp"

namespace gantry::bench {
namespace {

std::int64_t long_row() { return capabilities().is_emulated ? 32'768 : 131'072; }
std::int64_t many_rows() { return capabilities().is_emulated ? 4 : 2048; }

/// The suite's kernel, launched by hand, since a plan offers no way to turn its clusters off.
work norm_by_teams(stream_ref stream, std::int64_t rows, detail::team_shape team, const config& extra = {}) {
  const tensor_layout layout(data_type::bf16, {rows, long_row()}), of_gamma(data_type::bf16, {long_row()});
  const random_array src(stream, data_type::bf16, layout.element_count(), 1),
      dst(stream, data_type::bf16, layout.element_count(), 2);
  const random_array gamma(stream, data_type::bf16, long_row(), 3);
  detail::row_problem<detail::rms_norm_rule> problem{rows,           long_row(),     {1e-5f},
                                                     {layout, 1, 2}, {layout, 1, 2}, {of_gamma, 0, 1}};
  const auto step =
      prepare(detail::launch_of_teams(rows, team, capabilities().warp_size).with(extra),
              detail::rewrite_rows<detail::rms_norm_rule, detail::aligned_tile<detail::vectorized_access<bf16>, 8>>);
  work run = [=]() mutable {
    problem.src.data = src.data();
    problem.dst.data = dst.data();
    problem.weights.data = gamma.data();
    step(stream, problem);
  };

  run();
  const auto last_row = [&](const random_array& array) {
    const std::size_t bytes = long_row() * sizeof(bf16);
    return host_array{data_type::bf16,
                      buffer_view(array.bytes().data() + array.bytes().size() - bytes, bytes).to_host()};
  };
  const host_array x = last_row(src), y = last_row(dst), weights = last_row(gamma);
  double squares = 0;
  for (std::int64_t i = 0; i < long_row(); ++i) squares += x[i] * x[i];
  for (std::int64_t i = 0; i < long_row(); ++i) {
    const double expected = x[i] * weights[i] / std::sqrt(squares / static_cast<double>(long_row()) + 1e-5);
    require_right(std::abs(y[i] - expected) <= 0x1.01p-8 * std::abs(expected), "RMS norm by hand");
  }
  return run;
}

}  // namespace

row make_cluster_row(stopwatch& clock) {
  skip_unless(capabilities().has_clusters(), "clusters");
  const auto planned = [&](std::int64_t rows) {
    return make_rms_norm_row({.type = data_type::bf16, .shape = {rows, long_row()}}, clock);
  };
  const auto block_a_row = [&](std::int64_t rows) {
    return clock.cold(norm_by_teams(clock.stream(), rows, {detail::max_row_threads, 1}));
  };

  row made = planned(8);
  made.bytes = 0;
  made.rivals.push_back({"gain", block_a_row(8)});
  made.counters["gain_many_rows"] = median_ratio(block_a_row(many_rows()), planned(many_rows()).ours);
  made.label = "RMS norm of 8 long rows, against a block a row; " + made.label;
  return made;
}

row make_cluster_scheduling_row(stopwatch& clock) {
  skip_unless(capabilities().has_cluster_scheduling, "cluster scheduling");
  detail::planner plan("rms_norm");
  const detail::team_shape team = detail::schedule_rows(plan, many_rows(), long_row() / 8, {8, 8}).team;
  const auto under = [&](const config& policy) {
    return clock.cold(norm_by_teams(clock.stream(), many_rows(), team, policy));
  };
  return {.ours = under(config(cluster_scheduling::load_balancing)),
          .rivals = {{"gain", under({})}, {"vs_spread", under(config(cluster_scheduling::spread))}},
          .label = "RMS norm of many long rows with load_balancing, against no policy; cold L2"};
}

}  // namespace gantry::bench
