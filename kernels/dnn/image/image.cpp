#include "kernels/dnn/image/image.hpp"

#include "kernels/core/team_shape.hpp"

#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::detail {

image::image(const tensor_checks& require, dnn::data_format format, const char* field, const tensor_layout& layout)
    : type(layout.type()), rank(layout.rank() - 2) {
  const dimensions& shape = layout.shape();
  if (rank < 1 || rank > 3)
    require.refuse(field, " has shape ", shape, ", and needs a batch, channels, and 1 to 3 spatial axes");
  const int channel_axis = require.channel_axis(format, field, layout);
  batches = shape[0];
  channels = shape[channel_axis];
  batch_stride = layout.strides()[0];
  channel_stride = layout.strides()[channel_axis];
  for (int own = 3 - rank, axis = channel_axis == 1 ? 2 : 1; own < 3; ++own, ++axis) {
    if (shape[axis] > max_spatial_extent)
      require.refuse(field, " has shape ", shape, ", past the limit of 2^29 on a spatial extent");
    extents.at(own) = static_cast<int>(shape[axis]);
    strides.at(own) = layout.strides()[axis];
  }
}

dimensions image::shape_with(dnn::data_format format, const point& spatial) const {
  std::vector<std::int64_t> shape(spatial.end() - rank, spatial.end());
  shape.insert(format == dnn::data_format::ncx ? shape.begin() : shape.end(), channels);
  shape.insert(shape.begin(), batches);
  return shape;
}

bool image::is_vectorizable(data_type as) const {
  const std::int64_t steps = channels | batch_stride | strides[0] | strides[1] | strides[2];
  return type == as && std::ranges::count(working_types, as) > 0 && channel_stride == 1 &&
         steps % 16 * bits_of(as) % 128 == 0;
}

bool image::are_channels_fastest() const {
  const auto is_slower = [&](int axis) {
    return extents.at(axis) <= 1 || std::abs(channel_stride) < std::abs(strides.at(axis));
  };
  return channels > 1 && is_slower(1) && is_slower(2);
}

image image::dense(data_type as, bool has_channels_last) const {
  image made = *this;
  made.type = as;
  std::int64_t stride = has_channels_last ? channels : 1;
  for (int axis = 2; axis >= 0; --axis) made.strides.at(axis) = std::exchange(stride, stride * extents.at(axis));
  made.channel_stride = has_channels_last ? 1 : stride;
  made.batch_stride = channels * volume_of(extents);
  return made;
}

image_walk::image_walk(const tensor_checks& require, const image& output, int width, bool interleaves)
    : are_channels_fastest_(output.are_channels_fastest() || (width > 1 && !interleaves)) {
  const auto [depth, height, length] = output.extents;
  const std::int64_t slots = divide_up(output.channels, width);
  const std::array<std::int64_t, 4> axes = are_channels_fastest_
                                               ? std::array<std::int64_t, 4>{slots, length, height, depth}
                                               : std::array<std::int64_t, 4>{length, height, depth, slots};
  const std::int64_t plane_size = axes[0] * axes[1], planes = axes[2] * axes[3] * output.batches;
  const std::int64_t plane_elements = are_channels_fastest_ ? output.channels * length : plane_size;
  if (std::max({plane_elements, planes, output.channels}) > std::int64_t{1} << 30) {
    require.refuse("the output's two fastest axes have ", plane_elements, " elements, and the others ",
                   output.size() / plane_elements, "; the limit on each is 2^30");
  }
  slots_ = {output.channels, width, interleaves};
  plane_size_ = static_cast<std::uint32_t>(plane_size);
  planes_ = static_cast<std::uint32_t>(planes);
  by_[0] = divisor(axes[0]);
  by_[1] = divisor(axes[2]);
  by_[2] = divisor(axes[3]);
}

config image_walk::options() const {
  const std::int64_t across = divide_up(plane_size_, most_threads), stacked = std::max(most_threads / plane_size_, 1u);
  const std::int64_t threads =
      stacked > 1 ? plane_size_ : round_up(divide_up(plane_size_, across), capabilities().warp_size);
  return {grid_along_yz(divide_up(planes_, stacked), across), block(threads, stacked)};
}

point checked_point(const tensor_checks& require, const char* field, const dimensions& given, int rank, int least,
                    int otherwise) {
  point values{otherwise, otherwise, otherwise};
  if (given.size() != 0 && given.size() != rank)
    require.refuse(field, " = ", given, " needs a number for each of the ", rank, " spatial axes");
  for (int i = 0; i < given.size(); ++i) {
    if (given[i] < least || given[i] > max_spatial_extent)
      require.refuse(field, " = ", given, " must lie from ", least, " to 2^29");
    values.at(3 - rank + i) = static_cast<int>(given[i]);
  }
  return values;
}

}  // namespace gantry::detail
