// The backward of softmax, log softmax and layer norm. A team takes two sums along its row, and then reads it again.
#include <gantry/dnn/layer_norm.hpp>
#include <gantry/dnn/softmax.hpp>

#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/dnn/reduce/reduction.hpp"
#include "kernels/dnn/rows/row_plan.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

enum class row_function { softmax, log_softmax, layer_norm };

struct row_gradient_problem {
  row_function function;
  float epsilon;
  std::int64_t rows, columns;
  row_operand known;  ///< This is the forward's dst or, for layer norm, its src.
  row_operand diff_dst, diff_src;
  row_operand gamma, mean, variance;
  float* gamma_terms;  ///< Unless it is null, this receives each element's term of diff_gamma, densely.
};

/// With g = gamma diff_dst, and y the forward's dst or the normalised src, diff_src is
///   y (g - sum(g y)) for softmax, g - e^y sum(g) for its logarithm, and (g - mean(g) - y mean(g y)) / deviation.
template <class Access>
__global__ void __launch_bounds__(max_row_threads, 2)
    differentiate_rows(const GANTRY_GRID_CONSTANT row_gradient_problem problem) {
  constexpr int width = Access::width;
  struct sums {
    float plain, weighted;
  };
  const std::int64_t row = team_index();
  if (row >= problem.rows) return;
  const team_reduction across_team(sums{});
  wait_and_allow_next_launch();
  const row_ref<Access> known(problem.known, row), diff_dst(problem.diff_dst, row), diff_src(problem.diff_src, row),
      gamma(problem.gamma, 0);
  const auto of_row = [&](const row_operand& in) { return scalar_access{in.type}.load(in.data, in.rows.offset(row)); };
  const bool is_norm = problem.function == row_function::layer_norm;
  const float centre = is_norm ? of_row(problem.mean) : 0;
  const float inverse = is_norm ? rsqrtf(of_row(problem.variance) + problem.epsilon) : 1;
  const auto for_each_step = [&](auto visit) {
    const int stride = static_cast<int>(gridDim.x * blockDim.x) * width;
#pragma unroll 1
    for (std::int64_t at = (blockIdx.x * blockDim.x + threadIdx.x) * width; at < problem.columns; at += stride) {
      const auto x = Access::widen(known.load(at)), dy = Access::widen(diff_dst.load(at));
      const auto gains =
          gamma.exists() ? Access::widen(gamma.load(at)) : run_of<float, width>([](int) { return 1.0f; });
      visit(at, run_of<float, width>([&](int e) { return (x[e] - centre) * inverse; }), dy,
            run_of<float, width>([&](int e) { return dy[e] * gains[e]; }));
    }
  };

  long_sum<sums, float> own{};
  for_each_step([&](std::int64_t at, const auto& y, const auto& dy, const auto& g) {
    sums of_step{};
#pragma unroll
    for (int e = 0; e < width; ++e) {
      of_step = {of_step.plain + g[e], of_step.weighted + g[e] * y[e]};
      if (problem.gamma_terms != nullptr) problem.gamma_terms[row * problem.columns + at + e] = dy[e] * y[e];
    }
    own.add(of_step);
  });
  const sums total =
      across_team(own.sum, [](sums part) { return sums{warp_sum(part.plain), warp_sum(part.weighted)}; });

  const float share = 1 / static_cast<float>(problem.columns);
  for_each_step([&](std::int64_t at, const auto& y, const auto& /*dy*/, const auto& g) {
    diff_src.store(at, run_of<float, width>([&](int e) {
                     if (is_norm) return (g[e] - (total.plain + y[e] * total.weighted) * share) * inverse;
                     if (problem.function == row_function::softmax) return y[e] * (g[e] - total.weighted);
                     return g[e] - expf(y[e]) * total.plain;
                   }));
  });
}

namespace {

class row_gradient_plan {
 public:
  /// Plans the backward of softmax or of its logarithm.
  row_gradient_plan(planner& plan, row_function function, std::int64_t axis,
                    const dnn::softmax_backward_op::layouts& of)
      : require_(plan), problem_{function} {
    const int first = plan.axis("axis", axis, of.dst.rank());
    plan_rows(plan, {"dst", of.dst}, of.diff_dst, of.diff_src, first, first + 1);
  }

  row_gradient_plan(planner& plan, const dnn::layer_norm_attributes& given,
                    const dnn::layer_norm_backward_op::layouts& of)
      : require_(plan), problem_{row_function::layer_norm, given.epsilon} {
    const dimensions& shape = of.src.shape();
    const int first = require_.axis("begin_norm_axis", given.begin_norm_axis, shape.size());
    const dimensions outer(std::span(shape.begin(), first)), normalised(std::span(shape.begin() + first, shape.end()));
    require_.epsilon(given.epsilon);
    const auto checked = [&](const char* field, const tensor_layout& layout, const dimensions& wanted) {
      require_.working_type(field, layout);
      require_.shape(field, layout, wanted);
      return layout;
    };
    problem_.mean = {checked("mean", of.mean, outer), first, first};
    problem_.variance = {checked("variance", of.variance, outer), first, first};
    require_.presence("gamma", of.gamma, "use_affine", given.use_affine);
    if (of.gamma) problem_.gamma = {checked("gamma", *of.gamma, normalised), 0, normalised.size()};
    plan_rows(plan, {"src", of.src}, of.diff_dst, of.diff_src, first, shape.size());
    if (of.src.element_count() == 0) plan.ignore({"gamma", "mean", "variance"});

    const auto plan_sums = [&](auto& state, const named_layout& terms, const char* field,
                               const std::optional<tensor_layout>& sums) {
      require_.presence(field, sums, "use_affine", given.use_affine);
      if (!sums) return;
      require_.output(field, *sums, normalised);
      state.emplace(plan, dnn::reduce_function::sum, terms, named_layout{field, widened(*sums, shape.size(), 0)});
    };
    plan_sums(to_diff_beta_, {"diff_dst", of.diff_dst}, "diff_beta", of.diff_beta);
    plan_sums(to_diff_gamma_, {"the workspace", {data_type::f32, shape}}, "diff_gamma", of.diff_gamma);
  }

  void run(const context& on, void* dst, void* diff_dst, void* diff_src) const {
    run(on, {.src = dst, .diff_dst = diff_dst, .diff_src = diff_src});
  }
  void run(const context& on, const dnn::layer_norm_backward_op::addresses& at) const {
    row_gradient_problem problem = problem_;
    problem.known.data = at.src;
    problem.diff_dst.data = at.diff_dst;
    problem.diff_src.data = at.diff_src;
    problem.gamma.data = at.gamma;
    problem.mean.data = at.mean;
    problem.variance.data = at.variance;
    const auto differentiate = [&] {
      if (kernels_.has_work()) kernels_.pick(are_pack_aligned(at.src, at.diff_dst, at.diff_src, at.gamma))(on, problem);
    };
    if (!to_diff_gamma_ || !to_diff_beta_) return differentiate();

    // diff_beta comes first, since diff_src may be diff_dst.
    const run_workspace workspace(require_, on, workspace_bytes());
    problem.gamma_terms = workspace.as<float>();
    std::byte* const parts = workspace.as<std::byte>() + terms_bytes();
    to_diff_beta_->run(on, at.diff_dst, at.diff_beta, parts);
    differentiate();
    to_diff_gamma_->run(on, problem.gamma_terms, at.diff_gamma, parts);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    if (!to_diff_gamma_ || !to_diff_beta_) return 0;
    return terms_bytes() + std::max(to_diff_gamma_->workspace_bytes(), to_diff_beta_->workspace_bytes());
  }

  [[nodiscard]] std::vector<launch_report> launches() const {
    return reports_of(to_diff_beta_, kernels_, to_diff_gamma_);
  }

 private:
  [[nodiscard]] std::size_t terms_bytes() const noexcept { return round_up(problem_.rows * problem_.columns * 4, 16); }

  void plan_rows(planner& plan, const named_layout& named, const tensor_layout& diff_dst, const tensor_layout& diff_src,
                 int first, int last) {
    const tensor_layout& known = named.layout;
    for (const auto& [field, layout] : named_layouts{named, {"diff_dst", diff_dst}, {"diff_src", diff_src}})
      require_.working_type(field, layout);
    require_.shape("diff_dst", diff_dst, known.shape());
    require_.output("diff_src", diff_src, known.shape());
    plan.allow_in_place({named.field, "diff_dst", "diff_src"});
    if (known.element_count() == 0) return;

    std::tie(problem_.rows, problem_.columns) = rows_and_columns(known, first, last);
    problem_.known = {known, first, last};
    problem_.diff_dst = {diff_dst, first, last};
    problem_.diff_src = {diff_src, first, last};
    const auto launch_with = [&]<class Access>(std::type_identity<Access>) {
      const row_schedule schedule = schedule_rows(plan, problem_.rows, problem_.columns / Access::width, 4);
      return plan_teams(problem_.rows, schedule.team, differentiate_rows<Access>);
    };
    kernels_.general = launch_with(std::type_identity<scalar_access>());
    const data_type type = known.type();
    if (problem_.known.is_vectorizable(type) && problem_.diff_dst.is_vectorizable(type) &&
        problem_.diff_src.is_vectorizable(type) && problem_.gamma.is_vectorizable(type)) {
      kernels_.tuned = with_vectorized_access(type, launch_with);
    }
  }

  tensor_checks require_;
  row_gradient_problem problem_;
  kernel_choice<planned_launch<row_gradient_problem>> kernels_;
  std::optional<planned_reduction> to_diff_gamma_, to_diff_beta_;
};

}  // namespace

template <>
auto builder<dnn::softmax_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return row_gradient_plan(plan, row_function::softmax, given.axis, of);
}

template <>
auto builder<dnn::log_softmax_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return row_gradient_plan(plan, row_function::log_softmax, given.axis, of);
}

template <>
auto builder<dnn::layer_norm_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return row_gradient_plan(plan, given, of);
}

}  // namespace gantry::detail
