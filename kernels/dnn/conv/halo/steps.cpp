#include "kernels/dnn/conv/halo/steps.hpp"

#include "kernels/arch/sm90/traits.hpp"
#include "kernels/dnn/conv/halo/tiles.hpp"
#include "kernels/dnn/conv/shared_steps.hpp"
#include "kernels/dnn/conv/taps.hpp"

namespace gantry::detail {
namespace {

/// An image that is not in whole packs goes through a copy.
bool can_map(const image& of) {
  const std::int64_t longest = std::max({of.batch_stride, of.strides[1], of.strides[2]});
  return !of.is_vectorizable(of.type) || (has_whole_packs(of, 1) && longest < std::int64_t{1} << 37);
}

bool can_take(const convolution& shape) {
  using namespace halo;
  const windows& over = shape.over;
  const std::int64_t inputs = shape.group_inputs();
  const bool has_diagonal_groups = inputs == shape.group_outputs() && inputs > 1 && box_channels % inputs == 0 &&
                                   shape.input.channels % box_channels == 0;
  if (shape.input.type.bits != 16 || shape.output.type != shape.input.type ||
      (shape.groups > 1 && !has_diagonal_groups) || shape.taps() == 1 || !tiling::suits(shape) ||
      !can_map(shape.input) || !can_map(shape.output))
    return false;
  if (shape.task == convolution_task::correlate) {
    constexpr std::int64_t most_blocks = 1 << 15;  // Along the grid's y and z.
    const std::int64_t deepest = most_depth({shape.input.type}, {shape.input.type}, shape.weights.type) / (side * side);
    return over.kernel[1] == correlated_rows && over.kernel[2] <= most_correlated_columns && inputs <= most_blocks &&
           tiling(shape).count() <= deepest * most_blocks;
  }
  return shape.weights.type == shape.input.type && shape.has_plain_floats() && inputs <= box_channels &&
         convolving_bytes(shape, 1) <= capabilities().max_shared_bytes;
}

/// These limits are an H200's, against small groups and the implicit GEMM.
bool pays(const convolution& shape) {
  using namespace halo;
  const std::int64_t tiles = tiling(shape).count(), windows = shape.output.size() / shape.output.channels;
  const double fill = static_cast<double>(windows) / static_cast<double>(tiles * side * side);
  if (fill < 2.0 / 3) return false;
  if (shape.groups > 1) return true;

  const std::int64_t inputs = shape.input.channels, outputs = shape.output.channels;
  const auto [fewer, more] = std::minmax(inputs, outputs);
  if (inputs <= box_channels / 4) return false;
  if (shape.task != convolution_task::correlate) return more > box_channels / 2 && more <= 2 * box_channels;
  if (fewer <= box_channels && more <= 2 * box_channels) return true;

  // With more channels, only long sums win: over full tiles, and in blocks that leave few multiprocessors over.
  const std::int64_t sharers =
      capabilities().multiprocessors / (divide_up(inputs, box_channels) * divide_up(outputs, box_channels));
  return fill > 0.9 && volume_of(shape.over.strides) == 1 && sharers >= 4 && tiles >= 64 * sharers;
}

}  // namespace

std::optional<convolution_steps> halo_steps(planner& plan, const convolution& shape) {
  if (!plan.arch().has_wgmma || (shape.task == convolution_task::scatter && volume_of(shape.over.strides) > 1))
    return std::nullopt;
  const convolution windowed = shape.task == convolution_task::scatter ? phase_of({shape}, {}) : shape;
  if (!can_take(windowed) || !pays(windowed)) return std::nullopt;

  convolution_steps steps;
  const plan_notes before = plan.notes;
  plan.notes.uses_tensor_cores = true;
  placed_convolution part = with_packed_input(plan, shape, steps);
  const bool correlates = shape.task == convolution_task::correlate;
  if (!correlates && shape.weights.input_stride != 1 && shape.weights.output_stride != 1)
    steps.replace_weights_by_copy(part, shape.weights.type, shape.group_inputs());
  if constexpr (sm90::is_built) {
    correlates ? add_packed_correlation(plan, shape, part, steps, halo::plan_correlation)
               : add_packed_phases(plan, shape, part, steps, halo::plan_convolution);
  }
  if (steps.workspace_bytes() <= plan.options.workspace_limit) return steps;
  plan.notes = before;
  plan.rule_out("halo tiles need a workspace; raise workspace_limit to ", steps.workspace_bytes(), " bytes");
  return std::nullopt;
}

}  // namespace gantry::detail
