// Batch norm and group norm, which differ in what they ask of the channel skeleton.
#include <gantry/dnn/batch_norm.hpp>

#include <gantry/dnn/group_norm.hpp>

#include <cmath>
#include <utility>

#include "kernels/dnn/channel_norm.hpp"

namespace gantry::dnn {
namespace {

using detail::channel_norm_kind, detail::channel_norm_state;
using problem = detail::channel_norm_problem;
constexpr bool output = true;

auto plan_batch_norm(const char* operation, channel_norm_kind kind, const batch_norm_attributes& given,
                     const tensor_layout& src, const std::optional<tensor_layout>& diff_dst,
                     const tensor_layout& result, std::vector<channel_norm_state::numbers> others) {
  const detail::tensor_checks require{operation};
  if (std::isnan(given.momentum) || given.momentum < 0 || given.momentum > 1)
    require.refuse("momentum = ", given.momentum, " must lie from 0 to 1");
  detail::running_update running{given.momentum, 1 - given.momentum, given.unbiased_running_variance};
  if (given.momentum_weights_batch) std::swap(running.kept, running.taken);
  return std::make_shared<channel_norm_state>(require, kind, given.epsilon, running, given.data_format, std::nullopt,
                                              src, diff_dst, result, std::move(others));
}

auto plan_group_norm(const group_norm_attributes& given, const norm_layouts& of) {
  constexpr detail::tensor_checks require{"group_norm"};
  require.presence("gamma", of.gamma, "use_affine", given.use_affine);
  require.presence("beta", of.beta, "use_affine", given.use_affine);
  require.presence("mean", of.mean, "keep_stats", given.keep_stats);
  require.presence("variance", of.variance, "keep_stats", given.keep_stats);
  return std::make_shared<channel_norm_state>(
      require, channel_norm_kind::training, given.epsilon, detail::running_update{}, given.data_format, given.groups,
      of.src, std::nullopt, of.dst,
      std::vector<channel_norm_state::numbers>{{"gamma", &problem::gamma, of.gamma},
                                               {"beta", &problem::beta, of.beta},
                                               {"mean", &problem::mean, of.mean, output},
                                               {"variance", &problem::variance, of.variance, output}});
}

}  // namespace

batch_norm_inference_plan::batch_norm_inference_plan(const batch_norm_attributes& attributes,
                                                     const batch_norm_inference_layouts& layouts)
    : plan(plan_batch_norm("batch_norm_inference", channel_norm_kind::inference, attributes, layouts.src, {},
                           layouts.dst,
                           {{"mean", &problem::mean, layouts.mean},
                            {"variance", &problem::variance, layouts.variance},
                            {"gamma", &problem::gamma, layouts.gamma},
                            {"beta", &problem::beta, layouts.beta}})) {}

void batch_norm_inference_plan::run(const context& on, const batch_norm_inference_pointers& pointers) const {
  const auto& [src, mean, variance, dst, gamma, beta] = pointers;
  state<channel_norm_state>().run(on, src, {}, dst, {mean, variance, gamma, beta});
}

batch_norm_training_plan::batch_norm_training_plan(const batch_norm_attributes& attributes,
                                                   const batch_norm_training_layouts& layouts)
    : plan(plan_batch_norm("batch_norm_training", channel_norm_kind::training, attributes, layouts.src, {}, layouts.dst,
                           {{"gamma", &problem::gamma, layouts.gamma},
                            {"beta", &problem::beta, layouts.beta},
                            {"mean", &problem::mean, layouts.mean, output},
                            {"variance", &problem::variance, layouts.variance, output},
                            {"running_mean", &problem::running_mean, layouts.running_mean, output},
                            {"running_variance", &problem::running_variance, layouts.running_variance, output}})) {}

void batch_norm_training_plan::run(const context& on, const batch_norm_training_pointers& pointers) const {
  const auto& [src, dst, gamma, beta, mean, variance, running_mean, running_variance] = pointers;
  state<channel_norm_state>().run(on, src, {}, dst,
                                  {gamma, beta, detail::as_input(mean), detail::as_input(variance),
                                   detail::as_input(running_mean), detail::as_input(running_variance)});
}

batch_norm_backward_plan::batch_norm_backward_plan(const batch_norm_attributes& attributes,
                                                   const norm_backward_layouts& layouts)
    : plan(plan_batch_norm("batch_norm_backward", channel_norm_kind::backward, attributes, layouts.src,
                           layouts.diff_dst, layouts.diff_src,
                           {{"mean", &problem::mean, layouts.mean},
                            {"variance", &problem::variance, layouts.variance},
                            {"gamma", &problem::gamma, layouts.gamma},
                            {"diff_gamma", &problem::diff_gamma, layouts.diff_gamma, output},
                            {"diff_beta", &problem::diff_beta, layouts.diff_beta, output}})) {}

void batch_norm_backward_plan::run(const context& on, const norm_backward_pointers& pointers) const {
  const auto& [src, diff_dst, mean, variance, diff_src, gamma, diff_gamma, diff_beta] = pointers;
  state<channel_norm_state>().run(on, src, diff_dst, diff_src,
                                  {mean, variance, gamma, detail::as_input(diff_gamma), detail::as_input(diff_beta)});
}

group_norm_plan::group_norm_plan(const group_norm_attributes& attributes, const norm_layouts& layouts)
    : plan(plan_group_norm(attributes, layouts)) {}

void group_norm_plan::run(const context& on, const norm_pointers& pointers) const {
  const auto& [src, dst, gamma, beta, mean, variance] = pointers;
  state<channel_norm_state>().run(on, src, {}, dst, {gamma, beta, detail::as_input(mean), detail::as_input(variance)});
}

void batch_norm_inference(const context& on, const batch_norm_attributes& attributes,
                          const batch_norm_inference_tensors& tensors) {
  const auto& [src, mean, variance, dst, gamma, beta] = tensors;
  detail::plan_and_run_members<batch_norm_inference_plan>(on, attributes, src, mean, variance, dst, gamma, beta);
}

void batch_norm_training(const context& on, const batch_norm_attributes& attributes,
                         const batch_norm_training_tensors& tensors) {
  const auto& [src, dst, gamma, beta, mean, variance, running_mean, running_variance] = tensors;
  detail::plan_and_run_members<batch_norm_training_plan>(on, attributes, src, dst, gamma, beta, mean, variance,
                                                         running_mean, running_variance);
}

void batch_norm_backward(const context& on, const batch_norm_attributes& attributes,
                         const norm_backward_tensors& tensors) {
  const auto& [src, diff_dst, mean, variance, diff_src, gamma, diff_gamma, diff_beta] = tensors;
  detail::plan_and_run_members<batch_norm_backward_plan>(on, attributes, src, diff_dst, mean, variance, diff_src, gamma,
                                                         diff_gamma, diff_beta);
}

void group_norm(const context& on, const group_norm_attributes& attributes, const norm_tensors& tensors) {
  const auto& [src, dst, gamma, beta, mean, variance] = tensors;
  detail::plan_and_run_members<group_norm_plan>(on, attributes, src, dst, gamma, beta, mean, variance);
}

}  // namespace gantry::dnn
