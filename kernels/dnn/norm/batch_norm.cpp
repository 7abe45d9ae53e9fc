// Batch norm and group norm, which differ in what they ask of the channel skeleton.
#include <gantry/dnn/batch_norm.hpp>

#include <gantry/dnn/group_norm.hpp>

#include <cmath>
#include <utility>

#include "kernels/dnn/norm/channel_norm.hpp"

namespace gantry::detail {
namespace {

channel_norm_plan plan_batch_norm(planner& plan, channel_norm_kind kind, const dnn::batch_norm_attributes& given) {
  if (std::isnan(given.momentum) || given.momentum < 0 || given.momentum > 1)
    plan.refuse("momentum = ", given.momentum, " must lie from 0 to 1");
  running_update running{given.momentum, 1 - given.momentum, given.unbiased_running_variance};
  if (given.momentum_weights_batch) std::swap(running.kept, running.taken);
  return {plan, {kind, given.epsilon, given.variance_as_inverse_deviation, running}, given.data_format};
}

}  // namespace

template <>
auto builder<dnn::batch_norm_inference_op>::build(planner& plan, const attributes& given, const layouts& /*of*/)
    -> implementation {
  return plan_batch_norm(plan, channel_norm_kind::inference, given);
}

template <>
auto builder<dnn::batch_norm_training_op>::build(planner& plan, const attributes& given, const layouts& /*of*/)
    -> implementation {
  return plan_batch_norm(plan, channel_norm_kind::training, given);
}

template <>
auto builder<dnn::batch_norm_backward_op>::build(planner& plan, const attributes& given, const layouts& /*of*/)
    -> implementation {
  return plan_batch_norm(plan, channel_norm_kind::backward, given);
}

template <>
auto builder<dnn::group_norm_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.presence("gamma", of.gamma, "use_affine", given.use_affine);
  plan.presence("beta", of.beta, "use_affine", given.use_affine);
  plan.presence("mean", of.mean, "keep_stats", given.keep_stats);
  plan.presence("variance", of.variance, "keep_stats", given.keep_stats);
  return channel_norm_plan(plan, {channel_norm_kind::training, given.epsilon, given.variance_as_inverse_deviation},
                           given.data_format, given.groups);
}

template <>
auto builder<dnn::group_norm_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  plan.presence("gamma", of.gamma, "use_affine", given.use_affine);
  return channel_norm_plan(plan, {channel_norm_kind::backward, given.epsilon, given.variance_as_inverse_deviation},
                           given.data_format, given.groups);
}

}  // namespace gantry::detail
