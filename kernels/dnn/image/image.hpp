// A tensor seen as a batch of images, and the launch that gives each of its elements a thread.
#pragma once

#include "kernels/gemm/loaders/im2col.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

/// The limit on a spatial extent, and on a window's reach. Coordinates then fit an int.
inline constexpr std::int64_t max_spatial_extent = std::int64_t{1} << 29;

constexpr std::int64_t volume_of(const point& extents) { return std::int64_t{extents[0]} * extents[1] * extents[2]; }

/// Returns the point of that index, counting with the last axis fastest.
template <class Index>
constexpr point point_at(Index index, const point& extents) {
  return {static_cast<int>(index / extents[2] / extents[1]), static_cast<int>(index / extents[2] % extents[1]),
          static_cast<int>(index % extents[2])};
}

/// Calls `visit(point)` from `first` up to `end`, with the last axis fastest.
template <class Visit>
__host__ __device__ __forceinline__ void for_each_point(const point& first, const point& end, Visit visit) {
  for (int depth = first[0]; depth < end[0]; ++depth) {
    for (int row = first[1]; row < end[1]; ++row) {
      for (int column = first[2]; column < end[2]; ++column) visit(point{depth, row, column});
    }
  }
}

/// An image always has three spatial axes. Those that the tensor lacks come first, and have extent 1.
struct image {
  void* data = nullptr;
  data_type type = data_type::undef;
  int rank = 0;  ///< The count of spatial axes that the tensor itself has.
  std::int64_t batches = 0, channels = 0, batch_stride = 0, channel_stride = 0;
  point extents{1, 1, 1};
  std::array<std::int64_t, 3> strides{};

  image() = default;
  image(const tensor_checks& require, dnn::data_format format, const char* field, const tensor_layout& layout);

  /// Returns its own shape, but with other spatial extents.
  [[nodiscard]] dimensions shape_with(dnn::data_format format, const point& spatial) const;

  [[nodiscard]] bool is_empty() const { return batches == 0 || channels == 0 || std::ranges::count(extents, 0) > 0; }

  /// Whether its channels are whole packs of that type, given an aligned pointer.
  [[nodiscard]] bool is_vectorizable(data_type as) const;

  [[nodiscard]] constexpr bool contains(const point& at) const {
    return (at[0] | at[1] | at[2]) >= 0 && at[0] < extents[0] && at[1] < extents[1] && at[2] < extents[2];
  }

  [[nodiscard]] constexpr std::int64_t offset_of(const point& at) const {
    return at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2];
  }
};

struct image_place {
  bool exists;
  std::uint32_t batch, channel;
  point at;

  /// Returns the offset of this batch and channel in any image.
  [[nodiscard]] constexpr std::int64_t start_in(const image& of) const {
    return batch * of.batch_stride + channel * of.channel_stride;
  }
};

/// The two fastest axes in memory are a plane, which the grid's x covers. Its y and z count the planes.
class image_walk {
 public:
  static constexpr int most_threads = 256;  ///< The most threads that a block has.

  image_walk() = default;

  /// A thread takes `width` channels.
  image_walk(const tensor_checks& require, const image& output, int width);

  [[nodiscard]] config options() const;

#if GANTRY_COMPILES_KERNELS
  [[nodiscard]] __device__ image_place own_place() const {
    const std::uint32_t in_plane = blockIdx.x * blockDim.x + threadIdx.x, plane = blockIdx.z * gridDim.y + blockIdx.y;
    const std::uint32_t first = in_plane % by_[0], second = in_plane / by_[0], third = plane % by_[1];
    const std::uint32_t fourth = plane / by_[1] % by_[2], batch = plane / by_[1] / by_[2];
    const bool exists = in_plane < plane_size_ && plane < planes_;
    if (are_channels_fastest_) return {exists, batch, first * width_, {int(fourth), int(third), int(second)}};
    return {exists, batch, fourth, {int(third), int(second), int(first)}};
  }
#endif

 private:
  bool are_channels_fastest_ = false;
  [[maybe_unused]] std::uint32_t width_ = 1;  // Only kernels read it.
  std::uint32_t plane_size_ = 0, planes_ = 0;
  divisor by_[3];  ///< The extents of the fastest axis, and of the third and fourth.
};

/// The launch of a kernel whose problem has a `walk`.
template <class Problem>
struct walking_launch : planned_launch<Problem> {
  image_walk walk;

  void run(const context& on, Problem problem) const {
    problem.walk = walk;
    (*this)(on, problem);
  }
};

/// Turns a list of one number for each spatial axis into a point. An empty list, and the axes that the tensor lacks,
/// get `otherwise`.
point checked_point(const tensor_checks& require, const char* field, const dimensions& given, int rank, int least,
                    int otherwise);

}  // namespace gantry::detail
