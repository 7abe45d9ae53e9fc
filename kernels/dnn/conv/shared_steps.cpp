#include "kernels/dnn/conv/shared_steps.hpp"
#include "kernels/dnn/conv/taps.hpp"

namespace gantry::detail {

void add_spreading(planner& plan, const placed_convolution& part, const placed_convolution* sums,
                   convolution_steps& steps) {
  const bool takes_packs = part.output.is_vectorizable(part.output.type) &&
                           (sums == nullptr || sums->output.is_vectorizable(part.output.type));
  if (takes_packs) steps.rely_on_alignment(part.output_at);
  const auto launch = plan_spreading(plan, part, takes_packs);
  steps.add({launch.report()}, [=, given = sums != nullptr ? std::optional(*sums) : std::nullopt](
                                   const context& on, const run_memory& memory) {
    launch.run(on, {given ? given->bind(memory).output : image(), part.bind(memory)});
  });
}

void add_empty_phase(planner& plan, const placed_convolution& part, convolution_steps& steps) {
  part.has_plain_floats() ? add_spreading(plan, part, nullptr, steps)
                          : steps.add(part, plan_direct_convolution(plan, part));
}

void add_direct_correlation(planner& plan, const convolution& shape, placed_convolution part,
                            const direct_correlation& kernel, convolution_steps& steps) {
  const point& taps = part.over.kernel;
  const std::int64_t channels = part.output.channels, tap = channels * part.group_inputs();
  part.weights = {nullptr, data_type::f32, part.group_outputs(),
                  1,       channels,       {tap * taps[1] * taps[2], tap * taps[2], tap}};
  if (kernel.are_inputs_fastest) part.weights = part.dense_weights(data_type::f32, part.group_inputs());
  part.weights_at = steps.reserve(bytes_of(data_type::f32, kernel.parts * tap * part.taps()));
  steps.add(part, kernel.launch);
  steps.add_sum_of_parts(plan, {part.weights_at, kernel.parts, tap * part.taps(), part.weights}, {shape});
}

placed_convolution with_packed_input(planner& plan, const convolution& shape, convolution_steps& steps) {
  placed_convolution part{shape};
  const element_type type = shape.input.type;
  if (shape.input.is_vectorizable(type)) return part;
  note_copied_image(plan);
  steps.replace_by_copy(part.input, part.input_at, 1, type, round_up(shape.input.channels, type.per_pack()));
  if (shape.task != convolution_task::correlate) part.input.channels = shape.input.channels;
  return part;
}

void add_packed_correlation(planner& plan, const convolution& shape, placed_convolution part, convolution_steps& steps,
                            const correlation_planner& plan_kernel) {
  if (!shape.output.is_vectorizable(part.input.type)) {
    note_copied_image(plan);
    const element_type type = part.input.type;
    steps.replace_by_copy(part.output, part.output_at, 1, type, round_up(shape.output.channels, type.per_pack()));
  }
  for (const place at : {part.input_at, part.output_at}) steps.rely_on_alignment(at);
  const direct_correlation kernel = plan_kernel(part);
  add_direct_correlation(plan, shape, part, kernel, steps);
  if (!kernel.mends_padding && reads_padding(shape)) steps.add({shape}, plan_padding_repair(shape));
}

void add_packed_phases(planner& plan, const convolution& shape, placed_convolution part, convolution_steps& steps,
                       const gather_planner& plan_phase) {
  const bool copies_output = !shape.output.is_vectorizable(part.input.type);
  if (copies_output) {
    note_copied_image(plan);
    part.output.channels = std::max(part.output.channels, part.groups);
    part.output = padded_like(part.output, part.input.type);
    part.output_at = steps.reserve(part.output);
  }
  for (const place at : {part.input_at, part.output_at}) steps.rely_on_alignment(at);
  for (const placed_convolution& phase : gathers_of(part))
    phase.taps() == 0 ? add_empty_phase(plan, phase, steps) : steps.add(phase, plan_phase(phase));
  if (copies_output)
    steps.add_copy(layout_of(part.output, 1, shape.output.channels), part.output_at, layout_of(shape.output),
                   {place::memory::output});
}

}  // namespace gantry::detail
