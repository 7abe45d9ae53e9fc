// A copy within one type, where src and dst are contiguous along different axes.
#pragma once

#include "kernels/core/element_walk.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

class transposition_launch {
 public:
  /// Rows are contiguous in src, and columns in dst. All other axes are batches.
  struct problem {
    const void* src;
    void* dst;
    std::int64_t rows, columns, src_row_stride, dst_column_stride;
    std::int64_t tiles_down, tiles_across, tiles;
    element_walk<2> batches;
  };

  /// Returns nothing if the layouts are not such a pair, or are too narrow to gain from this kernel.
  static std::optional<transposition_launch> between(const tensor_layout& src, const tensor_layout& dst);

  void run(const context& on, const void* src, void* dst) const;
  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  problem shape_{};
  kernel_choice<planned_launch<problem>> kernels_;
};

}  // namespace gantry::detail
