#include "kernels/dnn/image/image.hpp"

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

image_walk::image_walk(const tensor_checks& require, const image& output, int width)
    : are_channels_fastest_(output.channels > 1 &&
                            (width > 1 || std::abs(output.channel_stride) < std::abs(output.strides[2]))),
      width_(width) {
  const auto [depth, height, length] = output.extents;
  const std::array<std::int64_t, 4> axes =
      are_channels_fastest_ ? std::array<std::int64_t, 4>{output.channels / width, length, height, depth}
                            : std::array<std::int64_t, 4>{length, height, depth, output.channels};
  const std::int64_t plane_size = axes[0] * axes[1], planes = axes[2] * axes[3] * output.batches;
  if (std::max(plane_size * width, planes) > std::int64_t{1} << 30) {
    require.refuse("the output's two fastest axes have ", plane_size * width, " elements, and the others ", planes,
                   "; the limit on each is 2^30");
  }
  plane_size_ = static_cast<std::uint32_t>(plane_size);
  planes_ = static_cast<std::uint32_t>(planes);
  by_[0] = divisor(axes[0]);
  by_[1] = divisor(axes[2]);
  by_[2] = divisor(axes[3]);
}

config image_walk::options() const {
  const std::int64_t across = divide_up(plane_size_, most_threads), depth = divide_up(planes_, 65535);
  return {grid(across, divide_up(planes_, depth), depth),
          block(round_up(divide_up(plane_size_, across), capabilities().warp_size))};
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
