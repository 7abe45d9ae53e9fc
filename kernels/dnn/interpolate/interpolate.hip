#include <gantry/dnn/interpolate.hpp>

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/dnn/image/image_plan.hpp"
#include "kernels/dnn/interpolate/resampling.hpp"

namespace gantry::detail {

struct interpolation_rule : std::array<resampled_axis, 3> {
  int thread_rows;  ///< The rows that each thread computes.
};

using interpolation_problem = image_problem<interpolation_rule>;

/// A thread goes down a column of outputs, and keeps the two rows of src that it is between. With one output a thread,
/// working out where it lies would cost more than its bytes do.
template <class Channels>
__global__ void __launch_bounds__(image_walk::most_threads, Channels::is_interleaved ? 3 : 4)
    interpolate_points(const GANTRY_GRID_CONSTANT interpolation_problem given) {
  const interpolation_problem& problem = in_place(&given);
  using values = fragment<Channels::width>;
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const image &src = problem.input, &dst = problem.output;
  const auto in_depth = src.rank == 3 ? problem.rule[0].source_of(own.at[0]) : resampled_axis::source{};
  const auto across = problem.rule[2].source_of(own.at[2]);
  const std::int64_t top = src.offset_of({in_depth.index, 0, across.index});
  const auto from = channels_of<Channels>(src, own), to = channels_of<Channels>(dst, own);

  // An element whose weight is 0 is ignored, so that it cannot bring in a NaN.
  const auto blend = [](const values& first, const values& second, float weight) {
    if (weight == 0) return first;
    return run_of<float, Channels::width>([&](int e) { return (1 - weight) * first[e] + weight * second[e]; });
  };
  const auto in_layer = [&](std::int64_t offset) GANTRY_INLINE_LAMBDA {
    const auto left = from.load(offset), right = from.load_if(across.fraction > 0, offset + src.strides[2]);
    return blend(from.widen(left), from.widen(right), across.fraction);
  };
  const auto in_row = [&](int row) GANTRY_INLINE_LAMBDA {
    const std::int64_t offset = top + row * src.strides[1];
    const values nearer = in_layer(offset);
    return in_depth.fraction > 0 ? blend(nearer, in_layer(offset + src.strides[0]), in_depth.fraction) : nearer;
  };
  const int rows = problem.rule.thread_rows, first = own.at[1] * rows, end = min(first + rows, dst.extents[1]);
  std::int64_t offset = dst.offset_of({own.at[0], first, own.at[2]});
  wait_and_allow_next_launch();

  // The loop waits for one row after another, so the later ones should be on their way.
  if constexpr (!Channels::is_interleaved) {
    const int first_row = problem.rule[1].source_of(first).index, last_row = problem.rule[1].source_of(end - 1).index;
#pragma unroll 1
    for (int row = first_row + 1; row <= last_row + 1 && row < src.extents[1] && last_row < first_row + rows; ++row)
      prefetch_to_l2(from.first + top + row * src.strides[1]);
  }

  values upper{}, lower{};
  int upper_row = -1, lower_row = -1;
#pragma unroll 1
  for (int output = first; output < end; ++output, offset += dst.strides[1]) {
    const auto [row, down] = problem.rule[1].source_of(output);
    if (row != upper_row) upper = row == lower_row ? lower : in_row(row);
    upper_row = row;
    if (down > 0 && row + 1 != lower_row) lower = in_row(lower_row = row + 1);
    to.store(offset, blend(upper, lower, down));
  }
}

/// Each element of diff_src gathers from the outputs whose source is this element or the one before it.
template <class Channels>
__global__ void __launch_bounds__(image_walk::most_threads, 3)
    gather_interpolation_gradients(const GANTRY_GRID_CONSTANT interpolation_problem given) {
  const interpolation_problem& problem = in_place(&given);
  constexpr int width = Channels::width, at_once = Channels::is_interleaved ? 2 : 4;
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const auto diff_dst = channels_of<Channels>(problem.input, own);
  const point first = run_of<int, 3>([&](int axis) { return problem.rule[axis].first_to_read(own.at[axis]); });
  const point end = run_of<int, 3>([&](int axis) { return problem.rule[axis].first_from(own.at[axis] + 1); });
  const bool is_long = volume_of({end[0] - first[0], end[1] - first[1], end[2] - first[2]}) > 1024;
  const auto weight_of = [&](int axis, int output) { return problem.rule[axis].weight_of(own.at[axis], output); };
  wait_and_allow_next_launch();

  // An output whose weight is 0 is not read, so that it cannot bring in a NaN.
  long_sum<fragment<width>, float> gathered{};
#pragma unroll 1
  for (int column = first[2]; column < end[2]; column += at_once) {
    const auto across =
        run_of<float, at_once>([&](int i) { return column + i < end[2] ? weight_of(2, column + i) : 0; });
#pragma unroll 1
    for (int depth = first[0]; depth < end[0]; ++depth) {
      const float of_layer = weight_of(0, depth);
#pragma unroll 1
      for (int row = first[1]; row < end[1]; ++row) {
        const float of_row = of_layer * weight_of(1, row);
        const auto loaded = run_of<typename Channels::raw, at_once>([&](int i) {
          return diff_dst.load_if(of_row * across[i] != 0, problem.input.offset_of({depth, row, column + i}));
        });
        fragment<width> terms{};
#pragma unroll
        for (int i = 0; i < at_once; ++i) {
          const auto values = diff_dst.widen(loaded[i]);
          terms = run_of<float, width>([&](int e) { return terms[e] + of_row * across[i] * values[e]; });
        }
        gathered.add(terms, is_long);
      }
    }
  }
  channels_of<Channels>(problem.output, own).store(problem.output.offset_of(own.at), gathered.sum);
}

namespace {

using resamplings = std::array<resampling, 3>;

point extents_of(const resamplings& axes) {
  return run_of<int, 3>([&](int axis) { return static_cast<int>(axes[axis].extent); });
}

resamplings checked_resamplings(const tensor_checks& require, const dnn::interpolate_attributes& given,
                                const image& src) {
  require.choice("mode", given.mode, {"nearest", "linear", "bilinear", "trilinear"});
  require.choice("coordinate_transformation_mode", given.coordinate_transformation_mode,
                 {"half_pixel", "align_corners", "asymmetric"});
  require.choice("nearest_tie", given.nearest_tie, {"up", "down"});
  if (const int wanted = static_cast<int>(given.mode); wanted > 1 && wanted != src.rank) {
    require.refuse("mode = ", wanted == 2 ? "bilinear" : "trilinear", " is for ", wanted, " spatial axes, and src has ",
                   src.rank, "; use linear");
  }
  const point sizes = checked_point(require, "sizes", given.sizes, src.rank, 0, 1);
  auto axes = run_of<resampling, 3>([&](int axis) { return resampling::to_size(src.extents[axis], sizes[axis]); });
  if (given.sizes.size() > 0) return axes;
  if (std::ssize(given.scales) != src.rank) {
    require.refuse("there are no sizes, and ", given.scales.size(), " scales; give either for each of the ", src.rank,
                   " spatial axes");
  }
  for (int i = 0; i < src.rank; ++i) {
    const float scale = given.scales[i];
    const std::int64_t in = src.extents.at(3 - src.rank + i);
    if (!std::isfinite(scale) || scale <= 0 || static_cast<double>(in) * scale > max_spatial_extent)
      require.refuse("one of scales = ", scale, " must be above 0, and give an extent of at most 2^29");
    const resampling by = resampling::by_scale(in, scale);
    axes.at(3 - src.rank + i) = given.recompute_scales ? resampling::to_size(in, by.extent) : by;
  }
  return axes;
}

auto plan_interpolation(planner& plan, const dnn::interpolate_attributes& given, bool is_backward,
                        const named_layout& src_side, const named_layout& dst_side) {
  const auto& [src_field, src] = src_side;
  const auto& [dst_field, dst] = dst_side;
  plan.working_type(src_field, src);
  plan.working_type(dst_field, dst);
  const image of_src(plan, given.data_format, src_field, src);
  const resamplings axes = checked_resamplings(plan, given, of_src);
  plan.shape(dst_field, dst, of_src.shape_with(given.data_format, extents_of(axes)));
  const named_layout& output = is_backward ? src_side : dst_side;
  plan.output(output.field, output.layout, output.layout.shape());
  const image of_dst(plan, given.data_format, dst_field, dst);
  if (of_src.is_empty() && !of_dst.is_empty())
    plan.refuse(src_field, " has shape ", src.shape(), ", with nothing to give ", dst.shape());

  interpolation_problem shape{.output = is_backward ? of_src : of_dst, .input = is_backward ? of_dst : of_src};
  for (int axis = 0; axis < 3; ++axis) shape.rule.at(axis) = {given, of_src.extents.at(axis), axes.at(axis)};
  const auto kernel_for = [&]<class Channels>(std::type_identity<Channels>) {
    return is_backward ? gather_interpolation_gradients<Channels> : interpolate_points<Channels>;
  };
  // Threads that each went down a short row's columns would write only a sector or two at a time. f32 is nearer to the
  // limit of memory, and also feels the parts of sectors at the ends of longer rows.
  const int width = of_dst.extents[2], longest = of_dst.type.has_bits(32) && width % 8 != 0 ? 32 : 16;
  const bool has_short_rows = !of_dst.are_channels_fastest() && width <= longest;
  shape.rule.thread_rows = is_backward || has_short_rows ? 1 : 8;
  return image_plan<interpolation_rule>(plan, shape, kernel_for, shape.rule.thread_rows);
}

}  // namespace

template <>
auto builder<dnn::interpolate_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  return plan_interpolation(plan, given, false, {"src", of.src}, {"dst", of.dst});
}

template <>
auto builder<dnn::interpolate_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  return plan_interpolation(plan, given, true, {"diff_src", of.diff_src}, {"diff_dst", of.diff_dst});
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions interpolate_shape(const interpolate_attributes& attributes, const dimensions& src) {
  constexpr detail::tensor_checks require{"interpolate"};
  const detail::image input(require, attributes.data_format, "src", {data_type::f32, src});
  return input.shape_with(attributes.data_format,
                          detail::extents_of(detail::checked_resamplings(require, attributes, input)));
}

}  // namespace gantry::dnn
