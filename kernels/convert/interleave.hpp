#pragma once

#include <gantry/dnn/rearrange.hpp>

#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

struct interleave_problem {
  static constexpr int most_inputs = 8;

  struct input {
    const void* rows;
    std::int64_t stride, column_stride;
    int first_column;  ///< In dst.
  };

  std::array<input, most_inputs> inputs;
  void* dst;
  std::int64_t rows, stride;
  int input_count, width;
};

/// A concat of short rows as one kernel. A copy for each input would write a part of every sector of dst, each time.
class interleave_launch {
 public:
  /// Returns nothing unless each input is a few columns of a matrix, and some of those are not whole packs.
  static std::optional<interleave_launch> plan(std::span<const tensor_layout> srcs, const tensor_layout& dst, int axis);

  void run(const context& on, const dnn::concat_op::addresses& at) const;
  [[nodiscard]] std::vector<launch_report> launches() const { return launch_.launches(); }

 private:
  interleave_launch(const interleave_problem& problem, int bits);

  interleave_problem problem_;
  planned_launch<interleave_problem> launch_;
};

}  // namespace gantry::detail
