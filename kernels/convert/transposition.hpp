// A copy within one type or between the working types, where src and dst are fastest along different axes.
#pragma once

#include "kernels/core/division.hpp"
#include "kernels/core/element_walk.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

class transposition_launch {
 public:
  /// One of the two tensors, seen as lines along its own fastest axis.
  struct side {
    void* data;
    std::int64_t length, element_stride, line_stride;
    int tile_bits;       ///< A tile has 2^tile_bits elements of each line.
    int access_bytes;    ///< What moves at once: an element, a word or a pack.
    wide_divisor tiles;  ///< The tiles along a line.
    element_type type;
  };

  /// The lines of src are the rows of a matrix, and those of dst its columns. All other axes are batches.
  struct problem {
    side src, dst;
    std::int64_t tiles;
    element_walk<2> batches;
  };

  /// Returns nothing if the layouts are not such a pair, or are too small to gain from this kernel.
  static std::optional<transposition_launch> between(const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, void* src, void* dst) const;
  [[nodiscard]] std::vector<launch_report> launches() const { return launch_.launches(); }

 private:
  transposition_launch(const problem& shape, planned_launch<problem> launch)
      : shape_(shape), launch_(std::move(launch)) {}

  problem shape_;
  planned_launch<problem> launch_;
};

}  // namespace gantry::detail
