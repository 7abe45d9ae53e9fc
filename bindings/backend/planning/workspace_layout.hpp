#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace gantry::detail::backend {

/// Hands out offsets into a workspace that does not exist yet, and takes them back for reuse. Each call is O(log n).
class workspace_layout {
 public:
  /// Returns the offset of the smallest gap that fits, or else of the end.
  std::int64_t take(std::int64_t bytes);
  void give_back(std::int64_t offset, std::int64_t bytes);

  /// The largest size that the workspace has reached.
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }

 private:
  using gap_map = std::map<std::int64_t, std::int64_t>;

  void add_gap(std::int64_t offset, std::int64_t bytes);
  std::int64_t remove_gap(gap_map::iterator gap);

  gap_map gaps_;  ///< This maps an offset to a size. No two gaps touch.
  /// The same gaps, sorted by their size and then by their offset.
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t end_ = 0, size_ = 0;
};

}  // namespace gantry::detail::backend
