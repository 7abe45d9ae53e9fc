#include "kernels/dnn/conv/taps.hpp"
#include <numeric>
#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::detail {

placed_convolution without_idle_taps(const convolution& shape) {
  placed_convolution part{shape};
  if (shape.input.is_empty() || shape.output.is_empty()) return part;
  windows& over = part.over;
  const image& covered = shape.task == convolution_task::scatter ? shape.output : shape.input;
  for (int axis = 0; axis < 3; ++axis) {
    const int extent = covered.extents.at(axis), dilation = over.dilations.at(axis);
    const int first = std::min(over.taps_within(axis, over.counts.at(axis) - 1, 0, extent).first,
                               over.pads_begin.at(axis) / dilation),
              end = over.taps_within(axis, 0, 0, extent).end;
    if (first >= end) continue;
    over.kernel.at(axis) = end - first;
    over.pads_begin.at(axis) -= first * dilation;
    if (over.counts.at(axis) == 1) over.strides.at(axis) = 1;
    part.weights_at.first_byte += bytes_of(shape.weights.type, first * shape.weights.tap_strides.at(axis));
  }
  return part;
}

placed_convolution phase_of(const placed_convolution& whole, const point& remainder) {
  placed_convolution phase = whole;
  phase.task = convolution_task::gather;
  for (int axis = 0; axis < 3; ++axis) {
    const int stride = whole.over.strides.at(axis), common = std::gcd(stride, whole.over.dilations.at(axis));
    const int tap_step = stride / common;
    const auto corner_for = [&](int tap) { return remainder.at(axis) - whole.over.coordinate(axis, 0, tap); };
    int last = whole.over.kernel.at(axis) - 1;
    for (int tried = 0; last >= 0 && corner_for(last) % stride != 0; ++tried) last = tried < tap_step ? last - 1 : -1;

    windows& over = phase.over;
    over.kernel.at(axis) = last < 0 ? 0 : last / tap_step + 1;
    over.strides.at(axis) = 1;
    over.dilations.at(axis) /= common;
    over.pads_begin.at(axis) = last < 0 ? 0 : -corner_for(last) / stride;
    over.counts.at(axis) = static_cast<int>(divide_up(whole.output.extents.at(axis) - remainder.at(axis), stride));
    phase.weights_at.first_byte += bytes_of(whole.weights.type, std::max(last, 0) * whole.weights.tap_strides.at(axis));
    phase.weights.tap_strides.at(axis) *= -tap_step;
    phase.output_at.first_byte += bytes_of(whole.output.type, remainder.at(axis) * whole.output.strides.at(axis));
    phase.output.strides.at(axis) *= stride;
  }
  phase.output.extents = phase.over.counts;
  return phase;
}

std::vector<placed_convolution> gathers_of(const placed_convolution& shape) {
  if (shape.task == convolution_task::gather) return {shape};

  std::vector<placed_convolution> gathers;
  for_each_point({}, shape.phases(), [&](const point& remainder) { gathers.push_back(phase_of(shape, remainder)); });
  return gathers;
}

bool reads_padding(const convolution& shape) {
  const windows& over = shape.over;
  const auto corner = [&](bool is_last) {
    return run_of<int, 3>([&](int axis) {
      return is_last ? over.coordinate(axis, over.counts[axis] - 1, over.kernel[axis] - 1)
                     : over.coordinate(axis, 0, 0);
    });
  };
  return shape.taps() > 0 && !(shape.input.contains(corner(false)) && shape.input.contains(corner(true)));
}

std::int64_t depth_of(const convolution& shape) {
  std::int64_t depth = shape.group_inputs();
  for (int axis = 0; axis < 3; ++axis) {
    const int stride = shape.over.strides.at(axis), tap_step = stride / std::gcd(stride, shape.over.dilations.at(axis));
    depth *= divide_up(shape.over.kernel.at(axis), shape.task == convolution_task::scatter ? tap_step : 1);
  }
  return depth;
}

}  // namespace gantry::detail
