#include <gantry/launch/occupancy.hpp>

#include <bit>
#include <numeric>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/dnn/norm/held_channel_kernel.hpp"
#include "kernels/dnn/rows/row_plan.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

using enum channel_norm_kind;

constexpr std::array<std::string_view, 12> operand_names{
    "src",  "diff_dst", "dst",          "diff_src",         "gamma",      "beta",
    "mean", "variance", "running_mean", "running_variance", "diff_gamma", "diff_beta"};
constexpr std::size_t first_per_channel = 4;

listed_numbers& numbers_of(channel_norm_problem& of, std::size_t role) {
  return *std::array{&of.gamma,      &of.beta,     &of.mean, &of.variance, &of.running_mean, &of.running_variance,
                     &of.diff_gamma, &of.diff_beta}
              .at(role - first_per_channel);
}

void*& data_of(channel_norm_problem& of, std::size_t role) {
  if (role >= first_per_channel) return numbers_of(of, role).data;
  return std::array{&of.src, &of.diff_dst, &of.output, &of.output}.at(role)->data;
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

/// Whether the test holds for each tensor that exists, and all have one type.
bool holds_for_all(const channel_norm_problem& problem, auto test) {
  return std::ranges::all_of(std::array{&problem.src, &problem.diff_dst, &problem.output},
                             [&](const channel_tensor* each) {
                               return each->type == data_type::undef || (each->type == problem.src.type && test(*each));
                             });
}

/// Returns how the tensors can be taken in packs, if they can.
std::optional<channel_spreading> spreading_of(const channel_norm_problem& problem) {
  constexpr std::int64_t longest_plane = 1024, fewest_images = 16;
  const std::int64_t channels = problem.channels, width = problem.src.type.per_pack();
  const std::int64_t plane = problem.src.rows.extents[0], fold = width / std::gcd(width, channels);
  const auto has_packed_pixels = [&](const channel_tensor& of) {
    return of.is_vectorizable(of.type) && of.sample_stride % width == 0;
  };
  const auto has_packed_images = [&](const channel_tensor& of) {
    return of.rows.rank == 2 && of.rows.extents[0] == plane && of.rows.strides[0] == 1 &&
           of.rows.extents[1] >= fewest_images && of.columns.strides[0] == plane &&
           (channels * plane | of.rows.strides[1]) % width == 0;
  };
  const auto is_dense = [&](const channel_tensor& of) {
    return of.rows.rank == 1 && of.rows.strides[0] == channels && of.columns.is_dense();
  };
  if (holds_for_all(problem, has_packed_pixels)) return channel_spreading();
  if (problem.samples > 1 || channels >= (1 << 30) / longest_plane) return std::nullopt;
  if (plane <= longest_plane && holds_for_all(problem, has_packed_images)) return channel_spreading{divisor(plane)};
  if (problem.group_size > 1 || problem.positions < fewest_images * fold || !holds_for_all(problem, is_dense))
    return std::nullopt;
  return channel_spreading{divisor(fold), true, divisor(channels), static_cast<int>(problem.positions % fold)};
}

/// Plans a team for each channel, if its positions lie in planes and one can hold them.
std::optional<planned_launch<channel_norm_problem>> plan_held_channels(channel_norm_problem& problem) {
  constexpr std::int64_t shortest_plane = 32;
  const channel_tensor& src = problem.src;
  const std::int64_t width = src.type.per_pack(), length = src.rows.extents[0], planes = problem.positions / length;
  const auto has_such_planes = [&](const channel_tensor& of) {
    return of.rows.rank <= 2 && of.rows.strides[0] == 1 && of.rows.extents[0] == length &&
           ((of.rows.strides[1] - src.rows.strides[1]) | (of.columns.strides[0] - src.columns.strides[0])) % width == 0;
  };
  if (problem.kind == inference || problem.samples > 1 || problem.group_size > 1 || length < shortest_plane ||
      !holds_for_all(problem, has_such_planes))
    return std::nullopt;

  const device_capabilities& device = capabilities();
  const bool is_backward = problem.kind == backward;
  const bool has_edges = (length | src.rows.strides[1] | src.columns.strides[0]) % width != 0;
  const std::int64_t packs = length / width, edges = has_edges ? length % width + width : 1;
  const std::int64_t threads =
      std::max(divide_up(planes * packs, held_packs(is_backward)), divide_up(planes * edges, held_edges));
  if (threads > channel_norm_threads * most_splits(device)) return std::nullopt;
  const auto kernel = with_vectorized_access(src.type, [&]<class T>(std::type_identity<vectorized_access<T>>) {
    return is_backward ? normalise_held_channel<T, true> : normalise_held_channel<T, false>;
  });
  const auto blocks = static_cast<int>(std::bit_ceil(static_cast<unsigned>(divide_up(threads, channel_norm_threads))));
  const team_shape team{static_cast<int>(round_up(divide_up(threads, blocks), device.warp_size)), blocks};
  if (usable_team(team, kernel).blocks < blocks) return std::nullopt;
  problem.planes = {static_cast<std::uint32_t>(planes), static_cast<std::uint32_t>(length), divisor(packs),
                    divisor(edges)};
  return plan_teams(problem.channels, team, kernel);
}

/// Returns as many stages as leave room for two blocks on a multiprocessor, each with its other shared memory.
int ring_stages() {
  constexpr std::int64_t stage_bytes = stage_loads * channel_norm_threads * sizeof(pack),
                         scratch_bytes = sizeof(thread_moments<vectorized_access<f16>::width>);
  return static_cast<int>(
      std::max<std::int64_t>((capabilities().max_shared_bytes / 2 - scratch_bytes) / stage_bytes, 2));
}

config block_for(int width) {
  return {block(channel_norm_threads),
          dynamic_shared(width > 1 ? ring_stages() * stage_loads * channel_norm_threads * sizeof(pack) : 0)};
}

/// A thread sums its loads one after another in f32, which stays accurate for only this many of them.
constexpr std::int64_t most_summed_loads = 1024;

/// Cuts the problem for slice_share, into about as many slices in all as there are blocks.
channel_slicing slicing_of_packs(const channel_norm_problem& problem, int width, const channel_spreading& spreading,
                                 std::int64_t blocks) {
  // More threads beside one another make more slices to merge, and fewer read too little at a time. But with few rows,
  // a thread must keep enough of them to pay for its formulas.
  constexpr std::int64_t usual_beside = 16, own_rows = 32;
  const std::int64_t spread = spreading.spread.value();
  const std::int64_t packs = problem.channels * spread / width, rows = problem.positions / spread;
  const std::int64_t wanted =
      spread > 1 ? std::clamp<std::int64_t>(channel_norm_threads * own_rows / rows, usual_beside, max_threads_beside)
                 : usual_beside;
  const int beside = static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::min(packs, wanted)))),
            sharers = channel_norm_threads / beside;
  const std::int64_t strips = divide_up(packs, beside);
  const auto slices = std::clamp<std::int64_t>((blocks - spreading.tail_blocks()) / (problem.samples * strips), 1,
                                               divide_up(rows, 2 * sharers * stage_loads));
  return {spreading,    beside, true, strips, std::max(slices, divide_up(rows, sharers * most_summed_loads)),
          ring_stages()};
}

/// Cuts it for run_share, in the way that has a block wait for memory the fewest times. Each round of a thread's loads
/// is one wait, and a slice costs about three more.
channel_slicing slicing_of_runs(const channel_norm_problem& problem, std::int64_t blocks) {
  const auto covering = [](std::int64_t count) {
    return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(count, 1, 32))));
  };
  const std::int64_t runs = problem.runs.count(), columns = problem.samples * problem.channels;
  const bool are_channels_fastest = problem.src.positions_are_apart() && problem.channels > 1;
  const int at_once = problem.kind == backward ? run_share<true>::at_once : run_share<false>::at_once;
  const auto waits = [&](const channel_slicing& cut) {
    const std::int64_t rounds = divide_up(runs, channel_norm_threads / cut.beside * cut.slices * at_once);
    return divide_up(cut.strips * cut.slices, blocks) * (rounds + 3);
  };

  // These limits keep a warp's loads together.
  const int least_beside = are_channels_fastest ? covering(problem.channels) : 1;
  const int most_beside =
      channel_norm_threads / (are_channels_fastest ? 1 : covering(std::min<std::int64_t>(runs / 4, 16)));
  std::vector<channel_slicing> cuts;
  for (int beside = least_beside; beside <= most_beside; beside *= 2) {
    const std::int64_t strips = divide_up(columns, beside), sharers = channel_norm_threads / beside;
    for (int waves = 1; waves <= 4; ++waves) {
      const std::int64_t slices = std::min(waves * blocks / strips, runs / (sharers * at_once));
      cuts.push_back(
          {{}, beside, are_channels_fastest, strips, std::max(slices, divide_up(runs, sharers * most_summed_loads))});
    }
  }
  return std::ranges::min(cuts, {}, waits);
}

template <bool IsBackward>
auto kernel_for_runs(const channel_norm_problem& problem) {
  const bool has_one_type = holds_for_all(problem, [](const channel_tensor& /*any*/) { return true; });
  const bool interleaves = problem.src.positions_are_apart() && problem.runs.has_one_row() && has_one_type;
  return interleaves ? normalise_channels<run_share<IsBackward, true>> : normalise_channels<run_share<IsBackward>>;
}

std::int64_t resident_blocks(void (*kernel)(channel_norm_problem), int width) {
  const device_capabilities& device = capabilities();
  return device.has_cooperative_launch ? max_cooperative_grid(block_for(width), kernel) : 2 * device.multiprocessors;
}

}  // namespace

channel_norm_plan::launch::launch(channel_norm_problem problem, void (*kernel)(channel_norm_problem), int width,
                                  const channel_spreading& spreading)
    : slicing_(width > 1 ? slicing_of_packs(problem, width, spreading, resident_blocks(kernel, width))
                         : slicing_of_runs(problem, resident_blocks(kernel, width))),
      columns_(problem.kind == inference ? 0 : problem.samples * problem.channels),
      blocks_(std::min((width > 1 ? problem.samples : 1) * slicing_.strips * slicing_.slices + slicing_.tail_blocks(),
                       resident_blocks(kernel, width))),
      by_phase_(block_for(width).with(grid(blocks_)), kernel) {
  slicing_.by_strips = wide_divisor(slicing_.strips), slicing_.by_slices = wide_divisor(slicing_.slices);
  slicing_.beside_bits = std::countr_zero(static_cast<unsigned>(slicing_.beside));
  const auto spread = static_cast<int>(spreading.spread.value());
  if (spreading.is_folded && slicing_.strips == 1) slicing_.merged_places = spread;
  slicing_.parts_of_column = slicing_.slices * spread / slicing_.merged_places + spreading.tail_blocks();
  if (problem.kind != inference && capabilities().has_cooperative_launch)
    whole_.emplace(block_for(width).with(grid(blocks_)).with(cooperative()), kernel);
}

void channel_norm_plan::launch::operator()(const context& on, channel_norm_problem problem, void* workspace) const {
  static_cast<channel_slicing&>(problem) = slicing_;
  problem.of_groups = static_cast<group_statistics*>(workspace);
  problem.of_slices = reinterpret_cast<moments*>(problem.of_groups + columns_);
  using enum channel_norm_phase;
  problem.last_phase = rewrite;
  if (whole_ && can_cooperate(on.stream())) return (*whole_)(on, problem);
  for (const channel_norm_phase phase : {slices, groups, weights, rewrite}) {
    if (problem.kind == inference ? phase != rewrite
                                  : phase == weights && (problem.kind != backward || problem.group_size == 1))
      continue;
    problem.first_phase = problem.last_phase = phase;
    by_phase_(on, problem);
  }
}

std::size_t channel_norm_plan::launch::workspace_bytes() const noexcept {
  return columns_ * (sizeof(group_statistics) + slicing_.parts_of_column * sizeof(moments));
}

channel_norm_plan::channel_norm_plan(planner& plan, const channel_norm_settings& settings, dnn::data_format format,
                                     std::optional<std::int64_t> groups)
    : require_(plan), problem_{settings} {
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
    const bool is_statistic = operand_names.at(role) == "mean" || operand_names.at(role) == "variance";
    const dimensions shape = groups && is_statistic ? dimensions{samples, *groups} : dimensions{channels};
    plan.working_type(field, *layout);
    plan.shape(field, *layout, shape);
    if (is_output) plan.output(field, *layout, shape);

    if (is_empty) continue;
    const int last = shape.size() - 1;
    numbers_of(problem_, role) = {nullptr, layout->type(), layout->strides()[last], layout->strides()[0],
                                  wide_divisor(shape[last])};
  }
  if (is_empty) return;

  problem_.samples = samples;
  problem_.channels = channels;
  problem_.positions = src.element_count() / samples / channels;
  problem_.group_size = channels / groups.value_or(channels);
  problem_.by_sample = wide_divisor(channels);
  problem_.by_group_size = wide_divisor(problem_.group_size);
  problem_.src = as_channels(src, channel_axis, first_position);
  problem_.output = as_channels(output, channel_axis, first_position);
  if (diff_dst != nullptr) problem_.diff_dst = as_channels(*diff_dst, channel_axis, first_position);

  std::vector<std::int64_t> positions(src.shape().begin(), src.shape().end());
  positions[channel_axis] = 1;
  if (groups) positions[0] = 1;
  problem_.runs = {positions,
                   {output, src, diff_dst != nullptr ? *diff_dst : src},
                   output.type(),
                   problem_.output.sample_stride | problem_.output.columns.strides[0]};
  plan_kernels();
}

void channel_norm_plan::plan_kernels() {
  held_ = plan_held_channels(problem_);
  const bool is_backward = problem_.kind == backward;
  kernels_.general =
      launch(problem_, is_backward ? kernel_for_runs<true>(problem_) : kernel_for_runs<false>(problem_), 1);
  const std::optional<channel_spreading> spreading = spreading_of(problem_);
  if (held_ || !spreading) return;
  if (spreading->is_folded) {
    const std::int64_t fold = spreading->spread.value();
    for (channel_tensor* each : {&problem_.src, &problem_.diff_dst, &problem_.output})
      each->rows = {2, {fold, problem_.positions / fold}, {problem_.channels, fold * problem_.channels}};
  }
  kernels_.tuned = with_vectorized_access(problem_.src.type, [&]<class Access>(std::type_identity<Access>) {
    return launch(
        problem_,
        is_backward ? normalise_channels<slice_share<Access, true>> : normalise_channels<slice_share<Access, false>>,
        Access::width, *spreading);
  });
}

void channel_norm_plan::launch_on(const context& on, std::span<void* const> addresses) const {
  if (!kernels_.has_work()) return of_empty_src_.run(on, addresses);
  channel_norm_problem problem = problem_;
  for (std::size_t i = 0; i < roles_.size(); ++i) data_of(problem, roles_[i]) = addresses[i];
  const bool is_aligned = are_pack_aligned(problem.src.data, problem.diff_dst.data, problem.output.data);
  if (held_ && is_aligned) return (*held_)(on, problem);
  const run_workspace workspace(require_, on, workspace_bytes());
  kernels_.pick(is_aligned)(on, problem, workspace.as<void>());
}

}  // namespace gantry::detail
