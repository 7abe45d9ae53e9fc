#include <gantry/dnn/matmul.hpp>
#include <gantry/dnn/rms_norm.hpp>
#include <gantry/dnn/swiglu.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/dnn/matmul/few_rows.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

using linear_addresses = dnn::linear_op::addresses;

void check_linear(const planner& plan, const dnn::linear_attributes& given, const dnn::linear_op::layouts& of) {
  const dimensions &src = of.src.shape(), &weights = of.weights.shape();
  if (src.size() != 2) plan.refuse("src has shape ", src, ", and needs the axes M and K");
  if (weights.size() != 2 || weights[1] != src[1])
    plan.refuse("weights has shape ", weights, ", and must have [N, ", src[1], ']');
  if (given.swiglu && weights[0] % 2 != 0)
    plan.refuse("swiglu needs two halves of weights, which has ", weights[0], " rows");
  if (given.swiglu && of.residual) plan.refuse_unsupported("swiglu and a residual are not offered together");
  plan.working_type("src", of.src);
  plan.working_type("dst", of.dst);
  plan.output("dst", of.dst, {src[0], given.swiglu ? weights[0] / 2 : weights[0]});
  plan.epsilon(given.epsilon);
  if (of.gamma) plan.shape("gamma", *of.gamma, {src[1]});
  if (of.residual) plan.shape("residual", *of.residual, of.dst.shape());
  if (of.weight_scales)
    plan.shape("weight_scales", *of.weight_scales,
               {weights[0], given.block_size > 0 ? divide_up(src[1], given.block_size) : 1});
}

/// The operation as a norm, a matmul and a gate. Its workspace holds the normalised src, then the sums that the gate
/// reads, and then the matmul's own.
class composed_linear {
 public:
  composed_linear(const dnn::linear_attributes& given, const dnn::linear_op::layouts& of, const plan_options& options)
      : normalised_(of.src.type(), of.src.shape()),
        sums_(data_type::f32, {of.src.shape()[0], of.weights.shape()[0]}),
        matmul_({.transpose_b = true, .block_size = given.block_size},
                {.src = of.gamma ? normalised_ : of.src,
                 .weights = of.weights,
                 .dst = given.swiglu ? sums_ : of.dst,
                 .bias = of.residual,
                 .weight_scales = of.weight_scales},
                options) {
    if (of.gamma) norm_ = dnn::rms_norm_plan({.epsilon = given.epsilon}, of.src, of.gamma, normalised_);
    if (!given.swiglu) return;
    const tensor_layout half(data_type::f32, of.dst.shape(), sums_.strides());
    gate_ = dnn::swiglu_plan({}, half, half, of.dst);
  }

  [[nodiscard]] std::size_t workspace_bytes() const { return matmul_offset() + matmul_.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(norm_, matmul_, gate_); }

  [[nodiscard]] const plan_notes& notes() const { return matmul_.notes(); }

  void run(const context& on, const linear_addresses& at) const {
    const run_workspace memory({dnn::linear_op::name}, on, workspace_bytes());
    auto* const start = memory.as<std::byte>();
    const context first = with_workspace(on, {start + matmul_offset(), matmul_.workspace_bytes()}),
                  later = chained(first);
    auto* const sums = reinterpret_cast<float*>(start + sums_offset());

    if (norm_) norm_->run(first, at.src, at.gamma, start);
    matmul_.run(norm_ ? later : first, {.src = norm_ ? start : at.src,
                                        .weights = at.weights,
                                        .dst = gate_ ? sums : at.dst,
                                        .bias = at.residual,
                                        .weight_scales = at.weight_scales});
    if (gate_) gate_->run(later, sums, sums + sums_.shape()[1] / 2, at.dst);
  }

 private:
  static std::size_t room_for(const tensor_layout& layout) {
    return round_up(static_cast<std::int64_t>(layout.size_bytes()), 256);
  }
  [[nodiscard]] std::size_t sums_offset() const { return norm_ ? room_for(normalised_) : 0; }
  [[nodiscard]] std::size_t matmul_offset() const { return sums_offset() + (gate_ ? room_for(sums_) : 0); }

  tensor_layout normalised_, sums_;
  dnn::matmul_plan matmul_;
  std::optional<dnn::rms_norm_plan> norm_;
  std::optional<dnn::swiglu_plan> gate_;
};

struct linear_kernels {
  composed_linear general;
  std::optional<bound_launch<linear_addresses>> fused;

  [[nodiscard]] std::size_t workspace_bytes() const { return general.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return fused ? reports_of(fused) : general.launches(); }

  void run(const context& on, const linear_addresses& at) const {
    const bool is_aligned =
        are_pack_aligned(at.src, at.weights, at.gamma) && reinterpret_cast<std::uintptr_t>(at.weight_scales) % 4 == 0;
    fused&& is_aligned ? fused->run(on, at) : general.run(on, at);
  }
};

}  // namespace

template <>
auto builder<dnn::linear_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  check_linear(plan, given, of);
  plan.allow_in_place({"dst", "residual"});
  composed_linear general(given, of, plan.options);
  if (of.dst.element_count() == 0) return no_launches();
  plan.notes = general.notes();
  plan.notes.offered.clear();  // Which kernel the matmul takes is not this operation's choice.
  auto fused = plan_few_rows(plan, given, of);
  if (fused) plan.notes.ruled_out.clear();
  return linear_kernels{std::move(general), std::move(fused)};
}

}  // namespace gantry::detail
