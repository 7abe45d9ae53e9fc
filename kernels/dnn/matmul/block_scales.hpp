// What matmul and grouped_matmul share for 8-bit floats that have a scale for each block of K.
#pragma once

#include <gantry/dnn/quantize.hpp>

#include "kernels/gemm/description.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

/// An operand with such scales. A block is `block_size` along K, and either 1 or as many along the other axis.
struct scaled_operand {
  tensor_layout values, scales;
  dnn::quantization_attributes blocks;

  scaled_operand(const tensor_checks& require, const char* field, const tensor_layout& of_values,
                 const std::optional<tensor_layout>& of_scales, int k_axis, std::int64_t block_size);

  /// Its scales as the GEMM takes them, with the axes before the last two as batches.
  [[nodiscard]] matrix_view view_of_scales() const;
};

/// Returns whether Hopper's loop takes these scales itself. If not, it notes why.
bool suits_wgmma(planner& plan, const scaled_operand& src, const scaled_operand& weights);

/// Dequantises src and weights into the workspace, and runs the same operation on those. They become bf16, unless dst
/// has 32 bits.
template <class Op>
class dequantised_first {
 public:
  dequantised_first(const planner& plan, const typename Op::attributes& given, const typename Op::layouts& of,
                    const scaled_operand& src, const scaled_operand& weights)
      : src_(src, wide_type(of)), weights_(weights, wide_type(of)), multiply_(planned(plan, given, of)) {}

  void run(const context& on, const typename Op::addresses& at) const {
    const run_workspace memory({Op::name}, on, workspace_bytes());
    std::byte *const src = memory.as<std::byte>(), *const weights = src + src_.bytes();
    const context own = with_workspace(on, {weights + weights_.bytes(), multiply_.workspace_bytes()});
    src_.plan.run(own, at.src, src, at.src_scales);
    weights_.plan.run(chained(own), at.weights, weights, at.weight_scales);
    auto pointers = map_fields<typename Op::pointers>(at, std::identity());
    pointers.src = src, pointers.weights = weights, pointers.src_scales = pointers.weight_scales = {};
    multiply_.run(chained(own), pointers);
  }

  [[nodiscard]] std::size_t workspace_bytes() const {
    return src_.bytes() + weights_.bytes() + multiply_.workspace_bytes();
  }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(src_.plan, weights_.plan, multiply_); }

  [[nodiscard]] plan_notes notes_after(const plan_notes& own) const {
    plan_notes notes = multiply_.notes();
    notes.offered.clear();
    notes.copies_operands = true;
    notes.ruled_out = own.ruled_out;
    return notes;
  }

 private:
  struct wide_copy {
    tensor_layout layout;
    dnn::dequantize_plan plan;

    wide_copy(const scaled_operand& of, data_type type)
        : layout(type, of.values.shape()), plan(of.blocks, of.values, layout, of.scales) {}
    [[nodiscard]] std::size_t bytes() const { return round_up(static_cast<std::int64_t>(layout.size_bytes()), 256); }
  };

  static data_type wide_type(const typename Op::layouts& of) {
    return bits_of(of.dst.type()) == 32 ? data_type::f32 : data_type::bf16;
  }

  [[nodiscard]] gantry::plan<Op> planned(const planner& plan, typename Op::attributes given,
                                         typename Op::layouts of) const {
    given.block_size = 0;
    of.src = src_.layout, of.weights = weights_.layout, of.src_scales = of.weight_scales = std::nullopt;
    return {given, of, plan.options};
  }

  wide_copy src_, weights_;
  gantry::plan<Op> multiply_;
};

template <class Op>
implementation<typename Op::addresses> plan_dequantised_first(planner& plan, const typename Op::attributes& given,
                                                              const typename Op::layouts& of, const scaled_operand& src,
                                                              const scaled_operand& weights) {
  dequantised_first<Op> planned(plan, given, of, src, weights);
  plan.notes = planned.notes_after(plan.notes);
  return planned;
}

}  // namespace gantry::detail
