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
  element_type type;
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

  /// Whether a pixel's channels lie closer together than a channel's pixels.
  [[nodiscard]] bool are_channels_fastest() const;

  /// Returns a dense image of its extents, in another type, whose channels lie last or first.
  [[nodiscard]] image dense(data_type as, bool has_channels_last = true) const;
  [[nodiscard]] std::int64_t size() const { return batches * channels * volume_of(extents); }

  /// Returns the offset past its last pixel, if its channels are contiguous and no stride is negative.
  [[nodiscard]] std::int64_t end() const {
    return (batches - 1) * batch_stride + offset_of({extents[0] - 1, extents[1] - 1, extents[2] - 1}) + channels;
  }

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
  std::uint32_t spacing = 1, count = 1;  ///< The thread has `count` channels, `spacing` apart.

  /// Returns the offset of this batch and channel in any image.
  [[nodiscard]] constexpr std::int64_t start_in(const image& of) const {
    return batch * of.batch_stride + channel * of.channel_stride;
  }
};

/// Deals the channels to the threads of one pixel, which are its slots.
struct channel_slots {
  std::uint32_t count = 1;
  std::uint32_t step = 1, spacing = 1;  ///< The channels from one slot's first to the next one's, and between its own.
  std::uint32_t least = 1, fuller = 0;  ///< Each has `least` channels, and the first `fuller` have one more.

  channel_slots() = default;
  channel_slots(std::int64_t channels, int width, bool interleaves)
      : count(static_cast<std::uint32_t>(divide_up(channels, width))),
        step(interleaves ? 1 : width),
        spacing(interleaves ? count : 1),
        least(static_cast<std::uint32_t>(channels / count)),
        fuller(static_cast<std::uint32_t>(channels % count)) {}

  [[nodiscard]] constexpr image_place place(bool exists, std::uint32_t batch, std::uint32_t slot,
                                            const point& at) const {
    return {exists, batch, slot * step, at, spacing, least + (slot < fuller ? 1 : 0)};
  }
};

/// The two fastest axes in memory are a plane, which the grid's x covers. Its y and z count the planes, and a block
/// takes several that are small.
class image_walk {
 public:
  static constexpr int most_threads = 256;  ///< The most threads that a block has.

  image_walk() = default;

  /// A thread takes `width` channels, which are neighbours unless they interleave.
  image_walk(const tensor_checks& require, const image& output, int width, bool interleaves = false);

  [[nodiscard]] config options() const;

#if GANTRY_COMPILES_KERNELS
  [[nodiscard]] __device__ image_place own_place() const {
    const std::uint32_t in_plane = blockIdx.x * blockDim.x + threadIdx.x;
    const std::uint32_t plane = (blockIdx.z * gridDim.y + blockIdx.y) * blockDim.y + threadIdx.y;
    const std::uint32_t first = in_plane % by_[0], second = in_plane / by_[0], third = plane % by_[1];
    const std::uint32_t fourth = plane / by_[1] % by_[2], batch = plane / by_[1] / by_[2];
    const bool exists = in_plane < plane_size_ && plane < planes_;
    return are_channels_fastest_ ? slots_.place(exists, batch, first, {int(fourth), int(third), int(second)})
                                 : slots_.place(exists, batch, fourth, {int(third), int(second), int(first)});
  }
#endif

 private:
  bool are_channels_fastest_ = false;
  channel_slots slots_;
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

inline void note_single_elements(planner& plan) {
  plan.rule_out("elements move one by one; for 16 bytes at a time, put the channels last, in whole packs of one type");
}

/// Turns a list of one number for each spatial axis into a point. An empty list, and the axes that the tensor lacks,
/// get `otherwise`.
point checked_point(const tensor_checks& require, const char* field, const dimensions& given, int rank, int least,
                    int otherwise);

}  // namespace gantry::detail
