#include "kernels/gemm/plan.hpp"

#include "kernels/arch/cdna/traits.hpp"
#include "kernels/arch/sm90/traits.hpp"
#include "kernels/gemm/heuristics/dequantising_tiles.hpp"
#include "kernels/gemm/heuristics/streaming_tile.hpp"
#include "kernels/planning/workspace.hpp"
#include "launch/core/geometry.hpp"

namespace gantry::detail {
namespace {

bound_launch<gemm_description> plan_loop(const gemm_description& shape, const gemm_config& config) {
  if constexpr (sm90::is_built) {
    if (config.loop == main_loop::wgmma) return plan_wgmma_gemm(shape, config);
    if (config.loop == main_loop::wgmma_dequantising) return plan_dequantising_gemm(shape, config);
  }
  if constexpr (cdna::is_built) {
    if (is_mfma(config.loop)) return plan_mfma_gemm(shape, config);
  }
  switch (config.loop) {
    case main_loop::mma:
    case main_loop::mma_4_bit: return plan_mma_gemm(shape, config);
    case main_loop::gathering: return plan_gathering_gemm(shape, config);
    case main_loop::shallow: return plan_shallow_gemm(shape);
    case main_loop::streaming: return plan_streaming_gemm(shape, config);
    case main_loop::f64_mma:
    case main_loop::f64_fma: return plan_f64_mma_gemm(shape, config);
    default: return plan_fma_gemm(shape, config);
  }
}

std::vector<gemm_config> checked_configs(const planner& plan, const gemm_description& shape,
                                         std::int64_t workspace_limit) {
  std::vector<gemm_config> configs = gemm_configs_for(plan, shape, workspace_limit);
  if (configs.empty()) {
    plan.refuse(shape.batches.count(), " outputs of ", shape.m(), " by ", shape.n(), ", with k = ", shape.k,
                ", exceed the limit of 2^30 tiles of 64 by 64, or that of 2^30 steps along k");
  }
  return configs;
}

void add_notes(plan_notes& notes, const prepared_gemm& shape, main_loop loop) {
  const data_type type = shape.problem.left.values.type;
  const bool is_narrow = loop == main_loop::mma || loop == main_loop::gathering || dequantises(loop) ||
                         loop == main_loop::wgmma || is_mfma(loop);
  notes.uses_tensor_cores |= is_narrow || loop == main_loop::f64_mma;
  notes.rounds_inputs |= is_narrow && type == data_type::f32;
  notes.accumulates_coarsely |= loop == main_loop::wgmma && is_ocp_f8(type) && shape.problem.accumulates_fast;
  for (const operand_pass& pass : shape.passes()) notes.copies_operands |= pass.copies();
}

/// Notes what keeps a GEMM from its fastest kernel.
void explain(planner& plan, const gemm_description& shape, const gemm_config& chosen) {
  const arch_traits arch = arch_of(capabilities());
  const element_type type = shape.left.values.type;
  if (type.bits <= 32 && arch.has_mma(type) && std::min({shape.m(), shape.n(), shape.k}) >= 16) {
    if (!plan.options.allow_tensor_cores) plan.rule_out("the tensor cores are not used; set allow_tensor_cores");
    note_exact_f32(plan, shape);
  }
  for (const gemm_operand* operand : {&shape.left, &shape.right}) {
    const arrangement found = arrangement_of(*operand);
    if (found == arrangement::along_k || std::min(operand->rows, shape.k) == 1) continue;
    if (type.bits == 8 || operand->is_dequantised) {
      plan.rule_out(
          "an operand of 4 or 8 bits is rearranged in each run; make it contiguous along K, in rows that start "
          "on 16 bytes, as prepacked_layout does");
    } else if (found == arrangement::scattered) {
      plan.rule_out("an operand is copied or gathered; give it a stride of 1, and pad the others to whole 16 bytes");
    }
  }
  if (arch.has_wgmma && shape.right.is_dequantised && dequantising_tile::spans_in_step(shape) == 0)
    plan.rule_out("wgmma cannot dequantise these blocks; use a block_size of 16, 32, 64 or a multiple of 128");
  if (plan.options.workspace_limit == plan_options().workspace_limit || plan.options.kernel != kernel_config{}) return;
  plan_options unlimited = plan.options;
  unlimited.workspace_limit = plan_options().workspace_limit;
  const gemm_config best = gemm_configs_for(planner(plan.operation, unlimited), shape, max_elements).front();
  if (best.clocks < chosen.clocks)
    plan.rule_out("a faster kernel needs a workspace; raise workspace_limit to ",
                  prepared_gemm(shape, best).workspace_bytes, " bytes");
}

/// With an access window, the caller decides what stays in L2. In a chain of dependent launches, sparing the dirty
/// cache lines only leaves them for the next launch to write back. There, streaming cost an H100 1.5% of a decoder's
/// layer.
bool may_stream(const context& on) {
  const std::optional<gantry::config>& hints = on.hints();
  return !hints || (!hints->get<access_window>() && !is_on<dependent_launch>(*hints));
}

/// A plan's report is that of aligned operands, so it leaves out the copies that others need.
config_launch launch_for_misaligned(planner& plan, gemm_description shape, bool is_left, bool is_right) {
  alignas(16) static std::byte bytes[2];
  if (is_left) shape.left.values.data = &bytes[1];
  if (is_right) shape.right.values.data = &bytes[1];
  shape.quantization.right.scales.data = &bytes[1];
  const bool copies_operands = plan.notes.copies_operands;
  config_launch launch(plan.notes, shape, checked_configs(plan, shape, max_elements).front());
  plan.notes.copies_operands = copies_operands;
  return launch;
}

}  // namespace

void note_exact_f32(planner& plan, const gemm_description& shape) {
  if (shape.left.values.type == data_type::f32 && plan.arch().has_tf32 && !shape.allows_tf32 &&
      !plan.options.allow_tf32)
    plan.rule_out("f32 is multiplied exactly, without the tensor cores; allow_tf32 is several times as fast");
}

config_launch::config_launch(plan_notes& notes, const gemm_description& shape, const gemm_config& config)
    : config_launch(notes, prepared_gemm(shape, config), config) {
  if (may_lose_scales(shape) && !dequantises(config.loop)) repair_ = plan_scale_repair(shape);
}

config_launch::config_launch(plan_notes& notes, const prepared_gemm& shape, const gemm_config& config)
    : config_(config), workspace_bytes_(shape.workspace_bytes), loop_(plan_loop(shape.problem, config)) {
  for (const operand_pass& pass : shape.passes()) passes_.push_back(plan_pass(pass));
  add_notes(notes, shape, config.loop);
}

void config_launch::run(const context& on, const gemm_description& problem, std::byte* workspace) const {
  prepared_gemm prepared(problem, config_, workspace);
  if (may_stream(on)) mark_streamed(prepared.problem, capabilities(on.stream().device()));
  if (passes_.empty() && !repair_) return loop_.run(on, prepared.problem);

  const context following = chained(on);
  for (std::size_t i = 0; i < passes_.size(); ++i) {
    const operand_pass& pass = prepared.passes()[i];
    passes_[i].run(i == 0 ? on : pass.copies() ? beside(on) : following, pass);
  }
  loop_.run(passes_.empty() ? on : following, prepared.problem);
  if (repair_) repair_->run(following, problem);
}

std::vector<launch_report> config_launch::launches() const { return reports_of(passes_, loop_, repair_); }

config_pair::config_pair(planner& plan, const gemm_description& shape, const std::optional<gemm_config>& forced)
    : aligned_(plan.notes, shape, forced ? *forced : chosen_of(plan, checked_configs(plan, shape, max_elements))),
      misaligned_(launch_for_misaligned(plan, shape, true, true)),
      is_left_larger_(bytes_of(shape, shape.left) > bytes_of(shape, shape.right)) {
  const auto [smaller, larger] = std::minmax({bytes_of(shape, shape.left), bytes_of(shape, shape.right)});
  if (larger >= std::max<std::int64_t>(2 * smaller, 1 << 20))
    smaller_misaligned_.emplace(launch_for_misaligned(plan, shape, !is_left_larger_, is_left_larger_));
  if (!forced) explain(plan, shape, aligned_.config());
}

void config_pair::run(const context& on, const gemm_description& problem, std::byte* workspace) const {
  const bool suits_loop = aligned_.config().loop != main_loop::streaming || streaming_tile::suits(problem);
  if (suits_loop && are_pack_aligned(problem.left.values.data, problem.right.values.data))
    return aligned_.run(on, problem, workspace);
  const bool spares_larger =
      smaller_misaligned_ && are_pack_aligned((is_left_larger_ ? problem.left : problem.right).values.data);
  const config_launch& launch = spares_larger ? *smaller_misaligned_ : misaligned_;
  if (launch.workspace_bytes() <= aligned_.workspace_bytes()) return launch.run(on, problem, workspace);
  const run_workspace borrowed({"gemm"}, with_workspace(on, {}), launch.workspace_bytes());
  launch.run(on, problem, borrowed.as<std::byte>());
}

planned_gemm::planned_gemm(planner& plan, const gemm_description& shape, const std::optional<gemm_config>& forced)
    : parts_(forced ? std::nullopt : k_parts::of(plan, shape)) {
  if (!parts_ || parts_->is_only_in_place()) for_whole_.emplace(plan, shape, forced);
  if (!parts_) return;
  // Each part is within the kernels' own limit, but may take a launch of its own.
  if (shape.k > std::int64_t{1} << 34) plan.refuse("k = ", shape.k, " exceeds the limit of 2^34");
  // The parts' own passes get what the sums leave of the limit.
  const std::int64_t room = std::min<std::size_t>(plan.options.workspace_limit, max_elements) - parts_->sums_bytes();
  const auto plan_run = [&](std::optional<config_pair>& planned, std::int64_t run) {
    const gemm_description part = parts_->run_of(shape, run, nullptr);
    planned.emplace(plan, part, chosen_of(plan, checked_configs(plan, part, std::max<std::int64_t>(room, 0))));
  };
  if (parts_->has_rest()) plan_run(for_rest_, parts_->runs());
  plan_run(for_parts_, 0);
  add_parts_ = plan_part_sums(shape, parts_->count());
}

std::size_t planned_gemm::workspace_bytes() const noexcept {
  const auto bytes_of = [](const std::optional<config_pair>& configs) {
    return configs ? configs->workspace_bytes() : 0;
  };
  return std::max(bytes_of(for_whole_),
                  (parts_ ? parts_->sums_bytes() : 0) + std::max(bytes_of(for_parts_), bytes_of(for_rest_)));
}

void planned_gemm::run(const context& on, const gemm_description& problem, std::byte* workspace) const {
  if (for_whole_ && (!parts_ || problem.fusion.bias.data != problem.output.data))
    return for_whole_->run(on, problem, workspace);
  if (!parts_ || !for_parts_ || !add_parts_) return;
  std::byte* const own = workspace + parts_->sums_bytes();
  const context following = chained(on);
  for (std::int64_t run = 0; run < parts_->runs(); ++run)
    for_parts_->run(run == 0 ? on : following, parts_->run_of(problem, run, workspace), own);
  if (for_rest_) for_rest_->run(following, parts_->run_of(problem, parts_->runs(), workspace), own);
  add_parts_->run(following, {workspace, parts_->count(), problem});
}

std::vector<launch_report> planned_gemm::launches() const {
  if (for_whole_ || !parts_) return reports_of(for_whole_);
  const auto of_run = reports_of(for_parts_);  // Naming a kernel is slow, and there may be a million runs.
  std::vector<launch_report> reports;
  for (std::int64_t run = 0; run < parts_->runs(); ++run) append(reports, of_run);
  append(reports, reports_of(for_rest_, add_parts_));
  return reports;
}

}  // namespace gantry::detail
