// Batch norm and group norm, which differ in what they ask of the channel skeleton.
#include <gantry/dnn/batch_norm.hpp>

#include <gantry/dnn/group_norm.hpp>

#include <cmath>
#include <utility>

#include "kernels/dnn/norm/channel_norm.hpp"

namespace gantry::detail {
namespace {

using norm_problem = channel_norm_problem;
constexpr bool written = true;

running_update checked_update(const checks& require, const dnn::batch_norm_attributes& given) {
  if (std::isnan(given.momentum) || given.momentum < 0 || given.momentum > 1)
    require.refuse("momentum = ", given.momentum, " must lie from 0 to 1");
  running_update running{given.momentum, 1 - given.momentum, given.unbiased_running_variance};
  if (given.momentum_weights_batch) std::swap(running.kept, running.taken);
  return running;
}

}  // namespace

template <>
auto builder<dnn::batch_norm_inference_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return {channel_norm_plan(plan, {channel_norm_kind::inference, given.epsilon, checked_update(plan, given)},
                            given.data_format, std::nullopt, of.src, std::nullopt, of.dst,
                            {{"mean", &norm_problem::mean, of.mean},
                             {"variance", &norm_problem::variance, of.variance},
                             {"gamma", &norm_problem::gamma, of.gamma},
                             {"beta", &norm_problem::beta, of.beta}}),
          [](const auto& planned, const context& on, const addresses& at) {
            planned.run(on, at.src, nullptr, at.dst, {at.mean, at.variance, at.gamma, at.beta});
          }};
}

template <>
auto builder<dnn::batch_norm_training_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return {channel_norm_plan(plan, {channel_norm_kind::training, given.epsilon, checked_update(plan, given)},
                            given.data_format, std::nullopt, of.src, std::nullopt, of.dst,
                            {{"gamma", &norm_problem::gamma, of.gamma},
                             {"beta", &norm_problem::beta, of.beta},
                             {"mean", &norm_problem::mean, of.mean, written},
                             {"variance", &norm_problem::variance, of.variance, written},
                             {"running_mean", &norm_problem::running_mean, of.running_mean, written},
                             {"running_variance", &norm_problem::running_variance, of.running_variance, written}}),
          [](const auto& planned, const context& on, const addresses& at) {
            planned.run(on, at.src, nullptr, at.dst,
                        {at.gamma, at.beta, at.mean, at.variance, at.running_mean, at.running_variance});
          }};
}

template <>
auto builder<dnn::batch_norm_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return {channel_norm_plan(plan, {channel_norm_kind::backward, given.epsilon, checked_update(plan, given)},
                            given.data_format, std::nullopt, of.src, of.diff_dst, of.diff_src,
                            {{"mean", &norm_problem::mean, of.mean},
                             {"variance", &norm_problem::variance, of.variance},
                             {"gamma", &norm_problem::gamma, of.gamma},
                             {"diff_gamma", &norm_problem::diff_gamma, of.diff_gamma, written},
                             {"diff_beta", &norm_problem::diff_beta, of.diff_beta, written}}),
          [](const auto& planned, const context& on, const addresses& at) {
            planned.run(on, at.src, at.diff_dst, at.diff_src,
                        {at.mean, at.variance, at.gamma, at.diff_gamma, at.diff_beta});
          }};
}

template <>
auto builder<dnn::group_norm_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.presence("gamma", of.gamma, "use_affine", given.use_affine);
  plan.presence("beta", of.beta, "use_affine", given.use_affine);
  plan.presence("mean", of.mean, "keep_stats", given.keep_stats);
  plan.presence("variance", of.variance, "keep_stats", given.keep_stats);
  return {channel_norm_plan(plan, {channel_norm_kind::training, given.epsilon}, given.data_format, given.groups, of.src,
                            std::nullopt, of.dst,
                            {{"gamma", &norm_problem::gamma, of.gamma},
                             {"beta", &norm_problem::beta, of.beta},
                             {"mean", &norm_problem::mean, of.mean, written},
                             {"variance", &norm_problem::variance, of.variance, written}}),
          [](const auto& planned, const context& on, const addresses& at) {
            planned.run(on, at.src, nullptr, at.dst, {at.gamma, at.beta, at.mean, at.variance});
          }};
}

}  // namespace gantry::detail
