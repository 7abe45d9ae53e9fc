// Groups items by their keys, and keeps their order within each group. It is a radix sort, from the lowest digit.
#pragma once

#include "kernels/core/index_map.hpp"
#include "kernels/core/strided_matrix.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

/// s32 of any shape, counted in row-major order.
struct index_list {
  void* data = nullptr;
  index_map places;

  index_list() = default;
  explicit index_list(const tensor_layout& layout) {
    for (int axis = layout.rank() - 1; axis >= 0; --axis)
      places.add_outer(layout.shape()[axis], layout.strides()[axis]);
  }

  __device__ int& operator[](std::int64_t item) const { return static_cast<int*>(data)[places.offset(item)]; }
};

struct keyed_item {
  int key, item;
};

struct grouping_problem {
  int items, groups;
  int chunks, chunk_items;
  std::int64_t skipped;  ///< This key joins no group, like any that is out of range. Those all become `groups`.
  index_list keys;
  strided_matrix ends;  ///< It gets the end of each group.
  index_list places;    ///< If it has data, it gets each item's place, or -1.

  int shift = 0;
  const keyed_item* from = nullptr;  ///< The first pass reads the keys themselves.
  keyed_item* to = nullptr;
  int* counts = nullptr;
};

class planned_grouping {
 public:
  static constexpr std::int64_t most = 1 << 30;  ///< The limit on the items, and on the groups.

  /// `shape` needs only its operands, and the counts of items and groups.
  explicit planned_grouping(const grouping_problem& shape);

  /// Returns the items in order, which lie in the workspace.
  const keyed_item* run(const context& on, void* keys, void* ends, void* places, std::byte* workspace) const;

  [[nodiscard]] std::size_t workspace_bytes() const noexcept;
  [[nodiscard]] std::vector<launch_report> launches() const;

 private:
  grouping_problem shape_;
  int passes_;
  planned_launch<grouping_problem> count_, scatter_, finish_;
};

}  // namespace gantry::detail
