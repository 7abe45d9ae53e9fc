// The norms, batch norm in two steps, and the softmaxes. Inferred statistics have 1s where they broadcast over X.
#include <gantry/dnn.hpp>

#include "bindings/backend/kernels/operations.hpp"
#include "bindings/backend/operations/lowering.hpp"
#include "kernels/core/checks.hpp"

namespace gantry::detail::backend {
namespace {

using namespace attribute;

float epsilon_of(const lowering& op) { return op.given.real(EPSILON).value_or(1e-5f); }

/// Returns the shape with the axes from `first` up to `end` kept, and 1 on the others.
dimensions keeping(const dimensions& shape, int first, int end) {
  std::vector<std::int64_t> kept(shape.size(), 1);
  std::copy(shape.begin() + first, shape.begin() + end, kept.begin() + first);
  return kept;
}

/// The operands that have a number for each channel of an image.
class per_channel {
 public:
  per_channel(lowering& op, const operand& image)
      : op_(op), shape_{channels_of(image)}, beside_(keeping(image.shape(), 1, 2)) {
    op.notes().layouts.set(GANTRY_LAYOUT_TYPE_PREFERRED_NHWC);
  }

  [[nodiscard]] operand input(attribute_name name) const { return fitted(op_.input(name), shape_); }
  [[nodiscard]] optional_operand optional_input(attribute_name name) const {
    return fitted(op_.optional_input(name), shape_);
  }
  [[nodiscard]] operand output(attribute_name name) const { return op_.fitted_output(name, shape_, beside_); }
  [[nodiscard]] optional_operand optional_output(attribute_name name) const {
    return op_.optional_output(name, shape_, beside_);
  }

 private:
  lowering& op_;
  dimensions shape_, beside_;
};

dnn::batch_norm_attributes batch_norm_of(const lowering& op) {
  return {.epsilon = epsilon_of(op),
          .momentum = op.given.real(MOMENTUM).value_or(0.5f),
          .data_format = dnn::data_format::ncx,
          .momentum_weights_batch = true,
          .unbiased_running_variance = !op.given.flag(BIASED_RUNNING_VARIANCE_EXT)};
}

void lower_batch_norm_inference(lowering& op) {
  const operand x = op.input(X);
  const per_channel each(op, x);
  op.add<dnn::batch_norm_inference_plan>(batch_norm_of(op), x, each.input(MEAN), each.input(VARIANCE),
                                         op.output_like(Y, x), each.optional_input(SCALE), each.optional_input(BIAS));
}

void lower_batch_norm_training(lowering& op) {
  const operand x = op.input(X);
  const per_channel each(op, x);
  op.add<dnn::batch_norm_training_plan>(batch_norm_of(op), x, op.output_like(Y, x), each.optional_input(SCALE),
                                        each.optional_input(BIAS), each.optional_output(MEAN),
                                        each.optional_output(VARIANCE), each.optional_input(RUNNING_MEAN),
                                        each.optional_input(RUNNING_VARIANCE));
}

void lower_batch_norm_backward(lowering& op) {
  const operand x = op.input(X);
  const per_channel each(op, x);
  op.add<dnn::batch_norm_backward_plan>(batch_norm_of(op), x, op.input(DY), each.input(MEAN), each.input(VARIANCE),
                                        op.output_like(DX, x), each.optional_input(SCALE), each.optional_output(DSCALE),
                                        each.optional_output(DBIAS));
}

void lower_gen_stats(lowering& op) {
  const operand x = op.input(X);
  const per_channel each(op, x);
  const bool accumulates = op.given.integer(GENSTATS_MODE) == GANTRY_GENSTATS_ACCUMULATE_EXT;
  for (const attribute_name name : {SUM, SQUARE_SUM}) {
    const operand sums = accumulates ? each.input(name) : each.output(name);
    if (sums.shape() != dimensions{channels_of(x)})
      bad_param(row_of(name).text, " has shape ", sums.shape(), ", and X has ", channels_of(x), " channels");
    op.add<plan<channel_sum_op>>({name == SQUARE_SUM, accumulates}, x, fitted(sums, keeping(x.shape(), 1, 2)));
  }
}

void lower_finalize_stats(lowering& op) {
  const operand model = op.input(op.has(SUM) ? SUM : RUNNING_MEAN);
  const dimensions shape{model.layout.element_count()};
  const auto input = [&](attribute_name name) { return fitted(op.optional_input(name), shape); };
  const auto output = [&](attribute_name name) { return op.optional_output(name, shape, model.shape()); };
  const dnn::batch_norm_attributes norm = batch_norm_of(op);
  op.add<plan<statistics_op>>({op.given.integer(COUNT, 1), norm.epsilon, norm.momentum, norm.unbiased_running_variance},
                              input(SUM), input(SQUARE_SUM), input(SCALE), input(BIAS), input(RUNNING_MEAN),
                              input(RUNNING_VARIANCE), output(MEAN), output(VARIANCE), output(EQUIVALENT_SCALE),
                              output(EQUIVALENT_BIAS));
}

/// The two parts of a shape that a layer norm or an RMS norm cuts it into.
struct rows_of {
  int axis;
  dimensions outer, row, outer_beside_x;

  rows_of(const lowering& op, const dimensions& shape)
      : axis(checks{"norm"}.axis("GANTRY_ATTR_OPERATION_AXIS", op.given.integer(AXIS, -1), shape.size())),
        outer(std::span(shape.begin(), axis)),
        row(std::span(shape.begin() + axis, shape.end())),
        outer_beside_x(keeping(shape, 0, axis)) {}
};

void lower_layer_norm(lowering& op) {
  const operand x = op.input(X);
  const rows_of cut(op, x.shape());
  op.add<dnn::layer_norm_plan>({cut.axis, epsilon_of(op), op.has(SCALE), op.has(MEAN)}, x, op.output_like(Y, x),
                               fitted(op.optional_input(SCALE), cut.row), fitted(op.optional_input(BIAS), cut.row),
                               op.optional_output(MEAN, cut.outer, cut.outer_beside_x),
                               op.optional_output(VARIANCE, cut.outer, cut.outer_beside_x));
}

void lower_layer_norm_backward(lowering& op) {
  const operand x = op.input(X);
  const rows_of cut(op, x.shape());
  op.add<dnn::layer_norm_backward_plan>({cut.axis, epsilon_of(op), op.has(SCALE)}, x, op.input(DY),
                                        fitted(op.input(MEAN), cut.outer), fitted(op.input(VARIANCE), cut.outer),
                                        op.output_like(DX, x), fitted(op.optional_input(SCALE), cut.row),
                                        op.optional_output(DSCALE, cut.row), op.optional_output(DBIAS, cut.row));
}

void lower_group_norm(lowering& op) {
  const operand x = op.input(X);
  const per_channel each(op, x);
  const std::int64_t groups = op.given.integer(GROUPS);
  op.add<dnn::group_norm_plan>(
      dnn::group_norm_attributes{groups, epsilon_of(op), op.has(SCALE), op.has(MEAN), dnn::data_format::ncx}, x,
      op.output_like(Y, x), each.optional_input(SCALE), each.optional_input(BIAS),
      op.optional_output(MEAN, {x.shape()[0], groups}), op.optional_output(VARIANCE, {x.shape()[0], groups}));
}

/// This operation has the tensors B and SUM only after fusion.
void lower_rms_norm(lowering& op) {
  const operand x = op.input(X), y = op.output_like(Y, x);
  const rows_of cut(op, x.shape());
  const dnn::rms_norm_attributes attributes{cut.axis, epsilon_of(op)};
  const optional_operand scale = fitted(op.optional_input(SCALE), cut.row);
  if (!op.has(B)) return op.add<dnn::rms_norm_plan>(attributes, x, scale, y);
  op.add<dnn::residual_rms_norm_plan>(attributes, x, op.input(B), y, scale, op.optional_output(SUM, x.shape()));
}

dnn::softmax_attributes softmax_of(const lowering& op) {
  return {op.given.integer(AXIS, -1),
          op.given.flag(INF_AS_ZERO) ? dnn::softmax_mode::inf_as_zero : dnn::softmax_mode::none};
}

dnn::log_softmax_attributes log_softmax_of(const lowering& op) { return {op.given.integer(AXIS, -1)}; }

template <class Plan, auto AttributesOf>
void lower_softmax(lowering& op) {
  const operand x = op.input(X);
  op.add<Plan>(AttributesOf(op), x, op.output_like(Y, x));
}

template <class Plan, auto AttributesOf>
void lower_softmax_backward(lowering& op) {
  const operand y = op.input(Y);
  op.add<Plan>(AttributesOf(op), y, op.input(DY), op.output_like(DX, y));
}

}  // namespace

operation_kinds norm_kinds() {
  constexpr auto is_training = is_set_to<NORM_FWD_PHASE, GANTRY_NORM_FWD_TRAINING>;
  // clang-format off
  return {
      {.type = GANTRY_OPERATION_BATCH_NORM, .name = "batch norm for training", .lower = lower_batch_norm_training,
       .reads = {X}, .may_read = {SCALE, BIAS}, .writes = {Y}, .may_write = {MEAN, VARIANCE},
       .may_update = {RUNNING_MEAN, RUNNING_VARIANCE}, .needs = {NORM_FWD_PHASE},
       .takes = {EPSILON, MOMENTUM, BIASED_RUNNING_VARIANCE_EXT}, .works_in_place = true, .applies = is_training},
      {.type = GANTRY_OPERATION_BATCH_NORM, .name = "batch norm for inference", .lower = lower_batch_norm_inference,
       .reads = {X, MEAN, VARIANCE}, .may_read = {SCALE, BIAS}, .writes = {Y},
       .needs = {NORM_FWD_PHASE}, .takes = {EPSILON}, .works_in_place = true},
      {.type = GANTRY_OPERATION_BATCH_NORM_BACKWARD, .name = "batch norm backward", .lower = lower_batch_norm_backward,
       .reads = {X, DY, MEAN, VARIANCE}, .may_read = {SCALE}, .writes = {DX}, .may_write = {DSCALE, DBIAS},
       .takes = {EPSILON}},

      {.type = GANTRY_OPERATION_GEN_STATS, .name = "accumulate statistics", .lower = lower_gen_stats,
       .reads = {X}, .updates = {SUM, SQUARE_SUM}, .needs = {GENSTATS_MODE},
       .applies = is_set_to<GENSTATS_MODE, GANTRY_GENSTATS_ACCUMULATE_EXT>},
      {.type = GANTRY_OPERATION_GEN_STATS, .name = "generate statistics", .lower = lower_gen_stats,
       .reads = {X}, .writes = {SUM, SQUARE_SUM}, .takes = {GENSTATS_MODE}},
      {.type = GANTRY_OPERATION_BN_FINALIZE_STATS, .name = "finalize statistics for inference",
       .lower = lower_finalize_stats, .reads = {RUNNING_MEAN, RUNNING_VARIANCE}, .may_read = {SCALE, BIAS},
       .writes = {EQUIVALENT_SCALE, EQUIVALENT_BIAS}, .needs = {BN_FINALIZE_STATS_MODE}, .takes = {EPSILON},
       .applies = is_set_to<BN_FINALIZE_STATS_MODE, GANTRY_BN_FINALIZE_STATISTICS_INFERENCE>},
      {.type = GANTRY_OPERATION_BN_FINALIZE_STATS, .name = "finalize statistics for training",
       .lower = lower_finalize_stats, .reads = {SUM, SQUARE_SUM}, .may_read = {SCALE, BIAS},
       .writes = {EQUIVALENT_SCALE, EQUIVALENT_BIAS}, .may_write = {MEAN, VARIANCE},
       .may_update = {RUNNING_MEAN, RUNNING_VARIANCE}, .needs = {BN_FINALIZE_STATS_MODE, COUNT},
       .takes = {EPSILON, MOMENTUM, BIASED_RUNNING_VARIANCE_EXT}},

      {.type = GANTRY_OPERATION_LAYER_NORM, .name = "layer norm for training", .lower = lower_layer_norm,
       .reads = {X}, .may_read = {SCALE, BIAS}, .writes = {Y, MEAN, VARIANCE}, .takes = {NORM_FWD_PHASE, AXIS, EPSILON},
       .works_in_place = true, .applies = is_training},
      {.type = GANTRY_OPERATION_LAYER_NORM, .name = "layer norm for inference", .lower = lower_layer_norm,
       .reads = {X}, .may_read = {SCALE, BIAS}, .writes = {Y}, .takes = {NORM_FWD_PHASE, AXIS, EPSILON},
       .works_in_place = true},
      {.type = GANTRY_OPERATION_LAYER_NORM_BACKWARD, .name = "layer norm backward", .lower = lower_layer_norm_backward,
       .reads = {X, DY, MEAN, VARIANCE}, .may_read = {SCALE}, .writes = {DX}, .may_write = {DSCALE, DBIAS},
       .takes = {AXIS, EPSILON}},
      {.type = GANTRY_OPERATION_GROUP_NORM, .name = "group norm for training", .lower = lower_group_norm,
       .reads = {X}, .may_read = {SCALE, BIAS}, .writes = {Y, MEAN, VARIANCE}, .needs = {GROUPS},
       .takes = {NORM_FWD_PHASE, EPSILON}, .works_in_place = true, .applies = is_training},
      {.type = GANTRY_OPERATION_GROUP_NORM, .name = "group norm for inference", .lower = lower_group_norm,
       .reads = {X}, .may_read = {SCALE, BIAS}, .writes = {Y}, .needs = {GROUPS},
       .takes = {NORM_FWD_PHASE, EPSILON}, .works_in_place = true},
      {.type = GANTRY_OPERATION_RMS_NORM, .name = "rms norm", .lower = lower_rms_norm,
       .reads = {X}, .may_read = {SCALE}, .writes = {Y}, .takes = {AXIS, EPSILON}, .works_in_place = true},

      {.type = GANTRY_OPERATION_SOFTMAX, .name = "softmax", .lower = lower_softmax<dnn::softmax_plan, softmax_of>,
       .reads = {X}, .writes = {Y}, .takes = {AXIS, INF_AS_ZERO}, .works_in_place = true},
      {.type = GANTRY_OPERATION_SOFTMAX_BACKWARD, .name = "softmax backward",
       .lower = lower_softmax_backward<dnn::softmax_backward_plan, softmax_of>,
       .reads = {Y, DY}, .writes = {DX}, .takes = {AXIS}},
      {.type = GANTRY_OPERATION_LOG_SOFTMAX, .name = "log softmax",
       .lower = lower_softmax<dnn::log_softmax_plan, log_softmax_of>,
       .reads = {X}, .writes = {Y}, .takes = {AXIS}, .works_in_place = true},
      {.type = GANTRY_OPERATION_LOG_SOFTMAX_BACKWARD, .name = "log softmax backward",
       .lower = lower_softmax_backward<dnn::log_softmax_backward_plan, log_softmax_of>,
       .reads = {Y, DY}, .writes = {DX}, .takes = {AXIS}}};
  // clang-format on
}

}  // namespace gantry::detail::backend
