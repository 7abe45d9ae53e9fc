// The backward of softmax, log softmax and layer norm. A team takes two sums along its row, and then reads it again.
#include <gantry/dnn/layer_norm.hpp>
#include <gantry/dnn/softmax.hpp>

#include "kernels/core/codes.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/core/primitives/warp_reduce.hpp"
#include "kernels/core/scratch.hpp"
#include "kernels/dnn/reduction.hpp"
#include "kernels/dnn/row_plan.hpp"

namespace gantry::detail {

enum class row_function { softmax, log_softmax, layer_norm };

struct row_gradient_problem {
  row_function function;
  float epsilon;
  std::int64_t rows, columns;
  row_operand known;  ///< The forward's dst or, for layer norm, its src.
  row_operand diff_dst, diff_src;
  row_operand gamma, mean, variance;
  float* gamma_terms;  ///< Each element's part of diff_gamma, densely; or null.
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
  take_turn();
  const row_ref<Access> known(problem.known, row), diff_dst(problem.diff_dst, row), diff_src(problem.diff_src, row),
      gamma(problem.gamma, 0);
  const auto of_row = [&](const row_operand& in) { return scalar_access{in.type}.load(in.data, in.rows.offset(row)); };
  const bool is_norm = problem.function == row_function::layer_norm;
  const float centre = is_norm ? of_row(problem.mean) : 0;
  const float inverse = is_norm ? rsqrtf(of_row(problem.variance) + problem.epsilon) : 1;
  const auto for_each_step = [&](auto visit) {
    const int turn = static_cast<int>(gridDim.x * blockDim.x) * width;
#pragma unroll 1
    for (std::int64_t at = (blockIdx.x * blockDim.x + threadIdx.x) * width; at < problem.columns; at += turn) {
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

class row_gradient_state final : public plan_state {
 public:
  /// Of softmax or its logarithm.
  row_gradient_state(tensor_checks require, row_function function, std::int64_t axis, const tensor_layout& dst,
                     const tensor_layout& diff_dst, const tensor_layout& diff_src)
      : require_(require), problem_{function} {
    const int first = require.axis("axis", axis, dst.rank());
    plan_rows(dst, diff_dst, diff_src, first, first + 1);
  }

  row_gradient_state(const dnn::layer_norm_attributes& given, const dnn::norm_backward_layouts& of)
      : require_{"layer_norm_backward"}, problem_{row_function::layer_norm, given.epsilon} {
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
    plan_rows(of.src, of.diff_dst, of.diff_src, first, shape.size());

    operands_.insert(operands_.end(), {{"mean", of.mean},
                                       {"variance", of.variance},
                                       {"gamma", of.gamma},
                                       operand_memory("diff_gamma", of.diff_gamma).written(),
                                       operand_memory("diff_beta", of.diff_beta).written()});

    const auto plan_sums = [&](auto& state, const named_layout& terms, const char* field,
                               const std::optional<tensor_layout>& sums) {
      require_.presence(field, sums, "use_affine", given.use_affine);
      if (!sums) return;
      require_.output(field, *sums, normalised);
      state.emplace(require_, dnn::reduce_function::sum, terms, named_layout{field, widened(*sums, shape.size(), 0)});
    };
    plan_sums(to_diff_beta_, {"diff_dst", of.diff_dst}, "diff_beta", of.diff_beta);
    plan_sums(to_diff_gamma_, {"the workspace", {data_type::f32, shape}}, "diff_gamma", of.diff_gamma);
  }

  void run(const context& on, const dnn::norm_backward_pointers& given) const {
    row_gradient_problem problem = problem_;
    if (kernels_.has_work()) {
      problem.known.bind(require_, known_field(), given.src);
      problem.diff_dst.bind(require_, "diff_dst", given.diff_dst);
      problem.diff_src.bind(require_, "diff_src", given.diff_src);
      problem.gamma.bind(require_, "gamma", given.gamma);
      problem.mean.bind(require_, "mean", given.mean);
      problem.variance.bind(require_, "variance", given.variance);
    }
    check_overlaps(require_, on,
                   {given.src.address, given.diff_dst.address, given.diff_src.address, given.mean.address,
                    given.variance.address, given.gamma.address, given.diff_gamma.address, given.diff_beta.address});
    const auto differentiate = [&] {
      if (!kernels_.has_work()) return;
      kernels_.pick(are_pack_aligned(given.src.address, given.diff_dst.address, given.diff_src.address,
                                     given.gamma.address))(on, problem);
    };
    if (!to_diff_gamma_ || !to_diff_beta_) {
      row_operand().bind(require_, "diff_gamma", given.diff_gamma);
      row_operand().bind(require_, "diff_beta", given.diff_beta);
      return differentiate();
    }

    // diff_beta comes first, since diff_src may be diff_dst.
    const scratch workspace(require_, on, workspace_bytes());
    problem.gamma_terms = workspace.as<float>();
    std::byte* const parts = workspace.as<std::byte>() + terms_bytes();
    const reduction_pass of_beta = to_diff_beta_->bind(given.diff_dst, given.diff_beta);
    const reduction_pass of_gamma = to_diff_gamma_->bind(problem.gamma_terms, given.diff_gamma);
    to_diff_beta_->launch(on, of_beta, parts);
    differentiate();
    to_diff_gamma_->launch(on, of_gamma, parts);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override {
    if (!to_diff_gamma_ || !to_diff_beta_) return 0;
    return terms_bytes() + std::max(to_diff_gamma_->workspace_bytes(), to_diff_beta_->workspace_bytes());
  }

  [[nodiscard]] std::vector<launch_report> launches() const override {
    std::vector<launch_report> reports = reports_of(to_diff_beta_);
    append(reports, kernels_.launches());
    append(reports, reports_of(to_diff_gamma_));
    return reports;
  }

 private:
  [[nodiscard]] std::size_t terms_bytes() const noexcept { return round_up(problem_.rows * problem_.columns * 4, 16); }

  [[nodiscard]] const char* known_field() const {
    return problem_.function == row_function::layer_norm ? "src" : "dst";
  }

  void plan_rows(const tensor_layout& known, const tensor_layout& diff_dst, const tensor_layout& diff_src, int first,
                 int last) {
    for (const auto& [field, layout] :
         named_layouts{{known_field(), known}, {"diff_dst", diff_dst}, {"diff_src", diff_src}})
      require_.working_type(field, layout);
    require_.shape("diff_dst", diff_dst, known.shape());
    require_.output("diff_src", diff_src, known.shape());
    operands_ = {operand_memory(known_field(), known).in_place(), operand_memory("diff_dst", diff_dst).in_place(),
                 operand_memory("diff_src", diff_src).written().in_place()};
    if (known.element_count() == 0) return;

    std::tie(problem_.rows, problem_.columns) = rows_and_columns(known, first, last);
    problem_.known = {known, first, last};
    problem_.diff_dst = {diff_dst, first, last};
    problem_.diff_src = {diff_src, first, last};
    const auto launch_with = [&]<class Access>(std::type_identity<Access>) {
      const row_schedule schedule = schedule_rows(capabilities(), problem_.rows, problem_.columns / Access::width, 4);
      return plan_teams(problem_.rows, schedule.team, differentiate_rows<Access>);
    };
    kernels_.general = launch_with(std::type_identity<scalar_access>());
    const data_type type = known.type();
    if (problem_.known.is_packed(type) && problem_.diff_dst.is_packed(type) && problem_.diff_src.is_packed(type) &&
        problem_.gamma.is_packed(type)) {
      kernels_.tuned = with_packed_access(type, launch_with);
    }
  }

  tensor_checks require_;
  row_gradient_problem problem_;
  kernel_choice<planned_launch<row_gradient_problem>> kernels_;
  std::optional<reduction_state> to_diff_gamma_, to_diff_beta_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::dnn {

using detail::row_function, detail::row_gradient_state, detail::tensor_checks;

softmax_backward_plan::softmax_backward_plan(const softmax_attributes& attributes, const tensor_layout& dst,
                                             const tensor_layout& diff_dst, const tensor_layout& diff_src)
    : plan(std::make_shared<row_gradient_state>(tensor_checks{"softmax_backward"}, row_function::softmax,
                                                attributes.axis, dst, diff_dst, diff_src)) {}

void softmax_backward_plan::run(const context& on, input_pointer dst, input_pointer diff_dst,
                                output_pointer diff_src) const {
  state<row_gradient_state>().run(on, {.src = dst, .diff_dst = diff_dst, .diff_src = diff_src});
}

log_softmax_backward_plan::log_softmax_backward_plan(const log_softmax_attributes& attributes, const tensor_layout& dst,
                                                     const tensor_layout& diff_dst, const tensor_layout& diff_src)
    : plan(std::make_shared<row_gradient_state>(tensor_checks{"log_softmax_backward"}, row_function::log_softmax,
                                                attributes.axis, dst, diff_dst, diff_src)) {}

void log_softmax_backward_plan::run(const context& on, input_pointer dst, input_pointer diff_dst,
                                    output_pointer diff_src) const {
  state<row_gradient_state>().run(on, {.src = dst, .diff_dst = diff_dst, .diff_src = diff_src});
}

layer_norm_backward_plan::layer_norm_backward_plan(const layer_norm_attributes& attributes,
                                                   const norm_backward_layouts& layouts)
    : plan(std::make_shared<row_gradient_state>(attributes, layouts)) {}

void layer_norm_backward_plan::run(const context& on, const norm_backward_pointers& pointers) const {
  state<row_gradient_state>().run(on, pointers);
}

void softmax_backward(const context& on, const softmax_attributes& attributes, const const_tensor_view& dst,
                      const const_tensor_view& diff_dst, const tensor_view& diff_src) {
  detail::plan_and_run<softmax_backward_plan>(on, attributes, dst, diff_dst, diff_src);
}

void log_softmax_backward(const context& on, const log_softmax_attributes& attributes, const const_tensor_view& dst,
                          const const_tensor_view& diff_dst, const tensor_view& diff_src) {
  detail::plan_and_run<log_softmax_backward_plan>(on, attributes, dst, diff_dst, diff_src);
}

void layer_norm_backward(const context& on, const layer_norm_attributes& attributes,
                         const norm_backward_tensors& tensors) {
  const auto& [src, diff_dst, mean, variance, diff_src, gamma, diff_gamma, diff_beta] = tensors;
  detail::plan_and_run_members<layer_norm_backward_plan>(on, attributes, src, diff_dst, mean, variance, diff_src, gamma,
                                                         diff_gamma, diff_beta);
}

}  // namespace gantry::dnn
