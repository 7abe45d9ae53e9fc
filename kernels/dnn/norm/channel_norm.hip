#include <gantry/launch/occupancy.hpp>

#include <bit>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/dnn/norm/channel_norm_kernel.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

using enum channel_norm_kind;

constexpr std::array<std::string_view, 12> operand_names{
    "src",  "diff_dst", "dst",          "diff_src",         "gamma",      "beta",
    "mean", "variance", "running_mean", "running_variance", "diff_gamma", "diff_beta"};
constexpr std::size_t first_per_channel = 4;

row_operand& operand_of(channel_norm_problem& of, std::size_t role) {
  return *std::array<row_operand*, operand_names.size()>{
      &of.src,  &of.diff_dst, &of.output,       &of.output,           &of.gamma,      &of.beta,
      &of.mean, &of.variance, &of.running_mean, &of.running_variance, &of.diff_gamma, &of.diff_beta}
              .at(role);
}

/// The axes before `first_position` count the samples.
channel_tensor as_channels(const tensor_layout& layout, int channel_axis, int first_position) {
  channel_tensor made;
  made.type = layout.type();
  made.sample_stride = first_position > 0 ? layout.strides()[0] : 0;
  for (int axis = layout.rank() - 1; axis >= first_position; --axis)
    (axis == channel_axis ? made.columns : made.rows).add_outer(layout.shape()[axis], layout.strides()[axis]);
  return made;
}

bool is_vectorizable(const channel_tensor& tensor, data_type as) {
  return tensor.is_vectorizable(as) && tensor.sample_stride % element_type(as).per_pack() == 0;
}

/// Returns as many stages as leave room for two blocks on a multiprocessor, each with its other shared memory.
int ring_stages() {
  constexpr std::int64_t stage_bytes = stage_loads * channel_norm_threads * sizeof(pack),
                         scratch_bytes = sizeof(thread_moments<vectorized_access<f16>::width>);
  return static_cast<int>(
      std::max<std::int64_t>((capabilities().max_shared_bytes / 2 - scratch_bytes) / stage_bytes, 2));
}

config block_for(int width) {
  return {block(channel_norm_threads), dynamic_shared(ring_stages() * stage_loads * channel_norm_threads *
                                                      (width > 1 ? sizeof(pack) : sizeof(float)))};
}

/// Cuts the problem into slices. Threads lie along the channels if those are contiguous. There are about as many slices
/// in all as blocks.
channel_norm_problem sliced(channel_norm_problem problem, int width, std::int64_t blocks) {
  const bool are_channels_fastest =
      problem.positions == 1 || std::abs(problem.src.columns.strides[0]) < std::abs(problem.src.rows.strides[0]);
  const auto across = static_cast<unsigned>(std::min<std::int64_t>(problem.channels / width, max_threads_beside));
  problem.beside = are_channels_fastest ? static_cast<int>(std::bit_ceil(across)) : 1;
  problem.stages = ring_stages();
  problem.strips = divide_up(problem.channels / width, problem.beside);
  const int sharers = channel_norm_threads / problem.beside;
  problem.slices = std::clamp<std::int64_t>(blocks / (problem.samples * problem.strips), 1,
                                            divide_up(problem.positions, 2 * sharers * stage_loads));
  // A thread sums its positions one after another in f32, which stays accurate for only this many of them.
  constexpr std::int64_t most_positions = 1024;
  problem.slices = std::max(problem.slices, divide_up(problem.positions, sharers * most_positions));
  return problem;
}

std::int64_t resident_blocks(void (*kernel)(channel_norm_problem), int width) {
  const device_capabilities& device = capabilities();
  return device.has_cooperative_launch ? max_cooperative_grid(block_for(width), kernel) : 2 * device.multiprocessors;
}

}  // namespace

channel_norm_plan::launch::launch(channel_norm_problem problem, void (*kernel)(channel_norm_problem), int width)
    : shape_(sliced(problem, width, resident_blocks(kernel, width))),
      blocks_(std::min(shape_.samples * shape_.strips * shape_.slices, resident_blocks(kernel, width))),
      by_phase_(block_for(width).with(grid(blocks_)), kernel) {
  if (problem.kind != inference && capabilities().has_cooperative_launch)
    whole_.emplace(block_for(width).with(grid(blocks_)).with(cooperative()), kernel);
}

void channel_norm_plan::launch::operator()(const context& on, channel_norm_problem problem, void* workspace) const {
  problem.beside = shape_.beside;
  problem.stages = shape_.stages;
  problem.strips = shape_.strips;
  problem.slices = shape_.slices;
  if (problem.kind != inference) {
    problem.of_groups = static_cast<group_statistics*>(workspace);
    problem.of_slices = reinterpret_cast<moments*>(problem.of_groups + problem.samples * problem.channels);
  }
  problem.last_phase = 2;
  if (whole_ && can_cooperate(on.stream())) return (*whole_)(on, problem);
  for (int phase = problem.kind == inference ? 2 : 0; phase <= 2; ++phase) {
    problem.first_phase = problem.last_phase = phase;
    by_phase_(on, problem);
  }
}

std::size_t channel_norm_plan::launch::workspace_bytes() const noexcept {
  if (shape_.kind == inference) return 0;
  return shape_.samples * shape_.channels * (sizeof(group_statistics) + shape_.slices * sizeof(moments));
}

channel_norm_plan::channel_norm_plan(planner& plan, const channel_norm_problem& settings, dnn::data_format format,
                                     std::optional<std::int64_t> groups)
    : require_(plan), problem_(settings) {
  const channel_norm_kind kind = settings.kind;
  const char* const output_field = kind == backward ? "diff_src" : "dst";
  const tensor_layout &src = *plan.layout_of("src"), &output = *plan.layout_of(output_field),
                      *diff_dst = plan.layout_of("diff_dst");
  const int channel_axis = plan.channel_axis(format, "src", src), first_position = groups ? 1 : 0;
  const std::int64_t channels = src.shape()[channel_axis], samples = groups ? src.shape()[0] : 1;
  plan.epsilon(settings.epsilon);

  if (groups && (*groups < 1 || channels % *groups != 0))
    plan.refuse("groups = ", *groups, " does not divide the ", channels, " channels");
  plan.working_type("src", src);
  plan.working_type(output_field, output);
  plan.output(output_field, output, src.shape());
  if (diff_dst != nullptr) {
    plan.working_type("diff_dst", *diff_dst);
    plan.shape("diff_dst", *diff_dst, src.shape());
  }
  plan.allow_in_place({"src", "diff_dst", output_field});

  const bool is_empty = src.element_count() == 0;
  for (const auto& [field, layout, is_output] : plan.operands) {
    const std::size_t role = roles_.emplace_back(std::ranges::find(operand_names, field) - operand_names.begin());
    const bool is_per_channel = role >= first_per_channel && layout != nullptr;
    if (is_empty) {  // There is nothing to learn from, so running statistics stay as they are.
      const bool is_written = is_per_channel && is_output && !operand_names.at(role).starts_with("running");
      if (is_per_channel && !is_written) plan.ignore({field});
      of_empty_src_.add(plan, kind == backward ? dnn::reduce_function::sum : dnn::reduce_function::mean, field,
                        is_written ? std::optional(*layout) : std::nullopt);
    }
    if (!is_per_channel) continue;
    const dimensions shape = groups && is_output ? dimensions{samples, *groups} : dimensions{channels};
    plan.working_type(field, *layout);
    plan.shape(field, *layout, shape);
    if (is_output) plan.output(field, *layout, shape);

    operand_of(problem_, role) = {*layout, 0, layout->rank()};
  }
  if (is_empty) return;

  problem_.samples = samples;
  problem_.channels = channels;
  problem_.positions = src.element_count() / samples / channels;
  problem_.group_size = channels / groups.value_or(channels);
  problem_.src = as_channels(src, channel_axis, first_position);
  problem_.output = as_channels(output, channel_axis, first_position);
  if (diff_dst != nullptr) problem_.diff_dst = as_channels(*diff_dst, channel_axis, first_position);

  const auto launch_with = [&]<class Access>(std::type_identity<Access>) {
    return launch(problem_, kind == backward ? normalise_channels<Access, true> : normalise_channels<Access, false>,
                  Access::width);
  };
  kernels_.general = launch_with(std::type_identity<scalar_access>());
  const data_type type = src.type();
  if (is_vectorizable(problem_.src, type) && is_vectorizable(problem_.output, type) &&
      is_vectorizable(problem_.diff_dst, type)) {
    kernels_.tuned = with_vectorized_access(type, launch_with);
  }
}

void channel_norm_plan::launch_on(const context& on, std::span<void* const> addresses) const {
  if (!kernels_.has_work()) return of_empty_src_.run(on, addresses);
  channel_norm_problem problem = problem_;
  for (std::size_t i = 0; i < roles_.size(); ++i) operand_of(problem, roles_[i]).data = addresses[i];
  const run_workspace workspace(require_, on, workspace_bytes());
  kernels_.pick(are_pack_aligned(problem.src.data, problem.diff_dst.data, problem.output.data))(on, problem,
                                                                                                workspace.as<void>());
}

}  // namespace gantry::detail
