#include <gantry/dnn/batch_norm.hpp>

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

}  // namespace gantry::detail
